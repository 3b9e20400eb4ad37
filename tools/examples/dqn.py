"""Trains TF-Agents' DQN on CartPole, with a dict observation that needs cleaning up.

python tools/examples/dqn.py [--steps N] [--seed N]
"""

# ruff: noqa: E402
import argparse
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import gymnasium
import numpy as np
import tensorflow as tf

import tfspecs
from tfspecs import agents

agents.install()  # Beside Keras 3, this must come before TF-Agents is imported.

from tf_agents.agents.dqn.dqn_agent import DdqnAgent
from tf_agents.networks.q_network import QNetwork
from tf_agents.trajectories import time_step, trajectory

tf.get_logger().setLevel("ERROR")

TRAIN_EVERY, WARM_UP, STEPS_PER_SAMPLE = 4, 1000, 4


def messy_cartpole(seed: int) -> agents.GymnasiumEnvironment:
    """CartPole, with an entry that the agent must not see and some that hold nothing."""

    def as_dict(state: np.ndarray) -> dict:
        return {
            "pole": {"angle": state[2:3], "spin": state[3:4], "sensors": {}},
            "cart": state[:2],
            "debug": state.astype(np.float64),
            "plugins": {"camera": {}},
        }

    env = gymnasium.make("CartPole-v1")
    space = tfspecs.to_gymnasium_space(tfspecs.spec_of(as_dict(env.reset(seed=seed)[0])))
    env = gymnasium.wrappers.TransformObservation(env, as_dict, space)
    return agents.GymnasiumEnvironment(env, seed=seed)


def make_agent(observation_spec: dict, action_spec: tf.TensorSpec) -> DdqnAgent:
    network = QNetwork(
        observation_spec,
        action_spec,
        preprocessing_combiner=tf.keras.layers.Lambda(
            lambda parts: tf.concat(tfspecs.nest.flatten(parts), -1)
        ),
        fc_layer_params=(128, 128),
    )
    agent = DdqnAgent(
        time_step.time_step_spec(observation_spec),
        action_spec,
        network,
        tf.keras.optimizers.legacy.Adam(1e-3),
        epsilon_greedy=0.1,
        n_step_update=STEPS_PER_SAMPLE - 1,
        target_update_period=50,
        gamma=0.99,
    )
    agent.initialize()
    return agent


def average_return(env: agents.GymnasiumEnvironment, act, episodes: int = 5) -> float:
    total = 0.0
    for _ in range(episodes):
        step = env.reset()
        while not step.is_last():
            step = env.step(act(step).numpy())
            total += float(step.reward)
    return total / episodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=25_000, help="environment steps")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tf.keras.utils.set_random_seed(options.seed)
    env, test_env = messy_cartpole(options.seed), messy_cartpole(options.seed + 1)

    # The spec comes from one observation, less the extra entry and the empty ones.
    spec = tfspecs.exclude(tfspecs.spec_of(env.reset().observation), "debug")
    spec = tfspecs.remove_empty_entries(spec)
    print("observation:", tfspecs.structure(env.reset().observation))
    print("spec:       ", tfspecs.structure(spec))
    agent = make_agent(spec, tfspecs.to_tensor_spec(env.action_spec()))

    @tfspecs.function(agent.time_step_spec)  # A tf.function that prunes, checks and batches.
    def act(step):
        return agent.policy.action(step).action

    explorer = agents.PyTFEagerPolicy(agent.collect_policy, use_tf_function=True)
    buffer = agents.TFUniformReplayBuffer(
        agent.collect_data_spec, batch_size=1, max_length=50_000, drop_extra_keys=True
    )
    samples = iter(buffer.as_dataset(128, STEPS_PER_SAMPLE))

    @tf.function
    def train():
        experience = tfspecs.check(next(samples)[0], agent.collect_data_spec, outer_rank=2)
        return agent.train(experience).loss

    before = average_return(test_env, act)
    # DQN forgets as readily as it learns, so the best weights so far are kept.
    best, weights = before, [variable.numpy() for variable in agent.policy.variables()]
    step, loss = env.reset(), np.nan
    for count in range(1, options.steps + 1):
        decision = explorer.action(step)
        following = env.step(decision.action)
        buffer.add(trajectory.from_transition(step, decision, following))
        step = following
        if count > min(WARM_UP, options.steps // 2) and count % TRAIN_EVERY == 0:
            loss = train()
        if count % max(options.steps // 10, 1) == 0:
            score = average_return(test_env, act, episodes=3)
            print(f"step {count:6}  loss {float(loss):7.3f}  return {score:5.0f}", flush=True)
            if score >= best:
                best, weights = score, [variable.numpy() for variable in agent.policy.variables()]
    for variable, value in zip(agent.policy.variables(), weights):
        variable.assign(value)
    after = average_return(test_env, act)
    print(f"return before training: {before:.1f}, after training: {after:.1f}")


if __name__ == "__main__":
    main()
