"""Finding the last steps of episodes in a batch, and leaving them out of a loss."""

from __future__ import annotations

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Tensor

#: `StepType.LAST`.
_LAST = 2


@unconverted
def is_last(step_type: Tensor) -> Tensor:
    return tf.equal(tf.cast(step_type, tf.int32), _LAST)


@unconverted
def may_have_any(flags: Tensor) -> bool:
    """In a graph it is always True, since the values are not known."""
    return not tf.executing_eagerly() or bool(flags.numpy().any())


@unconverted
def zeroed(values: Tensor, flags: Tensor) -> Tensor:
    """`values`, with 0 where `flags` is True. The axes of `flags` are the first of `values`."""
    values = tf.convert_to_tensor(values)
    if values.shape.rank is not None and flags.shape.rank is not None:
        flags = flags[(..., *[None] * (values.shape.rank - flags.shape.rank))]
    return tf.where(flags, tf.zeros([], values.dtype), values)
