"""Making our containers nests for `keras.tree`, which takes a class it does not know for a leaf."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import ModuleType

from tfspecs._import_hooks import when_imported
from tfspecs.nest._kinds import Kind
from tfspecs.nest._rebuild import rebuild
from tfspecs.nest._walk import in_flatten_order


@dataclass(frozen=True)
class _Layout:
    """A container without its children. As for a dict, the order of insertion is not compared."""

    order: tuple[object, ...]
    meta: object
    keys: tuple[object, ...] = field(compare=False)


def register_with_keras(kind: Kind) -> None:
    """Registers `kind`'s class with each backend of `keras.tree` when that is loaded.

    Nothing is imported for it: a backend that is loaded already learns of the class now.
    """

    def flatten(node: object) -> tuple[list[object], _Layout, tuple[object, ...]]:
        keys, children, meta = kind.split(node)
        order, children = in_flatten_order(kind, keys, children)
        return list(children), _Layout(tuple(order), meta, tuple(keys)), tuple(order)

    def unflatten(layout: _Layout, children: Iterable[object]) -> object:
        by_key = dict(zip(layout.order, children))
        return rebuild(kind, layout.keys, [by_key[key] for key in layout.keys], layout.meta)

    def register_with_optree(optree: ModuleType) -> None:
        with contextlib.suppress(ValueError):  # The class has a registration of its own.
            optree.register_pytree_node(kind.cls, flatten, unflatten, namespace="keras")

    def register_with_dm_tree(backend: ModuleType) -> None:
        if hasattr(backend, "register_tree_node"):  # Early releases of Keras 3 lack it.
            backend.register_tree_node(kind.cls, flatten, unflatten)

    when_imported("optree", register_with_optree)
    # dm-tree opens a Composite and a LazyStack by itself, as a dict and as a sequence.
    if kind.tag not in "CS":
        when_imported("keras.src.tree.dmtree_impl", register_with_dm_tree)
