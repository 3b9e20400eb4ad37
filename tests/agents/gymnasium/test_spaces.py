"""GymnasiumEnvironment on the values that spaces contain, and inside TF-Agents' wrappers."""

import collections
import copy
import fractions
import pickle

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from tf_agents.environments import utils, wrappers
from tf_agents.environments.batched_py_environment import BatchedPyEnvironment
from tf_agents.environments.tf_py_environment import TFPyEnvironment
from tf_agents.policies.random_py_policy import RandomPyPolicy
from tf_agents.policies.random_tf_policy import RandomTFPolicy
from tf_agents.specs import array_spec
from tf_agents.trajectories.time_step import StepType

from tfspecs import SpecError
from tfspecs.agents import GymnasiumEnvironment, PyTFEagerPolicy

pytestmark = pytest.mark.filterwarnings("ignore:.*Casting input x")

DTYPES = [bool, "i1", "u1", "i4", ">i4", "i8", "u8", "f2", "f4", ">f4", "f8", "c8", object]
PER_ELEMENT = [
    spaces.Box(np.array([0, 0]), np.array([3, 9]), dtype=np.int64),
    spaces.Box(np.array([-3, 2]), np.array([9, 9]), dtype=np.int32),
    spaces.Box(np.uint8([0, 0]), np.uint8([3, 255]), dtype=np.uint8),
    spaces.Box(np.float32([0, 0]), np.float32([3, 9])),
    spaces.MultiDiscrete([3, 9]),
    spaces.MultiDiscrete([[2, 3], [4, 5]]),
]
LEAVES = [
    *PER_ELEMENT,
    spaces.Discrete(2),
    spaces.Discrete(5, start=-2),
    spaces.MultiBinary(3),
    spaces.MultiBinary([2, 2]),
    spaces.MultiDiscrete([2, 2], np.int8),
    spaces.Box(0, 1, ()),
    spaces.Box(-np.inf, np.inf, (2, 1), np.float64),
    spaces.Box(0, 1, (2,), np.float16),
    spaces.Box(0, 1, (0,)),
    spaces.Box(0, 1, (2,), bool),
    spaces.Box(np.array([0, 1]), np.array([1, 1]), dtype=bool),
    spaces.Box(2**62, 2**62 + 9, (2,), np.int64),
    spaces.Text(3, min_length=0, charset="a\0é字"),
]


class Table(dict):
    pass


class Echo(gymnasium.Env):
    """Gives the observation and reward that it is told to, and keeps the last action."""

    def __init__(self, space, observation=None, reward=0):
        self.observation_space = self.action_space = space
        self.observation = space.sample() if observation is None else observation
        self.reward, self.action, self.info = reward, None, {}

    def reset(self, *, seed=None, options=None):
        return self.observation, self.info

    def step(self, action):
        assert self.action_space.contains(action)
        self.action = action
        return self.observation, self.reward, False, np.False_, self.info


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_space(rng, depth=2):
    kind = rng.integers(4) if depth else 0
    if kind < 2:
        return copy.deepcopy(pick(rng, LEAVES))
    members = [random_space(rng, depth - 1) for _ in range(rng.integers(1, 4))]
    return spaces.Tuple(members) if kind == 2 else spaces.Dict(list(zip("zam", members)))


def respelt(rng, space, value):
    """`value` in any of the types that `space` contains it in."""
    if isinstance(space, spaces.Dict):
        entries = [(key, respelt(rng, space[key], value[key])) for key in space.keys()]  # noqa: SIM118
        return pick(rng, [dict, Table, collections.OrderedDict])(entries[:: pick(rng, [1, -1])])
    if isinstance(space, spaces.Tuple):
        items = [respelt(rng, inner, item) for inner, item in zip(space, value)]
        array = np.fromiter(items, object)
        named = collections.namedtuple("Named", list("abc"[: len(items)]))(*items)
        forms = [items, tuple(items), array, named]
        if all(isinstance(inner, spaces.Discrete) for inner in space):
            forms.append(np.array(value))
    elif isinstance(space, spaces.Text):
        forms = [value, np.str_(value), type("Name", (str,), {})(value)]
    else:
        with np.errstate(all="ignore"):
            arrays = [np.asarray(value).astype(dtype) for dtype in DTYPES]
        arrays = [array for array in arrays if array.tolist() == value.tolist()]
        forms = [*arrays, *(array[()] for array in arrays), *(array.tolist() for array in arrays)]
        forms += [tuple(array) for array in arrays if array.ndim] + [tf.constant(value)]
        forms.append(np.asarray(value).astype(str).tolist() if space.dtype.kind == "i" else value)
    return pick(rng, [form for form in forms if is_in(space, form)])


def is_in(space, value):
    try:
        return space.contains(value)
    except TypeError:
        return False


def assert_equal(found, wanted, same_types):
    tf.nest.assert_same_structure(found, wanted)
    for ours, theirs in zip(*map(tf.nest.flatten, (found, wanted))):
        assert not same_types or type(ours) is type(theirs)
        theirs = np.array(theirs, object if isinstance(theirs, str) else None)
        np.testing.assert_array_equal(
            np.asarray(ours, getattr(ours, "dtype", object)), theirs, strict=True
        )


@pytest.mark.filterwarnings("ignore:Casting complex values")
def test_every_value_of_a_space_is_taken_as_observation_and_action():
    rng = np.random.default_rng(0)
    for space in [*LEAVES, *(random_space(rng) for _ in range(60))]:
        inner = Echo(space)
        env = GymnasiumEnvironment(inner, seed=1)
        env.reset()
        for _ in range(12):
            value = space.sample()
            inner.observation = respelt(rng, space, value)
            step = env.step(respelt(rng, space, value))
            array_spec.assert_arrays_spec_nest(step, env.time_step_spec())
            assert_equal(step.observation, value, same_types=False)
            assert_equal(inner.action, value, same_types=True)


@pytest.mark.parametrize(
    ("space", "observation"),
    [
        (spaces.Box(0, 9, (1,), np.int64), [1.5]),
        (spaces.Box(0, 9, (1,), np.uint8), np.array([257])),
        (spaces.Box(-np.inf, np.inf, (1,)), [1e60]),
        (spaces.Box(0, 9, (1,)), [None]),
        (spaces.Box(0, 9, (1,)), np.array([1j])),
        (spaces.Box(0, 1, (1,), bool), [2]),
        (spaces.Box(0, 9, (2,)), 1.0),
        (spaces.Discrete(2), "1"),
    ],
)
def test_a_value_that_would_change_is_refused(space, observation):
    env = GymnasiumEnvironment(Echo(spaces.Dict(x=space), {"x": observation}))
    with pytest.raises(SpecError, match="observation does not fit(.|\n)* x"):
        env.reset()


@pytest.mark.parametrize("space", PER_ELEMENT)
def test_bounds_for_each_element_can_be_sampled(space):
    env = GymnasiumEnvironment(wrapped := gymnasium.wrappers.TimeLimit(Echo(space), 200))
    utils.validate_py_environment(env, episodes=1)
    specs = env.time_step_spec(), env.action_spec()
    for policy in (RandomPyPolicy(*specs, seed=0), PyTFEagerPolicy(RandomTFPolicy(*specs), True)):
        actions = [policy.action(env.reset()).action for _ in range(50)]
        assert all(map(wrapped.action_space.contains, actions))
        assert np.max(actions) > 3


def test_a_choice_may_come_as_an_array_of_one():
    env = GymnasiumEnvironment(Echo(spaces.Discrete(3)))
    env.reset()
    env.step(np.int32([2]))
    assert env.action == 2 and np.ndim(env.action) == 0


def test_no_memory_is_shared():
    inner = Echo(spaces.Box(0, 9, (2,)), np.float32([1, 1]), np.array(1, np.float32))
    inner.info = {"inner": {"position": [inner.observation]}, "env": inner}
    env, action = GymnasiumEnvironment(inner), np.float32([1, 1])
    first, step, info = env.reset(), env.step(action), env.get_info()
    for array in (inner.action, inner.observation, inner.reward, first.step_type, first.discount):
        array[...] = 9
    inner.info["inner"].clear()
    assert np.max([action, first.observation, step.observation, *info["inner"]["position"]]) == 1
    assert (step.reward, step.discount, StepType.FIRST, info["env"]) == (1, 1, 0, inner)


@pytest.mark.parametrize(
    "reward", [True, 1, np.uint8(1), np.ones(1), [1.0], tf.ones(()), fractions.Fraction(1)]
)
def test_rewards_of_any_type(reward):
    env = GymnasiumEnvironment(Echo(spaces.Discrete(2), 0, reward))
    env.reset()
    np.testing.assert_array_equal(env.step(0).reward, np.float32(1), strict=True)


@pytest.mark.parametrize("reward", [None, 1e60, [1, 2], 1j])
def test_a_reward_that_would_change_is_refused(reward):
    env = GymnasiumEnvironment(Echo(spaces.Discrete(2), 0, reward))
    env.reset()
    with pytest.raises(ValueError, match="reward must be one number"):
        env.step(0)


def test_wrappers_and_copies():
    def make():
        env = GymnasiumEnvironment("CartPole-v1", seed=0)
        return wrappers.TimeLimit(wrappers.ActionRepeat(env, 2), 2)

    assert make().gravity == 9.8 and not hasattr(make(), "nothing")
    env = TFPyEnvironment(BatchedPyEnvironment([make(), make()]))
    steps = [env.reset()] + [env.step(tf.constant([0, 1], tf.int64)) for _ in range(3)]
    assert [int(step.step_type[1]) for step in steps] == [0, 1, 2, 0]
    assert [float(step.reward[1]) for step in steps] == [0, 2, 2, 0]
    original = GymnasiumEnvironment("CartPole-v1", seed=0)
    original.reset()
    envs = [original, copy.deepcopy(original), pickle.loads(pickle.dumps(original))]
    assert len({env.step(1).observation.tobytes() for env in envs}) == 1


def test_text_passes_through_tensorflow():
    inner = Echo(spaces.Text(3, charset="é\0"), "é\0")
    env = TFPyEnvironment(GymnasiumEnvironment(inner))
    env.step(env.reset().observation)
    assert inner.action == "é\0"
