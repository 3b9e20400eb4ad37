"""Making a ragged spec from what a file says, in either format."""

from __future__ import annotations

from collections.abc import Sequence

from tfspecs._tensorflow import classes, tf
from tfspecs._types import Spec
from tfspecs.formats._errors import MAX_FILE_DEPTH
from tfspecs.specs._dtypes import DType


def ragged_spec(
    shape: Sequence[int | None] | None,
    dtype: DType,
    ragged_rank: object,
    splits: DType,
    flat_values: object,
) -> Spec:
    """A `tf.RaggedTensorSpec`, after the checks that its constructor does not make."""
    if splits.name not in ("int32", "int64"):
        raise ValueError(f"row splits are int32 or int64, not {splits.name}")
    if type(ragged_rank) is not int or not 0 <= ragged_rank <= MAX_FILE_DEPTH:
        raise ValueError(f"{ragged_rank!r:.40} is not a ragged rank")
    if shape is not None and ragged_rank >= len(shape):
        raise ValueError(f"a shape of {len(shape)} dims cannot have ragged rank {ragged_rank}")
    if flat_values is not None and not isinstance(flat_values, classes.TypeSpec):
        raise ValueError("the flat values of a ragged spec are one spec, not a container")
    return tf.RaggedTensorSpec(shape, dtype.tensorflow, ragged_rank, splits.tensorflow, flat_values)
