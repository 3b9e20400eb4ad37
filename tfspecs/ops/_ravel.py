"""Putting all of an item's elements into one vector, and getting the item back."""

from __future__ import annotations

import math

import numpy as np

from tfspecs._types import Dense, Nest
from tfspecs.checks._assertions import after_assertions
from tfspecs.checks._cast import Caster, CastPolicy
from tfspecs.checks._checker import SpecChecker, checker_for
from tfspecs.checks._pairing import Pair
from tfspecs.checks._report import single_fault
from tfspecs.nest._errors import map_flat, with_path
from tfspecs.nest._paths import show_path
from tfspecs.nest._structure import without_wrappers
from tfspecs.ops import _dense
from tfspecs.ops._operands import as_operand
from tfspecs.specs import ArraySpec
from tfspecs.specs._algebra import fixed_bytes
from tfspecs.specs._describe import Leaf, describe, show_shape
from tfspecs.specs._dtypes import FLOAT32, DType, as_dtype
from tfspecs.specs._outer_axes import reshape, sizes_of
from tfspecs.specs._replicas import per_replica


@per_replica
def ravel(values: Nest, specs: Nest, dtype: object = None) -> Dense:
    """Puts all of an item's elements into one vector, in the order of `nest.flatten`.

    Args:
        values: a nest that fits `specs`. The result keeps its outer dims.
        specs: the specs of one item. Each must be dense and numeric, with a known shape.
        dtype: the dtype of the result. The default is the widest float among the specs, or
            their common integer type. An integer that it cannot hold exactly is a SpecError.

    >>> specs = {"a": tfspecs.ArraySpec([2], np.float32), "b": tfspecs.ArraySpec([], np.int32)}
    >>> ravel({"a": np.float32([1, 2]), "b": np.int32(3)}, specs)
    array([1., 2., 3.], dtype=float32)
    """
    checker = checker_for(specs)
    shapes = _item_shapes(checker)
    leaves, outer, _ = checker.validate(values, None)
    target = ArraySpec((), _vector_dtype(dtype, checker).numpy)
    if not leaves:
        return np.zeros(0, target.dtype)
    if outer is None:
        raise ValueError("cannot ravel: the values' ranks must be known when tracing")
    caster, parts = Caster(CastPolicy.INTO_VECTOR), []
    operands = map_flat(checker.structure, as_operand, checker.with_typed_scalars(leaves))
    for path, operand, shape in zip(checker.structure.paths, operands, shapes):
        leaf = _cast(caster, Pair(path, operand, target), "Cannot ravel")
        parts.append(reshape(leaf, [*sizes_of(leaf, 0, len(outer)), math.prod(shape)]))
    return _dense.concat(after_assertions(caster.assertions, parts), len(outer))


def _vector_dtype(given: object, checker: SpecChecker) -> DType:
    """The dtype that the caller gave, or else one for all the specs."""
    if given is not None:
        return as_dtype(given)
    dtypes = {leaf.dtype for leaf in checker.described if leaf.dtype is not None}
    if len(dtypes) <= 1:
        return dtypes.pop() if dtypes else FLOAT32
    inexact = {dtype for dtype in dtypes if dtype.is_floating or dtype.is_complex}
    if len(inexact) > 1:  # NumPy has no common dtype for bfloat16 and some other floats.
        inexact = {FLOAT32 if dtype.name == "bfloat16" else dtype for dtype in inexact}
    return as_dtype(np.result_type(*(dtype.numpy for dtype in inexact or dtypes)))


@per_replica
def unravel(vectors: Dense, specs: Nest) -> Nest:
    """Cuts vectors into the leaves of an item, which undoes `ravel`.

    For an integer or bool leaf, floats are rounded to the nearest whole number. An element
    that its leaf's dtype cannot hold is a SpecError.

    Args:
        vectors: an array or a tensor whose last dim has all the elements of one item. Its
            other dims become the outer dims of the result.
        specs: the specs of one item. Each must be dense and numeric, with a known shape.

    >>> specs = {"a": tfspecs.ArraySpec([2], np.float32), "b": tfspecs.ArraySpec([], np.int32)}
    >>> unravel(np.float32([1, 2, 3]), specs)
    {'a': array([1., 2.], dtype=float32), 'b': array(3, dtype=int32)}
    """
    checker, operand = checker_for(specs), as_operand(vectors)
    shapes = _item_shapes(checker)
    widths = np.array([math.prod(shape) for shape in shapes], np.int64)
    given = describe(operand).shape
    if not given or given[-1] not in (None, widths.sum()):
        raise ValueError(
            f"cannot unravel shape {show_shape(given)}: its last dim must be {widths.sum()}"
        )
    axis = len(given) - 1
    outer, leaves = sizes_of(operand, 0, axis), []
    parts = _dense.split(operand, widths, axis) if shapes else []
    caster = Caster(CastPolicy.FROM_VECTOR)
    for path, part, shape, spec in zip(checker.structure.paths, parts, shapes, checker.specs):
        heading = f"Cannot unravel: {show_path(path)} does not fit in {describe(spec).dtype}"
        leaves.append(_cast(caster, Pair(path, reshape(part, [*outer, *shape]), spec), heading))
    return without_wrappers(checker.structure).pack(after_assertions(caster.assertions, leaves))


def _item_shapes(checker: SpecChecker) -> list[list[int]]:
    return map_flat(checker.structure, _item_shape, checker.described)


def _item_shape(spec: Leaf) -> list[int]:
    if fixed_bytes(spec) is None:
        raise ValueError("only a dense numeric leaf of known shape has a place in a vector")
    return [size or 0 for size in spec.shape or ()]


def _cast(caster: Caster, pair: Pair, heading: str) -> Dense:
    """The pair's value in its spec's dtype. `heading` starts the error for a changed element."""
    leaf = caster(pair).value
    if pair.path in caster.faults:
        raise single_fault(heading, caster.faults[pair.path])
    source, target = describe(leaf).dtype, describe(pair.spec).dtype
    if source != target:
        raise with_path(pair.path, TypeError(f"{target} cannot hold {source or 'this dtype'}"))
    return leaf
