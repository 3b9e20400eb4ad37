"""The arguments that have no spec: which become tensors, and which select a trace."""

from __future__ import annotations

import dataclasses
import enum
import inspect
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfspecs._tensorflow import is_tensor, tf
from tfspecs._types import Nest, Operand, Spec
from tfspecs.nest import Structure, structure
from tfspecs.nest._paths import show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs._describe import describe, show_shape
from tfspecs.specs._values import NUMPY, as_plain
from tfspecs.tracing._any_float import AnyFloat, Outcomes

_IMMUTABLE = (type(None), bool, int, float, complex, str, bytes, enum.Enum, range, frozenset, type)


class PythonLeaf(NamedTuple):
    """One leaf as a trace sees it: a constant, or a scalar tensor whose dtype `value` names."""

    is_tensor: bool
    value: Any
    text: str  # This tells apart values that are equal, such as 1 and True.

    @property
    def is_float(self) -> bool:
        return type(self.value) is float or self.text == ANY_FLOAT.text

    def __repr__(self) -> str:
        return self.text


class PythonSignature(NamedTuple):
    """All that a trace depends on in the Python arguments, which are a dict by name."""

    structure: Structure
    leaves: tuple[PythonLeaf, ...]

    def specs(self) -> list[Spec]:
        return [tf.TensorSpec([], leaf.value) for leaf in self.leaves if leaf.is_tensor]

    def arguments(self, tensors: Sequence[Any], outcomes: Outcomes) -> dict[str, Nest]:
        """The arguments, with one of `tensors` for each of `specs`."""
        values: list[Nest] = [leaf.value for leaf in self.leaves]
        places = [place for place, leaf in enumerate(self.leaves) if leaf.is_tensor]
        for index, (place, value) in enumerate(zip(places, tensors)):
            is_float = self.leaves[place].is_float
            values[place] = AnyFloat(value, ("argument", index), outcomes) if is_float else value
        return self.structure.pack(values)

    def texts(self) -> dict[str, str]:
        """Each argument in words that are the same in every process."""
        return {name: repr(value) for name, value in self.structure.pack(self.leaves).items()}

    def with_floats_as(self, new: PythonLeaf) -> PythonSignature:
        return self._replace(leaves=tuple(new if x.is_float else x for x in self.leaves))


NO_ARGUMENTS = PythonSignature(structure({}), ())
#: What stands for the floats that have no trace of their own.
ANY_FLOAT = PythonLeaf(True, "float64", "<any float>")


def split_arguments(
    arguments: Mapping[str, Nest], function_name: str, floats_as: PythonLeaf | None = None
) -> tuple[PythonSignature, Sequence[Operand]]:
    """What selects a trace, and the tensors to give it. With `floats_as`, floats are tensors."""
    if not arguments:
        return NO_ARGUMENTS, ()
    layout, values = flatten_with_structure(arguments)
    leaves: list[PythonLeaf] = []
    tensors: list[Nest] = []
    for index, value in enumerate(values):
        value = value.item() if isinstance(value, NUMPY) and not value.ndim else value
        if type(value) is AnyFloat:
            leaves.append(ANY_FLOAT)
            tensors.append(value.tensor)
        elif floats_as is not None and type(value) is float:
            leaves.append(floats_as)
            tensors.append(np.array(value, floats_as.value))
        elif _is_constant(value):
            leaves.append(PythonLeaf(False, value, text_of(value)))
        elif is_tensor(value) and describe(value).shape == ():
            tensors.append(as_plain(value))
            leaves.append(tensor_leaf(tensors[-1].dtype.name))
        else:
            raise _refusal(function_name, show_path(layout.paths[index]), value)
    return PythonSignature(layout, tuple(leaves)), tensors


def text_of(value: object) -> str:
    """Like `repr`, but with every field of a dataclass, and the same order in every process."""
    if dataclasses.is_dataclass(value) and not isinstance(value, (type, enum.Enum)):
        names = [field.name for field in dataclasses.fields(value)]
        fields = ", ".join(f"{name}={text_of(getattr(value, name))}" for name in names)
        return f"{type(value).__qualname__}({fields})"
    if type(value) is tuple:
        return f"({', '.join(map(text_of, value))}{',' * (len(value) == 1)})"
    if type(value) is frozenset:
        return f"frozenset({{{', '.join(sorted(map(text_of, value)))}}})"
    return repr(value)


def tensor_leaf(dtype: str) -> PythonLeaf:
    return PythonLeaf(True, dtype, f"<any {dtype}>")


def _is_constant(leaf: object) -> bool:
    """Whether the value cannot change after a trace has been made for it."""
    if isinstance(leaf, (*_IMMUTABLE, tf.DType)) or inspect.isfunction(leaf):
        return True
    if not dataclasses.is_dataclass(leaf) or not isinstance(leaf, Hashable):
        return False
    is_frozen = leaf.__dataclass_params__.frozen  # type: ignore[attr-defined]
    values = [getattr(leaf, field.name) for field in dataclasses.fields(leaf)]
    return is_frozen and all(map(_is_constant_or_tuple, values))


def _is_constant_or_tuple(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant_or_tuple, value))
    return _is_constant(value)


def _refusal(function_name: str, path: str, leaf: object) -> TypeError:
    if isinstance(leaf, np.ndarray) or is_tensor(leaf):
        return TypeError(
            f"{function_name}(): {path} has shape {show_shape(describe(leaf).shape)} and no spec,"
            " so a batch cannot be told from an item. tfspecs.function needs one spec for each"
            " argument that holds arrays."
        )
    return TypeError(
        f"{function_name}(): {path} is a {type(leaf).__name__}, and a trace would not notice a"
        " change to it. Without a spec, pass a bool, number, string, enum or None, or a nest or"
        " frozen dataclass of those."
    )
