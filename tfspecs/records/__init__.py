"""Nests as TFRecord files of `tf.train.Example`, with their spec beside them.

These limits hold:

- Files are local. A record has at most 2 GiB. Sparse leaves, unknown ranks, and quantized and 8-bit
  float dtypes are refused by path.
- ZLIB is not read, nor by `dataset` several GZIP files joined into one.
- A cut exactly between two uncompressed records shows only against the count, so not in a file of
  another program or of a writer that did not close.
- `dataset` first searches GZIP files for damage: up to 64 MiB of them, and any whose end a `Writer`
  left torn. In the others, the error can come up to 256 KiB of records before the damage.
- For a record that starts as an `Example` does and is malformed further in, `dataset` can give
  TensorFlow's own error. `tfspecs check` names the record.
- The keys of one dict must be sortable, as `tf.data` needs them to be.
"""

from tfspecs.records._dataset import dataset
from tfspecs.records._writer import Writer

__all__ = ["Writer", "dataset"]
