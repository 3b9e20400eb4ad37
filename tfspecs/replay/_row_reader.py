"""Checking a leaf that is given row by row: as lists, arrays of arrays or a ragged tensor."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes
from tfspecs._types import Array, Nest, Path, RaggedTensor, Shape
from tfspecs.checks import Fault
from tfspecs.checks._container_hints import in_words
from tfspecs.checks._fit import dims_fit, dtype_fits
from tfspecs.checks._report import single_fault
from tfspecs.replay._eager import as_plain_array
from tfspecs.replay._item_validator import ItemValidator
from tfspecs.replay._ragged import Ragged, even_lengths, joined, open_axes
from tfspecs.replay._settings import LeafLayout
from tfspecs.specs import ArraySpec
from tfspecs.specs._describe import describe, show_shape
from tfspecs.specs._dtypes import as_dtype
from tfspecs.specs._values import NUMPY, is_python_scalar


def is_in_rows(value: object) -> bool:
    """Whether this is a series of rows, and not one dense array or tensor.

    The array that NumPy makes of an empty list counts as that list, whatever its dtype.
    """
    if isinstance(value, np.ndarray):
        has_objects = value.dtype == object and value.ndim > 0
        return value.shape == (0,) or (has_objects and any(map(_is_row, value.flat)))
    return isinstance(value, (list, classes.RaggedTensor)) or (
        isinstance(value, tuple) and not hasattr(value, "_fields")
    )


def _is_row(item: object) -> bool:
    return not is_python_scalar(item) and (is_in_rows(item) or bool(describe(item).shape))


class RowReader:
    """Takes the values of one leaf that has a None dim or is ragged.

    Each array among the rows is cast as a whole leaf would be.
    """

    def __init__(self, path: Path, leaf: LeafLayout) -> None:
        self._path, self._leaf, self._dtype = path, leaf, as_dtype(leaf.dtype)
        self._numpy, self.has_fixed_shape = self._dtype.numpy, None not in leaf.shape
        self._elements = ItemValidator(self._at_path(ArraySpec([], self._numpy)), False)

    def _at_path(self, leaf: object) -> Nest:
        """A nest in which an error gives the leaf its own path."""
        return functools.reduce(lambda inner, key: {key: inner}, reversed(self._path), leaf)

    def stand_in(self, outer: tuple[int, ...]) -> Array:
        """An array that fits the spec and takes no memory."""
        sizes = (*outer, *(size or 0 for size in self._leaf.shape))
        return np.broadcast_to(np.array(b"" if self._dtype.is_string else 0, self._numpy), sizes)

    def steps(self, value: Any, has_outer_dim: bool) -> list[Any]:
        """The value of each step: an array, or for a leaf with uneven rows also a `Ragged`."""
        if not has_outer_dim:
            return [self._step(value, self._path)]
        if isinstance(value, classes.RaggedTensor):
            value = self._as_rows(value, (None, *self._leaf.shape), self._path)
        return [self._step(row, (*self._path, index)) for index, row in enumerate(value)]

    def _step(self, value: object, path: Path) -> Array | Ragged:
        shape = self._leaf.shape
        if not is_in_rows(value):
            return self._array(value, shape, path)
        blocks: list[Array] = []
        parts: list[list[Array]] = [[] for _ in open_axes(shape)]
        self._collect(value, shape, path, blocks, parts)
        step = Ragged(joined(blocks, self._numpy), [joined(part, np.int64) for part in parts])
        if self._leaf.has_uneven_rows:
            return step
        if any(len(lengths) and (lengths != lengths[0]).any() for lengths in step.lengths):
            hint = "a None dim has one size in each step: declare a tf.RaggedTensorSpec"
            raise self._misfit(path, shape, "rows of different lengths", hint)
        given = (int(lengths.max(initial=0)) for lengths in step.lengths)
        return step.elements.reshape([next(given) if size is None else size for size in shape])

    def _collect(
        self, value: Any, shape: Shape, path: Path, blocks: list[Array], lengths: list[list[Array]]
    ) -> None:
        """Appends the elements to `blocks`, and to `lengths` those for each None in `shape`."""
        if isinstance(value, classes.RaggedTensor):
            value = self._as_rows(value, shape, path)
        elif len(shape) == 1 and isinstance(value, (list, tuple)) and self._are_elements(value):
            value = np.array(value, self._numpy)
        if not is_in_rows(value):
            array = self._array(value, shape, path)
            blocks.append(array.reshape(-1))
            for parts, own in zip(lengths, even_lengths(array.shape, shape)):
                parts.append(own)
            return
        if not shape or shape[0] not in (None, len(value)):
            raise self._misfit(path, shape, f"a row of {len(value)}")
        if shape[0] is None:
            lengths[0].append(np.array([len(value)], np.int64))
            lengths = lengths[1:]
        for index, row in enumerate(value):
            self._collect(row, shape[1:], (*path, index), blocks, lengths)

    def _are_elements(self, row: list[object] | tuple[object, ...]) -> bool:
        return all(is_python_scalar(x) and dtype_fits(describe(x), self._dtype) for x in row)

    def _as_rows(self, tensor: RaggedTensor, shape: Shape, path: Path) -> Array | list[Any]:
        """Lists of arrays. Rows of one length stay together in one array."""
        rows: Any = self._cast(as_plain_array(tensor.flat_values))
        if len(tensor.shape) != len(shape):
            raise self._misfit(path, shape, in_words(tensor))
        for splits in map(as_plain_array, reversed(tensor.nested_row_splits)):
            lengths = np.diff(splits)
            if isinstance(rows, np.ndarray) and len(lengths) and (lengths == lengths[0]).all():
                rows = rows.reshape(len(lengths), lengths[0], *rows.shape[1:])
            else:
                rows = [rows[start:end] for start, end in zip(splits, splits[1:])]
        return rows

    def _array(self, value: object, shape: Shape, path: Path) -> Array:
        array = self._cast(value)
        if not dims_fit(array.shape, shape):
            raise self._misfit(path, shape, in_words(array))
        return array

    def _cast(self, value: object) -> Array:
        if type(value) is np.ndarray and value.dtype == self._numpy:
            return value
        array = as_plain_array(self._elements.validate(self._at_path(value), None).leaves[0])
        return array.astype(object) if self._dtype.is_string and isinstance(value, NUMPY) else array

    def _misfit(self, path: Path, shape: Shape, found: str, hint: str = "") -> Exception:
        hint = hint or f"one step of this leaf is {self._leaf}"
        fault = Fault(path, "shape", f"{self._dtype.name} {show_shape(shape)}", found, hint)
        return single_fault("The rows do not match the spec", fault)
