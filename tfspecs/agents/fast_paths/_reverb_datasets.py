"""`ReverbReplayBuffer.as_dataset`, with its work done once for a batch and not for each item.

The original dataset is always built first. That checks the arguments, and gives the element spec.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._stock import is_stock

_patch = Patch(__name__)
_BUFFERS = "tf_agents.replay_buffers.reverb_replay_buffer"

#: The real Reverb's larger batches gain from the original's parallel streams.
_MAX_BYTES_FOR_ONE_STREAM = 2**17


def _one_stream(reverb: ModuleType, buffer: Any, specs: Nest, at_once: int) -> Nest:
    """For the real Reverb. Several streams stay where they may reach several servers."""
    data, info = specs
    leaves = tf.nest.flatten(data)
    if buffer._local_server is None or any(leaf.dtype == tf.string for leaf in leaves):
        return None
    if sum(math.prod(leaf.shape) * leaf.dtype.size for leaf in leaves) > _MAX_BYTES_FOR_ONE_STREAM:
        return None
    batch_size = info.key.shape[0]

    @unconverted
    def for_each_step(sample: Nest) -> Nest:
        fields = [tf.broadcast_to(tf.expand_dims(x, 1), info.key.shape) for x in sample.info]
        return sample.data, type(sample.info)(*fields)

    items = reverb.TrajectoryDataset(
        buffer._server_address,
        buffer._table_name,
        tf.nest.map_structure(lambda spec: spec.dtype, data),
        tf.nest.map_structure(lambda spec: spec.shape[1:], data),
        max_in_flight_samples_per_worker=at_once,
        num_workers_per_iterator=1,
        rate_limiter_timeout_ms=buffer._rate_limiter_timeout_ms,
    )
    return items.batch(batch_size, drop_remainder=True).map(for_each_step)


def _is_class_of(module: str, cls: object) -> bool:
    return cls is getattr(sys.modules.get(module), "TrajectoryDataset", None) and (
        getattr(cls, "__module__", None) == module
    )


def _by_batches(reverb: ModuleType, buffer: Any, stock: Nest, at_once: int) -> Nest:
    specs = stock.element_spec
    if not all(spec.shape.is_fully_defined() for spec in tf.nest.flatten(specs)):
        return stock
    dataset = None
    if _is_class_of("tfspecs.agents.local_reverb._datasets", reverb.TrajectoryDataset):
        from tfspecs.agents.local_reverb._batches import batch_dataset

        address, table = buffer._server_address, buffer._table_name
        dataset = batch_dataset(address, table, specs, at_once, buffer._rate_limiter_timeout_ms)
    elif _is_class_of("reverb.trajectory_dataset", reverb.TrajectoryDataset):
        dataset = _one_stream(reverb, buffer, specs, at_once)
    if dataset is None:
        return stock
    options = tf.data.Options()
    options.deterministic = False  # As in the original, this holds for the steps that follow.
    return dataset.with_options(options)


def _items_in_flight(buffer: Any, batch_size: int) -> int:
    """How many items the original's streams take ahead, all together."""
    streams = min(batch_size, buffer._max_cycle_length)
    return streams * (buffer._dataset_buffer_size or 3 * (batch_size // streams))


@_patch.replace(f"{_BUFFERS}:ReverbReplayBuffer._as_dataset")
def _sampling(original: Callable[..., Nest]) -> Callable[..., Nest]:
    return _batched(original, _items_in_flight)


@_patch.replace(f"{_BUFFERS}:ReverbReplayBuffer._single_deterministic_pass_dataset")
def _single_pass(original: Callable[..., Nest]) -> Callable[..., Nest]:
    return _batched(original, lambda *_: 1)


def _batched(
    original: Callable[..., Nest], in_flight: Callable[[object, int], int]
) -> Callable[..., Nest]:
    module = sys.modules[_BUFFERS]

    def as_dataset(
        self: Any,
        sample_batch_size: int | None = None,
        num_steps: int | None = None,
        sequence_preprocess_fn: object = None,
        num_parallel_calls: int | None = None,
    ) -> Nest:
        stock = original(
            self, sample_batch_size, num_steps, sequence_preprocess_fn, num_parallel_calls
        )
        if (
            not _patch.is_active
            or not is_stock(module.make_reverb_dataset)
            or sequence_preprocess_fn
            or num_steps not in (None, self._sequence_length)
            or type(sample_batch_size) is not int
            or sample_batch_size < 2
        ):
            return stock
        return _by_batches(module.reverb, self, stock, in_flight(self, sample_batch_size))

    return unconverted(as_dataset)
