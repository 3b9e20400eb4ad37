"""Records a scripted CartPole expert, clones it with Keras 3, exports the clone and lets it act.

python tools/examples/clone_behaviour.py [--directory PATH] [--episodes N] [--epochs N] [--seed N]
"""

import argparse
import os
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"

import gymnasium
import keras
import numpy as np
import tensorflow as tf

import tfspecs
import tfspecs.keras
from tfspecs import records

TEST_EPISODES, RANDOM_SHARE = 5, 0.3


def expert(observation: np.ndarray) -> int:
    """Pushes the cart to the side that the pole falls to."""
    return int(observation @ [0.1, 0.5, 10, 2] > 0)


def average_return(env: gymnasium.Env, policy, episodes: int, seed: int) -> float:
    total = 0.0
    for episode in range(episodes):
        observation, is_over = env.reset(seed=seed + episode)[0], False
        while not is_over:
            observation, reward, terminated, truncated, _ = env.step(int(policy(observation)))
            total, is_over = total + reward, terminated or truncated
    return total / episodes


def collect(env: gymnasium.Env, spec: dict, path: Path, episodes: int, seed: int) -> None:
    """Records the expert's choices. Some random pushes make it show how to recover too."""
    random = np.random.default_rng(seed)
    with records.Writer(path, spec, mode="w") as writer:

        def record(observation):
            action = expert(observation)
            writer.write({"observation": observation, "action": action})
            return random.integers(2) if random.random() < RANDOM_SHARE else action

        average_return(env, record, episodes, seed)


def clone(spec: dict, path: Path, epochs: int):
    """Fits a model to the records, and returns it as a policy."""
    inputs = tfspecs.keras.inputs(spec["observation"])
    hidden = keras.layers.Dense(64, "relu")(tfspecs.keras.Encode(spec["observation"])(inputs))
    model = keras.Model(inputs, keras.layers.Dense(2)(hidden))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.01), loss)
    batches = records.dataset(path).shuffle(10_000).batch(128)
    pairs = batches.map(lambda steps: (steps["observation"], steps["action"]))
    model.fit(pairs, epochs=epochs, shuffle=False, verbose=2)

    @tfspecs.function(spec["observation"])
    def act(observation):
        return tf.argmax(model(observation), axis=1)

    return act


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--directory", type=Path, default="runs/clone", help="for the files")
    parser.add_argument("--episodes", type=int, default=20, help="episodes to record")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    keras.utils.set_random_seed(options.seed)
    steps_path, policy_path = options.directory / "steps.tfrecord", options.directory / "policy"

    env = gymnasium.make("CartPole-v1")
    spec = tfspecs.to_array_spec({"observation": env.observation_space, "action": env.action_space})
    collect(env, spec, steps_path, options.episodes, options.seed)
    tfspecs.export(clone(spec, steps_path, options.epochs), policy_path)
    policy = tfspecs.load_function(policy_path)

    unseen_seed = options.seed + options.episodes
    for name, act in [("expert", expert), ("clone", policy)]:
        print(f"return of the {name}: {average_return(env, act, TEST_EPISODES, unseen_seed):.1f}")


if __name__ == "__main__":
    main()
