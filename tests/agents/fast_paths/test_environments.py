"""Environments and their wrappers give what stock TF-Agents gives."""

import collections
import threading
from unittest import mock

import gym
import numpy as np
import pytest
import tensorflow as tf
from tf_agents.environments import (
    batched_py_environment,
    gym_wrapper,
    py_environment,
    suite_gym,
    tf_py_environment,
    wrappers,
)
from tf_agents.specs import ArraySpec, BoundedArraySpec
from tf_agents.trajectories import time_step as ts

from tests.agents.fast_paths.both_sides import attempt, same_on_both_sides
from tfspecs.agents import installed

TFPyEnvironment = tf_py_environment.TFPyEnvironment
BOX = gym.spaces.Box(-9, 9, (2,), np.float32)


class Constant(gym.Env):
    action_space = gym.spaces.Discrete(2)

    def __init__(self, space, observation):
        self.observation_space, self.observation = space, observation

    def reset(self):
        return self.observation

    def step(self, action):
        return self.observation, 1, False, {}


class Recorder(py_environment.PyEnvironment):
    """It keeps its actions, and changes one array in place for its observations."""

    def __init__(self, extra=np.float64(0.5)):  # noqa: B008
        super().__init__(handle_auto_reset=True)
        self.count, self.extra, self.seen = np.zeros(16, np.float32), extra, []

    def observation_spec(self):
        return {"count": ArraySpec([16], np.float32), "a": ArraySpec([], np.float32)}

    def action_spec(self):
        return {"push": BoundedArraySpec([2], np.float32, -1, 1), "key": ArraySpec([], np.int32)}

    def _reset(self):
        self.count[:] = 0
        return ts.restart({"count": self.count, "a": self.extra})

    def _step(self, action):
        self.seen.append((action, tf.get_current_name_scope()))
        self.count += 1
        make = ts.termination if self.count[0] == 3 else ts.transition
        return make({"count": self.count, "a": self.extra}, 1.0)


def load(name, **options):
    env = suite_gym.load(name, **options)
    env.seed(0)
    return env


def action(size=1):
    return {"push": tf.ones([size, 2]), "key": tf.range(size)}


@pytest.mark.parametrize("limit", [5, 200])
def test_a_loaded_environment(limit):
    def program():
        env = load("CartPole-v0", max_episode_steps=limit)
        for _ in range(40):
            yield env.step(np.array(1)), env.should_reset(env.current_time_step())
            yield env.wrapped_env().should_reset(env.current_time_step())

    same_on_both_sides(program)


@pytest.mark.parametrize(
    ("space", "observation"),
    [
        (BOX, [1, 2]),
        (BOX, np.ones(2)),
        (BOX, {"a": 1}),
        (gym.spaces.Discrete(3), 2),
        (gym.spaces.Tuple([BOX, gym.spaces.Discrete(3)]), (np.ones(2), 1)),
        (gym.spaces.Tuple([BOX, gym.spaces.Discrete(3)]), [np.ones(2), 1]),
        (gym.spaces.Tuple([BOX, gym.spaces.Discrete(3)]), ([1, 2], 1)),
        (gym.spaces.Dict(collections.OrderedDict(b=BOX, a=BOX)), {"a": np.ones(2), "b": BOX.low}),
        (gym.spaces.Dict(a=BOX), {"b": np.ones(2)}),
    ],
)
def test_observations_are_cast_to_their_space(space, observation):
    def program():
        env = gym_wrapper.GymWrapper(Constant(space, observation))
        yield attempt(env.reset)
        yield attempt(env.step, 0)

    same_on_both_sides(program)


def test_actions_are_clipped():
    def program():
        env = load("Pendulum-v1", env_wrappers=[wrappers.ActionClipWrapper])
        yield env.reset()
        for push in (np.float32([7]), np.float64([-0.5]), [9.0], tf.constant([-3.0])):
            yield attempt(env.step, push), env.gym.unwrapped.last_u

    same_on_both_sides(program)


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("extra", [np.float64(0.5), np.array(b"text"), np.array(True), 3])
def test_tensors_in_and_out(size, extra):
    def program():
        members = [Recorder(extra) for _ in range(size)]
        env = TFPyEnvironment(batched_py_environment.BatchedPyEnvironment(members, False))
        arrays = tf.nest.map_structure(np.array, action(size))
        steps = [env.current_time_step(), env.step(action(size)), env.step(arrays)]
        steps += [env.step([arrays["key"], tf.Variable(arrays["push"])]), env.step(arrays)]
        steps += [env.current_time_step(), env.reset()]
        yield steps
        yield [member.seen for member in members]
        yield attempt(env.step, action(size + 1))
        yield attempt(env.step, tf.zeros([size]))

    same_on_both_sides(program)


@pytest.mark.parametrize("options", [{"check_dims": True}, {"isolation": True}])
def test_options(options):
    def program():
        env = TFPyEnvironment(Recorder, **options)
        yield env.reset(), env.step(action()), attempt(env.step, action(2))
        yield len(env.pyenv.envs[0].seen)

    same_on_both_sides(program)


def test_inside_a_traced_function():
    def program():
        env = TFPyEnvironment(load("CartPole-v0"))

        @tf.function
        def episode():
            time_step, total = env.reset(), 0.0
            while not time_step.is_last()[0]:
                time_step = env.step(tf.ones([1], tf.int64))
                total += time_step.reward[0]
            return total, env.current_time_step()

        yield episode(), env.step(tf.ones([1], tf.int64))

    same_on_both_sides(program)


def test_a_second_call_during_a_step_is_refused():
    class Reentrant(Recorder):
        def _step(self, _):
            self.seen = [attempt(self.outer.reset), attempt(self.outer.current_time_step)]
            self.seen.append(attempt(self.outer.step, action()))
            return self._reset()

    def program():
        inner = Reentrant()
        env = inner.outer = TFPyEnvironment(inner)
        yield env.reset(), env.step(action())
        yield inner.seen

    assert same_on_both_sides(program)[1] == ["RuntimeError"] * 3


def test_members_of_a_batch_can_wait_for_each_other():
    barrier = threading.Barrier(2)

    class Waiting(Recorder):
        def _step(self, action):
            barrier.wait(20)
            return super()._step(action)

    with installed(), batched_py_environment.BatchedPyEnvironment([Waiting(), Waiting()]) as env:
        env.reset()
        assert env.step(tf.nest.map_structure(np.array, action(2))).reward.tolist() == [1, 1]


@pytest.mark.parametrize("name", ["_execute", "_time_step_from_numpy_function_outputs"])
@pytest.mark.parametrize("place", ["subclass", "instance", "class"])
def test_a_replaced_method_is_called(name, place):
    def program():
        class Subclass(TFPyEnvironment):
            pass

        env = Subclass(Recorder())
        yield env.reset(), env.step(action())
        owner = {"subclass": Subclass, "instance": env, "class": TFPyEnvironment}[place]
        method = getattr(owner, name)
        with mock.patch.object(owner, name, autospec=True, side_effect=method) as replaced:
            yield env.step(action()), env.current_time_step(), env.reset()
        yield replaced.call_count

    assert same_on_both_sides(program)[-1] >= 3


def test_an_eager_step_runs_no_op():
    env = TFPyEnvironment(load("CartPole-v0"))
    env.reset()
    with installed(), mock.patch.object(tf, "numpy_function", side_effect=AssertionError):
        assert env.step(tf.constant([1], tf.int64)).is_mid()
        assert env.reset().is_first()
    assert env.step(tf.constant([1], tf.int64)).is_mid()
