"""One side of a row of `programs`: a process that runs a program, and stops between its turns.

For each line of input, it runs whole iterations for at least that many seconds, and prints the
seconds that one took. It ends when its input does. The stock side never imports tfspecs.
On a stack where TF-Agents cannot run without it, the side `repaired` stands in: it has only the
repairs and the local Reverb.
"""

import argparse
import importlib
import os
import sys
import time
from collections.abc import Callable


class Turns:
    """It is called after each iteration, and the first `warm_up` of them are not timed."""

    def __init__(self, warm_up: int) -> None:
        self.output = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(2, 1)  # What the program prints must not be taken for a time.
        self.count = -warm_up
        self.start = self.end = 0.0

    def __call__(self) -> None:
        self.count += 1
        now = time.perf_counter()
        if self.count < 0 or now < self.end:
            return
        print((now - self.start) / self.count if self.count else 0, file=self.output)
        seconds = sys.stdin.readline()
        if not seconds:
            os._exit(0)  # The program is far from its end, and has threads.
        self.count, self.start = 0, time.perf_counter()
        self.end = self.start + float(seconds)


def agents(name: str):
    return importlib.import_module(f"tf_agents.{name}")


def run_example(module: str, learner: type, turns: Turns, folder: str, **settings) -> None:
    """Runs an example's own `train_eval`, whose loop calls `learner.run` once an iteration."""
    run = learner.run

    def run_and_count(*args, **kwargs):
        result = run(*args, **kwargs)
        turns()
        return result

    learner.run = run_and_count
    train_eval = agents(f"examples.{module}").train_eval
    train_eval(folder, num_iterations=10**9, eval_interval=0, **settings)


def dqn(folder: str) -> None:
    run_example("dqn.dqn_train_eval", agents("train.learner").Learner, Turns(200), folder)


def sac(folder: str) -> None:
    run_example(
        "sac.haarnoja18.sac_train_eval",
        agents("train.learner").Learner,
        Turns(100),
        folder,
        strategy=importlib.import_module("tensorflow").distribute.get_strategy(),
        env_name="Pendulum-v1",
        initial_collect_steps=1000,
    )


def ppo(folder: str) -> None:
    learner = agents("train.ppo_learner").PPOLearner
    run_example("ppo.schulman17.train_eval_lib", learner, Turns(2), folder, env_name="Pendulum-v1")


def cartpole() -> tuple:
    """An environment, and a DQN agent for it."""
    env = agents("environments.suite_gym").load("CartPole-v0")
    observation, action, time_step = agents("train.utils.spec_utils").get_tensor_specs(env)
    network = agents("networks.q_network").QNetwork(observation, action, fc_layer_params=(100,))
    optimizer = importlib.import_module("tensorflow").keras.optimizers.Adam()
    return env, agents("agents.dqn.dqn_agent").DqnAgent(time_step, action, network, optimizer)


def driver(_: str) -> None:
    env, agent = cartpole()
    spec = agents("specs.tensor_spec").to_array_spec(agent.collect_data_spec)
    buffer = agents("replay_buffers.py_uniform_replay_buffer").PyUniformReplayBuffer(spec, 10_000)
    wrapper = agents("policies.py_tf_eager_policy").PyTFEagerPolicy
    policy, nest_utils = (
        wrapper(agent.collect_policy, use_tf_function=True),
        agents("utils.nest_utils"),
    )
    observers = [lambda step: buffer.add_batch(nest_utils.batch_nested_array(step))]
    collector = agents("drivers.py_driver").PyDriver(env, policy, observers, max_steps=100)
    turns, time_step = Turns(3), env.reset()
    while True:
        time_step, _ = collector.run(time_step)
        turns()


def everyday(name: str, warm_up: int) -> None:
    iteration = getattr(importlib.import_module("tools.benchmark.everyday"), name)()
    turns = Turns(warm_up)
    while True:
        iteration()
        turns()


EVERYDAY = ("own_loop", "eager_driver", "own_network", "eager_ppo", "bandit", "new_wrapper")
PROGRAMS: dict[str, Callable[[str], None]] = {
    program.__name__: program for program in (dqn, sac, ppo, driver)
}
#: For each side, the arguments of `install`.
SIDES = {
    "stock": None,
    "repaired": None,
    "installed": {"local_reverb": False},
    "local": {"local_reverb": True},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=[*PROGRAMS, *EVERYDAY])
    parser.add_argument("side", choices=SIDES)
    parser.add_argument("folder", help="for the program's summaries and checkpoints")
    options = parser.parse_args()
    if SIDES[options.side] is not None:
        importlib.import_module("tfspecs.agents").install(**SIDES[options.side])
    elif options.side == "repaired":
        importlib.import_module("tfspecs.agents._upstream").repair()
        importlib.import_module("tfspecs.agents.repairs._reverb").choose(True)
    if options.program in EVERYDAY:
        everyday(options.program, 3 if SIDES[options.side] is None else 30)
    PROGRAMS[options.program](options.folder)


if __name__ == "__main__":
    main()
