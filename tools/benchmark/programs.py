"""Whole programs on stock TF-Agents, and the same programs after `install()`.

Each side has a process of its own. They start together, and then take turns, so neither start-up
nor a change in the machine's load counts for one side. The examples run with their own settings,
but without evaluation. SAC and PPO use Pendulum, since their default needs MuJoCo.
"""

import argparse
import contextlib
import importlib.util
import os
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import NamedTuple, Optional

from tools.benchmark.timing import median_ratio, microseconds

ROOT = pathlib.Path(__file__).resolve().parents[2]
TURN_SECONDS = 0.3
#: An iteration of PPO takes seconds.
MOST_ROUNDS = {"ppo": 3}


class Row(NamedTuple):
    """`program` and `side` are named in `program_side.py`."""

    name: str
    program: str
    side: str
    target: Optional[float] = None


ROWS = [
    Row("everyday: step by step, with the update wrapped", "own_loop", "local", 6),
    Row("everyday: DQN with nothing wrapped", "eager_driver", "local", 15),
    Row("everyday: the same with a `Network` subclass", "own_network", "local", 15),
    Row("everyday: PPO with nothing wrapped", "eager_ppo", "local", 40),
    Row("everyday: LinUCB with nothing wrapped", "bandit", "local", 8),
    Row("everyday: a new wrapper and driver for 40 steps", "new_wrapper", "local", 8),
    Row("DQN example, local Reverb", "dqn", "local", 6),
    Row("DQN example, real Reverb", "dqn", "installed", 1.7),
    Row("`PyDriver` into a uniform buffer, 100 steps", "driver", "installed", 3),
    Row("SAC example, local Reverb", "sac", "local"),
    Row("SAC example, real Reverb", "sac", "installed"),
    Row("PPO example, local Reverb", "ppo", "local"),
    Row("PPO example, real Reverb", "ppo", "installed"),
]


class Side:
    """A running program, which is ended when `stack` closes."""

    def __init__(self, program: str, side: str, stack: contextlib.ExitStack) -> None:
        self.name = f"{program} ({side})"
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        self.log = pathlib.Path(folder, "log.txt")
        process = subprocess.Popen(
            [sys.executable, "-m", "tools.benchmark.program_side", program, side, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(self.log.open("w")),
            text=True,
            cwd=ROOT,
            env={"TF_CPP_MIN_LOG_LEVEL": "3", **os.environ},
        )
        self.process = stack.enter_context(process)
        stack.callback(process.kill)

    def wait(self) -> float:
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit(f"{self.name} has ended:\n{self.log.read_text()[-4000:]}")
        return float(line)

    def take_turn(self) -> float:
        print(TURN_SECONDS, file=self.process.stdin, flush=True)
        return self.wait()


def take_turns(program: str, names: list[str], rounds: int) -> dict[str, list[float]]:
    """For each side, the seconds that an iteration took in each round."""
    times: dict[str, list[float]] = {name: [] for name in names}
    with contextlib.ExitStack() as stack:
        sides = {name: Side(program, name, stack) for name in names}
        for side in sides.values():
            side.wait()
        for turn in range(min(rounds, MOST_ROUNDS.get(program, rounds))):
            for name in names[:: -1 if turn % 2 else 1]:
                times[name].append(sides[name].take_turn())
    return times


def lines(only: str, rounds: int) -> Iterator[str]:
    """A ratio is the median, over rounds, of stock's time by ours."""
    yield "| an iteration of | `install()`, µs | stock, µs | ratio | target |"
    yield "|---|--:|--:|--:|--:|"
    peer = "stock" if importlib.util.find_spec("reverb") else "repaired"
    chosen = [row for row in ROWS if only in row.name and (peer == "stock" or row.side == "local")]
    for program in dict.fromkeys(row.program for row in chosen):
        rows = [row for row in chosen if row.program == program]
        times = take_turns(program, [peer, *(row.side for row in rows)], rounds)
        for row in rows:
            ours, stock = times[row.side], times[peer]
            ratio = median_ratio(stock, ours)
            target = (
                "" if row.target is None else f"{row.target:g}" + " missed" * (ratio < row.target)
            )
            medians = f"{microseconds(ours)} | {microseconds(stock)}"
            yield f"| {row.name} | {medians} | {ratio:.2f} | {target} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the rows whose name contains this")
    parser.add_argument("--rounds", type=int, default=21, help="turns that each side gets")
    options = parser.parse_args()
    for line in lines(options.only, options.rounds):
        print(line, flush=True)
