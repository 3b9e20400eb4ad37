"""Containers: a drop-in for `tf.nest`, and the tools that work on keys and paths.

Each edit copies the containers once, so give `select`, `exclude` and `merge` all their paths or
nests in one call. A collision of paths is a `ValueError`.

`keras.tree` opens a `Composite`, a `LazyStack` and every registered class, in `flatten`'s order and
whichever library is imported first. So a model can be built from a Composite of `keras.Input`, and
called, fitted and predicted with a Composite or a dict. tfspecs imports neither Keras nor optree
for this. It has three limits:

- Keras wants the losses in the class of the outputs. For Composite outputs, pass
  `loss=Composite(...)`, or one loss for all.
- With optree, `keras.tree` takes a Composite and a dict for different structures. Use `to_dict()`
  before mapping over both.
- Keras on PyTorch has a tree of its own, which is not told of these classes. Pass it `to_dict()`.
"""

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
