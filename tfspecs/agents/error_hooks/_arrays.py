"""The error of code that reads a tensor's attributes from a NumPy array."""

from __future__ import annotations

import re

import numpy as np

from tfspecs._types import Nest
from tfspecs.agents.error_hooks._explain import is_explained, reworded
from tfspecs.nest import flatten_with_tuple_paths
from tfspecs.nest._paths import listing, show_path

#: An array's shape is a tuple.
_NO_TENSOR = re.compile(r"'(?:tuple|numpy\.[\w.]+)' object has no attribute")


def explain_arrays(error: Exception, values: Nest, argument: str) -> Exception | None:
    """`argument` is the name of the parameter that took `values`."""
    if is_explained(error) or not _NO_TENSOR.search(str(error)):
        return None
    paths = [
        show_path(path)
        for path, leaf in flatten_with_tuple_paths(values)
        if isinstance(leaf, (np.ndarray, np.generic))
    ]
    if not paths:
        return None
    return reworded(
        error,
        f"`{argument}` has NumPy arrays where tensors are due, at {listing(paths)}."
        f" Pass tf.nest.map_structure(tf.convert_to_tensor, {argument}).",
    )
