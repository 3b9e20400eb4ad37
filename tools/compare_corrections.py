"""Trains PPO and SAC on Pendulum with and without the corrections, and plots the returns.

    python tools/compare_corrections.py returns.csv                 train, then plot
    python tools/compare_corrections.py returns.csv --no-plot       only train
    python tools/compare_corrections.py returns.csv --plot-only     only plot

Training needs TF-Agents, and plotting needs only matplotlib. Each side has a process, and
both trace `train` and the policy with `common.function`, so they differ only in the corrections.
The task has the equations of gym's Pendulum, in TensorFlow so that a run takes seconds. Every
episode ends at a time limit, after 200 steps. The score is the mean return of the episodes that
were collected for training.
"""

from __future__ import annotations

import argparse
import csv
import functools
import math
import multiprocessing
import pathlib
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

SIDES = ("exact", "corrected")
EPISODE = 200
#: For each agent: the environments that run side by side, and the episodes of each.
SIZES = {"PPO": (32, 40), "SAC": (8, 15)}


def collect(policy: Any, rows: int) -> Any:
    """One episode in each row, and the step that joins it to the next."""
    import tensorflow as tf
    from tf_agents.trajectories import TimeStep, Trajectory

    first, middle, last, ones = 0, 1, 2, tf.ones([rows])
    types = tf.constant([first] + [middle] * (EPISODE - 1) + [last, first])

    def advance(state: Any, time: Any) -> Any:
        angle, speed, _ = state
        seen = tf.stack([tf.cos(angle), tf.sin(angle), speed], 1)
        now, following = tf.fill([rows], types[time]), tf.fill([rows], types[time + 1])
        choice = policy.action(TimeStep(now, 0 * ones, ones, seen))
        torque = tf.clip_by_value(choice.action[:, 0], -2, 2)
        tilt = (angle + math.pi) % (2 * math.pi) - math.pi
        reward = tf.where(time < EPISODE, -(tilt**2 + 0.1 * speed**2 + 0.001 * torque**2), 0.0)
        speed = tf.clip_by_value(speed + 0.05 * (15 * tf.sin(angle) + 3 * torque), -8, 8)
        step = Trajectory(now, seen, choice.action, choice.info, following, reward, ones)
        return angle + 0.05 * speed, speed, step

    angle, speed = tf.random.uniform([rows], -math.pi, math.pi), tf.random.uniform([rows], -1, 1)
    example = advance((angle, speed, None), 0)[2]
    steps = tf.scan(advance, tf.range(EPISODE + 1), (angle, speed, example))[2]
    return tf.nest.map_structure(lambda x: tf.experimental.numpy.swapaxes(x, 0, 1), steps)


def make_agent(name: str) -> Any:
    import tensorflow as tf
    from tf_agents.agents import PPOClipAgent, SacAgent
    from tf_agents.agents.ddpg.critic_network import CriticNetwork
    from tf_agents.agents.sac.tanh_normal_projection_network import TanhNormalProjectionNetwork
    from tf_agents.networks.actor_distribution_network import ActorDistributionNetwork
    from tf_agents.networks.normal_projection_network import NormalProjectionNetwork
    from tf_agents.networks.value_network import ValueNetwork
    from tf_agents.specs import BoundedTensorSpec
    from tf_agents.trajectories import time_step_spec

    seen, action = tf.TensorSpec([3]), BoundedTensorSpec([1], tf.float32, -2, 2)
    steps, layers, adam = time_step_spec(seen), (32, 32), tf.keras.optimizers.Adam
    if name == "PPO":
        wide = functools.partial(NormalProjectionNetwork, std_bias_initializer_value=1.0)
        return PPOClipAgent(
            steps,
            action,
            adam(1e-3),
            ActorDistributionNetwork(
                seen, action, fc_layer_params=layers, continuous_projection_net=wide
            ),
            ValueNetwork(seen, fc_layer_params=layers),
            importance_ratio_clipping=0.2,
            discount_factor=0.95,
            lambda_value=0.9,
            num_epochs=1,
            use_gae=True,
            use_td_lambda_return=True,
            compute_value_and_advantage_in_train=False,
            update_normalizers_in_train=False,
            normalize_observations=False,
        )
    actor = ActorDistributionNetwork(
        seen, action, fc_layer_params=layers, continuous_projection_net=TanhNormalProjectionNetwork
    )
    critic = CriticNetwork(
        (seen, action),
        joint_fc_layer_params=layers,
        kernel_initializer="glorot_uniform",
        last_kernel_initializer="glorot_uniform",
    )
    optimizers = [adam(3e-3) for _ in range(3)]
    return SacAgent(steps, action, critic, actor, *optimizers, target_update_tau=0.02, gamma=0.98)


def train(name: str, seed: int) -> Iterator[tuple[int, float]]:
    """The steps so far and the mean return, after each round of one episode in each environment."""
    import tensorflow as tf
    from tf_agents.utils import common

    tf.keras.utils.set_random_seed(seed)
    rows, rounds = SIZES[name]
    agent = make_agent(name)
    agent.initialize()
    play = common.function(lambda: collect(agent.collect_policy, rows))

    @common.function
    def prepare(experience: Any) -> Any:
        agent.update_reward_normalizer(experience.reward)
        return agent.preprocess_sequence(experience)

    # PPO takes minibatches of single steps, as in `PPOLearner`. SAC takes pairs from all rounds.
    updates, size, length = (100, 256, 1) if name == "PPO" else (400, 128, 2)

    @common.function
    def update(experience: Any, end: Any) -> None:
        row = tf.random.uniform([size, 1], 0, rows, tf.int32)
        times = tf.random.uniform([size, 1], 0, end - length + 1, tf.int32) + tf.range(length)
        places = tf.stack([tf.broadcast_to(row, times.shape), times], -1)
        agent.train(tf.nest.map_structure(lambda x: tf.gather_nd(x, places), experience))

    kept = []
    for done in range(1, rounds + 1):
        kept.append(play())
        yield done * rows * EPISODE, float(tf.reduce_sum(kept[-1].reward)) / rows
        if name == "PPO":
            experience, end = prepare(kept.pop()), EPISODE + 1
        else:  # It is padded, so that its shape stays the same.
            padded = kept + kept[:1] * (rounds - done)
            experience = tf.nest.map_structure(lambda *x: tf.concat(x, 1), *padded)
            end = done * (EPISODE + 1)
        for _ in range(updates if done < rounds else 0):
            update(experience, tf.constant(end))


def run_side(side: str, seeds: int) -> list[tuple[object, ...]]:
    import tfspecs.agents

    tfspecs.agents.install(exact=side == "exact")
    import tensorflow as tf

    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    rows: list[tuple[object, ...]] = []
    for seed in range(seeds):
        for name in SIZES:
            start, scores = time.process_time(), list(train(name, seed))
            rows += [(name, side, seed, steps, round(score, 1)) for steps, score in scores]
            last = statistics.mean(score for _, score in scores[-3:])
            seconds = time.process_time() - start
            print(f"{name} {side} seed {seed}: {last:.0f} at the end, {seconds:.0f} s", flush=True)
    return rows


def plot(table: pathlib.Path, picture: pathlib.Path) -> None:
    """A line for the mean of the seeds, and a band from the worst to the best."""
    import matplotlib
    from matplotlib.figure import Figure

    with table.open(newline="") as file:
        rows = list(csv.DictReader(file))
    figure = Figure(figsize=(7, 2.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2, sharey=True), SIZES):
        for side in SIDES:
            scores: dict[float, list[float]] = {}
            for row in rows:
                if (row["agent"], row["side"]) == (name, side):
                    scores.setdefault(int(row["steps"]) / 1000, []).append(float(row["return"]))
            low, mean, high = (list(map(f, scores.values())) for f in (min, statistics.mean, max))
            axes.plot(list(scores), mean, label=side)
            axes.fill_between(list(scores), low, high, alpha=0.2)
        axes.set(title=name, xlabel="thousands of steps")
    figure.axes[0].set_ylabel("return on Pendulum")
    figure.axes[0].legend(frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "corrections"}):
        figure.savefig(picture, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=pathlib.Path, help="the CSV file of returns")
    parser.add_argument("--picture", type=pathlib.Path, default="docs/corrections.svg")
    parser.add_argument("--seeds", type=int, default=5)
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--no-plot", action="store_true")
    only.add_argument("--plot-only", action="store_true")
    options = parser.parse_args()
    if not options.plot_only:
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            sides = list(pool.map(run_side, SIDES, [options.seeds] * 2))
        with options.table.open("w", newline="") as file:
            header = ("agent", "side", "seed", "steps", "return")
            csv.writer(file).writerows([header, *sides[0], *sides[1]])
    if not options.no_plot:
        plot(options.table, options.picture)


if __name__ == "__main__":
    main()
