"""Registered spaces, Sequence and Graph in an environment; MiniGrid; and PettingZoo."""

import pickle

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from tf_agents.drivers.py_driver import PyDriver
from tf_agents.environments import suite_gym, utils
from tf_agents.environments.tf_py_environment import TFPyEnvironment
from tf_agents.policies.random_py_policy import RandomPyPolicy

import tfspecs
from tests.numpy_only.custom_spaces import (
    KIND,
    LABEL,
    POINT,
    VARIABLE,
    Choice,
    assert_same,
    samples,
    spaces,
)
from tfspecs import SpecError, agents
from tfspecs.agents import GymnasiumEnvironment
from tfspecs.replay import Store

WORLD = spaces.Dict(units=spaces.Sequence(POINT), roads=spaces.Graph(POINT, LABEL))


class Replay(gymnasium.Env):
    """Gives five samples of a space in each episode, and keeps the last action."""

    def __init__(self, space, action_space=None):
        self.observation_space = space
        self.action_space = space if action_space is None else action_space
        self.values, self.t, self.action = samples(space, 5), 0, None

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return self.values[0], {}

    def step(self, action):
        self.t, self.action = self.t + 1, action
        return self.values[self.t], 0.0, self.t == 4, False, {}


@pytest.fixture
def installed():
    agents.install()
    yield
    agents.uninstall()


def collect(env, steps):
    policy = RandomPyPolicy(env.time_step_spec(), env.action_spec(), seed=0)
    store = Store(policy.collect_data_spec, 100, seed=0)
    PyDriver(env, policy, [store.add], max_steps=steps).run(env.reset())
    return store


@pytest.mark.parametrize("space", VARIABLE, ids=range(len(VARIABLE)))
def test_an_observation_given_as_the_action_arrives_as_it_was(space):
    inner = Replay(space)
    env = GymnasiumEnvironment(inner)
    step = env.reset()
    for value in inner.values[:-1]:
        tfspecs.check(step.observation, tfspecs.to_tensor_spec(space), 0, bounds=True)
        step = env.step(step.observation)
        assert_same(inner.action, value)


def test_a_graph_without_edges_has_none_for_them():
    inner = Replay(spaces.Graph(POINT, KIND))
    inner.values[0] = spaces.GraphInstance(np.zeros((1, 2), np.float32), None, None)
    env = GymnasiumEnvironment(inner)
    graph = env.reset().observation
    assert (graph.edges.shape, graph.edge_links.shape) == ((0,), (0, 2))
    env.step(graph)
    assert_same(inner.action, inner.values[0])


def test_variable_observations_go_through_tf_agents_into_a_store():
    inner = Replay(WORLD, Choice("stay", "go"))
    env = pickle.loads(pickle.dumps(GymnasiumEnvironment(inner)))
    utils.validate_py_environment(env, episodes=1)
    lengths = collect(env, 5).sample(100).lengths.observation
    assert set(lengths["units"]) == {len(value["units"]) for value in inner.values}
    observation = TFPyEnvironment(env).reset().observation
    np.testing.assert_array_equal(observation["roads"].nodes[0], inner.values[0]["roads"].nodes)


def test_an_array_spec_keeps_its_bounds_beside_none():
    spec = tfspecs.to_array_spec(spaces.Sequence(KIND))
    assert pickle.loads(pickle.dumps(spec)) == spec == spec.replace(name="a")
    assert [spec.check_array(np.array(x)) for x in ([1, 3], [0], [1.0], 1)] == [1, 0, 0, 0]


def test_suite_gym_takes_them_and_maps_their_dtypes(installed):
    dtypes = {spaces.Box: np.float64, spaces.Discrete: np.int32}
    env = suite_gym.wrap_env(Replay(WORLD, Choice("stay", "go")), spec_dtype_map=dtypes)
    utils.validate_py_environment(env, episodes=1)
    nodes, edges, _ = env.reset().observation["roads"]
    assert (nodes.dtype, edges.dtype) == (np.float64, np.int32)
    assert env.gym.action in ("stay", "go")


@pytest.mark.parametrize(
    ("space", "action", "message"),
    [
        (Choice("a"), 1, "decode function raised IndexError"),
        (spaces.Sequence(spaces.Dict(a=KIND, b=KIND)), {"a": [1], "b": [1, 1]}, "of one length"),
        (spaces.Sequence(spaces.Sequence(KIND)), {"values": [1], "lengths": [2]}, "must add up"),
        (spaces.Graph(KIND, KIND), spaces.GraphInstance([1], [1, 1], [[0, 0]]), "2 links"),
    ],
)
def test_an_action_that_cannot_be_decoded_is_named(space, action, message):
    env = GymnasiumEnvironment(Replay(KIND, spaces.Dict(x=space)))
    env.reset()
    with pytest.raises(SpecError, match=f"action does not fit(.|\n)* x(.|\n)*{message}"):
        env.step({"x": action})


def test_a_missing_decode_function_is_asked_for():
    cls = tfspecs.register_space(type("Own", (Choice,), {}), lambda _: KIND, lambda x, _: len(x))
    env = GymnasiumEnvironment(Replay(cls("ab")))
    assert env.reset().observation == 2
    with pytest.raises(SpecError, match=r"pass decode to tfspecs.register_space\(Own"):
        env.step(2)


@pytest.mark.parametrize("name", ["MiniGrid-Fetch-5x5-N2-v0", "BabyAI-GoToObjS4-v0"])
def test_minigrid_as_it_is_installed(name, installed):
    pytest.importorskip("minigrid")
    wanted, _ = gymnasium.make(name).reset(seed=3)
    env = GymnasiumEnvironment(name, seed=3)
    np.testing.assert_equal(env.reset().observation, wanted)
    batch = collect(env, 10).sample(4, steps=2).data.observation
    assert batch["image"].shape == (4, 2, 7, 7, 3) and " " in batch["mission"][0, 0]
    assert TFPyEnvironment(suite_gym.load(name)).reset().observation["mission"].dtype == tf.string


def test_minigrid_goes_straight_into_a_store():
    pytest.importorskip("minigrid")
    envs = gymnasium.make_vec("MiniGrid-Fetch-5x5-N2-v0", 2)
    observations, _ = envs.reset(seed=0)
    store = Store(envs.single_observation_space, 2, num_envs=2, seed=0)
    store.add_batch(observations)
    assert set(store.sample(20).data["mission"]) == set(observations["mission"])


def test_pettingzoo_as_a_nest_of_specs_by_agent():
    env = pytest.importorskip("pettingzoo.classic.rps.rps").parallel_env(max_cycles=5)
    by_agent = {
        "observation": {agent: env.observation_space(agent) for agent in env.possible_agents},
        "action": {agent: env.action_space(agent) for agent in env.possible_agents},
        "reward": dict.fromkeys(env.possible_agents, tfspecs.ArraySpec([], np.float32)),
    }
    specs, store = tfspecs.to_array_spec(by_agent), Store(by_agent, 10, seed=0)
    observations, _ = env.reset(seed=0)
    while env.agents:
        actions = tfspecs.sample(specs["action"], [], seed=len(store))
        following, rewards, *_ = env.step(tfspecs.nest.map_structure(int, actions))
        step = {"observation": observations, "action": actions, "reward": rewards}
        store.add(step, last=not env.agents)
        observations = following
    data = store.sample(1, steps=5).data
    assert tfspecs.contains(data, specs)
    assert np.all(data["observation"]["player_0"][0, 1:] == data["action"]["player_1"][0, :-1])
    assert np.all(data["reward"]["player_0"] == -data["reward"]["player_1"])
    with pytest.raises(SpecError, match="observation/player_1"):
        store.add({**step, "observation": {**observations, "player_1": np.zeros(2)}})
