"""A store as part of a `tf.train.Checkpoint`."""

from __future__ import annotations

import io
import weakref
from collections.abc import Callable
from typing import IO

from tfspecs._tensorflow import tf

_Transfer = Callable[[IO[bytes]], None]


class SavedBytes(tf.train.experimental.PythonState):
    """One entry that holds what `Store.save` would write. It does not keep the store alive."""

    def __init__(self, write: _Transfer, restore: _Transfer) -> None:
        self._write, self._restore = weakref.WeakMethod(write), weakref.WeakMethod(restore)

    def serialize(self) -> bytes:
        stream, write = io.BytesIO(), self._write()
        assert write is not None
        write(stream)
        return stream.getvalue()

    def deserialize(self, string_value: bytes) -> None:
        restore = self._restore()
        if restore is not None:
            restore(io.BytesIO(string_value))
