"""The memory and the checkpoints of the local Reverb and of the real one.

Each side fills a table with pairs of steps through TF-Agents' observer, in a process of its own.
Memory is the growth of the resident set, which is read from Linux's /proc.
"""

import argparse
import itertools
import json
import pathlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Optional

import numpy as np

STEPS = {"small": 1_000_000, "frames": 50_000}
LABELS = {"small": "4 floats", "frames": "4 frames of 84x84"}


def drawn_frames() -> Iterator[np.ndarray]:
    """A ball and two paddles on a plain ground."""
    random = np.random.default_rng(0)
    while True:
        frame = np.full((84, 84), 87, np.uint8)
        for row, column in random.integers(0, 78, (3, 2)):
            frame[row : row + 6, column : column + 2] = 236
        yield frame


def observations(kind: str, frames_file: Optional[str]) -> Iterator[np.ndarray]:
    if kind == "small":
        return itertools.cycle(np.random.default_rng(0).random((100_003, 4), np.float32))
    frames = itertools.cycle(np.load(frames_file)) if frames_file else drawn_frames()
    return itertools.accumulate(
        frames,
        lambda stack, frame: np.dstack([stack[..., 1:], frame]),
        initial=np.zeros((84, 84, 4), np.uint8),
    )


def resident_bytes() -> int:
    lines = pathlib.Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmRSS"))


def measure(kind: str, steps: int, is_local: bool, frames_file: Optional[str]) -> list[float]:
    """Bytes a step in memory and in a checkpoint, and the seconds to save and to load."""
    import tfspecs.agents

    tfspecs.agents.install(local_reverb=is_local)
    import reverb
    from tf_agents.replay_buffers.reverb_utils import ReverbAddTrajectoryObserver
    from tf_agents.trajectories import Trajectory

    def serve(folder: str) -> reverb.Server:
        selectors, limiter = reverb.selectors, reverb.rate_limiters.MinSize(1)
        table = reverb.Table("t", selectors.Uniform(), selectors.Fifo(), steps, limiter)
        return reverb.Server([table], checkpointer=reverb.checkpointers.DefaultCheckpointer(folder))

    def write(count: int) -> int:
        mid, one = np.int32(1), np.float32(1)
        for observation in itertools.islice(source, count):
            observer(Trajectory(mid, observation, np.int64(0), (), mid, one, one))
        observer.flush()
        return resident_bytes()

    with tempfile.TemporaryDirectory() as folder:
        server, source = serve(folder), observations(kind, frames_file)
        observer = ReverbAddTrajectoryObserver(server.localhost_client(), "t", 2)
        before = write(100)
        memory = (write(steps - 99) - before) / (steps - 99)
        observer.close()
        start = time.perf_counter()
        saved = pathlib.Path(server.localhost_client().checkpoint())
        saving = time.perf_counter() - start
        size = sum(file.stat().st_size for file in saved.iterdir()) / steps
        server.stop()
        start = time.perf_counter()
        again = serve(folder)
        assert again.localhost_client().server_info()["t"].current_size == steps
        loading = time.perf_counter() - start
        again.stop()
    return [memory, size, saving, loading]


def table(rounds: int = 1, steps: Optional[int] = None, frames_file: Optional[str] = None) -> str:
    """Each figure is measured once, whatever `rounds` is."""
    lines = [
        "| observation | steps | Reverb | bytes a step | in a checkpoint | save, s | load, s |",
        "|---|--:|---|--:|--:|--:|--:|",
    ]
    for kind, side in itertools.product(STEPS, ("local", "real")):
        count = steps or STEPS[kind]
        call = f"measure({kind!r}, {count}, {side == 'local'}, {frames_file!r})"
        program = f"from tools.benchmark.reverb_storage import measure; print({call})"
        result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(result.stderr[-3000:])
        memory, size, saving, loading = json.loads(result.stdout.splitlines()[-1])
        lines.append(
            f"| {LABELS[kind]} | {count:,} | {side} | {memory:,.0f} | {size:,.0f} "
            f"| {saving:.2f} | {loading:.2f} |"
        )
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, help="for each row; at least 100")
    parser.add_argument("--frames", help="a .npy file of 84x84 frames, in place of drawn ones")
    options = parser.parse_args()
    print(table(steps=options.steps, frames_file=options.frames))
