"""Encoding the parts of a step whose spaces have values that are not arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Union

import numpy as np

from tfspecs._types import Array, Key, Nest, Path
from tfspecs.convert._codec import Codec, is_listing, misfit
from tfspecs.convert._codecs import Registered, codec_for
from tfspecs.convert._inbound import is_space
from tfspecs.convert._registry import registration_for
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._rebuild import rebuild

#: The codec for a node, or those for its children by key.
_Plan = Union[Codec, dict[Key, "_Plan"]]


class StepEncoder:
    """For the nest `spaces` of specs and spaces. It leaves the rest of a step as it is."""

    def __init__(self, spaces: Nest, plan: _Plan) -> None:
        self.spaces, self._plan = spaces, plan

    def one(self, step: Nest) -> Nest:
        return _apply(self._plan, step, (), lambda codec, value, path: codec.encode(value, path))

    def many(self, steps: Nest) -> Nest:
        """Each such part lists its values, as in the batches of Gymnasium's vector environments."""
        return _apply(self._plan, steps, (), _encode_many)


def step_encoder(specs: Nest) -> StepEncoder | None:
    """None if every value is stored as it comes."""
    plan = _plan(specs)
    return StepEncoder(specs, plan) if plan else None


def _plan(node: Nest) -> _Plan:
    if (kind := kind_of(node)) and not registration_for(node):
        keys, children, _ = kind.split(node)
        return {key: plan for key, child in zip(keys, children) if (plan := _plan(child))}
    codec = codec_for(node) if is_space(node) else None
    return {} if codec is None or codec.is_plain else codec


def _apply(
    plan: _Plan, value: Nest, path: Path, encode: Callable[[Codec, Nest, Path], Nest]
) -> Nest:
    if isinstance(plan, Codec):
        return encode(plan, value, path)
    kind = kind_of(value)
    if kind is None:
        return value
    keys, children, meta = kind.split(value)
    encoded = [
        _apply(plan[key], child, (*path, key), encode) if key in plan else child
        for key, child in zip(keys, children)
    ]
    return rebuild(kind, keys, encoded, meta, path)


def _encode_many(codec: Codec, values: Nest, path: Path) -> Nest:
    needs_encoding = isinstance(codec, Registered) and codec.has_functions
    if not is_listing(values) and needs_encoding:
        hint = "list the values of a registered space, one for each step"
        raise misfit(path, "a list or a tuple", f"a {type(values).__name__}", hint)
    if not is_listing(values) or not (needs_encoding or isinstance(values, (list, tuple))):
        return values
    rows = [codec.encoded_leaves(value, (*path, index)) for index, value in enumerate(values)]
    if not rows:
        shapes = ([0, *(size or 0 for size in spec.shape or ())] for spec in codec.leaf_specs)
        return codec.pack([np.empty(s, spec.dtype) for s, spec in zip(shapes, codec.leaf_specs)])
    return codec.pack([_stacked(list(arrays)) for arrays in zip(*rows)])


def _stacked(arrays: list[Array]) -> Array | list[Array]:
    return np.stack(arrays) if len({array.shape for array in arrays}) == 1 else arrays
