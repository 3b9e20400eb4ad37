"""Users' own container classes."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.nest import _kinds
from tfspecs.nest._cache import forget_structures
from tfspecs.nest._keras_tree import register_with_keras
from tfspecs.nest._kinds import Keys, Kind, Split

_Class = TypeVar("_Class", bound=type)
_Flatten = Callable[[Any], tuple[Iterable[Nest], object]]
_Unflatten = Callable[[Any, tuple[Nest, ...]], object]


class _Registered(Kind):
    is_fixed = True

    def __init__(
        self,
        cls: type,
        flatten: _Flatten,
        unflatten: _Unflatten,
        to_text: Callable[[Any], str] | None,
        from_text: Callable[[str], object] | None,
    ) -> None:
        super().__init__(cls, "R")
        self._flatten, self._unflatten = flatten, unflatten
        self._to_text, self._from_text = to_text, from_text

    def split(self, node: Nest) -> Split:
        result = self._flatten(node)
        if not isinstance(result, tuple) or len(result) != 2:
            raise TypeError(f"the flatten function of {self.name} must return (children, meta)")
        children = tuple(result[0])
        return range(len(children)), children, result[1]

    def build(self, keys: Keys, children: Sequence[Nest], meta: object) -> Nest:
        return self._unflatten(meta, tuple(children))

    def meta_to_text(self, meta: object) -> str | None:
        if self._to_text is None:
            raise self.no_text()
        text = self._to_text(meta)
        if not isinstance(text, str):
            raise TypeError(f"the to_text function of {self.name} must return a str")
        return text

    def meta_from_text(self, text: str) -> object:
        return (self._from_text or super().meta_from_text)(text)


class _Dataclass(Kind):
    is_fixed = True

    def __init__(self, cls: type) -> None:
        super().__init__(cls)
        self.fields = tuple(field.name for field in dataclasses.fields(cls))

    def split(self, node: Nest) -> Split:
        return self.fields, [getattr(node, name) for name in self.fields], None

    def build(self, keys: Keys, children: Sequence[Nest], meta: object) -> Nest:
        # The constructor may validate or convert, and leaves can be specs or anything.
        node = object.__new__(self.cls)
        for name, child in zip(self.fields, children):
            object.__setattr__(node, name, child)
        return node


@unconverted
def register_node(
    cls: _Class,
    flatten: _Flatten | None = None,
    unflatten: _Unflatten | None = None,
    *,
    to_text: Callable[[Any], str] | None = None,
    from_text: Callable[[str], object] | None = None,
) -> _Class:
    """Makes the instances of `cls` containers, and returns `cls`.

    A dataclass needs no other argument, so this serves as its decorator. The class
    also gets `__tf_flatten__` and `__tf_unflatten__`, unless it has them or cannot take
    attributes, which makes it a nest for `tf.nest` and `tf.function`. TensorFlow remembers
    which classes are leaves, so register before it sees an instance. The class
    becomes a nest for Keras 3's `keras.tree` too.

    Without registering, a mapping is rebuilt from its pairs, or is made empty and filled, and a
    sequence is rebuilt from a list. A class whose constructor does not take that needs registering.
    A dataclass is rebuilt without calling its constructor.

    `tf.function` traces again for each new `meta`, which must be hashable. If the class cannot take
    attributes, or was registered too late, TensorFlow sees one opaque object and traces again for
    each instance. A SavedModel cannot store such a class in a signature.

    Args:
        cls: the class. Its subclasses need registering on their own.
        flatten: `flatten(instance) -> (children, meta)`. `meta` is whatever else `unflatten` needs.
        unflatten: `unflatten(meta, children) -> instance`.
        to_text: `to_text(meta) -> str`, for the string form.
        from_text: its inverse.

    >>> @register_node
    ... @dataclasses.dataclass
    ... class Pose:
    ...     position: object
    ...     angle: object
    >>> tfspecs.structure(Pose([0, 0], 0)).paths
    (('position', 0), ('position', 1), ('angle',))
    """
    if not isinstance(cls, type):
        raise TypeError(f"register_node takes a class, not a {type(cls).__name__}")
    if _kinds.is_declared(cls):
        raise ValueError(f"{cls.__qualname__} is already registered as a container")
    if (to_text is None) != (from_text is None):
        raise TypeError("pass both to_text and from_text, or neither")
    kind: Kind
    if callable(flatten) and callable(unflatten):
        kind = _Registered(cls, flatten, unflatten, to_text, from_text)
    elif dataclasses.is_dataclass(cls) and (flatten, unflatten, to_text) == (None, None, None):
        kind = _Dataclass(cls)
    else:
        raise TypeError(
            f"pass both flatten and unflatten for {cls.__qualname__};"
            " only a dataclass can be registered with no other argument"
        )
    _add_tf_nest_methods(kind)
    register_with_keras(kind)
    _kinds.declare(kind)
    forget_structures()
    return cls


def _add_tf_nest_methods(kind: Kind) -> None:
    def tf_flatten(self: object) -> tuple[object, tuple[Nest, ...]]:
        _, children, meta = _kind_for(self).split(self)
        return meta, tuple(children)

    def tf_unflatten(cls: type, meta: object, children: tuple[Nest, ...]) -> Nest:
        return kind.build(kind.keys_for(len(children)), children, meta)

    def _kind_for(instance: object) -> Kind:
        if type(instance) is not kind.cls:  # Rebuilding it as its base would lose fields.
            raise TypeError(
                f"{type(instance).__qualname__} inherits from the registered {kind.name}:"
                " pass it to tfspecs.register_node too"
            )
        return kind

    if "__tf_flatten__" not in vars(kind.cls):
        try:
            kind.cls.__tf_flatten__ = tf_flatten
            kind.cls.__tf_unflatten__ = classmethod(tf_unflatten)
        except TypeError:  # A built-in or extension class.
            pass
