"""Seeded runs of DQN and PPO give exactly the same with and without `install()`."""

import concurrent.futures
import importlib.metadata
import pickle

import pytest

from tests.support import python_output

HAS_REVERB = any(importlib.metadata.distributions(name="dm_reverb"))
#: Which Reverb is used after `install()`.
SIDES = ["local", "real"] if HAS_REVERB else ["local"]
ALWAYS = ["trajectories", "losses", "metrics", "weights"]
KINDS = {
    "dqn": [*ALWAYS, "summaries", "triggers"],
    "ppo": [*ALWAYS, "summaries"],
    "dqn_with_uniform_buffers": ALWAYS,
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Each side has a process of its own, so the stock one has never been patched."""
    folders = {side: tmp_path_factory.mktemp(side) for side in ["stock", *SIDES]}

    def run(side):
        python_output(
            "-m", "tests.agents.fast_paths.seeded_programs", side, folders[side], timeout=600
        )
        return pickle.loads((folders[side] / "results.pickle").read_bytes())

    with concurrent.futures.ThreadPoolExecutor(len(folders)) as pool:
        return dict(zip(folders, pool.map(run, folders)))


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize(
    "key", [(name, kind) for name in KINDS for kind in KINDS[name]], ids="-".join
)
def test_same(results, side, key):
    found, expected = results[side][key], results["stock"][key]
    assert len(found) == len(expected)
    for index, (value, wanted) in enumerate(zip(found, expected)):
        assert value == wanted, f"value {index} differs"


@pytest.mark.parametrize("program", ["dqn", "ppo"])
def test_the_runs_learn_and_write_summaries(results, program):
    losses = results["stock"][program, "losses"]
    assert losses[0] != losses[-1]
    written = repr(results["stock"][program, "summaries"])
    assert "Metrics/AverageReturn" in written and "Losses/" in written
