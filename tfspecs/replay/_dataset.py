"""A store's samples as a `tf.data.Dataset`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import require_tensorflow, tf, unconverted
from tfspecs._types import Array, Nest, Shape, Tensor
from tfspecs.nest import Structure, flatten
from tfspecs.nest._interface import kind_of, rebuild
from tfspecs.replay._batch import Batch
from tfspecs.replay._settings import LeafLayout


def dataset_of(
    sample: Callable[[], Batch], structure: Structure, leaves: Sequence[LeafLayout], outer: Shape
) -> Any:
    """An endless dataset, each of whose elements is one call of `sample`."""
    require_tensorflow("Store.dataset")
    open_dims = [leaf.shape.count(None) for leaf in leaves]
    specs = [tf.TensorSpec(outer[:1], tf.int64), tf.TensorSpec(outer[:1], tf.float32)]
    specs.append(tf.TensorSpec(outer, tf.bool))
    specs += [tf.TensorSpec(outer + leaf.shape, leaf.dtype) for leaf in leaves]
    specs += [tf.TensorSpec(outer + (n,) * (n > 1), tf.int64) for n in open_dims if n]

    def arrays() -> list[Array]:
        batch = sample()
        lengths = [sizes for sizes in flatten(batch.lengths) if sizes is not None]
        return [batch.keys, batch.weights, batch.mask, *flatten(batch.data), *lengths]

    @unconverted
    def element(_: Tensor) -> Batch:
        tensors = tf.numpy_function(arrays, [], [spec.dtype for spec in specs])
        for tensor, spec in zip(tensors, specs):
            tensor.set_shape(spec.shape)
        keys, weights, mask, *rest = tensors
        sizes = iter(rest[len(leaves) :])
        data = structure.pack(rest[: len(leaves)])
        # With None at a fixed leaf, `as_numpy_iterator` would fail in TensorFlow 2.15.
        lengths = structure.pack([next(sizes) if count else () for count in open_dims])
        return Batch(_without_lists(data), keys, weights, mask, _without_lists(lengths))

    # A batch that was drawn ahead of its use would miss the newest steps and priorities.
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    return tf.data.Dataset.from_tensors(np.int8(0)).repeat().map(element).with_options(options)


def _without_lists(nest: Nest) -> Nest:
    """Each list as a tuple, because tf.data would stack a list into one tensor."""
    kind = kind_of(nest)
    if kind is None:
        return nest
    keys, children, meta = kind.split(nest)
    children = list(map(_without_lists, children))
    return tuple(children) if isinstance(nest, list) else rebuild(kind, keys, children, meta)
