"""A bounded tensor spec that remembers that it is one-hot, or that it has a mask."""

from __future__ import annotations

from tfspecs._tensorflow import private
from tfspecs.specs._choices import Choices, are_same_choices


class ChoiceTensorSpec(private.BoundedTensorSpec):
    """`sample` and checks of bounds keep to its choices."""

    def __init__(
        self,
        shape: object,
        dtype: object,
        minimum: object,
        maximum: object,
        name: str | None = None,
        choices: Choices | None = None,
    ) -> None:
        super().__init__(shape, dtype, minimum, maximum, name)
        self.choices = choices

    def _arguments(self) -> tuple[object, ...]:
        return self.shape, self.dtype, self.minimum, self.maximum, self.name

    def __eq__(self, other: object) -> bool:
        plain, theirs = private.BoundedTensorSpec, getattr(other, "choices", None)
        other = plain(*other._arguments()) if isinstance(other, ChoiceTensorSpec) else other
        return bool(plain(*self._arguments()) == other) and are_same_choices(
            self.choices, theirs, tuple(self.shape)
        )

    __hash__ = private.BoundedTensorSpec.__hash__

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, choices={self.choices})"

    def __reduce__(self) -> tuple[object, ...]:
        return ChoiceTensorSpec, (*self._arguments(), self.choices)
