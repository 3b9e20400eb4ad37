"""A string spec that remembers which texts a Gym `Text` space allows."""

from __future__ import annotations

from tfspecs._tensorflow import tf
from tfspecs.specs._array_spec import TextLimits


class TextSpec(tf.TensorSpec):
    """Equal to a plain string spec, and checked as one. `sample` keeps to its limits."""

    string_type = str

    def __init__(
        self,
        shape: object,
        dtype: object,
        name: str | None = None,
        limits: TextLimits | None = None,
    ) -> None:
        super().__init__(shape, dtype, name)
        self.limits = limits

    def __eq__(self, other: object) -> bool:
        is_plain = type(other) in (tf.TensorSpec, TextSpec)
        return is_plain and (self.shape, self.dtype) == (other.shape, other.dtype)  # type: ignore[attr-defined]

    __hash__ = tf.TensorSpec.__hash__

    def __reduce__(self) -> tuple[object, ...]:
        return TextSpec, (self.shape, self.dtype, self.name, self.limits)
