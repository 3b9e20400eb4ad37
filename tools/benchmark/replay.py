"""`tfspecs.replay.Store` beside cpprb and Stable-Baselines3, each giving the same transitions."""

import itertools
from collections.abc import Callable, Iterator

import cpprb
import gymnasium
import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer

import tfspecs
from tfspecs.replay import Store
from tools.benchmark.replay_data import ALPHA, BATCH, BETA, PRIORITIES, SPEC, STEP, random_steps
from tools.benchmark.timing import Peer, Row

CAPACITY, EPISODE = 1_000_000, 1000
ATARI_CAPACITY, ATARI_EPISODE, ATARI_BATCH = 20_000, 500, 32
FIELDS = {
    name: {"shape": tuple(spec.shape) or 1, "dtype": spec.dtype} for name, spec in SPEC.items()
}
TWICE = "cpprb without `next_of`"


def full_store(**options: float) -> Store:
    store, episode = Store(SPEC, CAPACITY, seed=0, **options), random_steps(EPISODE)
    for _ in range(CAPACITY // EPISODE):
        store.extend(episode)
    return store


def full_cpprb(cls: type, has_next_of: bool, **options: float) -> cpprb.ReplayBuffer:
    """With `next_of` it keeps each observation once, as the store does, and else twice."""
    if has_next_of:
        buffer = cls(CAPACITY, FIELDS, next_of="obs", **options)
    else:
        buffer = cls(CAPACITY, {**FIELDS, "next_obs": FIELDS["obs"]}, **options)
    episode = random_steps(EPISODE)
    for _ in range(CAPACITY // EPISODE):
        buffer.add(**episode, next_obs=np.roll(episode["obs"], -1, 0))
        buffer.on_episode_end()
    return buffer


def full_stable_baselines() -> ReplayBuffer:
    """It is set up to do the least work, and filled through its arrays to save time."""
    spaces = (gymnasium.spaces.Box(0, 1, SPEC[name].shape) for name in ("obs", "action"))
    buffer = ReplayBuffer(CAPACITY, *spaces, device="cpu", handle_timeout_termination=False)
    for name in ("observations", "next_observations", "actions", "rewards", "dones"):
        getattr(buffer, name)[:] = 1
    buffer.full = True
    return buffer


def plain_rows() -> Iterator[Row]:
    store, stable = full_store(), full_stable_baselines()
    once, twice = (full_cpprb(cpprb.ReplayBuffer, has_next_of) for has_next_of in (True, False))
    yield Row(
        f"sample {BATCH} pairs of steps",
        lambda: store.sample(BATCH, 2),
        [
            Peer("cpprb", lambda: once.sample(BATCH), 1.2),
            Peer(TWICE, lambda: twice.sample(BATCH)),
            Peer("Stable-Baselines3", lambda: stable.sample(BATCH)),
        ],
    )
    # The adds come second, because they overwrite the episodes.
    ends = itertools.cycle([False] * (EPISODE - 1) + [True])
    fields = {**STEP, "next_obs": STEP["obs"]}
    arrays = [np.array([fields[name]]) for name in ("obs", "next_obs", "action", "reward", "done")]
    yield Row(
        "add one step",
        lambda: store.add(STEP, next(ends)),
        [
            Peer("cpprb", lambda: once.add(**fields), 3),
            Peer(TWICE, lambda: twice.add(**fields)),
            Peer("Stable-Baselines3", lambda: stable.add(*arrays, [])),
        ],
    )


def prioritized_row() -> Row:
    store = full_store(alpha=ALPHA)

    def peer(has_next_of: bool) -> Callable[[], object]:
        buffer = full_cpprb(cpprb.PrioritizedReplayBuffer, has_next_of, alpha=ALPHA)
        return lambda: buffer.update_priorities(
            buffer.sample(BATCH, BETA)["indexes"], next(PRIORITIES)
        )

    return Row(
        f"prioritized sample of {BATCH} pairs, and update",
        lambda: store.update_priorities(store.sample(BATCH, 2, beta=BETA).keys, next(PRIORITIES)),
        [Peer("cpprb", peer(True), 1), Peer(TWICE, peer(False))],
    )


def atari_row() -> Row:
    """Each side ends with two contiguous arrays: the stacks, and the stacks that follow them."""
    shape, random = (84, 84, 4), np.random.default_rng(0)
    spec = {"obs": tfspecs.ArraySpec(shape, np.uint8)}
    store = Store(spec, ATARI_CAPACITY, seed=0, frame_stacks={"obs": -1})
    fields = {"obs": {"shape": shape, "dtype": np.uint8}}
    buffer = cpprb.ReplayBuffer(ATARI_CAPACITY, fields, next_of="obs", stack_compress="obs")
    frames = random.integers(0, 256, (ATARI_EPISODE + 4, *shape[:2]), np.uint8)
    stacks = np.stack([frames[index : index + ATARI_EPISODE + 1] for index in range(4)], -1)
    for _ in range(ATARI_CAPACITY // ATARI_EPISODE):
        store.extend({"obs": stacks[:-1]})
        buffer.add(obs=stacks[:-1], next_obs=stacks[1:])
        buffer.on_episode_end()

    def ours() -> list[np.ndarray]:
        pairs = store.sample(ATARI_BATCH, 2).data["obs"]
        return [np.ascontiguousarray(pairs[:, index]) for index in range(2)]

    def theirs() -> list[np.ndarray]:
        batch = buffer.sample(ATARI_BATCH)
        return [np.ascontiguousarray(batch[name]) for name in ("obs", "next_obs")]

    return Row(f"sample {ATARI_BATCH} pairs of Atari stacks", ours, [Peer("cpprb", theirs, 1)])


def rows() -> Iterator[Row]:
    yield from plain_rows()
    yield prioritized_row()
    yield atari_row()
