"""`TFUniformReplayBuffer` that checks before it writes."""

from __future__ import annotations

import weakref
from typing import Any

from tfspecs._tf import tf, unconverted
from tfspecs.agents._intake import Intake
from tfspecs.agents._upstream import upstream, with_arguments_of
from tfspecs.convert import to_tensor_spec
from tfspecs.ops._door import Door, as_input, signature_spec

_Base: Any = upstream("replay_buffers.tf_uniform_replay_buffer").TFUniformReplayBuffer


@unconverted
class TFUniformReplayBuffer(_Base):
    """TF-Agents' class, with the same variables and checkpoints.

    `add_batch` checks a whole item before it writes any of it, and raises SpecError for a
    wrong key, shape or batch size, or a cast that could lose something. From Python it is
    one call of a traced function. `drop_extra_keys=True` ignores keys that the spec lacks.
    """

    @with_arguments_of(_Base)
    def __init__(
        self, data_spec: Any, *args: Any, drop_extra_keys: bool = False, **kwargs: Any
    ) -> None:
        data_spec = to_tensor_spec(data_spec)
        intake = Intake(data_spec, drop_extra_keys)
        super().__init__(data_spec, *args, **kwargs)
        size = tf.get_static_value(self._batch_size)
        self._outer = (None if size is None else int(size),)
        self._intake = intake
        self._writer: Door | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_writer": None}  # A copy must write to its own variables.

    def _door(self) -> Door:
        if self._writer is None:
            buffer = weakref.ref(self)  # So that dropping a buffer frees its memory at once.

            def write(items: Any) -> tuple[()]:
                _Base._add_batch(buffer(), items)
                return ()

            specs = [signature_spec(spec, self._outer) for spec in self._intake.gate.specs]
            self._writer = Door(write, self._intake.structure, specs, jit_compile=False)
        return self._writer

    def add(self, item: Any) -> Any:
        """Adds one unbatched item, to a buffer of batch size 1."""
        return self.add_batch(self._intake.as_batch(item))

    def _add_batch(self, items: Any) -> Any:
        leaves, _, assertions = self._intake.admit(items, self._outer)
        if tf.executing_eagerly():
            self._door()(leaves)
            return None
        with tf.control_dependencies(assertions):
            tensors = list(map(as_input, leaves, self._door().specs))
            written = super()._add_batch(self._intake.structure.pack(tensors))
        if not tf.inside_function():
            return written
        with tf.control_dependencies([written]):  # A `tf.function` cannot return an op.
            return tf.constant(True)
