"""The checks that every batch operation makes on its nests before it moves anything."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from tfspecs._tensorflow import classes, is_tensor, private, tf, when_loaded
from tfspecs._types import Array, Operand, Path, RaggedTensor, Shape, Size
from tfspecs.checks import Fault
from tfspecs.checks._assertions import after_assertions, runtime_shape
from tfspecs.checks._container_hints import in_words
from tfspecs.checks._examination import Examination
from tfspecs.checks._fit import dims_fit, dtype_fits
from tfspecs.checks._pairing import Pair
from tfspecs.checks._report import report_error, single_fault
from tfspecs.nest import Structure
from tfspecs.nest._errors import map_flat, with_path
from tfspecs.nest._paths import show_path
from tfspecs.specs._dense_math import assertion
from tfspecs.specs._describe import RAGGED, SPARSE, UNEVEN, Leaf, describe
from tfspecs.specs._dtypes import FLOAT64, INT64, UINT64
from tfspecs.specs._outer_axes import sizes_of
from tfspecs.specs._values import NUMPY, as_array, as_plain, is_placeholder, is_symbolic

#: How to read the shape of each class of leaf that always knows all its sizes.
_SHAPES: dict[type, Callable[[Any], tuple[int, ...]]] = {np.ndarray: operator.attrgetter("shape")}
when_loaded(lambda: _SHAPES.update({classes.EagerTensor: private.eager_shape}))


def as_operand(leaf: Any) -> Operand:
    """A leaf as an array or a tensor."""
    if type(leaf) is classes.EagerTensor or isinstance(leaf, NUMPY):
        return as_plain(leaf)
    if is_placeholder(leaf) and not is_tensor(leaf):
        raise TypeError("a KerasTensor has no elements or batch size yet: call this in a layer")
    if describe(leaf).scalar is not None:
        return as_array(leaf)
    if not is_tensor(leaf):
        raise TypeError(f"expected a tensor, an array or a scalar, found {type(leaf).__name__}")
    return as_plain(leaf)


def as_operands(column: Sequence[object]) -> list[Operand]:
    """`as_operand` for the leaves that several nests have at one path.

    A Python number takes the dtype of the other leaves, if that dtype holds it.
    """
    leaves = list(map(describe, column))
    numbers = [leaf for leaf in leaves if isinstance(leaf.scalar, (int, float))]
    if len(numbers) == len(leaves):
        array = _numbers_as_array(column, leaves)
        return list(map(as_array, column) if array.dtype.hasobject else array)
    dtype = next((leaf.dtype for leaf in leaves if leaf.scalar is None), None)
    if numbers and dtype is not None and all(dtype_fits(leaf, dtype) for leaf in numbers):
        column = [
            dtype.as_numpy_dtype(value) if isinstance(leaf.scalar, (int, float)) else value
            for value, leaf in zip(column, leaves)
        ]
    return list(map(as_operand, column))


def _numbers_as_array(numbers: Sequence[object], leaves: list[Leaf]) -> Array:
    """Python numbers in the first of NumPy's usual dtypes that holds them all exactly.

    Integers that all need more than 64 bits stay Python's, in an object array.
    """
    if all(isinstance(number, bool) for number in numbers):
        return np.array(numbers)
    if all(isinstance(number, int) and not -(2**63) <= number < 2**64 for number in numbers):
        return np.array(numbers, object)
    leaves = [leaf for leaf in leaves if not isinstance(leaf.scalar, bool)]
    for dtype in (INT64, UINT64, FLOAT64):
        if all(dtype_fits(leaf, dtype) for leaf in leaves):
            return np.array(numbers, dtype.as_numpy_dtype)
    largest = max((number for number in numbers if isinstance(number, int)), key=abs)
    raise ValueError(f"no dtype holds both {largest} and the other numbers exactly")


def require_same_outer_dims(
    structure: Structure,
    leaves: list[Any],
    outer: int | Shape,
    extra: tuple[str, Operand] | None = None,
) -> tuple[list[Operand], list[Size]]:
    """Requires that all leaves have the same outer dims.

    Args:
        structure: the structure of the leaves.
        leaves: arrays or tensors of any form.
        outer: the number of outer dims, or their sizes.
        extra: the name and value of an argument that must have them too.

    Returns:
        The leaves to use from here on, which in a graph wait for the assertions, and the sizes.
    """
    rank = outer if isinstance(outer, int) else len(outer)
    operands = [extra[1], *leaves] if extra else leaves
    try:
        shapes = {_SHAPES[type(leaf)](leaf)[:rank] for leaf in operands}
    except KeyError:
        shapes = set()
    if len(shapes) == 1 and len(sizes := shapes.pop()) == rank and outer in (rank, sizes):
        return leaves, list(sizes)
    if not operands:
        return leaves, [0] * rank
    paths = [(extra[0],), *structure.paths] if extra else list(structure.paths)
    operands = operands[: bool(extra)] + map_flat(structure, as_operand, leaves)
    examination = Examination([Pair(*item, None) for item in zip(paths, operands)], outer)
    report = examination.report(len(operands))
    if not report.ok:
        raise report_error(report, "The leaves must have the same outer dims")
    assertions = examination.assertions()
    for path, leaf in zip(paths, operands):
        if rank > 1 and isinstance(leaf, classes.RaggedTensor):
            assertions += _require_even_rows(path, leaf, rank)
    operands = after_assertions(assertions, operands)
    known = examination.verdict.outer or ()
    outer_sizes: list[Size] = [size for size in known if size is not None]
    if None in known:
        at_run_time = sizes_of(operands[0], 0, rank)
        outer_sizes = [late if size is None else size for size, late in zip(known, at_run_time)]
    return operands[bool(extra) :], outer_sizes


def _require_even_rows(path: Path, leaf: RaggedTensor, rank: int) -> list[object]:
    """Requires that no outer dim is ragged. Gives an assertion if only a run can tell."""
    message = "its rows differ in length along an outer dim"
    shape = (describe(leaf).shape or ())[:rank]
    if UNEVEN in shape:
        raise with_path(path, ValueError(message))
    if None not in shape[1:] or not is_symbolic(leaf):
        return []
    is_even = tf.reduce_all(runtime_shape(leaf)[:rank] != UNEVEN)
    return [assertion(is_even, f"{show_path(path)}: {message}")]


def require_alike(
    path: Path, leaves: Sequence[Operand], free: int | None = None, for_sizes: str = ""
) -> None:
    """Requires that the leaves which several nests have at `path` agree in form, dtype and shape.

    Their sizes may differ along the axis `free`. `for_sizes` is advice on other sizes that differ.
    """
    first = describe(leaves[0])
    for index, other in enumerate(map(describe, leaves[1:]), 1):
        kind: Literal["container", "dtype", "shape"] | None = None
        if other.form != first.form:
            kind = "container"
        elif other.dtype != first.dtype:
            kind = "dtype"
        elif other.shape is not None and first.shape is not None:
            kind = None if dims_fit(_fixed_dims(other, free), _fixed_dims(first, free)) else "shape"
        if kind is not None:
            sides = (
                f"{leaf.form} {in_words(leaves[i])}" for leaf, i in ((first, 0), (other, index))
            )
            hint = f"nest {index} differs from nest 0 here; nothing is cast or broadcast"
            is_in_sizes = kind == "shape" and len(other.shape or ()) == len(first.shape or ())
            if for_sizes and is_in_sizes and first.form != SPARSE:
                hint = f"nest {index} differs from nest 0 here; {for_sizes}"
            fault = Fault(path, kind, next(sides), next(sides), hint)
            raise single_fault("The nests cannot be combined", fault)


def _fixed_dims(leaf: Leaf, free: int | None) -> Shape:
    """The shape, with None for each dim that may differ from nest to nest."""
    ragged = range(1, leaf.ragged_rank + 1) if leaf.form == RAGGED else ()
    shape = enumerate(leaf.shape or ())
    return tuple(None if axis == free or axis in ragged else size for axis, size in shape)


def are_like_eager_tensors(leaves: Sequence[Any]) -> bool:
    """Whether all are eager tensors of one shape and dtype. It is faster than `require_alike`."""
    return set(map(type, leaves)) == {classes.EagerTensor} and (
        len(set(map(private.eager_signature, leaves))) == 1
    )
