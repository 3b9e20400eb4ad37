"""How the costs of a full replay store grow with its capacity."""

import argparse
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Optional

import numpy as np

from tfspecs.replay import Store
from tools.benchmark.replay_data import ALPHA, BATCH, BETA, PRIORITIES, SPEC, STEP, random_steps
from tools.benchmark.timing import Side, median_ratio, microseconds, take_turns

CAPACITIES = (100_000, 1_000_000, 10_000_000)
#: For each kind of episode, which steps end one, and the length of a window. Among the short
#: episodes only one in 333 is long enough, so one step in 1,000 starts a window.
EPISODES = {
    "long": ([False] * 999 + [True], 2),
    "short": ([False, False, True] * 332 + [False, False, False, True], 4),
}
Calls = dict[str, Callable[[], object]]


def store_calls(capacity: int, alpha: Optional[float], ends: list[bool], window: int) -> Calls:
    store, steps = Store(SPEC, capacity, seed=0, alpha=alpha), random_steps(len(ends))
    last, flags = np.array(ends), itertools.cycle(ends)
    while len(store) < capacity:
        store.extend(steps, last=last)

    def add() -> None:
        store.add(STEP, next(flags))

    def sample() -> None:
        batch = store.sample(BATCH, window, beta=BETA)
        if alpha is not None:
            store.update_priorities(batch.keys, next(PRIORITIES))

    name = "sample" if alpha is None else "sample and update"
    return {name: sample, f"add, then {name}": lambda: (add(), sample()), "add": add}


def numpy_calls(capacity: int) -> Calls:
    """What the processor's caches alone make of the capacity."""
    rows, random = np.ones((capacity, 17), np.float32), np.random.default_rng(0)
    name = f"`take` of {BATCH} random observations"
    return {name: lambda: rows.take((random.random(BATCH) * capacity).astype(np.intp), 0)}


def measured(label: str, calls: list[Calls], rounds: int) -> Iterator[str]:
    for name in calls[0]:
        times = take_turns([Side(each[name]) for each in calls], rounds)
        cells = [*map(microseconds, times), f"{median_ratio(times[-1], times[0]):.2f}"]
        yield f"| {label} | {name} | {' | '.join(cells)} |"


def table(rounds: int, capacities: Sequence[int] = CAPACITIES) -> Iterator[str]:
    """The capacities take turns. The growth is the time at the last by that at the first."""
    yield f"| store | call | {' | '.join(f'{size:,} steps, µs' for size in capacities)} | growth |"
    yield "|---|---|" + "--:|" * (len(capacities) + 1)
    for alpha, (kind, episodes) in itertools.product((None, ALPHA), EPISODES.items()):
        label = f"{'plain' if alpha is None else 'prioritized'}, {kind} episodes"
        yield from measured(label, [store_calls(n, alpha, *episodes) for n in capacities], rounds)
    yield from measured("bare NumPy", list(map(numpy_calls, capacities)), rounds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capacities", nargs="*", type=int, default=CAPACITIES, metavar="CAPACITY")
    parser.add_argument("--rounds", type=int, default=21, help="turns that each capacity gets")
    options = parser.parse_args()
    for line in table(options.rounds, options.capacities):
        print(line, flush=True)
