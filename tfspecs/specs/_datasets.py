"""A `tf.data.Dataset` inside a nest, as the steps of an episode of RLDS are."""

from __future__ import annotations

from tfspecs._tensorflow import is_loaded, tf


def is_dataset(node: object) -> bool:
    return is_loaded() and isinstance(node, tf.data.Dataset)


def has_element_spec(node: object) -> bool:
    """Whether it is a dataset, or the spec of one."""
    return is_loaded() and isinstance(node, (tf.data.Dataset, tf.data.DatasetSpec))
