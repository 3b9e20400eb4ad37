"""A dataset of whole batches, as TF-Agents' `ReverbReplayBuffer` gives them."""

from __future__ import annotations

import time

import numpy as np
import tree

from tfspecs._tensorflow import tf
from tfspecs._types import Array, Nest
from tfspecs.agents.local_reverb._addresses import service_at
from tfspecs.agents.local_reverb._datasets import Fetcher, Progress, fetched_dataset
from tfspecs.agents.local_reverb._info import SampleInfo
from tfspecs.agents.local_reverb._waiting import POLL_SECONDS


class _BatchFetcher(Fetcher):
    """Gives stacks of batches. It waits for one batch, and takes more only if they are there."""

    def __init__(self, specs: Nest, at_once: int, timeout_ms: int) -> None:
        data, info = specs
        self._batch_size, self._length = info.key.shape
        item = tree.map_structure(lambda spec: tf.TensorSpec(spec.shape[1:], spec.dtype), data)
        at_once = max(1, at_once // self._batch_size) * self._batch_size
        super().__init__(item, specs, at_once, timeout_ms)

    def _next_stack(self, progress: Progress, address: str, table: str) -> list[Array] | None:
        live = service_at(address).table(table).live
        parts = progress.held
        count = sum(len(part[0]) for part in parts)
        now = time.monotonic()
        pause = now + POLL_SECONDS
        while count < self._batch_size:
            if progress.deadline is None:
                progress.deadline = now + self._timeout
            samples = live.sample(
                self._at_once - count, min(pause, progress.deadline) - now, self._check
            )
            now = time.monotonic()
            if samples is None:
                return self._nothing if now < progress.deadline else None
            parts.append([*samples.columns, *samples.info])
            count += len(samples.info.key)
            progress.deadline = None
        leaves = parts[0] if len(parts) == 1 else list(map(np.concatenate, zip(*parts)))
        parts.clear()
        if spare := count % self._batch_size:
            parts.append([leaf[-spare:] for leaf in leaves])
            leaves = [leaf[:-spare] for leaf in leaves]
        outer = (count // self._batch_size, self._batch_size)
        fields = len(SampleInfo._fields)
        return [column.reshape(outer + column.shape[1:]) for column in leaves[:-fields]] + [
            field.repeat(self._length).reshape(*outer, self._length) for field in leaves[-fields:]
        ]


def batch_dataset(address: str, table: str, specs: Nest, at_once: int, timeout_ms: int) -> Nest:
    """Elements of `specs`, which is (data, info) with leaves of shape [batch, time, ...].

    An iterator takes at most `at_once` items ahead, or one batch if that is more. When it has
    waited `timeout_ms` for an item it ends, without the items of its unfinished batch.
    """
    return fetched_dataset(address, table, specs, _BatchFetcher(specs, at_once, timeout_ms))
