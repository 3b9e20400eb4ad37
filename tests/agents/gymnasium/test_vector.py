"""GymnasiumVectorEnvironment beside one GymnasiumEnvironment for each row."""

import collections
import contextlib
import copy
import functools

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import vector as vector_wrappers
from tf_agents.agents.dqn.dqn_agent import DqnAgent
from tf_agents.drivers.dynamic_step_driver import DynamicStepDriver
from tf_agents.drivers.py_driver import PyDriver
from tf_agents.environments.tf_py_environment import TFPyEnvironment
from tf_agents.metrics import py_metrics
from tf_agents.networks.q_network import QNetwork
from tf_agents.policies.random_py_policy import RandomPyPolicy
from tf_agents.policies.random_tf_policy import RandomTFPolicy

import tfspecs
from tfspecs import SpecError, agents, nest
from tfspecs.agents import GymnasiumEnvironment, GymnasiumVectorEnvironment
from tfspecs.replay import Store

pytestmark = pytest.mark.filterwarnings("ignore:.*(fork|ERROR)")

TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
VECTORS = {
    "sync": SyncVectorEnv,
    "sync without copies": functools.partial(SyncVectorEnv, copy=False),
    "shared memory": functools.partial(AsyncVectorEnv, copy=False),
    "pipes": functools.partial(AsyncVectorEnv, shared_memory=False),
}


class Dice(gymnasium.Env):
    """Terminates, is truncated, or both, at random. `spoil` changes its second step."""

    observation_space = spaces.Dict(
        x=spaces.Box(-9, 9, (2,)), pair=spaces.Tuple([spaces.Discrete(99), spaces.MultiBinary(3)])
    )
    action_space = spaces.Dict(move=spaces.Discrete(3, start=-1), push=spaces.Box(-1, 1, (2,)))
    sides = 6

    def __init__(self, spoil=None):
        self.spoil, self.episodes = spoil, 0

    def times(self, factor):
        return self.sides * factor

    def observe(self, push):
        x = self.np_random.random(2) + push
        return {"x": x, "pair": (self.episodes, self.np_random.integers(2, size=3))}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episodes, self.steps = (self.episodes + 1 if seed is None else 0), 0
        return self.observe(0), {"cost": 0, "more": {"word": "go", "fresh": np.True_}}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        ends = self.np_random.random(2) < (0.25 if self.spoil is None else 0)
        info = {"cost": 0.5, "more": {"word": "on" * self.steps, "fresh": False}}
        result = [self.observe(action["push"]), self.pay(action), *ends, info]
        if self.spoil and self.steps == 2:
            self.spoil(result)
        return tuple(result)

    def pay(self, action):
        return int(action["move"])


class TwoRewards(Dice):
    reward_space = spaces.Box(-1, 1, (2,))

    def pay(self, action):
        return action["push"].astype(np.float64)


class Words(gymnasium.Env):
    observation_space = spaces.Dict(said=spaces.Text(9), n=spaces.Discrete(9))
    action_space = spaces.Text(4)

    def reset(self, *, seed=None, options=None):
        return {"said": "hello", "n": 0}, {}

    def step(self, action):
        return {"said": action, "n": len(action)}, 1.0, len(action) == 2, False, {}


def assert_rows(batch, rows):
    expected = nest.map_structure(lambda *leaves: np.stack(leaves), *rows)
    nest.map_structure(
        functools.partial(np.testing.assert_array_equal, strict=True), batch, expected
    )


def compare(kind, make, steps=40, wrap=lambda env: env, wrap_one=lambda env: env, **options):
    """Steps both sides, with resets on the way, and gives the vector's time steps."""
    singles = [GymnasiumEnvironment(wrap_one(make()), 0.9, seed=5 + i, **options) for i in range(3)]
    with GymnasiumVectorEnvironment(wrap(VECTORS[kind]([make] * 3)), 0.9, seed=5, **options) as env:
        assert env.time_step_spec() == singles[0].time_step_spec()
        assert env.action_spec() == singles[0].action_spec()
        got, expected = [], []
        for turn in range(steps):
            if turn > steps / 2 and turn % 2 and got[-1].is_last().any():
                if turn % 3 == 0:
                    env.seed([turn] * 3)
                    for single in singles:
                        single.seed(turn)
                got.append(env.reset())
                expected.append([single.reset() for single in singles])
                continue
            actions = [single.gym.action_space.sample() for single in singles]
            got.append(env.step(nest.map_structure(lambda *rows: np.stack(rows), *actions)))
            expected.append([single.step(action) for single, action in zip(singles, actions)])
    for batch, rows in zip(got, expected):
        assert_rows(batch, rows)
    return got


@pytest.mark.parametrize("kind", VECTORS)
@pytest.mark.parametrize("make", [Dice, TwoRewards])
def test_each_row_is_one_environment(kind, make):
    info_keys = {"cost": tfspecs.ArraySpec([], np.float32), "more": None}
    steps = compare(kind, make, 60, info_keys=info_keys)
    ends = np.concatenate([step.discount[step.is_last()] for step in steps])
    assert set(ends) == {0, np.float32(0.9)}
    assert steps[0].reward.shape == ((3, 2) if make is TwoRewards else (3,))


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "Blackjack-v1", TAXI])
def test_real_environments(name):
    make = functools.partial(gymnasium.make, name, max_episode_steps=12)
    steps = compare("sync", make, info_keys=["action_mask", "prob"] if name == TAXI else None)
    assert any(step.is_last().any() for step in steps)


@pytest.mark.parametrize("kind", ["sync", "pipes"])
def test_text(kind):
    assert len(compare(kind, Words)) == 40


def test_text_in_shared_memory_is_refused():
    vector = AsyncVectorEnv([Words])
    with contextlib.closing(vector), pytest.raises(ValueError, match=r"said.*shared_memory=False"):
        GymnasiumVectorEnvironment(vector)


def test_wrappers_of_the_vector():
    def wrap(env):
        env = vector_wrappers.FlattenObservation(vector_wrappers.RecordEpisodeStatistics(env))
        return vector_wrappers.DictInfoToList(vector_wrappers.TransformReward(env, lambda r: r + 1))

    def wrap_one(env):
        env = gymnasium.wrappers.FlattenObservation(env)
        return gymnasium.wrappers.TransformReward(env, lambda r: r + 1)

    make = functools.partial(gymnasium.make, TAXI, max_episode_steps=4)
    steps = compare("sync", make, 20, wrap, wrap_one, info_keys=["action_mask"])
    assert steps[0].observation["observation"].shape == (3, 500)


def test_a_natively_vectorised_environment():
    env = GymnasiumVectorEnvironment("CartPole-v1", 0.9, num_envs=3, seed=0, max_episode_steps=15)
    assert not isinstance(env.gym, SyncVectorEnv)
    singles = [GymnasiumEnvironment("CartPole-v1", 0.9, max_episode_steps=15) for _ in range(3)]
    ends = set()
    for actions in np.random.default_rng(0).integers(2, size=(80, 3)):
        batch, rows = env.step(actions), [one.step(a) for one, a in zip(singles, actions)]
        for i in np.flatnonzero(batch.is_first()):  # The rows share one random stream.
            singles[i].unwrapped.state = env.state[:, i].copy()
            rows[i] = rows[i]._replace(observation=batch.observation[i])
        assert_rows(batch, rows)
        ends.update(batch.discount[batch.is_last()])
    assert ends == {0, np.float32(0.9)}


@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, AutoresetMode.DISABLED])
def test_other_autoreset_modes_are_refused(mode):
    usual, other = SyncVectorEnv([Dice]), SyncVectorEnv([Dice], autoreset_mode=mode)
    assert GymnasiumVectorEnvironment(usual).batch_size == 1
    SyncVectorEnv([Dice])
    with pytest.raises(ValueError, match=rf"{mode.name}.*AutoresetMode\.NEXT_STEP"):
        GymnasiumVectorEnvironment(other)


SPOILS = {
    "shape": (lambda r: r[0].update(x=np.zeros(5)), r"observation of environment 1 (.|\n)*x"),
    "key": (lambda r: r[0].pop("pair"), r"observation of environment 1 (.|\n)*pair"),
    "cast": (lambda r: r[0].update(pair=(0.5, [0] * 3)), r"of environment 1 (.|\n)*pair"),
    "reward": (lambda r: r.__setitem__(1, [1, 2]), "reward of environment 1 must be one number"),
    "large reward": (lambda r: r.__setitem__(1, 1e60), "reward of environment 1 must be one"),
    "no info": (lambda r: r[4].pop("cost"), r"info of environment 1 lacks(.|\n)*cost"),
    "info": (lambda r: r[4].update(cost=[1, 2]), r"info of environment 1 (.|\n)*cost"),
}


@pytest.mark.parametrize(
    ("kind", "fault"),
    [(kind, fault) for kind in ("sync", "pipes") for fault in SPOILS]
    + [("shared memory", "shape"), ("shared memory", "key")],
)
def test_a_misfit_names_the_leaf_and_the_environment(kind, fault):
    spoil, message = SPOILS[fault]
    vector = VECTORS[kind]([lambda: Dice(False), lambda: Dice(spoil)])
    with GymnasiumVectorEnvironment(vector, info_keys={"cost": spaces.Box(0, 1, ())}) as env:
        action = {"move": [0, 0], "push": np.zeros((2, 2))}
        env.reset()
        env.step(action)
        with pytest.raises(ValueError, match=message):
            env.step(action)
        if kind != "shared memory":  # There, Gymnasium has ended the process.
            assert env.step(action).is_first().all()


def test_a_misfit_in_a_batch_names_the_environment():
    space = spaces.Dict(n=spaces.Discrete(3))
    vector = vector_wrappers.TransformObservation(
        gymnasium.make_vec("CartPole-v1", 3),
        lambda _: {"n": np.array([0, 1, 1.5])},
        gymnasium.vector.utils.batch_space(space, 3),
        space,
    )
    with pytest.raises(SpecError, match=r"observation of environment 2 (.|\n)*n +dtype"):
        GymnasiumVectorEnvironment(vector).reset()


@pytest.mark.parametrize(
    ("move", "message"),
    [
        ([0, 0.5], r"action of environment 1 (.|\n)*move +dtype"),
        ([0, 0, 0], "move.*a batch of 2, found a batch of 3"),
        (0, "move.*found no batch dim"),
    ],
)
def test_a_wrong_action_changes_nothing(move, message):
    env = GymnasiumVectorEnvironment(SyncVectorEnv([Dice] * 2))
    env.reset()
    with pytest.raises(SpecError, match=message):
        env.step({"move": move, "push": np.zeros((2, 2))})
    assert not env.step({"move": [[0], [1]], "push": tf.zeros((2, 2))}).is_first().any()
    assert env.steps == (1, 1)


@pytest.mark.parametrize("kind", ["sync", "pipes"])
def test_attributes(kind):
    vector = vector_wrappers.RecordEpisodeStatistics(VECTORS[kind]([Dice] * 2))
    with GymnasiumVectorEnvironment(vector) as env:
        assert not hasattr(env, "nothing")
        env.set_attr("sides", [4, 8])
        assert (env.episode_count, env.num_envs) == (0, 2)
        assert (env.sides, env.times(2)) == ((4, 8), (8, 16))


def test_arguments_for_making():
    single = GymnasiumEnvironment("Pendulum-v1", g=3.0)
    options = {"num_envs": 2, "vectorization_mode": "async", "g": 3.0}
    with GymnasiumVectorEnvironment("Pendulum-v1", **options) as env:
        assert (single.g, env.g, env.batch_size, env.shared_memory) == (3, (3, 3), 2, False)
    with pytest.raises(TypeError, match=r"\['g'\].*need an id"):
        GymnasiumEnvironment(single.gym, g=1.0)
    with pytest.raises(TypeError, match="use GymnasiumVectorEnvironment"):
        GymnasiumEnvironment(env.gym)
    with pytest.raises(TypeError, match="GymnasiumEnvironment for one"):
        GymnasiumVectorEnvironment(single.gym)


def test_a_wrapper_may_make_one_number_of_a_vector_reward():
    def make():
        return gymnasium.wrappers.TransformReward(TwoRewards(), np.sum)

    assert compare("pipes", make, 5)[-1].reward.shape == (3,)


def test_info_keys_that_cannot_be_used():
    with pytest.raises(SpecError, match=r"lacks(.|\n)*mask.*action_mask"):
        GymnasiumVectorEnvironment(TAXI, num_envs=2, info_keys=["mask"])
    with pytest.raises(ValueError, match="cannot have 'observation'"):
        GymnasiumEnvironment(TAXI, info_keys=["observation"])
    env = GymnasiumEnvironment(Dice(), info_keys="cost")
    env.reset()
    with pytest.raises(SpecError, match=r"info_keys=\{key: spec\}(.|\n)*cost +dtype"):
        env.step(env.action_space.sample())


def test_copies_and_frames():
    vector = SyncVectorEnv([functools.partial(gymnasium.make, TAXI)] * 2)
    env = GymnasiumVectorEnvironment(vector, info_keys=["action_mask"], seed=0)
    env.reset()
    assert_rows(tfspecs.batch(copy.deepcopy(env).step([0, 1])), [env.step([0, 1])])
    assert env.get_info()["_action_mask"].tolist() == [True, True]
    env = GymnasiumVectorEnvironment("CartPole-v1", num_envs=2, render_mode="rgb_array")
    assert TFPyEnvironment(env).render().shape == (2, 400, 600, 3)


@pytest.mark.parametrize("context", [contextlib.nullcontext, agents.installed])
def test_drivers_metrics_and_the_store(context):
    with context():
        env = GymnasiumVectorEnvironment("CartPole-v1", num_envs=4, seed=0, max_episode_steps=5)
        policy = RandomPyPolicy(env.time_step_spec(), env.action_spec())
        store = Store(policy.collect_data_spec, 400, num_envs=4, seed=0)
        metrics = [py_metrics.AverageReturnMetric(), py_metrics.AverageEpisodeLengthMetric()]
        PyDriver(env, policy, [store.add_batch, *metrics], max_episodes=8).run(env.reset())
        assert ([metric.result() for metric in metrics], len(store)) == ([5, 5], 48)
        assert not store.sample(200, 2).data.is_boundary()[:, 0].any()

        tf_env = TFPyEnvironment(env)
        policy = RandomTFPolicy(tf_env.time_step_spec(), tf_env.action_spec())
        run = tf.function(DynamicStepDriver(tf_env, policy, num_steps=20).run)
        assert run(tf_env.reset())[0].is_last().numpy().all()


def test_dqn_takes_only_the_actions_that_taxi_allows():
    env = GymnasiumVectorEnvironment(
        TAXI, num_envs=4, seed=0, info_keys=["action_mask"], max_episode_steps=9
    )
    steps, actions = tfspecs.to_tensor_spec((env.time_step_spec(), env.action_spec()))
    embed = tf.keras.layers.Embedding(500, 4)
    network = QNetwork(steps.observation["observation"], actions, embed, fc_layer_params=())
    agent = DqnAgent(
        steps,
        actions,
        network,
        tf.keras.optimizers.legacy.Adam(),
        observation_and_action_constraint_splitter=lambda o: (o["observation"], o["action_mask"]),
        epsilon_greedy=0.5,
    )
    store = Store(agent.collect_data_spec, 400, num_envs=4, seed=0)
    policy = agents.PyTFEagerPolicy(agent.collect_policy, True, batch_time_steps=False)
    PyDriver(env, policy, [store.add_batch], max_steps=100).run(env.reset())
    data = store.sample(500).data
    masks = data.observation["action_mask"]
    assert masks[np.arange(500), data.action].all() and not masks.all()
    assert np.isfinite(agent.train(nest.map_structure(tf.constant, store.sample(8, 2).data)).loss)


class Echo(gymnasium.Env):
    """Keeps its last action."""

    observation_space = spaces.Discrete(3)

    def __init__(self, action_space):
        self.action_space = action_space

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.action = action
        return 1, 0.0, False, False, {}


@pytest.mark.parametrize("pack", [tuple, list, collections.namedtuple("Point", "x y")._make])
def test_the_rows_of_a_registered_action_are_inside_its_specs(pack):
    class Plane(spaces.Space):
        pass

    space = Plane()
    tfspecs.register_space(
        Plane, lambda _: pack([spaces.Discrete(9)] * 2), decode=lambda xy, _: complex(*xy)
    )
    env = GymnasiumVectorEnvironment(SyncVectorEnv([lambda: Echo(space)] * 2))
    env.reset()
    env.step(pack([np.array([1, 2]), np.array([3, 4])]))
    assert env.action == (1 + 3j, 2 + 4j)


def test_one_action_is_not_given_to_every_row():
    env = GymnasiumVectorEnvironment(
        SyncVectorEnv([lambda: Echo(spaces.Tuple([spaces.Discrete(9)] * 2))] * 3)
    )
    env.reset()
    with pytest.raises(SpecError, match="no batch dim"):
        env.step(np.array([1, 2]))


def test_a_batch_has_the_spec_that_is_registered_for_its_rows(monkeypatch):
    monkeypatch.setattr("tfspecs.convert._registry._registered", {})
    tfspecs.register_space(spaces.Discrete, lambda _: tfspecs.ArraySpec([], np.int32))
    env = GymnasiumVectorEnvironment(TAXI, num_envs=2)
    assert env.reset().observation.dtype == env.observation_spec().dtype == np.int32


@pytest.mark.parametrize(
    "options",
    [
        {"max_episode_steps": -1},
        {"max_episode_steps": None},
        {"disable_env_checker": True},
        {"wrappers": [gymnasium.wrappers.TimeAwareObservation]},
    ],
)
def test_arguments_that_a_natively_vectorised_class_does_not_understand(options):
    env = GymnasiumVectorEnvironment("CartPole-v1", num_envs=2, seed=0, **options)
    env.reset()
    assert env.step([0, 1]).is_mid().all()


@pytest.mark.parametrize("kind", ["sync", "pipes"])
def test_a_misfit_that_gymnasiums_checker_finds_names_the_environment(kind):
    class Keyless(Dice):
        def observe(self, push):
            return {"x": np.zeros(2, np.float32)}

    vector = VECTORS[kind]([Dice, lambda: gymnasium.wrappers.PassiveEnvChecker(Keyless())])
    message = "observation of environment 1 .*pair"
    with GymnasiumVectorEnvironment(vector) as env, pytest.raises(SpecError, match=message):
        env.reset()


def test_a_wrapper_with_its_own_step_is_tried_as_a_copy():
    class Total(gymnasium.Wrapper):
        def __init__(self, env):
            super().__init__(env)
            self.paid = []

        def step(self, action):
            observation, reward, *rest = self.env.step(action)
            self.paid.append(reward.sum())
            return observation, reward.sum(), *rest

    env = GymnasiumEnvironment(Total(TwoRewards()))
    assert (env.reward_spec().shape, env.paid, env.episodes) == ((), [], 0)
    env.reset()
    assert env.step({"move": 0, "push": [0.25, 0.5]}).reward == 0.75


def test_one_environment_also_resets_after_a_misfit():
    env = GymnasiumEnvironment(Dice(SPOILS["shape"][0]))
    action = env.action_space.sample()
    env.reset()
    env.step(action)
    with pytest.raises(SpecError):
        env.step(action)
    assert env.step(action).is_first()
