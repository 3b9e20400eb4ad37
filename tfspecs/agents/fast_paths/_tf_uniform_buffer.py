"""`TFUniformReplayBuffer` outside a graph.

`add_batch` becomes one call of the original, traced. `get_next` and `gather_all` work out their
rows with NumPy. `get_next` draws with the same two ops as the original, because a traced op would
give other numbers.

The replacements have no mark for AutoGraph, so inside a graph it converts the originals as before.
"""

from __future__ import annotations

import operator
import sys
import weakref
from typing import Any

import numpy as np

from tfspecs._tensorflow import (
    classes,
    has_strategy,
    private,
    tf,
    to_tensor,
    unconverted,
    variable_numpy,
)
from tfspecs._types import Nest, Operand, Tensor
from tfspecs.agents._buffers._tables import MODULE, is_stock_buffer, traced_add
from tfspecs.agents._buffers._whole_items import holding_mutex
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._stock import StockMethods, is_stock
from tfspecs.agents.fast_paths._buffer_sampling import Method, sampling_with
from tfspecs.nest._structure import are_alike, flatten_with_structure

_patch = Patch(__name__)

#: Tracing costs about as much as this many calls of the original, so a buffer that is used only a
#: few times is never traced.
ADDS_BEFORE_TRACING = 20
#: The attributes of a buffer that a trace of its write depends on.
_traced_parts = operator.attrgetter(
    "_data_spec",
    "_data_table",
    "_id_table",
    "_last_id",
    "_last_id_cs",
    "_batch_offsets",
    "_max_length",
    "_device",
)


@_patch.replace(f"{MODULE}:TFUniformReplayBuffer._add_batch")
def _fast_add(original: Method) -> Method:
    access = _Access()

    def add_batch(self: object, items: Nest) -> object:
        if access.add(self, items, original):
            return None
        return original(self, items)

    return add_batch


@_patch.replace(f"{MODULE}:TFUniformReplayBuffer._get_next")
def _fast_sample(original: Method) -> Method:
    return sampling_with(_Access().sample, original)


@_patch.replace(f"{MODULE}:TFUniformReplayBuffer._gather_all")
def _fast_gather(original: Method) -> Method:
    access = _Access()

    def gather_all(self: object) -> Nest:
        if access.knows_rows(self):
            return holding_mutex(access.read_all)(self)
        return original(self)

    return gather_all


@unconverted
class _Access:
    def __init__(self) -> None:
        self._module = module = sys.modules[MODULE]
        self._of_table = StockMethods(module.table.Table, "read", "write")
        #: By the id of a buffer, since a subclass may define equality.
        self._writers: dict[int, _Writer] = {}

    def _is_usual(self, buffer: Any) -> bool:
        return (
            tf.executing_eagerly()
            and is_stock_buffer(buffer)
            and self._of_table.are_used_by(buffer._data_table)
            and self._of_table.are_used_by(buffer._id_table)
            and isinstance(buffer._batch_size, (int, np.signedinteger))
            and isinstance(buffer._max_length, (int, np.signedinteger))
            and not has_strategy()
            and not isinstance(buffer._last_id, tf.distribute.DistributedValues)
        )

    def add(self, buffer: object, items: Nest, original: Method) -> bool:
        """Adds a batch, or changes nothing and returns False."""
        may_record = private.could_record is None or private.could_record()
        if may_record or not self._is_usual(buffer) or tf.config.functions_run_eagerly():
            return False
        writer = self._writers.get(id(buffer))
        if writer is None or not all(map(operator.is_, writer.parts, _traced_parts(buffer))):
            writer = self._writers[id(buffer)] = _Writer(buffer, original, self._writers)
        return writer.add(items)

    def sample(self, buffer: Any, count: Any, steps: Any, time_stacked: bool) -> Nest:
        """What `get_next` returns, or None if nothing was drawn."""
        if not self.knows_rows(buffer):
            return None
        return holding_mutex(self._draw)(buffer, count, steps, time_stacked)

    def knows_rows(self, buffer: object) -> bool:
        return self._is_usual(buffer) and is_stock(self._module._valid_range_ids)

    def read_all(self, buffer: Any) -> Nest:
        length, added = int(buffer._max_length), int(variable_numpy(buffer._last_id)) + 1
        ids = np.arange(max(added - length, 0), added, dtype=np.int64)
        offsets = np.arange(int(buffer._batch_size), dtype=np.int64) * length
        with tf.device(buffer._device):
            return buffer._data_table.read(to_tensor(np.add.outer(offsets, ids % length)))

    def _draw(self, buffer: Any, count: Any, steps: Any, time_stacked: bool) -> Nest:
        length, environments = int(buffer._max_length), int(buffer._batch_size)
        added = int(variable_numpy(buffer._last_id)) + 1
        first, end = max(added - length, 0), added - (steps or 1) + 1
        if end <= first or (steps is not None and not time_stacked):
            return None
        shape = () if count is None else (count,)
        probability = np.float32(1) / np.float32((end - first) * environments)
        with tf.device(buffer._device):
            ids = tf.random.uniform(shape, first, end, tf.int64).numpy()
            offsets = tf.random.uniform(shape, 0, environments, tf.int64).numpy() * length
            if steps is not None:
                ids, offsets = np.add.outer(ids, np.arange(steps)), np.expand_dims(offsets, -1)
            rows = to_tensor(ids % length + offsets)
            data, stored_ids = buffer._data_table.read(rows), buffer._id_table.read(rows)
            probabilities = to_tensor(np.full(shape, probability))
        return data, self._module.BufferInfo(stored_ids, probabilities)


@unconverted
class _Writer:
    """The traced write of one buffer. It leaves `writers` when the buffer is dropped."""

    def __init__(self, buffer: Any, original: Method, writers: dict[int, _Writer]) -> None:
        key = id(buffer)
        self._alive = weakref.ref(buffer, lambda _: writers.pop(key, None))
        structure, specs = flatten_with_structure(buffer._data_spec)
        self.parts = _traced_parts(buffer)
        self._structure = structure
        self._adds = 0
        self._function = None
        if all(isinstance(spec, tf.TensorSpec) and spec.shape.is_fully_defined() for spec in specs):
            size = int(buffer._batch_size)
            self._leaves = [((size, *spec.shape.as_list()), spec.dtype) for spec in specs]
            self._function = traced_add(buffer, original, size)

    def add(self, items: Nest) -> bool:
        self._adds += 1
        if self._function is None or self._adds <= ADDS_BEFORE_TRACING:
            return False
        structure, leaves = flatten_with_structure(items)
        if not are_alike(structure, self._structure):
            return False
        tensors: list[Operand] = []
        for leaf, (shape, dtype) in zip(leaves, self._leaves):
            tensor = _as_tensor(leaf, dtype)
            if tensor is None or tensor.dtype is not dtype or private.eager_shape(tensor) != shape:
                return False
            tensors.append(tensor)
        self._function(tensors)
        return True


def _as_tensor(leaf: Any, dtype: Any) -> Tensor | None:
    """A tensor as it is, and a numeric array as the original's write would convert it."""
    if type(leaf) is classes.EagerTensor:
        return leaf
    if type(leaf) is not np.ndarray or leaf.dtype.kind not in "biuf" or not leaf.dtype.isnative:
        return None
    if leaf.dtype == dtype.as_numpy_dtype:
        return to_tensor(leaf)
    try:
        return tf.convert_to_tensor(leaf, dtype)
    except (TypeError, ValueError, tf.errors.OpError):
        return None
