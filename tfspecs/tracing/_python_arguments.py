"""The arguments that have no spec: which become tensors, and which select a trace."""

from __future__ import annotations

import dataclasses
import enum
import inspect
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfspecs._tensorflow import is_tensor, tf
from tfspecs._types import Nest, Operand, Spec
from tfspecs.nest import Structure, structure
from tfspecs.nest._interface import flatten_with_structure, show_path
from tfspecs.specs._interface import NUMPY, as_plain, describe, show_shape

_IMMUTABLE = (type(None), bool, int, float, complex, str, bytes, enum.Enum, range, frozenset, type)


class Part(NamedTuple):
    """One leaf as a trace sees it: a constant, or a scalar tensor whose dtype is `value`."""

    is_tensor: bool
    value: Any
    text: str  # This tells apart values that are equal, such as 1 and True.

    def __repr__(self) -> str:
        return self.text


class Form(NamedTuple):
    """All that a trace depends on in the Python arguments, which are a dict by name."""

    structure: Structure
    parts: tuple[Part, ...]

    def specs(self) -> list[Spec]:
        return [tf.TensorSpec([], part.value) for part in self.parts if part.is_tensor]

    def arguments(self, tensors: Sequence[object]) -> dict[str, Nest]:
        """The arguments, with one of `tensors` for each of `specs`."""
        rest = iter(tensors)
        return self.structure.pack([next(rest) if p.is_tensor else p.value for p in self.parts])

    def texts(self) -> dict[str, str]:
        """Each argument in words that are the same in every process."""
        return {name: repr(value) for name, value in self.structure.pack(self.parts).items()}


#: A form, and the values for its tensors.
Choice = tuple[Form, Sequence[Operand]]
NO_ARGUMENTS: Choice = (Form(structure({}), ()), ())


def choices(arguments: Mapping[str, Nest], function_name: str) -> Iterator[Choice]:
    """The ways to hand `arguments` to a trace, the best first.

    A float is a tensor where the body can take one, so that a new value needs no new trace.
    """
    if not arguments:
        yield NO_ARGUMENTS
        return
    layout, leaves = flatten_with_structure(arguments)
    leaves = [leaf.item() if isinstance(leaf, NUMPY) and not leaf.ndim else leaf for leaf in leaves]
    has_floats = any(type(leaf) is float for leaf in leaves)
    for dtype in (tf.float32, tf.float64, None) if has_floats else (None,):
        parts, tensors = [], []
        for index, leaf in enumerate(leaves):
            if dtype is not None and type(leaf) is float:
                parts.append(_tensor_part(dtype))
                tensors.append(dtype.as_numpy_dtype(leaf))
            elif _is_constant(leaf):
                parts.append(Part(False, leaf, text_of(leaf)))
            elif is_tensor(leaf) and describe(leaf).shape == ():
                tensors.append(as_plain(leaf))
                parts.append(_tensor_part(tensors[-1].dtype))
            else:
                raise _refusal(function_name, show_path(layout.paths[index]), leaf)
        yield Form(layout, tuple(parts)), tensors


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


def _tensor_part(dtype: Any) -> Part:
    return Part(True, dtype, f"<any {dtype.name}>")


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
