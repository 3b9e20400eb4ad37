"""`PyUniformReplayBuffer` that pairs leaves by key and samples in one step."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tfspecs._storage.locks import Lock
from tfspecs._tensorflow import SavedObject, callbacks, tf, unconverted
from tfspecs._types import Array, Nest
from tfspecs.agents._buffers._checkpoint_layout import CheckedRestore, Layout
from tfspecs.agents._buffers._ring import ITEM_HOOKS, Ring
from tfspecs.agents._buffers._ring_checkpoint import RingCheckpoint
from tfspecs.agents._buffers._runs import Numbers
from tfspecs.agents._checked._buffer_items import (
    normalized_batch,
    require_fixed_shapes,
    storable_text,
)
from tfspecs.agents._upstream import upstream
from tfspecs.checks import SpecError
from tfspecs.convert import to_array_spec
from tfspecs.nest import flatten, flatten_with_tuple_paths, map_structure
from tfspecs.nest._structure import flatten_with_structure, without_wrappers
from tfspecs.replay._item_validator import ItemValidator
from tfspecs.specs._algebra import as_rank
from tfspecs.specs._describe import describe

_Base: Any = upstream("replay_buffers.py_uniform_replay_buffer").PyUniformReplayBuffer


@unconverted
class PyUniformReplayBuffer(CheckedRestore, _Base):
    """TF-Agents' `PyUniformReplayBuffer`, for batches of any size.

    Each of the two classes can restore the other's checkpoints.

    Row `i` of each batch is environment `i`, so a sample of several steps follows one row
    through batches of one size. One thread may add while others sample or save. A wrong key,
    shape or batch size, or a cast that could lose something, is a SpecError that changes
    nothing. A subclass's `_encode`, `_decode` and `_on_delete` are called for each item.

    Args:
        data_spec: the nest of array specs for one item.
        capacity: how many items to keep, of all environments together.
        drop_extra_keys: ignore keys that the spec lacks.

    >>> buffer = PyUniformReplayBuffer({"x": tfspecs.ArraySpec([2], np.float32)}, capacity=100)
    >>> buffer.add_batch({"x": np.ones((4, 2), np.float32)})
    >>> buffer.get_next(sample_batch_size=8)["x"].shape
    (8, 2)
    """

    _GUARDED = ("_np_state", "_storage")

    def __init__(self, data_spec: Nest, capacity: int, *, drop_extra_keys: bool = False) -> None:
        if isinstance(capacity, (float, np.floating)) and float(capacity).is_integer():
            capacity = int(capacity)
        capacity = as_rank(capacity, "capacity")
        _require_positive(capacity=capacity)
        require_fixed_shapes(data_spec)
        data_spec = to_array_spec(data_spec)
        validator = ItemValidator(data_spec, drop_extra_keys)
        super().__init__(data_spec, capacity)
        self._validator, self._drop_extra_keys = validator, drop_extra_keys
        self._lock = Lock()
        self._class_has_hooks = any(
            getattr(type(self), name) is not getattr(_Base, name) for name in ITEM_HOOKS
        )
        structure, specs = flatten_with_structure(self._storage._data_spec)
        self._encoded_structure = without_wrappers(structure)
        self._ring = Ring(self)
        self._saver = RingCheckpoint(self._ring, self._lock, structure.paths)
        self._has_text = any(spec.dtype.kind in "SU" for spec in specs)

    def add(self, item: Nest) -> None:
        """Adds one unbatched item."""
        self.add_batch(self._validator.as_batch(item))

    def _has_hooks(self) -> bool:
        return self._class_has_hooks or not vars(self).keys().isdisjoint(ITEM_HOOKS)

    def _stored_layout(self) -> Layout:
        return self._saver.layout

    def _restore_leaves(self, saved: SavedObject) -> None:
        self._saver.restore(saved)

    def _num_frames(self) -> int:
        with self._lock:
            return self._ring.counters().size

    def _add_batch(self, items: Nest) -> None:
        try:
            validated = self._validator.validate(items, 1)
        except SpecError:
            items = normalized_batch(items, self._validator, self._drop_extra_keys)
            if items is None:
                raise
            validated = None
        leaves = list(map(np.asarray, (validated or self._validator.validate(items, 1)).leaves))
        if not leaves or not len(leaves[0]):
            return
        with self._lock:
            if self._has_hooks():
                self._add_each(leaves)
            else:
                self._append(leaves, len(leaves[0]))

    def _append(self, leaves: list[Array], batch_size: int | None) -> None:
        if self._has_text:
            paths = self._encoded_structure.paths
            leaves = list(map(storable_text, paths, leaves, self._ring.specs))
        self._ring.append(leaves, batch_size)

    def _add_each(self, leaves: list[Array]) -> None:
        """Adds the items one by one, and calls the hooks in the order that TF-Agents does."""
        rows = len(leaves[0])
        for row in range(rows):
            stored = self._ring.counters().stored
            if len(stored) == self._ring.capacity:
                self._on_delete(self._encoded_structure.pack(self._ring.read(stored.start)))
            # These are copies, because a hook may keep or change what it is given.
            item = self._validator.structure.pack([leaf[row, ...].copy() for leaf in leaves])
            self._append(self._encoded_rows(self._encode(item)), None if row else rows)

    def _encoded_rows(self, encoded: object) -> list[Array]:
        """What `_encode` gave, cast as in TF-Agents to the dtypes that the subclass chose."""
        by_path, specs = dict(flatten_with_tuple_paths(encoded)), self._ring.specs
        if len(by_path) != len(specs):
            raise ValueError(
                f"_encode gave {len(by_path)} leaves, but _encoded_data_spec has {len(specs)}"
            )
        paths = self._encoded_structure.paths
        leaves = (
            [by_path[path] for path in paths] if by_path.keys() == set(paths) else by_path.values()
        )
        rows = [np.empty((1, *x.shape), object if x.dtype.kind in "SU" else x.dtype) for x in specs]
        for row, leaf in zip(rows, leaves):
            row[0, ...] = leaf
        return rows

    def _read(self, numbers: Numbers) -> Nest:
        """The items that have these numbers, as one nest. The caller holds the lock."""
        if not self._has_hooks():
            return self._validator.structure.pack(self._ring.read(numbers))
        if not numbers.size:
            return self._validator.structure.pack(self._zeros(numbers.shape))
        pack = self._encoded_structure.pack
        items = [self._decode(pack(self._ring.read(int(number)))) for number in numbers.flat]
        if not numbers.ndim:
            return items[0]
        return map_structure(
            lambda *leaves: np.stack(leaves).reshape(numbers.shape + np.shape(leaves[0])), *items
        )

    def _zeros(self, outer: tuple[int, ...]) -> list[Array]:
        return [
            np.full((*outer, *spec.shape), b"" if spec.dtype.kind in "OSU" else 0, spec.dtype)
            for spec in self._validator.checker.specs
        ]

    def _get_next(
        self,
        sample_batch_size: int | None = None,
        num_steps: int | None = None,
        time_stacked: bool = True,
    ) -> Nest:
        _require_positive(num_steps=num_steps)
        sample_batch_size, num_steps = _as_int(sample_batch_size), _as_int(num_steps)
        with self._lock:
            return self._ring.sample(self._read, sample_batch_size, num_steps, time_stacked)

    def _as_dataset(
        self,
        sample_batch_size: int | None = None,
        num_steps: int | None = None,
        sequence_preprocess_fn: object = None,
        num_parallel_calls: int | None = None,
    ) -> Iterable[Nest]:
        _require_positive(num_steps=num_steps)
        sample_batch_size, num_steps = _as_int(sample_batch_size), _as_int(num_steps)
        if getattr(self._get_next, "__func__", None) is not _OWN_GET_NEXT:
            return super()._as_dataset(sample_batch_size, num_steps, sequence_preprocess_fn)
        outer = tuple(size for size in (sample_batch_size, num_steps) if size is not None)

        def samples() -> Iterator[object]:
            while True:
                with self._lock:
                    items = self._ring.sample(self._read, sample_batch_size, num_steps, True)
                yield items

        return self._dataset_of(samples, outer, sequence_preprocess_fn, num_parallel_calls)

    def _single_deterministic_pass_dataset(
        self,
        sample_batch_size: int | None = None,
        num_steps: int | None = None,
        sequence_preprocess_fn: object = None,
        num_parallel_calls: int | None = None,
    ) -> Iterable[Nest]:
        _require_positive(sample_batch_size=sample_batch_size, num_steps=num_steps)
        sample_batch_size, num_steps = _as_int(sample_batch_size), _as_int(num_steps)

        def in_order() -> Iterator[object]:
            with self._lock:
                counters = self._ring.counters_if_not_empty()
            for numbers in counters.runs.single_pass(counters.stored, sample_batch_size, num_steps):
                with self._lock:
                    if int(numbers.min()) not in self._ring.counters().stored:
                        raise ValueError(
                            "Items were overwritten or cleared before the pass reached them:"
                            " finish the pass first, or use gather_all"
                        )
                    items = self._read(numbers)
                yield items

        outer: tuple[int | None, ...] = () if sample_batch_size is None else (None,)
        if num_steps is not None:
            outer += (num_steps if outer else None,)
        return self._dataset_of(in_order, outer, sequence_preprocess_fn, num_parallel_calls)

    def _dataset_of(
        self,
        generate: Callable[[], Iterator[object]],
        outer: tuple[int | None, ...],
        sequence_preprocess_fn: object,
        num_parallel_calls: int | None,
    ) -> Iterable[Nest]:
        if sequence_preprocess_fn is not None:
            raise NotImplementedError("sequence_preprocess_fn is not supported")
        leaves = map(describe, self._validator.checker.specs)
        signature = tuple(tf.TensorSpec([*outer, *(x.shape or ())], x.dtype) for x in leaves)
        callbacks.end_at_exit()
        dataset = tf.data.Dataset.from_generator(
            lambda: (tuple(flatten(items)) for items in generate()), output_signature=signature
        )
        pack = unconverted(lambda *flat: self._validator.structure.pack(flat))
        return dataset.map(pack, num_parallel_calls)

    def _gather_all(self) -> Nest:
        with self._lock:
            counters = self._ring.counters()
            return self._read(counters.runs.everything(counters.stored))

    def _clear(self) -> None:
        with self._lock:
            self._ring.clear()
            super()._clear()


_OWN_GET_NEXT = PyUniformReplayBuffer._get_next


def _as_int(size: int | None) -> int | None:
    """In NumPy 2, arithmetic with one of its small integers keeps that dtype, and overflows."""
    return int(size) if isinstance(size, np.integer) else size


def _require_positive(**sizes: int | None) -> None:
    for name, size in sizes.items():
        if size is not None and not as_rank(size, name):
            raise ValueError(f"{name} must be at least 1")
