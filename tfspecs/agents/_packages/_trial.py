"""What `tfspecs doctor` tries: the README's example, for a few steps, in a process of its own.

`try_example` starts this module as a program, which notes each step in a file before it begins. So
a crash or a hang has a step too.
"""

from __future__ import annotations

import importlib
import os
import pathlib
import signal
import subprocess
import sys
import tempfile
import textwrap
import traceback
from collections.abc import Iterator
from typing import NamedTuple

_SECONDS = 600
_LOG_LINES = 12
_LONGEST_MESSAGE = 1000


class Outcome(NamedTuple):
    """What a trial has shown."""

    #: The steps that worked.
    done: list[str]
    #: The step that failed, with its error.
    failure: str | None
    #: "real" or "local", if the trial got as far as `import reverb`.
    reverb: str | None


def try_example() -> Outcome:
    """Runs the steps, with the modules that `tfspecs run -m` would find in this directory."""
    with tempfile.TemporaryDirectory(prefix="tfspecs-doctor-") as name:
        folder = pathlib.Path(name)
        env = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        flags = ["-X", "faulthandler", *(["-S"] if sys.flags.no_site else [])]
        command = [sys.executable, *flags, "-m", __name__, name]
        status: int | None
        with open(folder / "log", "wb") as log:
            try:
                status = subprocess.run(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=env,
                    timeout=_SECONDS,
                ).returncode
            except subprocess.TimeoutExpired:
                status = None
        *done, last = _read(folder / "steps").splitlines() or ["start Python"]
        reverb = _read(folder / "reverb") or None
        if status == 0 and last == "exit":
            return Outcome([*done, last], None, reverb)
        return Outcome(done, f"Could not {last}: {_what_happened(status, folder)}", reverb)


def _what_happened(status: int | None, folder: pathlib.Path) -> str:
    if status is None:
        return f"it had not finished after {_SECONDS} seconds."
    if error := _read(folder / "error"):
        return error
    ending = f"exited with status {status}"
    if status < 0:
        ending = f"was ended by a signal ({signal.strsignal(-status)})"
    # Python's report of a crash starts with the innermost call.
    before, start, crash = _read(folder / "log").partition("Fatal Python error")
    lines = before.splitlines()[-_LOG_LINES:] + (start + crash).splitlines()[:_LOG_LINES]
    output = "".join(f"\n    {line}" for line in lines if line.strip())
    return f"the process {ending}." + (output and f" Its last output was:{output}\n ")


def _read(path: pathlib.Path) -> str:
    return path.read_text("utf-8", "replace") if path.exists() else ""


def _steps(folder: pathlib.Path) -> Iterator[str]:
    """Gives the name of each step, and then takes it."""
    yield "import TensorFlow and TF-Agents"
    from tfspecs.agents._install import install

    install()
    from tf_agents.environments import suite_gym, tf_py_environment
    from tf_agents.networks import q_network
    from tf_agents.policies import policy_loader

    yield "import Reverb"
    is_local = importlib.import_module("reverb").Server.__module__.startswith("tfspecs")
    (folder / "reverb").write_text("local" if is_local else "real")

    yield "step an environment"
    environment = suite_gym.load("CartPole-v0")
    batched = tf_py_environment.TFPyEnvironment(environment)
    batched.reset()
    time_step = batched.step([0])

    yield "build a network"
    q_network.QNetwork(batched.observation_spec(), batched.action_spec())(time_step.observation)

    yield "train and save a policy"
    importlib.import_module("tf_agents.examples.dqn.dqn_train_eval").train_eval(
        str(folder),
        initial_collect_steps=10,
        num_iterations=2,
        policy_save_interval=2,
        eval_interval=2,
        eval_episodes=1,
    )

    yield "load the policy"
    policies = folder / "policies"
    policy = policy_loader.load(str(policies / "greedy_policy"))
    policy.update_from_checkpoint(str(max((policies / "checkpoints").iterdir())))
    environment.step(policy.action(environment.reset()).action)

    yield "exit"


def _main(folder: pathlib.Path) -> int:
    try:
        with open(folder / "steps", "w") as steps:
            for step in _steps(folder):
                print(step, file=steps, flush=True)
    except Exception as error:
        # `install` wraps an import's error, and adds the advice that the doctor gives itself.
        cause = error.__cause__ if isinstance(error, ImportError) and error.__cause__ else error
        frame = traceback.extract_tb(cause.__traceback__)[-1]
        message = textwrap.shorten(str(cause), _LONGEST_MESSAGE)
        text = f"{type(cause).__name__}: {message} ({frame.filename}, line {frame.lineno})."
        (folder / "error").write_text(text, "utf-8", "replace")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_main(pathlib.Path(sys.argv[1])))
