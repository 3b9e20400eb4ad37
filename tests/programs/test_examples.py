"""TF-Agents' own example programs, unmodified, for a few iterations under `tfspecs run`."""

import math
import pathlib
import re
import sys

import numpy as np
import tensorflow as tf

from tests.support import needs_agents, run_python

pytestmark = needs_agents

#: The installed command, or the same through `python -m` where tfspecs runs from a clone.
SCRIPT = pathlib.Path(sys.executable).with_name("tfspecs")
TFSPECS = [SCRIPT] if SCRIPT.exists() else ["-m", "tfspecs"]


def run(folder, *arguments):
    """Runs a program in `folder`, and gives its log."""
    result = run_python(*TFSPECS, "run", *arguments, cwd=folder, timeout=600)
    assert result.returncode == 0, result.stderr[-6000:]
    return result.stderr


def run_example(folder, module, iterations, *flags, bind="gin_bindings", **settings):
    """Runs an example with `settings` bound by gin to the arguments of its `train_eval`."""
    bindings = [f"--{bind}=train_eval.{name}={value!r}" for name, value in settings.items()]
    flags = ["--root_dir=out", f"--num_iterations={iterations}", *flags, *bindings]
    return run(folder, "-m", f"tf_agents.{module}", *flags)


def run_code(folder, code):
    """For an example whose flags cannot shorten it."""
    (folder / "main.py").write_text(code)
    return run(folder, "main.py")


def weights(path):
    """The float variables of a checkpoint."""
    reader = tf.train.load_checkpoint(str(path))
    dtypes = reader.get_variable_to_dtype_map()
    return {name: reader.get_tensor(name) for name, dtype in dtypes.items() if dtype.is_floating}


def checkpoint(folder, steps):
    return folder / "out" / "policies" / "checkpoints" / f"policy_checkpoint_{steps:010d}"


def assert_trained(folder, steps):
    """Requires that the policy's weights after `steps` are finite, and not those it began with."""
    before = weights(folder / "out" / "policies" / "policy" / "variables" / "variables")
    after = weights(checkpoint(folder, steps) / "variables" / "variables")
    assert all(np.isfinite(value).all() for value in after.values())
    assert any((after[name] != before[name]).any() for name in after)


def assert_logs_losses(log, count):
    losses = [float(loss) for loss in re.findall(r"step = \d+, loss = (\S+)", log)]
    assert len(losses) == count and all(map(math.isfinite, losses))


def test_dqn_trains_and_saves_a_policy_that_acts(tmp_path):
    log = run_example(
        tmp_path,
        "examples.dqn.dqn_train_eval",
        20,
        "--eval_interval=20",
        initial_collect_steps=100,
        policy_save_interval=20,
        eval_episodes=1,
    )
    assert "AverageReturn" in log
    assert_trained(tmp_path, 20)
    from tf_agents.environments import suite_gym
    from tf_agents.policies import policy_loader

    policy = policy_loader.load(str(tmp_path / "out" / "policies" / "greedy_policy"))
    policy.update_from_checkpoint(str(checkpoint(tmp_path, 20)))
    assert policy.get_train_step() == 20
    assert policy.action(suite_gym.load("CartPole-v0").reset()).action.tolist() in (0, 1)


def test_dqn_with_an_rnn(tmp_path):
    run_example(
        tmp_path,
        "examples.dqn.dqn_train_eval_rnn",
        4,
        "--env_name=CartPole-v0",
        "--train_sequence_length=4",
        "--eval_interval=0",
        initial_collect_steps=50,
        batch_size=4,
        policy_save_interval=4,
    )
    assert_trained(tmp_path, 4)


def test_sac(tmp_path):
    run_example(
        tmp_path,
        "examples.sac.haarnoja18.sac_train_eval",
        4,
        "--eval_interval=0",
        env_name="Pendulum-v1",
        initial_collect_steps=50,
        batch_size=8,
        policy_save_interval=4,
        replay_buffer_save_interval=4,
    )
    assert_trained(tmp_path, 4)


def test_ppo(tmp_path):
    run_example(
        tmp_path,
        "examples.ppo.schulman17.ppo_clip_train_eval",
        2,
        "--eval_interval=0",
        env_name="Pendulum-v1",
        collect_sequence_length=32,
        minibatch_size=16,
        num_epochs=1,
        policy_save_interval=4,
    )
    assert_trained(tmp_path, 4)


def test_v2_dqn(tmp_path):
    log = run_example(
        tmp_path,
        "agents.dqn.examples.v2.train_eval",
        4,
        bind="gin_param",
        initial_collect_steps=20,
        num_eval_episodes=1,
        log_interval=1,
    )
    assert_logs_losses(log, 4)


def test_v2_reinforce(tmp_path):
    log = run_code(tmp_path, """
from absl import app
from tf_agents.agents.reinforce.examples.v2.train_eval import train_eval
app.run(lambda _: train_eval("out", num_iterations=3, num_eval_episodes=1, log_interval=1))
""")  # fmt: skip
    assert_logs_losses(log, 3)


def test_v2_bandit(tmp_path):
    run_code(tmp_path, """
from absl import app
from tf_agents.bandits.agents.examples.v2 import train_eval_stationary_linear as example
example.TRAINING_LOOPS = 3
app.run(example.main, ["main.py", "--root_dir=out"])
""")  # fmt: skip
    first, last = (weights(tmp_path / "out" / f"ckpt-{number}") for number in (1, 3))
    assert any((first[name] != last[name]).any() for name in first if name.startswith("agent/"))
    assert list((tmp_path / "out").glob("policy_*/saved_model.pb"))
