"""A store as part of a `tf.train.Checkpoint`."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import IO

import numpy as np

from tfspecs._storage.archive import array_stream
from tfspecs._tensorflow import tf
from tfspecs._types import Array, Tensor


class SavedBytes(tf.train.experimental.PythonState):
    """One entry that holds what `Store.save` would write. It does not keep the store alive."""

    def __init__(self, as_array: Callable[[], Array], restore: Callable[[IO[bytes]], None]) -> None:
        self._as_array, self._restore = weakref.WeakMethod(as_array), weakref.WeakMethod(restore)

    def _array(self) -> Array:
        as_array = self._as_array()
        assert as_array is not None
        return as_array()

    def _serialize_to_tensors(self) -> dict[str, Tensor]:
        """This tensor shares the array's memory. `tf.convert_to_tensor` would copy it twice."""
        with tf.init_scope(), tf.device("CPU:0"):
            return {"py_state": tf.experimental.dlpack.from_dlpack(self._array().__dlpack__())}

    def serialize(self) -> bytes:
        """TensorFlow calls this only with a session."""
        return self._array().tobytes()

    def deserialize(self, value: bytes | Array) -> None:
        restore = self._restore()
        if restore is not None:
            data = value if isinstance(value, np.ndarray) else np.frombuffer(value, np.uint8)
            restore(array_stream(data))
