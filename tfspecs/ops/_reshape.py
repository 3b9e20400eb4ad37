"""Batch operations on the dims themselves: measuring, merging, splitting and ravelling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfspecs._tf import is_tensor, tf, to_tensor
from tfspecs.checks import _runtime
from tfspecs.checks._batched import measure, scan_like
from tfspecs.checks._cast import Caster, CastPolicy
from tfspecs.checks._fit import DTYPE
from tfspecs.checks._gate import Gate, gate_for
from tfspecs.checks._pairing import Pair
from tfspecs.checks._report import single_fault
from tfspecs.nest._paths import show
from tfspecs.nest._structure import scan
from tfspecs.ops import _dense
from tfspecs.ops._operands import agree, as_operand, each
from tfspecs.specs._algebra import as_rank, fixed_bytes
from tfspecs.specs._leaves import describe, show_shape
from tfspecs.specs._outer import OuterDims
from tfspecs.specs._replicas import per_replica
from tfspecs.specs._rows import Size, rearrange, reshape, sizes_of, vector


@per_replica
def outer_rank(values: Any, specs: Any) -> int:
    """How many dims every leaf has in front of its spec's. Dtypes are not compared.

    >>> outer_rank({"a": np.zeros((8, 2, 3))}, {"a": tf.TensorSpec([3])})
    2
    """
    gate = gate_for(specs)
    return len(measure(gate, scan_like(values, gate)[1], (DTYPE,)))


@per_replica
def outer_shape(values: Any, specs: Any) -> Any:
    """Those dims as an int32 vector: a tensor if any leaf is one, else an array.

    >>> outer_shape({"a": np.zeros((8, 2, 3))}, {"a": tf.TensorSpec([3])})
    array([8, 2], dtype=int32)
    """
    gate = gate_for(specs)
    found, leaves = scan_like(values, gate)
    sizes: Sequence[Size] = measure(gate, leaves, (DTYPE,))
    if None in sizes:
        return tf.cast(vector(agree(found, leaves, len(sizes))[1]), tf.int32)
    shape = np.array(sizes, np.int32)
    return shape if _dense.is_numpy(*leaves) else to_tensor(shape)


@per_replica
def merge_outer(values: Any, outer_rank: int = 2) -> Any:
    """`values` with the first `outer_rank` dims as one: [B, T, ...] to [B * T, ...].

    >>> merge_outer({"a": np.zeros((8, 2, 3))})["a"].shape
    (16, 3)
    """
    rank = as_rank(outer_rank)
    found, leaves = scan(values)
    leaves, sizes = agree(found, leaves, rank)
    merged = [math.prod(sizes)]
    return found.pack(each(found, lambda leaf: with_outer_sizes(leaf, rank, merged), leaves))


def with_outer_sizes(leaf: Any, rank: int, sizes: list[Size]) -> Any:
    """`leaf` with `sizes` in place of its first `rank` dims."""
    return rearrange(lambda dense: reshape(dense, sizes + sizes_of(dense, rank)), [leaf], [rank])


@per_replica
def split_outer(values: Any, outer_dims: Any) -> Any:
    """`merge_outer` undone. `outer_dims` may be a tensor; in a list, one size may be -1.

    >>> split_outer({"a": np.zeros((16, 3))}, [-1, 2])["a"].shape
    (8, 2, 3)
    """
    found, leaves = scan(values)
    if not leaves:
        return found.pack([])
    leaves, (rows,) = agree(found, leaves, 1)
    given = list(outer_dims) if isinstance(outer_dims, (list, tuple)) else []
    free = [i for i, size in enumerate(given) if isinstance(size, int) and size == -1][:1]
    for index in free:
        outer_dims = [*given[:index], 1, *given[index + 1 :]]
    sizes = OuterDims(outer_dims).as_list()
    for index in free:
        others = math.prod(sizes)
        sizes[index] = rows // (max(others, 1) if isinstance(others, int) else others)
    total = math.prod(sizes)
    if is_tensor(total) or is_tensor(rows):
        message = ("cannot split the first axis, of size", rows, "into", vector(sizes))
        condition = tf.equal(*(tf.cast(size, tf.int64) for size in (total, rows)))
        test = _runtime.ShapeTest(condition, found.paths[0], message)
        leaves = _runtime.after([test.as_assertion()], leaves)
    elif total != rows:
        raise ValueError(f"cannot split {rows} rows into outer dims {show_shape(given or sizes)}")
    return found.pack(each(found, lambda leaf: with_outer_sizes(leaf, 1, sizes), leaves))


def _item_shapes(gate: Gate) -> list[list[Any]]:
    for path, leaf in zip(gate.structure.paths, gate.described):
        if fixed_bytes(leaf) is None:
            raise ValueError(
                f"{show(path)}: only a dense numeric leaf of known shape has a place in a vector"
            )
    return [list(leaf.shape or ()) for leaf in gate.described]


@per_replica
def ravel(values: Any, specs: Any, dtype: Any = None) -> Any:
    """All of an item's elements in one vector, in flatten order, under the outer dims.

    `dtype` defaults to the widest float among the specs, or their common integer type.
    An integer that it cannot hold exactly is a SpecError.

    >>> specs = {"a": tf.TensorSpec([2]), "b": tf.TensorSpec([], tf.int32)}
    >>> ravel({"a": np.float32([1, 2]), "b": np.int32(3)}, specs)
    array([1., 2., 3.], dtype=float32)
    """
    gate = gate_for(specs)
    shapes = _item_shapes(gate)
    leaves, outer, _ = gate.admit(values, None)
    dtype = _common_dtype([leaf.dtype for leaf in gate.described]) if dtype is None else dtype
    target, caster = tf.TensorSpec(None, dtype), Caster(CastPolicy.INTO_VECTOR)
    if not leaves:
        return np.zeros(0, target.dtype.as_numpy_dtype)
    if outer is None:
        raise ValueError("cannot ravel: the values' ranks must be known when tracing")
    parts = []
    leaves = each(gate.structure, as_operand, gate.typed(leaves))
    for path, leaf, shape in zip(gate.structure.paths, leaves, shapes):
        leaf = _cast(caster, Pair(path, leaf, target), "Cannot ravel")
        parts.append(reshape(leaf, [*sizes_of(leaf, 0, len(outer)), math.prod(shape)]))
    return _dense.concat(_runtime.after(caster.assertions, parts), len(outer))


def _common_dtype(dtypes: list[Any]) -> Any:
    if len(set(dtypes)) <= 1:
        return dtypes[0] if dtypes else tf.float32
    inexact = {dtype for dtype in dtypes if dtype.is_floating or dtype.is_complex}
    if len(inexact) > 1 and tf.bfloat16 in inexact:
        inexact = (inexact - {tf.bfloat16}) | {tf.float32}
    return np.result_type(*(dtype.as_numpy_dtype for dtype in inexact or dtypes))


@per_replica
def unravel(vectors: Any, specs: Any) -> Any:
    """`ravel` undone. For an integer or bool leaf, floats are rounded to the nearest.

    An element that its leaf's dtype cannot hold is a SpecError.

    >>> unravel(np.float32([1, 2, 3]), {"a": tf.TensorSpec([2]), "b": tf.TensorSpec([], tf.int32)})
    {'a': array([1., 2.], dtype=float32), 'b': array(3, dtype=int32)}
    """
    gate, vectors = gate_for(specs), as_operand(vectors)
    shapes = _item_shapes(gate)
    widths = np.array([math.prod(shape) for shape in shapes], np.int64)
    found = describe(vectors)
    if not found.shape or found.shape[-1] not in (None, widths.sum()):
        raise ValueError(
            f"cannot unravel shape {show_shape(found.shape)}: its last dim must be {widths.sum()}"
        )
    axis = len(found.shape) - 1
    outer, leaves = sizes_of(vectors, 0, axis), []
    parts = _dense.split(vectors, widths, axis) if shapes else []
    caster = Caster(CastPolicy.FROM_VECTOR)
    for path, part, shape, spec in zip(gate.structure.paths, parts, shapes, gate.specs):
        lead = f"Cannot unravel: {show(path)} does not fit in {describe(spec).dtype.name}"
        leaves.append(_cast(caster, Pair(path, reshape(part, outer + shape), spec), lead))
    return gate.structure._plain.pack(_runtime.after(caster.assertions, leaves))


def _cast(caster: Caster, pair: Pair, lead: str) -> Any:
    leaf = caster(pair).value
    if pair.path in caster.faults:
        raise single_fault(lead, caster.faults[pair.path])
    source, target = describe(leaf).dtype, describe(pair.spec).dtype
    if source != target:
        name = "this dtype" if source is None else source.name
        raise TypeError(f"{show(pair.path)}: {target.name} cannot hold {name}")
    return leaf
