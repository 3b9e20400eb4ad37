"""A store's samples as a `tf.data.Dataset`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import callbacks, require_tensorflow, tf, unconverted
from tfspecs._types import Array, Nest, RaggedTensor, Shape, Size, Tensor
from tfspecs.nest import Structure, flatten
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._rebuild import rebuild
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.replay._batch import Batch
from tfspecs.replay._ragged import Ragged, open_axes
from tfspecs.replay._settings import LeafLayout
from tfspecs.specs._outer_axes import reshape


def dataset_of(
    sample: Callable[[], Batch],
    structure: Structure,
    leaves: Sequence[LeafLayout],
    outer: tuple[int, ...],
    ragged: Container[int],
    batch_class: type[Batch],
) -> Any:
    """An endless dataset, each of whose elements is one call of `sample`.

    That gives a `Ragged` for each leaf whose index is in `ragged`.
    """
    require_tensorflow("Store.dataset")
    callbacks.end_at_exit()
    data_specs = [
        ragged_specs(leaf, outer) if index in ragged else _spec(outer + leaf.shape, leaf.dtype)
        for index, leaf in enumerate(leaves)
    ]
    specs = batch_class(
        data_specs,
        _spec(outer[:1], "int64"),
        _spec(outer[:1], "float32"),
        _spec(outer, "bool"),
        [_lengths_specs(leaf, outer) for leaf in leaves],
    )
    layout, flat_specs = flatten_with_structure(specs)

    def arrays() -> list[Array]:
        return [array for array in flatten(sample()) if array is not None]

    @unconverted
    def element(_: Tensor) -> Batch:
        tensors = tf.numpy_function(arrays, [], [spec.dtype for spec in flat_specs])
        for tensor, spec in zip(tensors, flat_specs):
            tensor.set_shape(spec.shape)
        batch = layout.pack(tensors)
        data = [
            ragged_tensor(value, leaf, outer) if isinstance(value, Ragged) else value
            for value, leaf in zip(batch.data, leaves)
        ]
        return batch._replace(
            data=without_lists(structure.pack(data)),
            lengths=without_lists(structure.pack(batch.lengths)),
        )

    # A batch that was drawn ahead of its use would miss the newest steps and priorities.
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    return tf.data.Dataset.from_tensors(np.int8(0)).repeat().map(element).with_options(options)


def _spec(shape: Shape, dtype: str) -> Any:
    return tf.TensorSpec(shape, dtype)


def ragged_specs(leaf: LeafLayout, outer: tuple[int, ...]) -> Ragged:
    before = (outer + leaf.shape[:axis] for axis in open_axes(leaf.shape))
    counts = [None if None in dims else math.prod(dims) for dims in before]  # type: ignore[arg-type]
    return Ragged(_spec((None,), leaf.dtype), [_spec((count,), "int64") for count in counts])


def _lengths_specs(leaf: LeafLayout, outer: tuple[int, ...]) -> Nest:
    """A fixed leaf has `()`: with None, `as_numpy_iterator` would fail in TensorFlow 2.15."""
    axes = open_axes(leaf.shape)
    if len(axes) > 1 and not leaf.has_uneven_rows:
        return _spec((*outer, len(axes)), "int64")
    shapes = (outer + leaf.shape[:axis] if leaf.has_uneven_rows else outer for axis in axes)
    specs = tuple(_spec(shape, "int64") for shape in shapes)
    return specs[0] if len(specs) == 1 else specs


def ragged_tensor(steps: Ragged, leaf: LeafLayout, outer: tuple[int, ...]) -> RaggedTensor:
    """It has a partition for each dim of the spec's ragged rank, and up to the last None dim."""
    depth = max([leaf.ragged_rank or 0, *open_axes(leaf.shape)]) + 1
    dtype = tf.as_dtype(leaf.row_splits_dtype or "int64")
    count: Size = outer[0]
    partitions: list[Callable[[object], RaggedTensor]] = []
    given = iter(steps.lengths)
    for size in outer[1:] + leaf.shape[:depth]:
        if size is None:
            lengths = next(given)
            make = tf.RaggedTensor.from_row_lengths
            options = {"row_lengths": tf.cast(lengths, dtype)}
            count = tf.reduce_sum(lengths)
        else:
            make = tf.RaggedTensor.from_uniform_row_length
            options = {"uniform_row_length": tf.constant(size, dtype), "nrows": _cast(count, dtype)}
            count = count * size
        partitions.append(functools.partial(make, validate=False, **options))
    values = reshape(steps.elements, [count, *(size or 0 for size in leaf.shape[depth:])])
    for partition in reversed(partitions):
        values = partition(values)
    return values


def _cast(size: Size, dtype: object) -> Tensor:
    """A known size stays a constant, which keeps it in the static shape."""
    return tf.constant(size, dtype) if isinstance(size, int) else tf.cast(size, dtype)


def without_lists(nest: Nest) -> Nest:
    """Each list as a tuple, because tf.data would stack a list into one tensor."""
    kind = kind_of(nest)
    if kind is None:
        return nest
    keys, children, meta = kind.split(nest)
    children = list(map(without_lists, children))
    return tuple(children) if isinstance(nest, list) else rebuild(kind, keys, children, meta)
