"""Datasets of samples. Importing this module imports TensorFlow.

An iterator calls `Fetcher.fetch` again and again, and each call gives a stack of items. A call
that must wait soon returns an empty stack, so that TensorFlow can cancel the iterator.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import time
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import tree

from tfspecs._tensorflow import callbacks, tf, unconverted
from tfspecs._types import Array, Nest, Tensor
from tfspecs.agents.local_reverb import _readers
from tfspecs.agents.local_reverb._addresses import port_of, service_at
from tfspecs.agents.local_reverb._client import Client
from tfspecs.agents.local_reverb._errors import NoServerError
from tfspecs.agents.local_reverb._info import ReplaySample, SampleInfo
from tfspecs.agents.local_reverb._layouts import Layout
from tfspecs.agents.local_reverb._random import source
from tfspecs.agents.local_reverb._signatures import Signature
from tfspecs.agents.local_reverb._tf_client import text
from tfspecs.agents.local_reverb._trajectory_writer import require_positive
from tfspecs.agents.local_reverb._waiting import POLL_SECONDS

_Dataset: Any = tf.data.Dataset
#: As in Reverb, a dataset has the methods of TensorFlow 1 too.
_DatasetV1: Any = tf.compat.v1.data.Dataset
#: TensorFlow uses an array without a copy if its address is a multiple of this.
_ALIGNMENT = 64


@dataclasses.dataclass
class Progress:
    """How many items an iterator may still take, and when its current wait runs out.

    Attributes:
        held: stacks of items that it has taken, which are too few for a batch.
        token: an array that lives as long as the iterator.
    """

    items_left: float
    deadline: float | None = None
    held: list[list[Array]] = dataclasses.field(default_factory=list)
    token: weakref.ref[Array] | None = None


class Fetcher:
    """The Python side of a dataset. TensorFlow never frees it, so it holds no table."""

    def __init__(
        self,
        item_specs: Nest,
        element_specs: Nest,
        at_once: int,
        timeout_ms: int,
        max_samples: int = -1,
        by_step: bool = False,
    ) -> None:
        self._signature = Signature(item_specs, "the dataset")
        self._nothing = Signature(element_specs, "the dataset").empty_batch()
        self._by_step, self._at_once = by_step, at_once
        self._timeout = math.inf if timeout_ms < 0 else timeout_ms / 1000
        self._max_samples = math.inf if max_samples < 0 else max_samples
        #: How many samples an idle iterator of the real Reverb would take.
        self.in_flight = int(min(at_once, self._max_samples))
        self._iterators: dict[int, Progress] = {}
        self._checked: weakref.WeakSet[Layout] = weakref.WeakSet()

    def _check(self, layout: Layout) -> None:
        if layout not in self._checked:
            self._signature.check(layout.step_leaves() if self._by_step else layout.leaves)
            self._checked.add(layout)

    def begin(self, address: Array, table: Array) -> Array:
        """A new iterator's number. TensorFlow keeps this very array until the iterator goes."""
        number, room = source.new_id(), np.empty(1 + _ALIGNMENT // 8, np.int64)
        start = -room.ctypes.data % _ALIGNMENT // 8
        token = room[start : start + 1]
        token[0] = number
        forget = functools.partial(self._iterators.pop, number)
        self._iterators[number] = Progress(self._max_samples, token=weakref.ref(token, forget))
        _readers.iterators.add(token, port_of(text(address)), text(table), self.in_flight)
        return token

    def fetch(self, iterator: Array, address: Array, table: Array) -> list[object]:
        """Whether the sequence goes on, and then the stacked leaves."""
        progress = self._iterators.get(iterator.item())
        if progress is None:  # TensorFlow has made a copy of the token.
            progress = self._iterators[iterator.item()] = Progress(self._max_samples)
        try:
            if progress.items_left and not callbacks.is_exiting:
                arrays = self._next_stack(progress, text(address), text(table))
                if arrays is not None:
                    return [True, *arrays]
        except NoServerError:
            if not callbacks.is_exiting:
                raise
        self._iterators.pop(iterator.item(), None)
        return [False, *self._nothing]

    def _next_stack(self, progress: Progress, address: str, table: str) -> list[Array] | None:
        now = time.monotonic()
        if progress.deadline is None:
            progress.deadline = now + self._timeout
        samples = (
            service_at(address)
            .table(table)
            .live.sample(
                int(min(self._at_once, progress.items_left)),
                min(POLL_SECONDS, progress.deadline - now),
                self._check,
            )
        )
        if samples is None:
            return self._nothing if time.monotonic() < progress.deadline else None
        info, columns, _ = samples
        progress.items_left -= len(info.key)
        progress.deadline = None
        if not self._by_step:
            return [*info, *columns]
        items, steps = columns[0].shape[:2]
        return [field.repeat(steps) for field in info] + [
            column.reshape(items * steps, *column.shape[2:]) for column in columns
        ]


def _map_on_calling_thread(
    dataset: _Dataset, function: Callable[..., object], specs: tuple[Nest, ...]
) -> _Dataset:
    """`Dataset.map` would wait in one of the few threads that run all of the program's ops."""
    traced = tf.function(function, autograph=False).get_concrete_function(*dataset.element_spec)
    variant = tf.raw_ops.MapDataset(
        input_dataset=tf.data.experimental.to_variant(dataset),
        other_arguments=[],
        f=traced,
        output_types=[spec.dtype for spec in specs],
        output_shapes=[spec.shape for spec in specs],
        use_inter_op_parallelism=False,
    )
    mapped = tf.data.experimental.from_variant(variant, specs)
    mapped.kept_alive = (dataset, traced)
    return mapped


def fetched_dataset(address: Nest, table: Nest, specs: Nest, fetcher: Fetcher) -> _Dataset:
    callbacks.end_at_exit()
    leaves = tree.flatten(specs)
    outputs = (
        tf.TensorSpec([], tf.bool),
        *(tf.TensorSpec(tf.TensorShape([None]).concatenate(x.shape), x.dtype) for x in leaves),
    )

    @unconverted
    def requests(*place: Tensor) -> _Dataset:
        iterator = tf.numpy_function(
            lambda *values: callbacks.run(fetcher.begin, *values), place, tf.int64
        )
        iterator.set_shape([1])
        return _Dataset.from_tensors((iterator, *place)).repeat()

    def fetch(*request: Tensor) -> object:
        return tf.numpy_function(
            lambda *values: callbacks.run(fetcher.fetch, *values),
            request,
            [spec.dtype for spec in outputs],
        )

    # `prefetch` takes no samples here. It is the step that a later `prefetch` can cancel.
    endless = _Dataset.from_tensors((address, table)).flat_map(requests).prefetch(1)
    return (
        _map_on_calling_thread(endless, fetch, outputs)
        .take_while(unconverted(lambda goes_on, *stacks: goes_on))
        .map(unconverted(lambda goes_on, *stacks: tree.unflatten_as(specs, stacks)))
        .unbatch()
    )


@unconverted
class _SampleDataset(_DatasetV1):
    _by_step = False

    def __init__(
        self,
        server_address: str | Tensor,
        table: str | Tensor,
        dtypes: Nest,
        shapes: Nest,
        max_in_flight_samples_per_worker: int,
        num_workers_per_iterator: int = -1,
        max_samples_per_stream: int = -1,
        rate_limiter_timeout_ms: int = -1,
        max_samples: int = -1,
    ) -> None:
        tree.assert_same_structure(dtypes, shapes, check_types=False)
        require_positive("max_in_flight_samples_per_worker", max_in_flight_samples_per_worker)
        for name, value, least in [
            ("num_workers_per_iterator", num_workers_per_iterator, 1),
            ("max_samples_per_stream", max_samples_per_stream, 1),
            ("rate_limiter_timeout_ms", rate_limiter_timeout_ms, 0),
            ("max_samples", max_samples, 1),
        ]:
            if value < least and value != -1:
                raise ValueError(f"{name} must be -1, or {least} or more, got {value}")
        if isinstance(server_address, str):
            port_of(server_address)
        leaves = map(tf.TensorSpec, tree.flatten(shapes), tree.flatten(dtypes))
        data = tree.traverse(  # tf.data would make one tensor of a list.
            lambda part: tuple(part) if isinstance(part, list) else part,
            tree.unflatten_as(dtypes, list(leaves)),
            top_down=False,
        )
        info = SampleInfo._make(tf.TensorSpec([], dtype) for dtype in SampleInfo.tf_dtypes())
        specs = ReplaySample(info, data)
        at_once = max_in_flight_samples_per_worker * max(1, num_workers_per_iterator)
        fetcher = Fetcher(data, specs, at_once, rate_limiter_timeout_ms, max_samples, self._by_step)
        self._samples = fetched_dataset(server_address, table, specs, fetcher)
        if isinstance(server_address, str) and isinstance(table, str):
            _readers.datasets.add(self, port_of(server_address), table, fetcher.in_flight)
        super().__init__()

    def _as_variant_tensor(self) -> Tensor:
        variant: Tensor = tf.data.experimental.to_variant(self._samples)
        return variant

    @classmethod
    def from_table_signature(
        cls,
        server_address: str,
        table: str,
        max_in_flight_samples_per_worker: int,
        num_workers_per_iterator: int = -1,
        max_samples_per_stream: int = -1,
        rate_limiter_timeout_ms: int = -1,
        get_signature_timeout_secs: int | None = None,
        max_samples: int = -1,
    ) -> _SampleDataset:
        """The dataset whose dtypes and shapes are those of the table's signature."""
        tables = Client(server_address).server_info(get_signature_timeout_secs)
        if table not in tables:
            raise ValueError(f"the server has no table {table!r}; it has {sorted(tables)}")
        signature = tables[table].signature
        if signature is None:
            raise ValueError(f"table {table!r} has no signature")
        return cls(
            server_address,
            table,
            tree.map_structure(lambda spec: spec.dtype, signature),
            tree.map_structure(lambda spec: spec.shape, signature),
            max_in_flight_samples_per_worker,
            num_workers_per_iterator,
            max_samples_per_stream,
            rate_limiter_timeout_ms,
            max_samples,
        )

    def _inputs(self) -> list[_Dataset]:
        return [self._samples]

    @property
    def element_spec(self) -> Nest:
        return self._samples.element_spec


class TrajectoryDataset(_SampleDataset):
    """A `ReplaySample` for each sampled item.

    An iterator takes up to `max_in_flight_samples_per_worker` items at once. It ends after
    `max_samples` items, or when it has waited `rate_limiter_timeout_ms` for one; -1 is no limit.
    """


class TimestepDataset(_SampleDataset):
    """A `ReplaySample` for each time step of each sampled item. `shapes` are those of one step."""

    _by_step = True
