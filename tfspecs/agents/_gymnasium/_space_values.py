"""The values of a Gymnasium space as arrays of its specs, and back."""

from __future__ import annotations

import dataclasses
from types import ModuleType
from typing import Any

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Spec
from tfspecs.checks import SpecError
from tfspecs.checks._report import report_error
from tfspecs.convert import to_array_spec, to_tensor_spec
from tfspecs.convert._codecs import codec_for
from tfspecs.nest import map_structure


class SpaceValues:
    """Makes new arrays, of a space's dtypes, from any value that the space accepts.

    Bounds are not checked: many environments step a little outside their spaces.

    Args:
        name: what the values are called in an error.
        space: the space.
        spaces: not used.

    Attributes:
        is_plain: the values are arrays as they come, and so is Gymnasium's batch of them.
    """

    def __init__(self, name: str, space: object, spaces: ModuleType | None = None) -> None:
        self._name, self._space = name, space
        self.specs = to_array_spec(map_structure(_without_bool_bounds, to_tensor_spec(space)))
        self._codec = codec_for(space)
        self.is_plain = self._codec.is_plain

    def __reduce__(self) -> tuple[object, ...]:
        return SpaceValues, (self._name, self._space)

    def leaf_spaces(self) -> list[object]:
        """For each spec in flatten order, the innermost space that it comes from."""
        return self._codec.leaf_spaces()

    def for_agent(self, values: Nest) -> Nest:
        """A value of the space as a nest of new arrays that fit the specs."""
        try:
            return self._codec.pack(self._codec.encoded_leaves(values))
        except SpecError as error:
            raise self._misfit(error) from error.__cause__

    def for_environment(self, values: Nest) -> Nest:
        """A copy of arrays that fit the specs, in the types that the space's `sample` gives."""
        try:
            return self._codec.decode(self._codec.pack(self._codec.tidy_leaves(values)), ())
        except SpecError as error:
            raise self._misfit(error) from error.__cause__

    def _misfit(self, error: SpecError) -> Exception:
        report = dataclasses.replace(error.report, num_leaves=len(self._codec.leaf_specs))
        return report_error(report, f"The {self._name} does not fit its space")


def _without_bool_bounds(spec: Any) -> Spec:
    """TF-Agents' array specs cannot bound a bool."""
    return tf.TensorSpec(spec.shape, spec.dtype, spec.name) if spec.dtype == tf.bool else spec
