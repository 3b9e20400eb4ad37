"""Ray actors collect episodes of FrozenLake, and one learner keeps the Store and a Q table.

python tools/examples/ray_collect.py [--actors N] [--episodes N] [--crash] [--address HOST:PORT]
"""

from __future__ import annotations

import argparse
import os
from unittest import mock

import gymnasium
import numpy as np

import tfspecs
from tfspecs.replay import Store

GAMMA, EPSILON, MAX_DEATHS = 0.95, 0.2, 5


def make_env() -> gymnasium.Env:
    return gymnasium.make("FrozenLake-v1", is_slippery=False)


class Collector:
    """It returns only whole episodes, so its death leaves no part of one in the store."""

    def __init__(self) -> None:
        self.env = make_env()

    def episode(self, q: np.ndarray, seed: int) -> dict:
        random, steps, is_over = np.random.default_rng(seed), [], False
        observation, _ = self.env.reset(seed=seed)
        while not is_over:
            may_take = (q[observation] == q[observation].max()) | (random.random() < EPSILON)
            action = int(random.choice(np.flatnonzero(may_take)))
            following, reward, terminated, truncated, _ = self.env.step(action)
            step = {"action": action, "reward": float(reward), "discount": float(not terminated)}
            steps.append({**step, "observation": observation})
            observation, is_over = following, terminated or truncated
        if not terminated:  # Returns bootstrap from the final observation.
            steps.append({**step, "observation": observation})
        return tfspecs.stack(steps)

    def crash(self) -> None:
        os._exit(1)


def learn(q: np.ndarray, store: Store) -> None:
    batch = store.sample_transitions(256, gamma=GAMMA)
    goal = batch.returns + batch.discount * q[batch.bootstrap["observation"]].max(1)
    q[batch.step["observation"], batch.step["action"]] = goal


def start_ray(address: str | None, cpus: int):
    """Joins a cluster, or starts a Ray that uses only 127.0.0.1. Returns the module."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        # Ray reads this when it is imported, on Linux too. Without it, Ray finds its address
        # by a route to a public DNS server, and listens on every interface.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    if address is not None:
        ray.init(address)
        return ray
    # Even with no dashboard and no usage statistics, Ray starts an API server that queries the
    # clouds' metadata addresses. No option turns it off, and actors do not need it.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init(
            "local",
            include_dashboard=False,
            num_cpus=cpus,
            num_gpus=0,
            resources={"TPU": 0},  # Ray would ask a metadata server about a TPU that it found.
            object_store_memory=100 * 2**20,
        )
    return ray


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--episodes", type=int, default=500)
    parser.add_argument("--crash", action="store_true", help="end one actor's process halfway")
    parser.add_argument("--address", help="of a Ray cluster; without it, Ray runs on this machine")
    parser.add_argument("--save", metavar="FILE", help="save the store there at the end")
    options = parser.parse_args()
    ray = start_ray(options.address, options.actors)

    env, number = make_env(), tfspecs.ArraySpec([], np.float32)
    spec = {"observation": env.observation_space, "action": env.action_space}
    store = Store({**spec, "reward": number, "discount": number}, capacity=100_000, seed=0)
    q = np.zeros((env.observation_space.n, env.action_space.n))

    new_actor = ray.remote(num_cpus=1)(Collector).remote
    idle, running = [new_actor() for _ in range(options.actors)], {}
    seeds, deaths, successes = list(range(options.episodes)), 0, []
    while seeds or running:
        while idle and seeds:
            actor, seed = idle.pop(), seeds.pop()
            if options.crash and not deaths and seed == options.episodes // 2:
                actor.crash.remote()
            running[actor.episode.remote(q, seed)] = actor, seed
        (finished,), _ = ray.wait(list(running))
        actor, seed = running.pop(finished)
        try:
            episode = ray.get(finished)
        except ray.exceptions.RayActorError:
            deaths += 1
            if deaths > MAX_DEATHS:
                raise
            print("an actor died: a new one takes its place", flush=True)
            actor = new_actor()
            seeds.append(seed)
        else:
            store.extend(episode)
            successes.append(episode["reward"].any())
            learn(q, store)
        idle.append(actor)
    ray.shutdown()
    if options.save:
        store.save(options.save)
    print(f"episodes {len(store.episodes())}, steps {len(store)}, deaths {deaths}")
    print(f"{np.mean(successes[-100:]):.0%} of the last episodes reached the goal")


if __name__ == "__main__":
    main()
