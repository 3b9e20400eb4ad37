"""The one table of node kinds: what is a container, how it splits and is rebuilt."""

from __future__ import annotations

import collections
import types
import weakref
from collections.abc import Iterable, Mapping, MappingView, MutableMapping, Sequence
from typing import Any

from tfspecs._tensorflow import classes
from tfspecs.nest._class_names import class_name, find_global, is_global
from tfspecs.nest._records import record_class

Keys = Sequence[Any]
Split = tuple[Keys, Sequence[Any], Any]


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

    def __init__(self, cls: Any, tag: str = "X", inline: str = "") -> None:
        self.cls = cls
        self.name: str = cls.__name__
        self.tag = tag
        self.inline, self.can_fail = inline, not inline
        self.family: Any = list if issubclass(cls, list) else cls
        self.plain: Kind = self
        self.is_indexed = type(self).split is Kind.split and issubclass(cls, Sequence)

    def split(self, node: Any) -> Split:
        """The keys and the children in insertion order, and what else `build` needs."""
        children = tuple(node)
        return range(len(children)), children, None

    def build(self, keys: Keys, children: Sequence[Any], meta: Any) -> Any:
        return self.cls(children)

    def keys_for(self, size: int) -> Keys:
        """The keys of a node with `size` children. Not for mappings."""
        return self.fields or range(size)

    def is_view_leaf(self, node: Any, members: bool) -> bool:
        """Whether the key views list `node` as a leaf, though it is a container."""
        return False

    def entries(self, node: Any, members: bool) -> Iterable[tuple[Any, Any]]:
        """The pairs that the key views list. A value may need `resolve`."""
        keys, children, _ = self.split(node)
        return zip(keys, children)

    def resolve(self, child: Any) -> Any:
        """The value for what `entries` or `child` gave, which may have put off some work."""
        return child

    def child(self, node: Any, key: Any, members: bool | None = None) -> Any:
        """The entry under `key`, or a KeyError. Only the views pass `members`."""
        return self.stored(node, key)

    def stored(self, node: Any, key: object) -> Any:
        """The child that `split` gives under `key`, or a KeyError."""
        if not self.is_indexed:
            return dict(zip(*self.split(node)[:2]))[key]
        index = hash(key)  # Whatever equals an index has that index for its hash.
        if not 0 <= index < len(node) or key != index:
            raise KeyError(key)
        return node[index]

    def meta_to_text(self, meta: Any) -> str | None:
        """What the string form keeps of `meta`, or None if it keeps nothing."""
        if meta is not None:
            raise self.no_text()
        return None

    def meta_from_text(self, text: str) -> Any:
        raise ValueError(str(self.no_text()))

    def no_text(self) -> NotImplementedError:
        return NotImplementedError(
            f"{self.cls.__qualname__} has no string form: pass to_text and from_text"
            " to tfspecs.register_node"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return (kind_of_class, (self.cls,)) if is_global(self.cls) else self._by_name()

    def _by_name(self) -> tuple[Any, ...]:
        return kind_named, (class_name(self.cls),)


class _ListLike(Kind):
    """Ranges and dict views, which `tf.nest` rebuilds as lists."""

    def build(self, keys: Keys, children: Sequence[Any], meta: Any) -> Any:
        return list(children)

    def _by_name(self) -> tuple[Any, ...]:
        return kind_of_class, (list,)


class MappingKind(Kind):
    """Any mapping. A defaultdict's factory is its `meta`."""

    is_mapping = True

    def __init__(self, cls: Any, tag: str = "M", inline: str = "") -> None:
        super().__init__(cls, tag, inline)
        self.family, self.is_indexed = Mapping, True
        self._has_factory = issubclass(cls, collections.defaultdict)
        self._is_mutable = issubclass(cls, MutableMapping)

    def split(self, node: Any) -> Split:
        keys = tuple(node)
        if self.inline:
            return keys, tuple(node.values()), None
        meta = node.default_factory if self._has_factory else None
        return keys, [node[key] for key in keys], meta

    def build(self, keys: Keys, children: Sequence[Any], meta: Any) -> Any:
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

    def stored(self, node: Any, key: object) -> Any:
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

    def split(self, node: Any) -> Split:
        return self.fields, node, None

    def build(self, keys: Keys, children: Sequence[Any], meta: Any) -> Any:
        return tuple.__new__(self.cls, children) if self.is_stock else self.cls(*children)

    def keys_for(self, size: int) -> Keys:
        return self.fields

    def _by_name(self) -> tuple[Any, ...]:
        return record_kind, (self.name, self.fields)


class _Attrs(Kind):
    is_fixed = True

    def __init__(self, cls: Any) -> None:
        super().__init__(cls)
        self.fields = tuple(field.name for field in cls.__attrs_attrs__)

    def split(self, node: Any) -> Split:
        return self.fields, [getattr(node, name) for name in self.fields], None

    def build(self, keys: Keys, children: Sequence[Any], meta: Any) -> Any:
        pairs = list(zip(self.cls.__attrs_attrs__, children))
        named = {getattr(f, "alias", f.name): child for f, child in pairs if f.kw_only}
        return self.cls(*(child for f, child in pairs if not f.kw_only), **named)


class _Protocol(Kind):
    """Classes with `__tf_flatten__` and `__tf_unflatten__`."""

    is_fixed = True

    def split(self, node: Any) -> Split:
        meta, children = node.__tf_flatten__()
        return range(len(children)), children, meta

    def build(self, keys: Keys, children: Sequence[Any], meta: Any) -> Any:
        return self.cls.__tf_unflatten__(meta, tuple(children))


class ProxyKind(Kind):
    """A container inside a wrapt proxy, as the attributes of a `tf.Module` are."""

    def __init__(self, cls: Any, inner: Kind) -> None:
        super().__init__(cls, inner.tag)
        self.inner, self.plain = inner, inner.plain
        self.name, self.family, self.is_indexed = inner.name, inner.family, inner.is_indexed
        self.is_mapping, self.is_fixed = inner.is_mapping, inner.is_fixed

    def split(self, node: Any) -> Split:
        return self.inner.split(unwrap(node))

    def stored(self, node: Any, key: object) -> Any:
        return self.inner.stored(unwrap(node), key)

    def build(self, keys: Keys, children: Sequence[Any], meta: Any) -> Any:
        node = self.inner.build(keys, children, meta)
        return node if self.is_fixed else self.cls(node)

    def __reduce__(self) -> tuple[Any, ...]:
        return _proxy_kind, (self.cls, self.inner)


def unwrap(proxy: Any) -> Any:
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
_named: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary(
    {"builtins:mappingproxy": types.MappingProxyType}
)

DICT_TYPES = frozenset({dict, collections.OrderedDict})
# What has been learnt about classes so far. Generated code holds on to LEAF_TYPES,
# so these are emptied in place and never rebound.
LEAF_TYPES: set[type] = set()
SEQUENCE_TYPES: set[type] = set()
_kinds: dict[Any, Kind] = {}
_MAX_CLASSES = 2048


def kind_of(node: Any) -> Kind | None:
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
        _named[class_name(cls)] = cls
        if kind.inline == "sequence":
            SEQUENCE_TYPES.add(cls)
    return kind


def _proxy_kind(cls: type, inner: Kind) -> Kind:
    return _kinds.get((cls, inner)) or _kinds.setdefault((cls, inner), ProxyKind(cls, inner))


def _classify(cls: type) -> Kind | None:
    """`tf.nest`'s rules. It is not asked, since it would remember a class as a leaf for good."""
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
    """Adds a kind to the table, over whatever was learnt about its class."""
    _declared[kind.cls] = kind
    _named[class_name(kind.cls)] = kind.cls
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
    cls: Any = _named.get(name) or find_global(name)
    kind = kind_of_class(cls) if issubclass(type(cls), type) else None
    if kind is None:
        raise ValueError(f"no container class {name[:100]!r} is known: import or register it first")
    return kind
