"""Every function that `install` swaps, beside its original."""

import functools
import os
import tempfile
from collections.abc import Iterator

import tensorflow as tf
from google.protobuf import any_pb2
from tf_agents.specs import tensor_spec
from tf_agents.utils import composite, nest_utils

import tfspecs
from tfspecs import agents
from tools.benchmark.data import BATCH, SPEC, arrays, tensors
from tools.benchmark.nests import same
from tools.benchmark.timing import Peer, Row

TARGETS = {
    "stack_nested_arrays": 3.5,
    "unstack_nested_arrays": 8,
    "batch_nested_array": 6,
    "get_outer_shape": 4,
    "where": 100,
}


def arguments(file: str) -> dict[str, tuple]:
    x, item, one, batch = tensors(BATCH), tensors(), tensors(1), arrays(BATCH)
    leaf, proto, packed = x.observation["goal"], tensor_spec.to_proto(SPEC), any_pb2.Any()
    packed.Pack(proto)
    tensor_spec.to_pbtxt_file(file, SPEC)
    names = ("caller", "first", "second")
    return {
        "assert_matching_dtypes_and_inner_shapes": (x, SPEC, *names),
        "assert_same_structure": (x, SPEC),
        "assert_tensors_matching_dtypes_and_shapes": (x, x, *names),
        "assert_value_spec": (SPEC.policy_info, "network"),
        "batch_nested_array": (arrays(),),
        "batch_nested_tensors": (item, SPEC),
        "fast_map_structure": (same, x),
        "fast_map_structure_flatten": (same, x, tf.nest.flatten(x)),
        "flatten_and_check_shape_nested_specs": (SPEC, SPEC),
        "flatten_multi_batched_nested_tensors": (tensors(BATCH, 2), SPEC),
        "flatten_up_to": (SPEC, x),
        "flatten_with_joined_paths": (x,),
        "flatten_with_tuple_paths": (x,),
        "get_outer_array_shape": (batch, SPEC),
        "get_outer_rank": (x, SPEC),
        "get_outer_shape": (x, SPEC),
        "has_tensors": (batch,),
        "is_batched_nested_tensors": (x, SPEC),
        "map_structure_up_to": (SPEC, same, x),
        "map_structure_with_paths": (lambda path, value: value, x),
        "prune_extra_keys": (SPEC, x),
        "remove_singleton_batch_spec_dim": (tf.TensorSpec([1, 3]), 1),
        "spec_shape": (SPEC.reward,),
        "split_nested_tensors": (x, SPEC, 4),
        "stack_nested_arrays": ([arrays() for _ in range(BATCH)],),
        "stack_nested_tensors": ([item] * BATCH,),
        "tile_batch": (x, 2),
        "unbatch_nested_array": (arrays(1),),
        "unbatch_nested_tensors": (one, SPEC),
        "unbatch_nested_tensors_to_arrays": (one,),
        "unstack_nested_arrays": (batch,),
        "unstack_nested_arrays_into_flat_items": (batch,),
        "unstack_nested_tensors": (x, SPEC),
        "where": (tf.range(BATCH) % 2 == 0, x, x),
        "expand_dims": (leaf, 0),
        "reshape": (leaf, [-1]),
        "shape": (leaf,),
        "slice_from": (leaf, 1, 1),
        "slice_to": (leaf, 1, 1),
        "squeeze": (one.reward, 0),
        "add_outer_dim": (SPEC, 2),
        "add_outer_dims_nest": (SPEC, (2, 3)),
        "from_packed_proto": (packed,),
        "from_pbtxt_file": (file,),
        "from_proto": (proto,),
        "from_spec": (tfspecs.to_array_spec(SPEC),),
        "is_bounded": (SPEC.action,),
        "is_continuous": (SPEC.action,),
        "is_discrete": (SPEC.action,),
        "remove_outer_dims_nest": (tfspecs.add_outer_dims(SPEC, [2]), 1),
        "sample_bounded_spec": (SPEC.discount, None, [BATCH]),
        "sample_spec_nest": (SPEC, None, [BATCH]),
        "to_array_spec": (SPEC,),
        "to_nest_array_spec": (SPEC,),
        "to_pbtxt_file": (file, SPEC),
        "to_proto": (SPEC,),
        "with_dtype": (SPEC, tf.float64),
        "zero_spec_nest": (SPEC, [BATCH]),
    }


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        table = arguments(os.path.join(folder, "specs.pbtxt"))
        for theirs in (nest_utils, composite, tensor_spec):
            ours = getattr(agents, theirs.__name__.rpartition(".")[2])
            for name in filter(str.islower, ours.__all__):
                new, old = (
                    functools.partial(getattr(m, name), *table[name]) for m in (ours, theirs)
                )
                yield Row(f"`{name}`", new, [Peer("TF-Agents", old, TARGETS.get(name, 1))])
