"""Dropping entries: those that another nest lacks, and those that hold nothing."""

from __future__ import annotations

from tfspecs._tensorflow import classes, unconverted
from tfspecs._types import Nest, Path
from tfspecs.nest._kinds import DICT_TYPES, LEAF_TYPES, kind_of, unwrap
from tfspecs.nest._rebuild import add_parent_key, rebuild
from tfspecs.nest._walk import OutOfDepth, check_depth, within_depth


@unconverted
def prune_extra_keys(narrow: Nest, wide: Nest) -> Nest:
    """`wide` without the mapping keys that `narrow` lacks, in `narrow`'s key order.

    A subtree that does not fit `narrow` comes back as it is, for a check to report.
    Where `narrow` has `()`, so has the result.

    Args:
        narrow: the nest that says which keys to keep, such as a spec. Its leaves are ignored.
        wide: the nest to take the values from. It is not changed.

    >>> prune_extra_keys({"a": 0, "b": ()}, {"a": 1, "b": [2], "c": 3})
    {'a': 1, 'b': ()}
    """
    return within_depth(lambda levels: _prune(narrow, wide, levels), narrow)


def _prune(narrow: Nest, wide: Nest, levels: int) -> Nest:
    if issubclass(type(narrow), classes.Proxy):  # `tf.Module` wraps the specs that it holds.
        narrow = unwrap(narrow)
    if type(narrow) in DICT_TYPES and type(wide) in DICT_TYPES and levels:
        if not dict.keys(narrow) <= dict.keys(wide):
            return wide
        pruned = type(wide)()
        try:
            for key, child in narrow.items():
                if type(child) in LEAF_TYPES:
                    pruned[key] = wide[key]
                else:
                    pruned[key] = _prune(child, wide[key], levels - 1)
        except Exception as error:
            add_parent_key(error, key)
            raise
        return pruned
    narrow_kind = kind_of(narrow)
    if narrow_kind is None:
        return wide
    if not levels:
        raise OutOfDepth
    keys, children, _ = narrow_kind.split(narrow)
    if not keys and narrow_kind.family is tuple:
        return ()
    kind = kind_of(wide)
    if kind is None or kind.family != narrow_kind.family:
        return wide
    wide_keys, wide_children, meta = kind.split(wide)
    if kind.is_mapping:
        entries = dict(zip(wide_keys, wide_children))
        if not entries.keys() >= set(keys):
            return wide
        wide_children = [entries[key] for key in keys]
    elif len(keys) != len(wide_keys):
        return wide
    kept: list[object] = []
    try:
        for guide, child in zip(children, wide_children):
            kept.append(child if type(guide) in LEAF_TYPES else _prune(guide, child, levels - 1))
    except Exception as error:
        add_parent_key(error, keys[len(kept)])
        raise
    return rebuild(kind, keys, kept, meta) if kind.can_fail else kind.build(keys, kept, meta)


@unconverted
def remove_empty_entries(nest: Nest, *, sequences: bool = False) -> Nest:
    """A copy without the mapping entries that hold no leaf, at any depth.

    `None` is a leaf. The root stays, and so do the fields of a namedtuple.

    Args:
        nest: a nest, which is not changed.
        sequences: whether to remove the items of lists and tuples that hold no leaf, too.

    >>> remove_empty_entries({"a": {"b": {}}, "c": [(), None]})
    {'c': [(), None]}
    """
    check_depth(nest)
    return _without_empties(nest, sequences, ())[0]


def _without_empties(nest: Nest, sequences: bool, path: Path) -> tuple[Nest, bool]:
    """The copy, and whether it holds a leaf."""
    kind = kind_of(nest)
    if kind is None:
        return nest, True
    keys, children, meta = kind.split(nest)
    drops = kind.is_mapping or (sequences and not kind.is_fixed)
    kept, has_leaf = {}, False
    for key, child in zip(keys, children):
        child, child_has_leaf = _without_empties(child, sequences, (*path, key))
        has_leaf |= child_has_leaf
        if child_has_leaf or not drops:
            kept[key] = child
    return rebuild(kind, tuple(kept), list(kept.values()), meta, path), has_leaf
