"""Each error of an environment names the leaf, and its hint is followed."""

import gym
import numpy as np
import pytest
import tensorflow as tf
from tf_agents import environments
from tf_agents.environments import (
    BatchedPyEnvironment,
    ParallelPyEnvironment,
    TFPyEnvironment,
    gym_wrapper,
    suite_gym,
    utils,
    wrappers,
)
from tf_agents.specs import ArraySpec, BoundedArraySpec, tensor_spec
from tf_agents.system import system_multiprocessing
from tf_agents.trajectories import time_step as ts

from tests.agents.error_hooks.acting import Game, observed
from tests.agents.error_hooks.errors import explained, untouched
from tfspecs.agents import installed

POSITION = ("observation", "position")
FORCE = BoundedArraySpec([2], np.float32, -1, 1)


def play(env, action):
    env.reset()
    return env.step(action)


def validate(env):
    return lambda: utils.validate_py_environment(env, 1)


def test_the_validator_gives_both_shapes():
    board, spec = np.zeros((1, 5, 5), np.float32), ArraySpec([5, 5], np.float32)
    words = "does not match expected", "expected [5, 5], found [1, 5, 5]", "use x[0]"
    explained(validate(Game(board, spec)), *words, path=("observation",))
    explained(lambda: environments.validate_py_environment(Game(board, spec)), *words)
    validate(Game(board[0], spec))()
    validate(Game(board, ArraySpec([1, 5, 5], np.float32)))()


@pytest.mark.parametrize(
    ("wrong", "spec", "hint", "right"),
    [
        (np.zeros(2), FORCE, "dtype=np.float32", np.zeros(2, np.float32)),
        ([0.0, 0.0], FORCE, "np.asarray(x, dtype=np.float32)", np.zeros(2, np.float32)),
        (np.float32([0, 2]), FORCE, "2.0 at index [1]", np.float32([0, 1])),
        (0.5, ArraySpec([], "float32"), "np.asarray(x, dtype=np.float32)", np.asarray(0.5, "f")),
        (np.True_, ArraySpec([], bool), "np.asarray(x, dtype='bool')", np.asarray(True, "bool")),
    ],
)
def test_the_validator_names_whatever_it_refuses(wrong, spec, hint, right):
    explained(validate(Game(wrong, spec)), hint, path=("observation",))
    validate(Game(right, spec))()


def test_the_validator_names_a_key():
    explained(validate(Game(observed(key="place"))), "was it renamed?", path=POSITION)


def test_the_validator_on_a_batched_environment():
    class Pair(Game):
        batched, batch_size, size = True, 2, None

        def _reset(self):
            return ts.restart(self.observation, batch_size=self.size)

        def _step(self, action):
            return ts.termination(self.observation, np.zeros(2, np.float32))

    env = Pair(observed(2, 3))
    explained(validate(Game(observed(2, 3))), "`batched` and `batch_size`", path=POSITION)
    explained(validate(env), "pass batch_size=2 to restart", path=("step_type",))
    env.size = 2
    validate(env)()


def pair():
    return BatchedPyEnvironment([Game(), Game()])


def checked():
    return TFPyEnvironment(Game(), check_dims=True)


def cart_pole():
    return gym_wrapper.GymWrapper(gym.make("CartPole-v1"))


def clipped():
    return wrappers.ActionClipWrapper(Game(action_spec={"force": FORCE}))


def discretized():
    return wrappers.ActionDiscretizeWrapper(Game(action_spec=FORCE), 3)


@pytest.mark.parametrize(
    ("make", "wrong", "hint", "right"),
    [
        (Game, np.int32([1]), "x[..., 0]", np.int32([1])[..., 0]),
        (Game, np.int32([1, 0]), "with BatchedPyEnvironment", np.int32(1)),
        (Game, np.float32(1), "x.astype(np.int32)", np.float32(1).astype(np.int32)),
        (Game, np.int32(2), "bounds", np.int32(1)),
        (cart_pole, np.int64(2), "bounds", np.int64(1)),
        (pair, np.int32(1), "batch of 2", np.stack([np.int32(1)] * 2)),
        (pair, np.int32([1, 1, 1]), "batch of 2", np.int32([1, 1])),
        (pair, np.int32([[1], [1]]), "x[..., 0]", np.int32([[1], [1]])[..., 0]),
        (checked, np.int32(1), "expand_dims(x, 0)", np.expand_dims(1, 0)),
        (lambda: TFPyEnvironment(pair(), check_dims=True), np.int32([1]), "of 2", np.int32([1, 1])),
        (clipped, {"push": np.zeros(2)}, "renamed", {"force": np.zeros(2)}),
        (discretized, np.int32([[1, 1]]), "use x[0]", np.int32([1, 1])),
        (lambda: wrappers.OneHotActionWrapper(Game()), np.int64([0, 1]), "int32", np.int32([0, 1])),
    ],
)
def test_a_wrong_action(make, wrong, hint, right):
    env = make()
    explained(lambda: play(env, wrong), f"{type(env).__name__}.step", hint)
    with installed():
        assert np.all(play(env, right).is_mid())


@pytest.mark.parametrize(
    "make",
    [
        lambda env: BatchedPyEnvironment([Game(), env]),
        wrappers.HistoryWrapper,
    ],
)
def test_a_wrong_time_step_inside_a_wrapper(make):
    inner = Game(observed(4))
    env = make(inner)
    explained(lambda: env.reset(), "expected [3], found [4]", "returned", path=POSITION)
    inner.observation = observed(3)
    assert np.all(env.reset().is_first())


def test_a_batch_of_different_specs():
    other = Game(spec={"position": ArraySpec([4], np.float32)})
    words = "must have the same time_step_spec", "environment 1", "expected [3], found [4]"
    with installed(), pytest.raises(ValueError) as caught:
        BatchedPyEnvironment([Game(), other])
    assert all(word in str(caught.value) for word in words)
    assert "ArraySpec" not in str(caught.value)


def test_parallel_environments(monkeypatch):
    import multiprocessing.dummy

    # Threads stand in for the processes, each of which would import TensorFlow again.
    monkeypatch.setattr(system_multiprocessing, "get_context", lambda: _Threads)

    class _Threads:
        Pipe, Process = staticmethod(multiprocessing.Pipe), multiprocessing.dummy.Process

    env = ParallelPyEnvironment([Game, lambda: Game(observed(4))], flatten=True)
    explained(lambda: env.reset(), "environment 1", "expected [3], found [4]", path=POSITION)
    env.close()
    env = ParallelPyEnvironment([Game, Game])
    explained(lambda: play(env, np.array(1)), "batch of 2")
    assert play(env, np.stack([1, 1])).is_mid().all()
    env.close()


def test_a_gym_environment_with_the_newer_api():
    class Newer(gym.Env):
        observation_space, action_space = gym.spaces.Box(0, 1, (3,)), gym.spaces.Discrete(2)
        result = np.zeros(3), {}

        def reset(self):
            return self.result

    env = gym_wrapper.GymWrapper(Newer())
    explained(lambda: env.reset(), "Newer returned", "return the observation alone")
    Newer.result = np.zeros(3)
    assert env.reset().is_first()


def test_a_missing_key_under_tf_py_environment():
    spec = {"position": ArraySpec([3], np.float32), "speed": ArraySpec([], np.float32)}
    env = TFPyEnvironment(Game(spec=spec))
    explained(lambda: env.reset(), "Game returned", path=("observation", "speed"))
    explained(lambda: tf.function(env.reset)(), "but expects to see 5 values", "observation/speed")


@pytest.mark.parametrize("autograph", [False, True])
def test_a_wrong_dtype_in_a_graph(autograph):
    game = Game(observed(dtype=np.float64))
    env = TFPyEnvironment(game)

    def run():
        return tf.function(lambda: play(env, tf.constant([1])), autograph=autograph)()

    explained(run, "is double, but expects float", "observation/position", "dtype=np.float32")
    with installed():
        assert env.reset().observation["position"].dtype == tf.float64  # As without install().
        game.observation = observed(dtype=np.float32)
        assert run().is_mid()


@pytest.mark.parametrize(
    ("fail", "action"),
    [
        (lambda: [][0], np.int64(1)),
        (lambda: int("x"), 1),
        (lambda: 1 / 0, np.int32([1])),
        (lambda: _refuse(), np.int32([1])),
    ],
)
def test_an_error_that_is_no_mismatch(fail, action):
    game = Game(observed(4))
    game.reward = lambda _: fail()
    untouched(lambda: play(wrappers.TimeLimit(game, 5), action))


def _refuse():
    raise ValueError("the simulator is not running")


def test_a_step_that_returns_nothing():
    class Forgetful(Game):
        def _step(self, action):
            super()._step(action)

    env = TFPyEnvironment(Forgetful())
    explained(lambda: play(env, tf.constant([1])), "Forgetful._step returned None")
    explained(validate(Forgetful()), "Forgetful._step returned None")


def test_the_validator_on_tensor_specs():
    spec = {"position": tf.TensorSpec([3])}
    explained(validate(Game(spec=spec)), "observation/position", "to_nest_array_spec")
    validate(Game(spec=tensor_spec.to_nest_array_spec(spec)))()


def test_a_wrong_shape_in_a_graph_is_logged_once(caplog):
    def logged(game):
        caplog.clear()
        env = TFPyEnvironment(game)
        step = tf.function(lambda: (env.reset(), env.step(tf.zeros([1], tf.int32)))[1])
        assert step().is_mid() and step().is_mid()
        return [record.getMessage() for record in caplog.records if record.name == "tfspecs"]

    with installed():
        assert logged(Game()) == []
        (message,) = logged(Game(observed(4)))
    assert "observation/position" in message and "expected [3], found [4]" in message


def test_a_gym_environment_that_is_not_wrapped():
    explained(lambda: TFPyEnvironment(gym.make("CartPole-v1")), "suite_gym.wrap_env(env)")
    with installed():
        assert TFPyEnvironment(suite_gym.wrap_env(gym.make("CartPole-v1"))).reset().is_first()


def test_several_actions_for_a_batch_of_one():
    env = TFPyEnvironment(Game())
    explained(lambda: play(env, tf.constant([0, 1])), "a batch of 1: give it one action")
    with installed():
        assert play(env, tf.constant([0])).is_mid()
