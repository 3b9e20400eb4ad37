"""Containers: a drop-in for `tf.nest`, and the tools that work on keys and paths."""

from tfspecs.nest._composite import Composite
from tfspecs.nest._edits import (
    exclude,
    from_flat_dict,
    get_in,
    merge,
    rename,
    select,
    set_in,
    to_flat_dict,
)
from tfspecs.nest._prune import prune_extra_keys, remove_empty_entries
from tfspecs.nest._register import register_node
from tfspecs.nest._shallow import (
    assert_shallow_structure,
    flatten_up_to,
    flatten_with_tuple_paths,
    map_structure_up_to,
    map_structure_with_paths,
)
from tfspecs.nest._structure import Structure, structure
from tfspecs.nest._tf_nest import (
    assert_same_structure,
    flatten,
    is_nested,
    map_structure,
    pack_sequence_as,
)
from tfspecs.nest._views import items, keys, values

__all__ = [
    "Composite",
    "Structure",
    "assert_same_structure",
    "assert_shallow_structure",
    "exclude",
    "flatten",
    "flatten_up_to",
    "flatten_with_tuple_paths",
    "from_flat_dict",
    "get_in",
    "is_nested",
    "items",
    "keys",
    "map_structure",
    "map_structure_up_to",
    "map_structure_with_paths",
    "merge",
    "pack_sequence_as",
    "prune_extra_keys",
    "register_node",
    "remove_empty_entries",
    "rename",
    "select",
    "set_in",
    "structure",
    "to_flat_dict",
    "values",
]
