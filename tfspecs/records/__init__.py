"""Nests as TFRecord files of `tf.train.Example`, with their spec beside them."""

from tfspecs.records._dataset import dataset
from tfspecs.records._writer import Writer

__all__ = ["Writer", "dataset"]
