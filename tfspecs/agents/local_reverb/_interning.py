"""One object for each key, so that equal forms and layouts can be compared by identity."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import TypeVar

from tfspecs.agents.local_reverb._waiting import LOCK

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def interned(make: Callable[[_Key], _Value]) -> Callable[[_Key], _Value]:
    """`make`, but it gives the earlier object for an equal key while anything uses that one."""
    known: weakref.WeakValueDictionary[_Key, _Value] = weakref.WeakValueDictionary()

    def get(key: _Key) -> _Value:
        return known.get(key) or LOCK.run(known.setdefault, key, make(key))

    return functools.lru_cache(maxsize=64)(get)
