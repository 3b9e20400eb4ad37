"""Trains a Keras 3 DQN on CartPole, with priorities and n-step returns, and no TF-Agents.

python tools/examples/keras_dqn.py [--steps N] [--seed N]
"""

import argparse
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"

import gymnasium
import keras
import numpy as np
import tensorflow as tf

import tfspecs
from tfspecs.replay import Store

GAMMA, N_STEPS, BATCH_SIZE = 0.99, 3, 128
WARM_UP, TRAIN_EVERY, COPY_EVERY = 1000, 4, 200


def make_network(env: gymnasium.Env) -> keras.Model:
    hidden = [keras.layers.Dense(128, "relu") for _ in range(2)]
    output = keras.layers.Dense(int(env.action_space.n))
    return keras.Sequential([keras.Input(env.observation_space.shape), *hidden, output])


class DoubleDqn:
    def __init__(self, env: gymnasium.Env) -> None:
        self.online, self.target = make_network(env), make_network(env)
        self.target.set_weights(self.online.get_weights())
        self.optimizer = keras.optimizers.Adam(1e-3)

    @tf.function(jit_compile=True)
    def act(self, observation):
        return tf.argmax(self.online(observation[None])[0])

    @tf.function(jit_compile=True)
    def fit(self, observation, action, returns, discount, later_observation, weights):
        """Takes one gradient step, and returns the size of each error."""
        best = tf.argmax(self.online(later_observation), 1)
        goal = returns + discount * tf.gather(self.target(later_observation), best, batch_dims=1)
        with tf.GradientTape() as tape:
            error = goal - tf.gather(self.online(observation), action, batch_dims=1)
            loss = tf.reduce_mean(weights * error**2) / tf.reduce_max(weights)
        self.optimizer.apply(tape.gradient(loss, self.online.weights), self.online.weights)
        return tf.abs(error)


def train(agent: DoubleDqn, store: Store, beta: float) -> None:
    batch = store.sample_transitions(BATCH_SIZE, N_STEPS, gamma=GAMMA, beta=beta)
    errors = agent.fit(
        batch.step["observation"],
        batch.step["action"],
        batch.returns,
        batch.discount,
        batch.bootstrap["observation"],
        batch.weights,
    )
    store.update_priorities(batch.keys, errors.numpy() + 0.01)


def average_return(env: gymnasium.Env, agent: DoubleDqn, episodes: int) -> float:
    total = 0.0
    for _ in range(episodes):
        observation, is_over = env.reset()[0], False
        while not is_over:
            observation, reward, terminated, truncated, _ = env.step(int(agent.act(observation)))
            total, is_over = total + reward, terminated or truncated
    return total / episodes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=25_000, help="environment steps")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    keras.utils.set_random_seed(options.seed)
    random = np.random.default_rng(options.seed)
    env, test_env = gymnasium.make("CartPole-v1"), gymnasium.make("CartPole-v1")
    observation, _ = env.reset(seed=options.seed)
    test_env.reset(seed=options.seed + 1)

    number = tfspecs.ArraySpec([], np.float32)
    spec = {
        "observation": env.observation_space,
        "action": env.action_space,
        "reward": number,
        "discount": number,
    }
    store = Store(spec, capacity=50_000, alpha=0.6, seed=options.seed)
    agent = DoubleDqn(env)

    before = average_return(test_env, agent, episodes=5)
    # DQN forgets as readily as it learns, so the best weights so far are kept.
    best, weights, updates = before, agent.online.get_weights(), 0
    for count in range(1, options.steps + 1):
        progress = count / options.steps
        explores = random.random() < max(1 - 5 * progress, 0.05)
        action = int(random.integers(env.action_space.n) if explores else agent.act(observation))
        following, reward, terminated, truncated, _ = env.step(action)
        step = {"action": action, "reward": reward, "discount": 0.0 if terminated else 1.0}
        store.add({**step, "observation": observation}, last=terminated)
        if truncated and not terminated:  # Returns bootstrap from the final observation.
            store.add({**step, "observation": following}, last=True)
        observation = env.reset()[0] if terminated or truncated else following

        if count > min(WARM_UP, options.steps // 2) and count % TRAIN_EVERY == 0:
            train(agent, store, beta=0.4 + 0.6 * progress)
            updates += 1
        if count % COPY_EVERY == 0:
            agent.target.set_weights(agent.online.get_weights())
        if count % max(options.steps // 10, 1) == 0:
            score = average_return(test_env, agent, episodes=3)
            print(f"step {count:6}  updates {updates:5}  return {score:5.0f}", flush=True)
            if score >= best:
                best, weights = score, agent.online.get_weights()
    agent.online.set_weights(weights)
    after = average_return(test_env, agent, episodes=10)
    print(f"return before training: {before:.1f}, after training: {after:.1f}")


if __name__ == "__main__":
    main()
