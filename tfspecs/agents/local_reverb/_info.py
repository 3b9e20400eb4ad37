"""The records that samples and `server_info` come in."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import NamedTuple, NoReturn, Union

from tfspecs._tensorflow import tf
from tfspecs._types import Nest
from tfspecs.agents.local_reverb._errors import left_out
from tfspecs.agents.local_reverb._selectors import Selector

#: A nest of `tf.TensorSpec`, for annotations.
SpecNest = Union["tf.TensorSpec", Iterable["SpecNest"], Mapping[str, "SpecNest"]]


class SampleInfo(NamedTuple):
    """An item's state when it was sampled. `times_sampled` counts this sample too."""

    key: Nest
    probability: Nest
    table_size: Nest
    priority: Nest
    times_sampled: Nest

    @classmethod
    def tf_dtypes(cls) -> SampleInfo:
        return cls(tf.uint64, tf.float64, tf.int64, tf.float64, tf.int32)

    @classmethod
    def tf_shapes(cls) -> SampleInfo:
        return cls._make(tf.TensorShape([]) for _ in cls._fields)

    @classmethod
    def zeros(cls) -> SampleInfo:
        return cls(key=0, probability=0.0, table_size=0, priority=0.0, times_sampled=0)


class ReplaySample(NamedTuple):
    """A sampled item, or one time step of it."""

    info: SampleInfo
    data: Nest


@dataclasses.dataclass
class CallStats:
    completed: int


@dataclasses.dataclass
class RateLimiterInfo:
    samples_per_insert: float
    min_size_to_sample: int
    min_diff: float
    max_diff: float
    insert_stats: CallStats
    sample_stats: CallStats


@dataclasses.dataclass
class TableInfo:
    """A table's settings and counts."""

    name: str
    sampler_options: Selector
    remover_options: Selector
    max_size: int
    max_times_sampled: int
    rate_limiter_info: RateLimiterInfo
    signature: Nest
    current_size: int
    num_episodes: int
    num_deleted_episodes: int
    num_unique_samples: int

    @classmethod
    def from_serialized_proto(cls, proto_string: bytes) -> NoReturn:
        raise left_out("TableInfo.from_serialized_proto")

    @property
    def table_worker_time(self) -> None:
        raise left_out("TableInfo.table_worker_time")
