"""The steps and priorities that the benchmarks of the replay store use."""

import itertools

import numpy as np

import tfspecs

BATCH, ALPHA, BETA = 256, 0.6, 0.4
SPEC = {
    "obs": tfspecs.ArraySpec([17], np.float32),
    "action": tfspecs.ArraySpec([6], np.float32),
    "reward": tfspecs.ArraySpec([], np.float32),
    "done": tfspecs.ArraySpec([], bool),
}
STEP = {
    "obs": np.ones(17, np.float32),
    "action": np.ones(6, np.float32),
    "reward": 1.0,
    "done": False,
}
PRIORITIES = itertools.cycle(np.random.default_rng(0).random((1000, BATCH)) + 0.01)


def random_steps(count: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    return {
        name: random.random((count, *spec.shape)).astype(spec.dtype) for name, spec in SPEC.items()
    }
