"""How a row is measured."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple, Optional

BURST_SECONDS = 0.02
WARM_UP_CALLS = 1000
WARM_UP_SECONDS = 0.3


class Peer(NamedTuple):
    name: str
    call: Callable[[], object]
    target: Optional[float] = None


class Row(NamedTuple):
    """`around` is entered for each burst of ours, outside the timing."""

    name: str
    call: Callable[[], object]
    peers: list[Peer]
    around: Callable[[], object] = contextlib.nullcontext


class Side(NamedTuple):
    call: Callable[[], object]
    around: Callable[[], object] = contextlib.nullcontext


def burst(call: Callable[[], object], count: int, around: Callable) -> float:
    with around():
        start = time.perf_counter()
        for _ in range(count):
            call()
        return (time.perf_counter() - start) / count


def calls_per_burst(call: Callable[[], object], around: Callable) -> int:
    burst(call, 2, around)  # Tracing happens here.
    once = burst(call, 1, around)
    usual = burst(call, max(1, min(WARM_UP_CALLS, int(WARM_UP_SECONDS / once))), around)
    return max(1, int(BURST_SECONDS / usual))


def take_turns(sides: list[Side], rounds: int) -> list[list[float]]:
    """For each side, the seconds that a call took in each round."""
    counts = [calls_per_burst(*side) for side in sides]
    times: list[list[float]] = [[] for _ in sides]
    for turn in range(rounds):
        for index in list(range(len(sides)))[:: -1 if turn % 2 else 1]:
            call, around = sides[index]
            times[index].append(burst(call, counts[index], around))
    return times


def median_ratio(times: list[float], divisors: list[float]) -> float:
    return statistics.median(seconds / divisor for seconds, divisor in zip(times, divisors))


def measure(row: Row, rounds: int) -> Iterator[str]:
    """The sides take turns. A ratio is the median, over rounds, of the peer's time by ours."""
    sides = [Side(row.call, row.around), *(Side(peer.call) for peer in row.peers)]
    times = take_turns(sides, rounds)
    for peer, theirs in zip(row.peers, times[1:]):
        ratio = median_ratio(theirs, times[0])
        target = "" if peer.target is None else f"{peer.target:g}"
        target += " missed" * (peer.target is not None and ratio < peer.target)
        ours, other = microseconds(times[0]), microseconds(theirs)
        yield f"| {row.name} | {ours} | {peer.name} | {other} | {ratio:.2f} | {target} |"


def microseconds(times: list[float]) -> str:
    value = statistics.median(times) * 1e6
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"
