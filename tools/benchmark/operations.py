"""The batch operations, beside TF-Agents' or else `tf.nest.map_structure` of TensorFlow's op."""

import functools
from collections.abc import Iterator

import numpy as np
import tensorflow as tf
from tf_agents.specs import tensor_spec
from tf_agents.utils import nest_utils

import tfspecs
from tools.benchmark.data import BATCH, SPEC, arrays, tensors
from tools.benchmark.timing import Peer, Row

call = functools.partial


def rows() -> Iterator[Row]:
    x, item, one, steps = tensors(BATCH), tensors(), tensors(1), tensors(BATCH, 2)
    condition, indices = tf.range(BATCH) % 2 == 0, tf.constant([3, 1, 4])
    batch, items, few = arrays(BATCH), [arrays() for _ in range(BATCH)], tensors(3)
    utils, t = nest_utils, tfspecs
    for name, ours, theirs in [
        ("`outer_rank`", call(t.outer_rank, x, SPEC), call(utils.get_outer_rank, x, SPEC)),
        ("`outer_shape`", call(t.outer_shape, x, SPEC), call(utils.get_outer_shape, x, SPEC)),
        ("`batch`", call(t.batch, item), call(utils.batch_nested_tensors, item)),
        ("`unbatch`", call(t.unbatch, one), call(utils.unbatch_nested_tensors, one)),
        ("`stack`", call(t.stack, [item] * BATCH), call(utils.stack_nested_tensors, [item] * BATCH)),
        ("`unstack`", call(t.unstack, x), call(utils.unstack_nested_tensors, x, SPEC)),
        ("`split`", call(t.split, x, 4), call(utils.split_nested_tensors, x, SPEC, 4)),
        ("`where`", call(t.where, condition, x, x), call(utils.where, condition, x, x)),
        ("`tile`", call(t.tile, x, 2), call(utils.tile_batch, x, 2)),
        ("`merge_outer`", call(t.merge_outer, steps), call(utils.flatten_multi_batched_nested_tensors, steps, SPEC)),
        ("`batch`, arrays", call(t.batch, items[0]), call(utils.batch_nested_array, items[0])),
        ("`unbatch`, arrays", call(t.unbatch, arrays(1)), call(utils.unbatch_nested_array, arrays(1))),
        ("`stack`, arrays", call(t.stack, items), call(utils.stack_nested_arrays, items)),
        ("`unstack`, arrays", call(t.unstack, batch), call(utils.unstack_nested_arrays, batch)),
        ("`zeros`", call(t.zeros, SPEC, [BATCH]), call(tensor_spec.zero_spec_nest, SPEC, [BATCH])),
        ("`sample`", call(t.sample, SPEC, [BATCH]), call(tensor_spec.sample_spec_nest, SPEC, None, [BATCH])),
        ("`add_outer_dims`", call(t.add_outer_dims, SPEC, [2]), call(tensor_spec.add_outer_dims_nest, SPEC, [2])),
        ("`with_dtype`", call(t.with_dtype, SPEC, tf.float64), call(tensor_spec.with_dtype, SPEC, tf.float64)),
    ]:  # fmt: skip
        yield Row(name, ours, [Peer("TF-Agents", theirs, 1)])

    def pad(leaf):
        return tf.pad(leaf, [[0, 8]] + [[0, 0]] * (leaf.shape.rank - 1))

    def scatter(old, new):
        return tf.tensor_scatter_nd_update(old, indices[:, None], new)

    def ravel():
        parts = [
            tf.reshape(tf.cast(leaf, tf.float32), [BATCH, -1]) for leaf in tf.nest.flatten(small)
        ]
        return tf.concat(parts, 1)

    small = tf.nest.map_structure(lambda leaf: tf.constant(np.sign(leaf)), x)
    each = functools.partial(call, tf.nest.map_structure)
    for name, ours, theirs in [
        ("`concat`", call(t.concat, [x, x]), each(lambda *parts: tf.concat(parts, 0), x, x)),
        ("`gather`", call(t.gather, x, indices), each(lambda leaf: tf.gather(leaf, indices), x)),
        ("`scatter`", call(t.scatter, x, indices, few), each(scatter, x, few)),
        ("`pad`", call(t.pad, x, BATCH + 8), each(pad, x)),
        ("`split_outer`", call(t.split_outer, x, [16, 2]), each(lambda leaf: tf.reshape(leaf, [16, 2, *leaf.shape[1:]]), x)),
        ("`ravel`", call(t.ravel, small, SPEC), ravel),
    ]:  # fmt: skip
        yield Row(name, ours, [Peer("unchecked ops", theirs)])
