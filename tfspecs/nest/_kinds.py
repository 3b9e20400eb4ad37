"""The table of node kinds: what is a container, and how it is split and rebuilt.

To add a kind, subclass `Kind`. Then `declare` it for one class, or add a rule to `_classify`.
"""

from __future__ import annotations

import collections
import types
from collections.abc import Iterable, Mapping, MappingView, MutableMapping, Sequence
from typing import Any, Literal

from tfspecs._tensorflow import classes
from tfspecs._types import Key, Nest
from tfspecs.nest._class_names import KNOWN_CLASSES, class_name, find_global, is_global
from tfspecs.nest._records import record_class

Inline = Literal["", "dict", "sequence"]
Keys = Sequence[Any]
Split = tuple[Keys, Sequence[Nest], Any]
#: In the string form, these tags are followed by the name of a class.
TAGS_WITH_CLASS = "XMR"


class Kind:
    """How one container class behaves. This base class serves any plain sequence.

    Attributes:
        tag: the letter of the string form.
        family: equal for two kinds that `tf.nest` takes as the same type.
        is_mapping: the keys are the user's, and leaves come in their sorted order.
        is_fixed: entries cannot be added or removed.
        can_fail: `build` runs a user's code, so call it through `rebuild`.
        is_indexed: `stored` finds a child without listing the others.
        fields: the names of its children, if its class fixes them.
        has_members: it is a stack, whose views list what its children share.
        inline: "dict" or "sequence" if generated code may unpack a node by itself.
        plain: this kind without `tf.Module`'s wrapper.
    """

    is_mapping = False
    is_fixed = False
    has_members = False
    fields: tuple[str, ...] = ()

    def __init__(self, cls: type, tag: str = "X", inline: Inline = "") -> None:
        self.cls: Any = cls
        self.name: str = cls.__name__
        self.tag = tag
        self.inline, self.can_fail = inline, not inline
        self.family: object = list if issubclass(cls, list) else cls
        self.plain: Kind = self
        self.is_indexed = type(self).split is Kind.split and issubclass(cls, Sequence)

    def split(self, node: Nest) -> Split:
        """The keys and the children in insertion order, and what else `build` needs."""
        children = tuple(node)
        return range(len(children)), children, None

    def build(self, keys: Keys, children: Sequence[Nest], meta: object) -> Nest:
        return self.cls(children)

    def keys_for(self, size: int) -> Keys:
        """The keys of a node with `size` children. Not for mappings."""
        return self.fields or range(size)

    def is_view_leaf(self, node: Nest, members: bool) -> bool:
        """Whether the key views list `node` as a leaf, though it is a container."""
        return False

    def entries(self, node: Nest, members: bool) -> Iterable[tuple[Any, Nest]]:
        """The pairs that the key views list. A value may need `resolve`."""
        keys, children, _ = self.split(node)
        return zip(keys, children)

    def resolve(self, child: Nest) -> Nest:
        """The value of an item from `entries` or `child`. A stack computes it only here."""
        return child

    def child(self, node: Nest, key: Key, members: bool | None = None) -> Nest:
        """The entry under `key`, or a KeyError. Only the views pass `members`."""
        return self.stored(node, key)

    def stored(self, node: Nest, key: object) -> Nest:
        """The child that `split` gives under `key`, or a KeyError."""
        if not self.is_indexed:
            return dict(zip(*self.split(node)[:2]))[key]
        index = hash(key)  # A key that equals an index has that index as its hash.
        if not 0 <= index < len(node) or key != index:
            raise KeyError(key)
        return node[index]

    def meta_to_text(self, meta: object) -> str | None:
        """What the string form keeps of `meta`, or None if it keeps nothing."""
        if meta is not None:
            raise self.no_text()
        return None

    def meta_from_text(self, text: str) -> object:
        raise ValueError(str(self.no_text()))

    def no_text(self) -> NotImplementedError:
        return NotImplementedError(
            f"{self.cls.__qualname__} has no string form: pass to_text and from_text"
            " to tfspecs.register_node"
        )

    def __reduce__(self) -> tuple[object, ...]:
        return (kind_of_class, (self.cls,)) if is_global(self.cls) else self._by_name()

    def _by_name(self) -> tuple[object, ...]:
        return kind_named, (class_name(self.cls),)


class _ListLike(Kind):
    """Ranges and dict views, which `tf.nest` rebuilds as lists."""

    def build(self, keys: Keys, children: Sequence[Nest], meta: object) -> Nest:
        return list(children)

    def _by_name(self) -> tuple[object, ...]:
        return kind_of_class, (list,)


class MappingKind(Kind):
    """Any mapping. A defaultdict's factory is its `meta`."""

    is_mapping = True

    def __init__(self, cls: type, tag: str = "M", inline: Inline = "") -> None:
        super().__init__(cls, tag, inline)
        self.family, self.is_indexed = Mapping, True
        self._has_factory = issubclass(cls, collections.defaultdict)
        self._is_mutable = issubclass(cls, MutableMapping)

    def split(self, node: Nest) -> Split:
        keys = tuple(node)
        if self.inline:
            return keys, tuple(node.values()), None
        meta = node.default_factory if self._has_factory else None
        return keys, [node[key] for key in keys], meta

    def build(self, keys: Keys, children: Sequence[Nest], meta: object) -> Nest:
        if self.cls is types.MappingProxyType:
            return self.cls(dict(zip(keys, children)))
        if self.inline or not self._is_mutable:
            return self.cls(zip(keys, children))
        node = self.cls()
        if self._has_factory:
            node.default_factory = meta
        for key, child in zip(keys, children):
            node[key] = child
        return node

    def stored(self, node: Nest, key: object) -> Nest:
        if key not in node:  # Indexing would add the key to a defaultdict.
            raise KeyError(key)
        return node[key]


class NamedTupleKind(Kind):
    is_fixed = True

    def __init__(self, cls: Any) -> None:
        super().__init__(cls, "N", "sequence")
        self.fields = tuple(cls._fields)
        self.family = (self.name, self.fields)
        maker = next(base for base in cls.__mro__ if "__new__" in vars(base))
        #: No constructor of the user's runs, so `tuple.__new__` can stand in for it.
        self.is_stock = "_make" in vars(maker) and cls.__init__ is object.__init__
        self.can_fail = not self.is_stock

    def split(self, node: Nest) -> Split:
        return self.fields, node, None

    def build(self, keys: Keys, children: Sequence[Nest], meta: object) -> Nest:
        return tuple.__new__(self.cls, children) if self.is_stock else self.cls(*children)

    def keys_for(self, size: int) -> Keys:
        return self.fields

    def _by_name(self) -> tuple[object, ...]:
        return record_kind, (self.name, self.fields)


class _Attrs(Kind):
    is_fixed = True

    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.fields = tuple(field.name for field in cls.__attrs_attrs__)

    def split(self, node: Nest) -> Split:
        return self.fields, [getattr(node, name) for name in self.fields], None

    def build(self, keys: Keys, children: Sequence[Nest], meta: object) -> Nest:
        pairs = list(zip(self.cls.__attrs_attrs__, children))
        named = {getattr(f, "alias", f.name): child for f, child in pairs if f.kw_only}
        return self.cls(*(child for f, child in pairs if not f.kw_only), **named)


class _Protocol(Kind):
    """Classes with `__tf_flatten__` and `__tf_unflatten__`."""

    is_fixed = True

    def split(self, node: Nest) -> Split:
        meta, children = node.__tf_flatten__()
        return range(len(children)), children, meta

    def build(self, keys: Keys, children: Sequence[Nest], meta: object) -> Nest:
        return self.cls.__tf_unflatten__(meta, tuple(children))


class ProxyKind(Kind):
    """A container inside a wrapt proxy, as the attributes of a `tf.Module` are."""

    def __init__(self, cls: type, inner: Kind) -> None:
        super().__init__(cls, inner.tag)
        self.inner, self.plain = inner, inner.plain
        self.name, self.family, self.is_indexed = inner.name, inner.family, inner.is_indexed
        self.is_mapping, self.is_fixed = inner.is_mapping, inner.is_fixed

    def split(self, node: Nest) -> Split:
        return self.inner.split(unwrap(node))

    def stored(self, node: Nest, key: object) -> Nest:
        return self.inner.stored(unwrap(node), key)

    def build(self, keys: Keys, children: Sequence[Nest], meta: object) -> Nest:
        node = self.inner.build(keys, children, meta)
        return node if self.is_fixed else self.cls(node)

    def __reduce__(self) -> tuple[object, ...]:
        return _proxy_kind, (self.cls, self.inner)


def unwrap(proxy: Nest) -> Nest:
    return object.__getattribute__(proxy, "__wrapped__")


_LIST = Kind(list, "L", "sequence")
_declared: dict[type, Kind] = {
    kind.cls: kind
    for kind in (
        _LIST,
        Kind(tuple, "T", "sequence"),
        MappingKind(dict, "D", "dict"),
        MappingKind(collections.OrderedDict, "O", "dict"),
        MappingKind(collections.defaultdict, "D"),
    )
}

DICT_TYPES = frozenset({dict, collections.OrderedDict})
# The caches of classes (see `_cache.py`). Generated code refers to them, so never rebind them.
LEAF_TYPES: set[type] = set()
SEQUENCE_TYPES: set[type] = set()
_kinds: dict[object, Kind] = {}
_MAX_CLASSES = 2048


def kind_of(node: object) -> Kind | None:
    """The kind of a container, or None for a leaf."""
    cls = type(node)
    if cls in LEAF_TYPES:
        return None
    kind = _kinds.get(cls)
    if kind is not None:
        return kind
    if issubclass(cls, classes.Proxy):
        inner = kind_of(unwrap(node))
        return inner and _proxy_kind(cls, inner)
    return kind_of_class(cls)


def kind_of_class(cls: type) -> Kind | None:
    kind = _kinds.get(cls)
    if kind is None:
        if len(_kinds) + len(LEAF_TYPES) >= _MAX_CLASSES:
            _forget_classes()
        kind = _declared.get(cls) or _classify(cls)
        if kind is None:
            LEAF_TYPES.add(cls)
            return None
        _kinds[cls] = kind
        KNOWN_CLASSES[class_name(cls)] = cls
        if kind.inline == "sequence":
            SEQUENCE_TYPES.add(cls)
    return kind


def _proxy_kind(cls: type, inner: Kind) -> Kind:
    return _kinds.get((cls, inner)) or _kinds.setdefault((cls, inner), ProxyKind(cls, inner))


def _classify(cls: type) -> Kind | None:
    """The rules of `tf.nest`, in the order in which it applies them."""
    if issubclass(cls, Mapping):
        return MappingKind(cls)
    if issubclass(cls, (MappingView, range)):
        return _ListLike(cls, "L")
    if hasattr(cls, "__attrs_attrs__"):
        return _Attrs(cls)
    fields = getattr(cls, "_fields", None) if issubclass(cls, tuple) else None
    if isinstance(fields, Sequence) and all(isinstance(field, str) for field in fields):
        return NamedTupleKind(cls)
    if hasattr(cls, "__tf_flatten__") and hasattr(cls, "__tf_unflatten__"):
        return _Protocol(cls)
    if issubclass(cls, list) and issubclass(cls, classes.Trackable):
        wrapper = Kind(cls, "L")
        wrapper.name, wrapper.plain = _LIST.name, _LIST
        return wrapper
    if issubclass(cls, Sequence) and not issubclass(cls, (str, bytes)):
        return Kind(cls)
    return None


def declare(kind: Kind) -> None:
    """Adds a kind to the table, in place of what was cached for its class."""
    _declared[kind.cls] = kind
    KNOWN_CLASSES[class_name(kind.cls)] = kind.cls
    _forget_classes()


def _forget_classes() -> None:
    LEAF_TYPES.clear()
    SEQUENCE_TYPES.clear()
    _kinds.clear()


def is_declared(cls: type) -> bool:
    return cls in _declared


def record_kind(name: str, fields: tuple[str, ...]) -> Kind:
    return NamedTupleKind(record_class(name, fields))


def kind_tagged(tag: str) -> Kind | None:
    """The kind that a letter of the string form stands for by itself."""
    return next((kind for kind in list(_declared.values()) if kind.tag == tag), None)


def kind_named(name: str) -> Kind:
    """The kind of a class that this process has already defined. Imports nothing."""
    cls: Any = KNOWN_CLASSES.get(name) or find_global(name)
    kind = kind_of_class(cls) if issubclass(type(cls), type) else None
    if kind is None:
        raise ValueError(f"no container class {name[:100]!r} is known: import or register it first")
    return kind
