"""Atari, Box2D, MuJoCo, dm_control and PyBullet, and gym's retired ids.

Each test needs the real package, or needs it to be absent.
"""

import copy
import functools
import importlib
import importlib.util
import os
import pickle

import numpy as np
import pytest

import tfspecs.agents
from tests.support import HAS_AGENTS

if not HAS_AGENTS:
    pytest.skip("needs TF-Agents", allow_module_level=True)

with tfspecs.agents.installed():
    import gym
    import gymnasium
    from tf_agents.environments import suite_dm_control, suite_gym, suite_mujoco, wrappers
    from tf_agents.specs import array_spec

    from tfspecs.agents.repairs.gym import _ids


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"needs {module}")


def suite(name):
    return importlib.import_module(f"tf_agents.environments.suite_{name}")


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    _ids._say.cache_clear()
    with tfspecs.agents.installed():
        yield


def play(env, steps=5):
    """Takes random steps, which must fit the specs, and gives the last observation."""
    step, random = env.reset(), np.random.RandomState(0)
    for _ in range(steps):
        step = env.step(array_spec.sample_spec_nest(env.action_spec(), random))
        assert array_spec.check_arrays_nest(step, env.time_step_spec())
    return step.observation


@pytest.mark.parametrize(
    ("old", "new"),
    [("Pendulum-v0", "Pendulum-v1"), ("FrozenLake-v0", "FrozenLake-v1"), ("Taxi-v2", "Taxi-v3")],
)
def test_a_retired_id_says_once_what_differs(old, new, caplog):
    env = suite_gym.load(old)
    play(env)
    assert type(gym.make(old).unwrapped) is type(gym.make(new).unwrapped)
    assert (env.spec.id, env.duration) == (old, gym.spec(new).max_episode_steps)
    assert caplog.text.count(f"{old} is retired, so this is {new}: ") == 1


def test_a_retired_id_keeps_its_rules(caplog):
    assert not gym.make("Blackjack-v0").sab and gym.make("Blackjack-v1").sab
    assert not caplog.text


def test_a_copy_of_a_seeded_environment_goes_on_as_it_does():
    env = gym.make("CartPole-v1")
    env.reset(seed=1)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    assert [one.reset().tolist() for one in copies] == [env.reset().tolist()] * 2


def test_a_program_can_register_a_retired_id():
    gym.register("Taxi-v2", entry_point="gym.envs.classic_control:CartPoleEnv")
    try:
        assert gym.make("Taxi-v2").reset().shape == (4,)
    finally:
        del gym.envs.registry.env_specs["Taxi-v2"]


@pytest.mark.parametrize(
    "name", ["Acrobot-v1", "CartPole-v1", "MountainCarContinuous-v0", "Pendulum-v1"]
)
def test_gyms_own_environments_render_after_a_step(name):
    env = suite_gym.load(name)
    play(env)
    assert env.render().shape[2] == 3
    env.close()


@pytest.mark.parametrize(
    ("module", "package", "load"),
    [
        ("ale_py", "ale-py", lambda: suite("atari")),
        ("ale_py", "ale-py", lambda: suite_gym.load("PongDeterministic-v4")),
        ("ale_py", "ale-py", lambda: gym.make("ale_py:ALE/Pong-v5")),
        ("Box2D", "box2d", lambda: suite_gym.load("LunarLander-v2")),
        ("Box2D", "box2d", lambda: suite_gym.load("LunarLander-v3")),
        ("Box2D", "box2d", lambda: gym.make("BipedalWalker-v2")),
        ("mujoco", "mujoco", lambda: suite_mujoco.load("HalfCheetah-v2")),
        ("dm_control", "dm-control", lambda: suite_dm_control.load("cartpole", "swingup")),
        ("pybullet_envs", "pybullet", lambda: suite("pybullet")),
    ],
)
def test_a_missing_package_gives_the_command(module, package, load):
    if importlib.util.find_spec(module):
        pytest.skip(f"needs {module} to be absent")
    with pytest.raises(ModuleNotFoundError, match=f'Run: .*pip install .*"{package}'):
        load()
    assert not importlib.util.find_spec(module)


@needs("ale_py")
@pytest.mark.parametrize(
    ("name", "skips", "sticky", "shape", "limit"),
    [
        ("Pong-v0", {2, 3, 4}, 0.25, (210, 160, 3), 10_000),
        ("Pong-ram-v4", {2, 3, 4}, 0, (128,), 100_000),
        ("PongDeterministic-v0", {4}, 0.25, (210, 160, 3), 100_000),
        ("SpaceInvaders-ramDeterministic-v4", {3}, 0, (128,), 100_000),
        ("PongNoFrameskip-v4", {1}, 0, (210, 160, 3), 400_000),
        ("ALE/Pong-ram-v5", {4}, 0.25, (128,), 27_000),
    ],
)
def test_atari_ids_keep_their_meaning(name, skips, sticky, shape, limit):
    env = gym.make(name)
    assert (env.reset(seed=0).shape, env.spec.max_episode_steps) == (shape, limit)
    frames = [env.step(0)[3]["episode_frame_number"] for _ in range(30)]
    assert set(np.diff(frames)) == skips
    assert env.ale.getFloat("repeat_action_probability") == sticky


@needs("ale_py")
def test_suite_atari_plays_a_game_to_its_end_and_starts_the_next():
    from tf_agents.environments import atari_wrappers

    atari = suite("atari")
    stack = [*atari.DEFAULT_ATARI_GYM_WRAPPERS_WITH_STACKING, atari_wrappers.FireOnReset]
    env = atari.load(atari.game("Breakout", version="v4"), gym_env_wrappers=stack)
    assert play(env).shape == (84, 84, 4) and env.ale.lives() == 5
    assert env.render().shape == (210, 160, 3) and env.render("human") is None
    while not env.step(np.array(1)).is_last():
        pass
    assert (env.current_time_step().discount, env.get_info()["ale.lives"]) == (0, 0)
    assert env.step(np.array(1)).is_first()


@needs("ale_py")
def test_a_seed_gives_gymnasiums_own_episode():
    ours, theirs = suite_gym.load("Breakout-v0"), gymnasium.make("Breakout-v0")
    assert ours.gym.get_action_meanings() == ["NOOP", "FIRE", "RIGHT", "LEFT"]
    ours.seed(3), ours.reset(), theirs.reset(seed=3)
    for action in [1, 2, 3, 3] * 10:
        assert np.array_equal(ours.step(action).observation, theirs.step(action)[0])
    assert pickle.loads(pickle.dumps(ours.gym)).reset().shape == (210, 160, 3)


@needs("ale_py")
@pytest.mark.parametrize("library", [gym, gymnasium])
def test_atari_takes_the_wrappers_of_either_library(library):
    wrapper = functools.partial(library.wrappers.AtariPreprocessing, screen_size=42)
    assert play(suite_gym.load("PongNoFrameskip-v4", gym_env_wrappers=[wrapper])).shape == (42, 42)


@needs("Box2D")
@pytest.mark.parametrize(
    "name",
    [
        "LunarLander-v2",
        "LunarLanderContinuous-v2",
        "LunarLander-v3",
        "BipedalWalker-v2",
        "CarRacing-v0",
    ],
)
def test_box2d(name):
    env = suite_gym.load(name, gym_env_wrappers=[gym.wrappers.RecordEpisodeStatistics])
    play(env, 10)
    assert env.render().shape == (400, 600, 3)
    env.close()


@needs("mujoco")
@pytest.mark.parametrize(
    ("name", "size"),
    [("HalfCheetah-v2", 17), ("Ant-v3", 111), ("Humanoid-v2", 376), ("Hopper-v5", 11)],
)
def test_mujoco(name, size, caplog):
    env = suite_mujoco.load(name, env_wrappers=[wrappers.ActionClipWrapper])
    assert suite_mujoco.is_available() and env.duration == 1000
    assert (play(env).shape, env.observation_spec().dtype) == ((size,), np.float32)
    assert gym.make(name).reset().shape == (size,)
    assert ("today's MuJoCo" in caplog.text) == (not name.endswith("5"))


def test_an_id_whose_successor_is_another_task():
    with pytest.raises(ImportError, match="Write Pusher-v5"):
        gym.make("Pusher-v2")


@needs("dm_control")
def test_dm_control():
    flatten = [wrappers.FlattenObservationsWrapper]
    assert play(suite_dm_control.load("cartpole", "swingup", env_wrappers=flatten)).shape == (5,)


@needs("dm_control")
@pytest.mark.skipif("MUJOCO_GL" not in os.environ, reason="needs OpenGL, named by MUJOCO_GL")
def test_mujoco_renders():
    for env in (suite_mujoco.load("Hopper-v2"), suite_dm_control.load("cartpole", "swingup")):
        play(env)
        assert env.render().shape[2] == 3 and env.render().any()
        env.close()


@needs("pybullet")
@pytest.mark.parametrize(
    "name", ["MinitaurBulletEnv-v0", "HalfCheetahBulletEnv-v0", "CartPoleBulletEnv-v1"]
)
def test_pybullet(name):
    env = suite("pybullet").load(name, gym_env_wrappers=[gym.wrappers.RecordEpisodeStatistics])
    play(env)
    assert np.shape(env.render())[2] == 3
    env.close()
