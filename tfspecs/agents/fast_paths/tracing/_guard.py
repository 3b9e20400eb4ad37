"""A record of Python values, and the quick check that none of them has changed."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes
from tfspecs._types import Array

#: What reading raises if a value is deleted, or if another thread is changing it.
_UNREADABLE = (LookupError, AttributeError, RuntimeError, StopIteration, ValueError)


class Guard:
    """Each `add` method takes the name of what it guards, for `changed`. Call `seal` after them.

    The check has no loop in Python: it compares by identity what `_read` yields.
    """

    def __init__(self) -> None:
        self._mappings: list[Mapping[Any, Any]] = []
        self._keys: list[object] = []
        self._owners: list[object] = []
        self._attributes: list[str] = []
        self._collections: list[Collection[object]] = []
        self._sized: list[Collection[object]] = []
        self._arrays: list[Array] = []
        self._names: dict[str, list[str]] = {
            part: [] for part in ("items", "attributes", "elements", "sizes", "arrays")
        }
        self._known: set[tuple[int, object]] = set()
        self.size = 0

    def add_item(self, mapping: Mapping[Any, Any], key: object, name: str) -> None:
        if self._is_new(mapping, key):
            self._mappings.append(mapping)
            self._keys.append(key)
            self._names["items"].append(name)

    def add_attribute(self, owner: object, attribute: str, name: str) -> None:
        if self._is_new(owner, f".{attribute}"):
            self._owners.append(owner)
            self._attributes.append(attribute)
            self._names["attributes"].append(name)

    def add_size(self, collection: Collection[object], name: str) -> None:
        if self._is_new(collection, len):
            self._sized.append(collection)
            self._names["sizes"].append(name)

    def add_elements(self, collection: Collection[object], name: str) -> None:
        """The elements and their number. Of a dict, pass a view."""
        self.add_size(collection, name)
        if len(collection) and self._is_new(collection, iter):
            self._collections.append(collection)
            self._names["elements"] += [name] * len(collection)
            self.size += len(collection)

    def add_array(self, array: Array, name: str) -> None:
        if self._is_new(array, bytes):
            self._arrays.append(array)
            self._names["arrays"].append(name)
            self.size += array.nbytes // 256  # About as many bytes take as long as an element.

    def _is_new(self, owner: object, part: object) -> bool:
        count = len(self._known)
        self._known.add((id(owner), part))
        self.size += len(self._known) - count
        return len(self._known) > count

    def seal(self) -> Guard:
        self._known = set()
        self._values = list(self._read())
        self._sizes = list(map(len, self._sized))
        self._contents = list(map(_content, self._arrays))
        return self

    def _read(self) -> Iterator[object]:
        return itertools.chain(
            map(operator.getitem, self._mappings, self._keys),
            map(getattr, self._owners, self._attributes),
            *self._collections,
        )

    def holds(self) -> bool:
        try:
            if (
                list(map(len, self._sized)) == self._sizes
                and list(map(_content, self._arrays)) == self._contents
                and all(map(operator.is_, self._read(), self._values))
            ):
                return True
        except _UNREADABLE:
            return False
        return self.changed() is None

    def has_any(self, values: Iterable[object]) -> bool:
        return not set(map(id, values)).isdisjoint(map(id, self._values))

    def accept_new_tensors(self, is_allowed: Callable[[object], bool]) -> list[tuple[Any, Any]]:
        """The items with such keys that have another eager tensor now. That is no change."""
        found = []
        for index, (mapping, key) in enumerate(zip(self._mappings, self._keys)):
            new, old = mapping.get(key), self._values[index]
            if new is not old and type(new) is type(old) is classes.EagerTensor and is_allowed(key):
                self._values[index] = new
                found.append((mapping, key))
        return found

    def changed(self) -> str | None:
        """The name of something that has changed."""
        names = self._names
        for name, collection, size in zip(names["sizes"], self._sized, self._sizes):
            if len(collection) != size:
                return name
        for name, array, content in zip(names["arrays"], self._arrays, self._contents):
            if _content(array) != content:
                return name
        current = self._read()
        for index, name in enumerate(names["items"] + names["attributes"] + names["elements"]):
            try:
                new, old = next(current), self._values[index]
            except _UNREADABLE:
                return name
            if new is not old:
                if not _is_same(new, old):
                    return name
                self._values[index] = new
        return None


def _content(array: Array) -> tuple[object, ...]:
    return array.shape, array.dtype, array.tobytes()


def _is_same(new: Any, old: Any) -> bool:
    """Whether they are equal values that cannot change. Their texts tell -0.0 from 0.0."""
    is_plain = issubclass(type(new), (int, float, str, bytes, np.generic, classes.TensorShape))
    return type(new) is type(old) and is_plain and repr(new) == repr(old) and bool(new == old)
