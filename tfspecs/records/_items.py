"""The forms that tf.data and TF-Agents' drivers give an item, turned into that of its spec."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tfspecs._tensorflow import classes, tf, unconverted
from tfspecs._types import Nest, Path
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._rebuild import rebuild
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs._values import is_symbolic


def has_lists(nest: Nest) -> bool:
    kind = kind_of(nest)
    return kind is not None and (isinstance(nest, list) or any(map(has_lists, kind.split(nest)[1])))


def with_lists(item: Nest, specs: Nest) -> Nest:
    """A list for each tuple at whose place the specs have a list. A dataset gives only tuples."""
    kind, spec_kind = kind_of(item), kind_of(specs)
    if kind is None or spec_kind is None:
        return item
    keys, children, meta = kind.split(item)
    parts = dict(zip(*spec_kind.split(specs)[:2]))
    new = [with_lists(x, parts[key]) if key in parts else x for key, x in zip(keys, children)]
    return (
        new if type(item) is tuple and isinstance(specs, list) else rebuild(kind, keys, new, meta)
    )


def without_batch_of_one(item: Nest, ranks: Mapping[Path, int]) -> Nest:
    """The only row, if each leaf that has a spec has a first dim of 1 beyond the spec's rank."""
    structure, leaves = flatten_with_structure(item)
    rows = {}
    for path, leaf in zip(structure.paths, leaves):
        if path in ranks:
            shape: Any = getattr(leaf, "shape", ())
            if len(shape) != ranks[path] + 1 or shape[0] != 1:
                return item
            rows[path] = (leaf.numpy() if isinstance(leaf, classes.Tensor) else leaf)[0]
    if len(rows) < len(ranks):
        return item
    return structure.pack([rows.get(path, leaf) for path, leaf in zip(structure.paths, leaves)])


def is_in_graph(item: Nest) -> bool:
    return any(map(is_symbolic, flatten_with_structure(item)[1]))


def when_graph_runs(call: Callable[[Nest], object], item: Nest) -> Any:
    """Adds an op that calls `call` with the item's values. Its other leaves do not become tensors.

    The op is returned only for a session to run: a `tf.function` runs it, and cannot return it.
    """
    structure, leaves = flatten_with_structure(item)
    places = [index for index, leaf in enumerate(leaves) if is_symbolic(leaf)]

    @unconverted
    def run(*tensors: Nest) -> None:
        values = dict(zip(places, tensors))
        call(structure.pack([values.get(index, leaf) for index, leaf in enumerate(leaves)]))

    op = tf.py_function(run, [leaves[index] for index in places], [])
    return None if tf.compat.v1.executing_eagerly_outside_functions() else op
