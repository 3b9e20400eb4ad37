"""`tf_agents.utils.nest_utils`. docs/tf-agents.md lists what differs.

>>> stack_nested_arrays([{"x": np.float32(1)}, {"x": np.float32(2)}])
{'x': array([1., 2.], dtype=float32)}
"""

from tfspecs.agents.nest_utils._arrays import (
    batch_nested_array,
    stack_nested_arrays,
    unbatch_nested_array,
    unbatch_nested_tensors_to_arrays,
    unstack_nested_arrays,
    unstack_nested_arrays_into_flat_items,
)
from tfspecs.agents.nest_utils._checks import (
    assert_matching_dtypes_and_inner_shapes,
    assert_tensors_matching_dtypes_and_shapes,
    assert_value_spec,
    flatten_and_check_shape_nested_specs,
    get_outer_array_shape,
    get_outer_rank,
    get_outer_shape,
    is_batched_nested_tensors,
    remove_singleton_batch_spec_dim,
    spec_shape,
)
from tfspecs.agents.nest_utils._structure import (
    assert_same_structure,
    fast_map_structure,
    fast_map_structure_flatten,
    flatten_with_joined_paths,
    has_tensors,
)
from tfspecs.agents.nest_utils._tensors import (
    batch_nested_tensors,
    flatten_multi_batched_nested_tensors,
    split_nested_tensors,
    stack_nested_tensors,
    tile_batch,
    unbatch_nested_tensors,
    unstack_nested_tensors,
    where,
)
from tfspecs.nest import (
    flatten_up_to,
    flatten_with_tuple_paths,
    map_structure_up_to,
    map_structure_with_paths,
    prune_extra_keys,
)

__all__ = [
    "assert_matching_dtypes_and_inner_shapes",
    "assert_same_structure",
    "assert_tensors_matching_dtypes_and_shapes",
    "assert_value_spec",
    "batch_nested_array",
    "batch_nested_tensors",
    "fast_map_structure",
    "fast_map_structure_flatten",
    "flatten_and_check_shape_nested_specs",
    "flatten_multi_batched_nested_tensors",
    "flatten_up_to",
    "flatten_with_joined_paths",
    "flatten_with_tuple_paths",
    "get_outer_array_shape",
    "get_outer_rank",
    "get_outer_shape",
    "has_tensors",
    "is_batched_nested_tensors",
    "map_structure_up_to",
    "map_structure_with_paths",
    "prune_extra_keys",
    "remove_singleton_batch_spec_dim",
    "spec_shape",
    "split_nested_tensors",
    "stack_nested_arrays",
    "stack_nested_tensors",
    "tile_batch",
    "unbatch_nested_array",
    "unbatch_nested_tensors",
    "unbatch_nested_tensors_to_arrays",
    "unstack_nested_arrays",
    "unstack_nested_arrays_into_flat_items",
    "unstack_nested_tensors",
    "where",
]
