"""`LazyStack`: Composites side by side, which may differ from each other."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Key, Nest, Spec
from tfspecs.nest import Composite
from tfspecs.nest._composite import HasViews, draw
from tfspecs.nest._equality import is_equal
from tfspecs.nest._keras_tree import register_with_keras
from tfspecs.nest._kinds import Kind, declare, kind_of
from tfspecs.nest._lookup import lookup, unknown_path
from tfspecs.nest._paths import index_named, listing
from tfspecs.nest._walk import check_depth
from tfspecs.specs._algebra import spec_like, with_outer_dims
from tfspecs.specs._any_spec import bounds_of, is_spec, name_of, own_choices
from tfspecs.specs._choices import are_same_choices
from tfspecs.specs._describe import DENSE, describe
from tfspecs.specs._values import NUMPY, SCALARS


@unconverted
class LazyStack(HasViews, Sequence[Nest]):
    """A stack of Composites that copies nothing, such as the specs of a team of agents.

    An integer gives a member. The keys are those that all members share, sorted by
    `str`. A key or a path gives the members' entries stacked: as one spec or value if
    they have one shape and dtype, else as another LazyStack. To `flatten` and `tf.nest`
    it is the sequence of its members.

    Entries whose masks or one-hot forms differ stay a LazyStack too. `explain` compares it member
    by member with another stack or a list, and by its stacked, shared keys with a mapping.

    Args:
        members: the nests to stack. A plain dict becomes a `Composite`.

    >>> team = LazyStack([{"x": np.zeros(2), "own": 1}, {"x": np.ones(2)}])
    >>> team.keys(), team["x"].shape, team[0]["own"]
    (keys(['x']), (2, 2), 1)
    >>> team.keys(members=True)
    keys([('0', 'x'), ('0', 'own'), ('1', 'x')])
    """

    _is_pending = False  # True if a look-up made it and has not yet tried to stack its members.

    def __init__(self, members: Iterable[Nest] = ()) -> None:
        if isinstance(members, (Mapping, str)):
            raise TypeError("a LazyStack takes a list of members, not one member")
        self._members = tuple(Composite(m) if type(m) is dict else m for m in members)

    def __len__(self) -> int:
        return len(self._members)

    def __iter__(self) -> Iterator[Nest]:
        return iter(self._members)

    def __getitem__(self, key: Key | slice) -> Nest:
        if isinstance(key, slice):
            return LazyStack(self._members[key])
        if isinstance(key, (int, np.integer)):
            return self._members[key]
        path = key if isinstance(key, tuple) else (key,)
        for value in lookup(self, path):
            return value
        owners = [str(i) for i, member in enumerate(self) if lookup(member, path)]
        if 0 < len(owners) < len(self):
            raise KeyError(f"{key!r} is not shared: only member {listing(owners, 8)} has it")
        raise unknown_path(dict.fromkeys(self.keys()), path)

    def __contains__(self, key: object) -> bool:
        return key in self.keys(include_nested=True)

    def __eq__(self, other: object) -> bool:
        return is_equal(self, other) if isinstance(other, LazyStack) else NotImplemented

    def __tf_flatten__(self) -> tuple[None, tuple[Nest, ...]]:
        return None, self._members

    @classmethod
    def __tf_unflatten__(cls, meta: None, members: tuple[Nest, ...]) -> LazyStack:
        return cls(members)

    def __repr__(self) -> str:
        check_depth(self)
        return draw(self, "")


class _StackKind(Kind):
    is_fixed = True  # An empty member still holds its place in the stack.
    has_members = True

    def is_view_leaf(self, node: LazyStack, members: bool) -> bool:
        return not members and len(node) > 0 and not all(map(_is_keyed, node))

    def entries(self, node: LazyStack, members: bool) -> Iterable[tuple[Key, Nest]]:
        if members:
            return [(str(index), member) for index, member in enumerate(node)]
        kind = kind_of(node[0]) if node and all(map(_is_keyed, node)) else None
        keys = sorted((key for key, _ in kind.entries(node[0], False)), key=str) if kind else []
        return [(key, parts) for key in keys if (parts := _parts(node, key)) is not None]

    def child(self, node: LazyStack, key: Key, members: bool | None = None) -> Nest:
        if not members and (parts := _parts(node, key)) is not None:
            return parts
        # A path may name a member by its index, or by `str` of it as the views do.
        if members is not False and (index := index_named(key)) is not None:
            return self.stored(node, index)
        if members is None:
            return self.stored(node, key)
        raise KeyError(key)

    def resolve(self, child: Nest) -> Nest:
        return _resolved(child)


_KIND = _StackKind(LazyStack, "S")
declare(_KIND)
register_with_keras(_KIND)


def _is_keyed(member: Nest) -> bool:
    kind = kind_of(member)
    return kind is not None and (kind.is_mapping or kind.has_members or bool(kind.plain.fields))


def _parts(stack: LazyStack, key: Key) -> LazyStack | None:
    """Each member's entry, not stacked yet; or None unless all have one."""
    entries = []
    for member in stack:
        kind = kind_of(member)
        if kind is None or not _is_keyed(member):
            return None
        try:
            entries.append(kind.child(member, key, False))
        except KeyError:
            return None
    parts = LazyStack()
    # The constructor would copy each dict. That waits until the entry is resolved.
    parts._members, parts._is_pending = tuple(entries), True
    return parts if entries else None


def _resolved(entry: Nest) -> Nest:
    is_pending = isinstance(entry, LazyStack) and entry._is_pending
    return _stacked(list(map(_resolved, entry))) if is_pending else entry


def _stacked(parts: list[Nest]) -> Nest:
    if any(map(kind_of, parts)):
        return LazyStack(parts)
    leaves = [describe(part)._replace(scalar=None) for part in parts]
    first = leaves[0]
    if first.dtype is None or any(leaf != first for leaf in leaves):
        return LazyStack(parts)
    if all(map(is_spec, parts)):
        return _stacked_spec(parts)
    if first.form != DENSE or any(map(is_spec, parts)):
        return LazyStack(parts)
    is_numpy = all(isinstance(part, NUMPY + SCALARS) for part in parts)
    return np.stack(parts) if is_numpy else tf.stack(parts)


def _stacked_spec(specs: list[Spec]) -> Spec | LazyStack:
    stacked, bounds = with_outer_dims(specs[0], (len(specs),)), list(map(bounds_of, specs))
    has_same_bounds = all(is_equal(bounds[0], other) for other in bounds)
    leaf, choices = describe(specs[0]), list(map(own_choices, specs))
    if any(choices):
        are_same = all(x and are_same_choices(choices[0], x, leaf.shape) for x in choices)
        return stacked if has_same_bounds and are_same else LazyStack(specs)
    if has_same_bounds:
        return stacked
    pairs = [pair for pair in bounds if pair is not None]
    if len(pairs) < len(specs) or leaf.shape is None or None in leaf.shape:
        return LazyStack(specs)
    shape = tuple(size or 0 for size in leaf.shape)
    low, high = (np.stack([np.broadcast_to(b, shape) for b in side]) for side in zip(*pairs))
    return spec_like(specs[0], leaf, low.shape, leaf.dtype, (low, high), name_of(stacked))
