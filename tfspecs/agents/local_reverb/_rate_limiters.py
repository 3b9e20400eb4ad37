"""When a table lets an item in, and when it lets one be sampled. The table keeps the counts."""

from __future__ import annotations

import logging
import numbers
import sys


class RateLimiter:
    """Keeps `inserts * samples_per_insert - samples` between `min_diff` and `max_diff`.

    A table with fewer than `min_size_to_sample` items takes any insert, and gives no sample.
    """

    def __init__(
        self, samples_per_insert: float, min_size_to_sample: int, min_diff: float, max_diff: float
    ) -> None:
        if min_size_to_sample < 1:
            raise ValueError(f"min_size_to_sample must be 1 or more, got {min_size_to_sample}")
        self.samples_per_insert = float(samples_per_insert)
        self.min_size_to_sample = int(min_size_to_sample)
        self.min_diff, self.max_diff = float(min_diff), float(max_diff)

    def samples_allowed(self, size: int, inserts: int, samples: int) -> float:
        if size < self.min_size_to_sample:
            return 0
        return inserts * self.samples_per_insert - samples - self.min_diff

    def allows_inserts(self, count: int, size: int, inserts: int, samples: int) -> bool:
        if size + count <= self.min_size_to_sample:
            return True
        return (inserts + count) * self.samples_per_insert - samples <= self.max_diff

    def __repr__(self) -> str:
        return f"RateLimiter({', '.join(f'{k}={v}' for k, v in vars(self).items())})"


class MinSize(RateLimiter):
    """Samples wait until the table has this many items. Inserts never wait."""

    def __init__(self, min_size_to_sample: int) -> None:
        super().__init__(1.0, min_size_to_sample, -sys.float_info.max, sys.float_info.max)


class SampleToInsertRatio(RateLimiter):
    """Makes samples or inserts wait, so that there are about `samples_per_insert` for each.

    `error_buffer` is `(min_diff, max_diff)`, or how far the difference may move either way from
    where it is when the table reaches `min_size_to_sample`.
    """

    def __init__(
        self,
        samples_per_insert: float,
        min_size_to_sample: int,
        error_buffer: float | tuple[float, float],
    ) -> None:
        start = samples_per_insert * min_size_to_sample
        if isinstance(error_buffer, numbers.Real):
            low, high = start - float(error_buffer), start + float(error_buffer)
        else:
            low, high = error_buffer  # type: ignore[misc]
        if samples_per_insert <= 0:
            raise ValueError(f"samples_per_insert must be above 0, got {samples_per_insert}")
        if high - low < (width := 2 * max(1.0, samples_per_insert)):
            raise ValueError(
                f"error_buffer spans {low} to {high}, so inserts and samples could both wait "
                f"for ever. It must span at least {width}."
            )
        where = f"samples_per_insert * min_size_to_sample, which is {start}"
        if low > start:
            raise ValueError(f"error_buffer begins at {low}, but must not begin above {where}")
        if high < start:
            logging.getLogger("tfspecs").warning(
                "error_buffer ends at %s, below %s. Inserts will wait for samples.", high, where
            )
        super().__init__(samples_per_insert, min_size_to_sample, low, high)


class Queue(RateLimiter):
    """Allows one sample for each insert, and at most `size` inserts that await theirs."""

    def __init__(self, size: int) -> None:
        super().__init__(1.0, 1, 0.0, size)


class Stack(RateLimiter):
    """The same limits as `Queue`. The table's sampler makes it a stack."""

    def __init__(self, size: int) -> None:
        super().__init__(1.0, 1, 0.0, size)
