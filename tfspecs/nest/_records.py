"""Namedtuple classes for names that come from text or a file.

`collections.namedtuple` writes the field names into source and evaluates it. These
classes behave the same and are put together without that.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:

    class _Record(tuple[object, ...]):
        """An instance of a class from `record_class`."""

        _fields: tuple[str, ...]

        def __new__(cls, *args: object, **kwargs: object) -> _Record: ...


def check_names(name: str, fields: tuple[str, ...]) -> None:
    """Raises ValueError unless a namedtuple could have this name and these fields."""
    if not name.isidentifier():
        raise ValueError(f"{name[:40]!r} cannot name a namedtuple")
    for index, field in enumerate(fields):
        if not field.isidentifier() or (field.startswith("_") and field != f"_{index}"):
            raise ValueError(f"{field[:40]!r} cannot name a field")
    if len(set(fields)) != len(fields):
        raise ValueError(f"namedtuple {name[:40]} repeats a field")


@functools.lru_cache(maxsize=256)
def record_class(name: str, fields: tuple[str, ...]) -> type:
    """A class that `tf.nest` takes for any namedtuple with this name and these fields."""
    check_names(name, fields)
    getters = {field: property(operator.itemgetter(i)) for i, field in enumerate(fields)}
    return type(name, (tuple,), {**_METHODS, **getters, "_fields": fields})


def _new(cls: type[_Record], /, *args: object, **kwargs: object) -> _Record:
    named = cls._fields[len(args) :]
    if len(args) > len(cls._fields) or set(kwargs) != set(named):
        raise TypeError(f"{cls.__name__} takes exactly the fields {cls._fields}")
    return tuple.__new__(cls, (*args, *(kwargs[field] for field in named)))


def _make(cls: type[_Record], values: Iterable[object]) -> _Record:
    return cls(*values)


def _asdict(self: _Record) -> dict[str, object]:
    return dict(zip(self._fields, self))


def _replace(self: _Record, /, **changes: object) -> _Record:
    return type(self)(**{**_asdict(self), **changes})


def _repr(self: _Record) -> str:
    fields = ", ".join(f"{field}={value!r}" for field, value in _asdict(self).items())
    return f"{type(self).__name__}({fields})"


def _reduce(self: _Record) -> tuple[object, ...]:
    return _restore, (type(self).__name__, self._fields, tuple(self))


def _restore(name: str, fields: tuple[str, ...], values: tuple[object, ...]) -> object:
    return record_class(name, fields)(*values)


_METHODS = {
    "__slots__": (),
    "__new__": _new,
    "__repr__": _repr,
    "__reduce__": _reduce,
    "_make": classmethod(_make),
    "_asdict": _asdict,
    "_replace": _replace,
}
