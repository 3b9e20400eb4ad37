"""`PyUniformReplayBuffer` that pairs leaves by key and samples in one step."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tfspecs._tf import tf, unconverted
from tfspecs.agents._intake import Intake
from tfspecs.agents._ring import Ring
from tfspecs.agents._upstream import upstream
from tfspecs.checks._report import Fault, single_fault
from tfspecs.convert import to_array_spec
from tfspecs.nest._paths import Path
from tfspecs.specs._algebra import as_rank
from tfspecs.specs._leaves import describe

_Base: Any = upstream("replay_buffers.py_uniform_replay_buffer").PyUniformReplayBuffer

_ITEM_HOOKS = ("_encoded_data_spec", "_encode", "_decode", "_on_delete")


@unconverted
class PyUniformReplayBuffer(_Base):
    """TF-Agents' class, for batches of any size. It restores the original's checkpoints.

    Row `i` of each batch is environment `i`, so a sample of several steps follows one row
    through batches of one size. One thread may add while others sample. A wrong key, shape
    or batch size, or a cast that could lose something, is a SpecError that changes nothing.

    Args:
        data_spec: the nest of array specs for one item.
        capacity: how many items to keep, of all environments together.
        drop_extra_keys: ignore keys that the spec lacks.
    """

    def __init__(self, data_spec: Any, capacity: int, *, drop_extra_keys: bool = False) -> None:
        if any(getattr(type(self), name) is not getattr(_Base, name) for name in _ITEM_HOOKS):
            raise TypeError(f"this buffer stores whole batches, and never calls {_ITEM_HOOKS}")
        if not as_rank(capacity, "capacity"):
            raise ValueError("capacity must be at least 1")
        data_spec = to_array_spec(data_spec)
        intake = Intake(data_spec, drop_extra_keys)
        super().__init__(data_spec, capacity)
        self._intake, specs = intake, intake.gate.specs
        cells = [vars(self._storage._np_state)[f"buffer{index}"] for index in range(len(specs))]
        self._ring = Ring(int(capacity), intake.structure.paths, specs, vars(self._np_state), cells)
        self._has_text = any(spec.dtype.kind in "SU" for spec in specs)

    def add(self, item: Any) -> None:
        """Adds one unbatched item."""
        self.add_batch(self._intake.as_batch(item))

    def _num_frames(self) -> int:
        return len(self._ring)

    def _add_batch(self, items: Any) -> None:
        intake = self._intake
        leaves = list(map(np.asarray, intake.admit(items, 1).leaves))
        if self._has_text:
            leaves = list(map(_storable, intake.structure.paths, leaves, intake.gate.specs))
        if leaves and len(leaves[0]):
            with self._lock:
                self._ring.append(leaves, len(leaves[0]))

    def _get_next(
        self,
        sample_batch_size: int | None = None,
        num_steps: int | None = None,
        time_stacked: bool = True,
    ) -> Any:
        leaves, pack = self._sample(sample_batch_size, num_steps), self._intake.structure.pack
        if num_steps is None or time_stacked:
            return pack(leaves)
        axis = int(sample_batch_size is not None)
        return [pack([leaf.take(step, axis) for leaf in leaves]) for step in range(num_steps)]

    def _sample(self, count: int | None, steps: int | None) -> list[Any]:
        if steps is not None and not as_rank(steps, "num_steps"):
            raise ValueError("num_steps must be at least 1")
        with self._lock:
            return self._ring.sample(count, steps)

    def _as_dataset(
        self,
        sample_batch_size: int | None = None,
        num_steps: int | None = None,
        sequence_preprocess_fn: Any = None,
        num_parallel_calls: int | None = None,
    ) -> Any:
        if sequence_preprocess_fn is not None:
            raise NotImplementedError("sequence_preprocess_fn is not supported")

        def samples() -> Iterator[tuple[Any, ...]]:
            while True:
                yield tuple(self._sample(sample_batch_size, num_steps))

        outer = [size for size in (sample_batch_size, num_steps) if size is not None]
        leaves = map(describe, self._intake.gate.specs)
        signature = tuple(tf.TensorSpec([*outer, *(x.shape or ())], x.dtype) for x in leaves)
        dataset = tf.data.Dataset.from_generator(samples, output_signature=signature)
        pack = unconverted(lambda *flat: self._intake.structure.pack(flat))
        return dataset.map(pack, num_parallel_calls)

    def _gather_all(self) -> Any:
        with self._lock:
            return self._intake.structure.pack(self._ring.everything())

    def _clear(self) -> None:
        with self._lock:
            super()._clear()


def _storable(path: Path, array: Any, spec: Any) -> Any:
    """Text as the kind of string that the spec names. NumPy would cut it to fit."""
    kind = spec.dtype.kind
    if kind not in "SU":
        return array
    convert = tf.compat.as_bytes if kind == "S" else tf.compat.as_text
    try:
        texts = [convert(text) for text in array.ravel().tolist()]
    except (TypeError, UnicodeError) as error:
        found = type(error).__name__
    else:
        stored = np.array(texts, spec.dtype if spec.dtype.itemsize else kind)
        if stored.tolist() == texts:
            return stored.reshape(array.shape)
        found = "a text that is longer, or ends in NUL"
    hint = "NumPy cannot store it whole: declare a wider dtype, or dtype=object"
    raise single_fault(
        "The item cannot be stored", Fault(path, "dtype", str(spec.dtype), found, hint)
    )
