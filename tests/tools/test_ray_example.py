"""The example in which Ray actors collect episodes. It keeps its Ray on 127.0.0.1."""

import importlib.util
import os
import pathlib
import tempfile

import pytest

from tests.support import python_output
from tfspecs.replay import Store


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs Ray")
def test_the_learner_gets_every_episode_although_an_actor_dies(monkeypatch):
    for name in [name for name in os.environ if name.startswith("RAY_")]:
        monkeypatch.delenv(name)
    # The path of pytest's own directory is too long for Ray's sockets.
    with tempfile.TemporaryDirectory() as directory:
        monkeypatch.setenv("RAY_TMPDIR", directory)
        saved = pathlib.Path(directory, "saved")
        arguments = ["--episodes", 20, "--crash", "--save", saved]
        output = python_output("tools/examples/ray_collect.py", *arguments, timeout=300)
        episodes = Store.load(saved).episodes()
        logs = pathlib.Path(directory, "ray", "session_latest", "logs")
        assert "127.0.0.1" in (logs / "raylet.out").read_text()
        assert not list(logs.glob("dashboard.*"))  # The server that queries metadata addresses.
    assert "deaths 1\n" in output and len(episodes) == 20
    for episode in episodes:
        assert episode["observation"][0] == 0
        assert episode["discount"][-1] == 0 or len(episode["discount"]) == 101
