"""docs/tutorial.md, followed as a reader would: its files, its commands and a real Ctrl-C."""

import contextlib
import os
import re
import signal
import subprocess
import sys

import pytest

from tests.programs.test_examples import TFSPECS
from tests.support import ROOT, needs_agents, python_output

pytestmark = [needs_agents, pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")]

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
FILES = dict(re.findall(r'(?ms)^```python title="(.*?)"\n(.*?)^```', PAGE))
COMMANDS = re.findall(r"(?m)^```sh\n(.*)\n```", PAGE)
PROGRAMS = {"tfspecs": TFSPECS, "python": []}
#: Runs a script without TF-Agents. Then it prints the training step of the script's policy, and
#: from how many positions that policy moves nearer to the charger.
SERVER = """
import itertools, runpy, sys
import numpy as np

sys.modules["tf_agents"] = sys.modules["tensorflow_probability"] = None
policy = runpy.run_path(sys.argv[1])["policy"]
positions = np.float32([at for at in itertools.product(range(-3, 4), repeat=2) if any(at)])
ones = np.ones(len(positions), np.float32)
request = {"step_type": np.int32(ones), "reward": ones, "discount": ones, "observation": positions}
moves = np.float32([[1, 0], [-1, 0], [0, 1], [0, -1]])[policy(request).action.numpy()]
is_nearer = np.abs(positions + moves).sum(axis=1) < np.abs(positions).sum(axis=1)
print(int(policy.get_train_step()), is_nearer.sum())
"""


def arguments(command):
    program, *rest = command.split()
    return [*PROGRAMS[program], *rest]


def interrupted(command, folder, after_lines):
    """The lines that a command prints, if it gets Ctrl-C after so many."""
    with subprocess.Popen(
        [sys.executable, *arguments(command)],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        text=True,
        # A shell starts its background jobs with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            output = "".join(process.stdout.readline() for _ in range(after_lines))
            for _ in range(10):  # Python drops a KeyboardInterrupt that arrives in a finalizer.
                process.send_signal(signal.SIGINT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(timeout=15)
            assert process.returncode, "Ctrl-C did not stop it"
            return (output + process.stdout.read()).splitlines()
        finally:
            process.kill()


def step_of(line):
    return int(re.match(r"step (\d+):", line)[1])


def test_training_resumes_and_the_served_policy_has_learned(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    start, resume, serve = COMMANDS

    before = interrupted(start, tmp_path, after_lines=3)
    assert [step_of(line) for line in before[:3]] == [0, 100, 200]
    assert not (tmp_path / "policy").exists()

    after = python_output(*arguments(resume), cwd=tmp_path).splitlines()
    assert after[0] in before[-2:]  # The last checkpoint may not have been finished.
    assert step_of(after[-1]) == step_of(after[0]) + 500

    served = python_output("-c", SERVER, *arguments(serve), cwd=tmp_path).split()
    *moves, train_step, nearer = served
    assert moves == ["left", "right", "down", "up"]
    assert int(train_step) == step_of(after[-1])
    assert int(nearer) >= 44  # Of 48 positions. Random moves get 21.
