"""`suite_gym.load` and `suite_gym.wrap_env` with Gymnasium's ids and environments."""

import sys

import numpy as np
import pytest

import tfspecs.agents
from tests.support import HAS_AGENTS

if not HAS_AGENTS:
    pytest.skip("needs TF-Agents", allow_module_level=True)

with tfspecs.agents.installed():
    import gin
    import gym
    import gymnasium
    from tf_agents.environments import BatchedPyEnvironment, gym_wrapper, suite_gym, utils, wrappers
    from tf_agents.environments.suite_gym import load, wrap_env

    from tfspecs.agents import GymnasiumEnvironment


class Counter(gymnasium.Env):
    """Counts its steps, and terminates at `end`."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Dict(
        count=gymnasium.spaces.Discrete(300), half=gymnasium.spaces.Box(0, 500, [], np.float64)
    )

    def __init__(self, end=100, render_mode=None):
        self.metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 1}
        self.end, self.render_mode, self.count = end, render_mode, 0

    def observe(self):
        return {"count": self.count, "half": np.array(self.count / 2)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(), {}

    def step(self, action):
        self.count += 1
        return self.observe(), 1.0, self.count >= self.end, False, {}

    def render(self, size=2):
        return {"ansi": "text", "rgb_array": np.zeros((size, size, 3), np.uint8)}[self.render_mode]


def needs_a_library():
    raise gym.error.DependencyNotInstalled("no such library")


@pytest.fixture(autouse=True)
def installed():
    gymnasium.register("Counter-v0", Counter, max_episode_steps=3)
    with tfspecs.agents.installed():
        yield
    del gymnasium.registry["Counter-v0"]
    gin.clear_config()


def episode(env):
    """The length of an episode, and its last discount."""
    env.reset()
    length = 1
    while not env.step(np.int64(0)).is_last():
        length += 1
    return length, float(env.current_time_step().discount)


def test_an_id_that_gym_has_stays_gyms():
    env = load("CartPole-v1")
    assert type(env.wrapped_env()) is gym_wrapper.GymWrapper and env.duration == 500
    assert type(wrap_env(gym.make("Pendulum-v1"))) is gym_wrapper.GymWrapper
    with pytest.raises(TypeError, match="render_mode"):
        load("CartPole-v1", gym_kwargs={"render_mode": "rgb_array"})


def test_a_version_that_only_gymnasium_has():
    env = load("CliffWalking-v1", max_episode_steps=5)
    assert isinstance(env.wrapped_env(), GymnasiumEnvironment)
    utils.validate_py_environment(env, episodes=2)


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("Acrobot-v0", gym.error.DeprecatedEnv),
        ("Counter-v1", gym.error.NameNotFound),
        ("not an id", gym.error.Error),
        ("no_such_module:Counter-v0", gym.error.Error),
    ],
)
def test_an_id_that_neither_has_raises_gyms_error(name, error):
    with pytest.raises(error, match="no_such_module" if ":" in name else "Gymnasium does not"):
        load(name)


@pytest.mark.parametrize("entry", ["no_such_module:Env", "gym.envs:Missing", needs_a_library, None])
def test_an_id_that_gym_lists_but_cannot_build(entry, caplog):
    gym.register("Counter-v0", entry_point=entry, max_episode_steps=9)
    try:
        assert episode(load("Counter-v0")) == (3, 1.0)
    finally:
        del gym.envs.registry.env_specs["Counter-v0"]
    assert "gym cannot build Counter-v0" in caplog.text


def test_an_id_with_the_module_that_registers_it(tmp_path, monkeypatch):
    code = f"import gymnasium; gymnasium.register('my/Late-v0', '{__name__}:Counter')"
    (tmp_path / "late_module.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    assert episode(load("late_module:my/Late-v0")) == (100, 0.0)
    del gymnasium.registry["my/Late-v0"], sys.modules["late_module"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"discount": 0.5}, (3, 0.5)),
        ({"max_episode_steps": 7}, (7, 1.0)),
        ({"max_episode_steps": 0}, (100, 0.0)),
        ({"gym_kwargs": {"end": 2}}, (2, 0.0)),
        ({"gym_kwargs": {"max_episode_steps": 5}}, (5, 1.0)),
        ({"gym_env_wrappers": [lambda env: gymnasium.wrappers.TimeLimit(env, 2)]}, (2, 1.0)),
        ({"env_wrappers": [lambda env: wrappers.TimeLimit(env, 1)]}, (1, 1.0)),
    ],
)
def test_the_arguments_of_load(options, expected):
    assert episode(load("Counter-v0", **options)) == expected


def test_gin_configures_both_functions():
    gin.parse_config("""
        suite_gym.load.environment_name = "Counter-v0"
        suite_gym.load.max_episode_steps = 4
        suite_gym.wrap_env.discount = 0.25
    """)
    assert episode(suite_gym.load()) == (4, 1.0)
    assert episode(suite_gym.wrap_env(Counter(), max_episode_steps=2)) == (2, 0.25)


@pytest.mark.parametrize("auto_reset", [True, False])
def test_auto_reset(auto_reset):
    env = wrap_env(Counter(end=1), auto_reset=auto_reset)
    assert env.done and env.reset().is_first() and not env.done
    assert env.step(0).is_last() and env.done
    assert env.step(0).observation["count"] == (0 if auto_reset else 2)


@pytest.mark.parametrize("spaces", [gym.spaces, gymnasium.spaces])
def test_spec_dtype_map(spaces):
    env = load("Counter-v0", spec_dtype_map={spaces.Box: np.float32, spaces.Discrete: np.int32})
    dtypes = {name: spec.dtype for name, spec in env.observation_spec().items()}
    assert dtypes == {"count": np.int32, "half": np.float32}
    assert (env.action_spec().dtype, env.action_spec().maximum) == (np.int32, 1)
    utils.validate_py_environment(env, episodes=2)
    with pytest.raises(ValueError, match=r"uint8, which cannot hold Discrete\(300\)"):
        load("Counter-v0", spec_dtype_map={spaces.Discrete: np.uint8})


def test_render_as_the_tutorials_call_it(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    env = wrap_env(gymnasium.make("CartPole-v1"), max_episode_steps=5)
    env.reset()
    assert env.render().shape == env.render(mode="rgb_array").shape == (400, 600, 3)
    env.close()


def test_render_modes_and_arguments():
    env = load("Counter-v0", render_kwargs={"size": 5})
    env.reset()
    assert (env.render().shape, env.render("ansi"), env.gym.render_mode) == (
        (5, 5, 3),
        "text",
        None,
    )
    with pytest.raises(ValueError, match="cannot render as 'human'"):
        env.render("human")
    with pytest.raises(TypeError, match="from render_kwargs to gym_kwargs"):
        load("Counter-v0", render_kwargs={"width": 5}).render()


class Doubled(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        assert isinstance(env.action_space, gym.spaces.Discrete)

    def step(self, action):
        observation, reward, done, info = self.env.step(action)
        return observation, 2 * reward, done, info


@pytest.mark.parametrize("doubled", [Doubled, lambda env: Doubled(env)])
@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, (3, 1.0)), ({"max_episode_steps": 7}, (7, 1.0)), ({"gym_kwargs": {"end": 2}}, (2, 0.0))],
)
def test_gyms_wrappers_around_gymnasium(doubled, options, expected):
    wrappers = [gymnasium.Wrapper, lambda env: gym.Wrapper(env), doubled]
    for chosen in (wrappers, wrappers[2:]):
        env = load("Counter-v0", gym_env_wrappers=chosen, **options)
        assert episode(env) == episode(env) == expected
        assert (env.current_time_step().reward, env.count) == (2, expected[0])
        assert env.render().shape == (2, 2, 3)


def test_gymnasiums_wrappers_come_first():
    with pytest.raises(ValueError, match="must come before gym's"):
        load("Counter-v0", gym_env_wrappers=[gym.Wrapper, gymnasium.Wrapper])


def test_suite_gymnasium():
    from tf_agents.environments import suite_gymnasium

    assert episode(suite_gymnasium.load("Counter-v0", 0.5)) == (3, 0.5)
    assert episode(suite_gymnasium.load("Counter-v0", max_episode_steps=0)) == (100, 0.0)
    assert episode(suite_gymnasium.wrap_env(Counter(), max_episode_steps=2)) == (2, 1.0)
    gin.parse_config("suite_gymnasium.load.max_episode_steps = 600")
    env = suite_gymnasium.load("CartPole-v1", render_kwargs={"render_mode": "rgb_array"})
    assert (env.duration, env.gym.render_mode) == (600, "rgb_array")
    utils.validate_py_environment(env, episodes=1)


def test_uninstall_gives_suite_gym_back():
    tfspecs.agents.install()
    tfspecs.agents.uninstall()
    try:
        assert suite_gym.gym is gym and suite_gym.gym_wrapper is gym_wrapper
        with pytest.raises(gym.error.NameNotFound):
            load("Counter-v0")
    finally:
        tfspecs.agents.install()


class Twice(gymnasium.Wrapper):
    def step(self, action):
        result = self.env.step(action)
        return result if result[2] or result[3] else self.env.step(action)


@pytest.mark.parametrize(
    ("limit", "wrappers", "steps"),
    [(None, [], 200), (None, [Twice], 100), (5, [], 5), (250, [], 250)],
)
def test_wrappers_see_the_time_limit(limit, wrappers, steps):
    wrappers = [*wrappers, gymnasium.wrappers.RecordEpisodeStatistics]
    with tfspecs.agents.installed():
        env = suite_gym.load("Taxi-v4", max_episode_steps=limit, gym_env_wrappers=wrappers)
    for _ in range(2):
        step, count = env.reset(), 0
        while not step.is_last():
            step, count = env.step(0), count + 1
        assert (count, env.get_info()["episode"]["l"], step.discount) == (steps, steps, 1)


@pytest.mark.parametrize("limit", [1, 2, 5])
def test_a_given_limit_counts_whole_steps_of_the_agent(limit):
    with tfspecs.agents.installed():
        env = suite_gym.load("Taxi-v4", max_episode_steps=limit, gym_env_wrappers=[Twice])
    inner, steps = env.gym.unwrapped, []
    inner.step = lambda action, step=inner.step: steps.append(action) or step(action)
    env.reset()
    assert [bool(env.step(0).is_last()) for _ in range(limit)] == [False] * (limit - 1) + [True]
    assert len(steps) == 2 * limit


@pytest.mark.parametrize("limit", [None, 7])
def test_a_wrapper_can_read_the_time_limit(limit):
    wrappers = [gymnasium.wrappers.TimeAwareObservation]
    with tfspecs.agents.installed():
        env = suite_gym.load("Taxi-v4", max_episode_steps=limit, gym_env_wrappers=wrappers)
    assert env.gym.max_timesteps == (limit or 200)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_the_info_of_a_batch_in_which_one_environment_has_just_reset(order):
    with tfspecs.agents.installed():
        envs = [suite_gym.load("FrozenLake-v1", gym_kwargs={"is_slippery": False}) for _ in order]
        for env in envs:
            env.reset()
        envs[0].step(np.array(2))
        info = BatchedPyEnvironment([envs[i] for i in order], multithreading=False).get_info()
    assert info["prob"][order].tolist() == [1, None]
