"""Each error of a policy or a driver names the leaf, and its hint is followed."""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.drivers.dynamic_episode_driver import DynamicEpisodeDriver
from tf_agents.drivers.dynamic_step_driver import DynamicStepDriver
from tf_agents.drivers.py_driver import PyDriver
from tf_agents.drivers.tf_driver import TFDriver
from tf_agents.environments import BatchedPyEnvironment, TFPyEnvironment
from tf_agents.metrics import py_metrics, tf_metrics
from tf_agents.policies import (
    PolicySaver,
    PyTFEagerPolicy,
    SavedModelPyTFEagerPolicy,
    TFPolicy,
    policy_loader,
    random_py_policy,
)
from tf_agents.specs import ArraySpec, BoundedArraySpec
from tf_agents.trajectories import PolicyStep, Trajectory, restart

import tfspecs
from tests.agents.error_hooks.acting import Game, make_policy, observed
from tests.agents.error_hooks.errors import explained, untouched
from tfspecs.agents import installed

POSITION = ("observation", "position")
WRONG = [
    (observed(dtype=np.float64), "float64"),
    (observed(4), "must have shape [3]"),
    (observed(key="place"), "renamed"),
    (observed(1, 3), "spare axis"),
]


@pytest.fixture(scope="module")
def policy():
    return make_policy()


@pytest.fixture(scope="module")
def recurrent():
    return make_policy(recurrent=True)


@pytest.fixture(scope="module")
def saved(recurrent, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("policy"))
    with installed():
        PolicySaver(recurrent).save(path)
    return path


@pytest.fixture(scope="module")
def loaded(saved):
    return policy_loader.load(saved)


def batch(observation, size=1):
    return tf.nest.map_structure(tf.constant, tfspecs.stack([restart(observation)] * size))


@pytest.mark.parametrize(("observation", "hint"), WRONG)
def test_a_wrong_observation(recurrent, loaded, observation, hint):
    state = recurrent.get_initial_state(1)
    for call in (
        lambda: recurrent.action(batch(observation), state),
        lambda: recurrent.distribution(batch(observation), state),
        lambda: PyTFEagerPolicy(recurrent).action(restart(observation), state),
        lambda: loaded.action(restart(observation), state),
    ):
        explained(call, "`time_step` does not match", hint, path=POSITION)


def test_a_wrong_observation_in_a_graph(policy):
    def act(observation):
        return PyTFEagerPolicy(policy, use_tf_function=True).action(restart(observation))

    explained(lambda: act(observed(4)), "expected [3], found [4]", path=POSITION)
    with installed():
        assert act(observed(3)).action.shape == ()


def test_a_time_step_without_a_batch_axis(recurrent):
    step, state = restart(observed()), recurrent.get_initial_state(1)
    explained(lambda: recurrent.action(step, state), "tfspecs.batch(time_step)", path=POSITION)
    with installed():
        assert recurrent.action(tfspecs.batch(step), state).action.shape == (1,)
    assert recurrent.action(TFPyEnvironment(Game()).reset(), state).action.shape == (1,)
    assert PyTFEagerPolicy(recurrent).action(step, state).action.shape == ()


def test_a_wrong_state(recurrent, loaded):
    step, state = batch(observed(), 2), recurrent.get_initial_state(2)
    for wrong in (state[:1], recurrent.get_initial_state(3), [tf.zeros([2, 5])] * 2):
        explained(lambda: recurrent.action(step, wrong), "get_initial_state(2)")  # noqa: B023
    explained(lambda: recurrent.distribution(step), "policy_state and", "get_initial_state(2)")
    assert recurrent.action(step, state).action.shape == (2,)
    step, wrapper = restart(observed()), PyTFEagerPolicy(recurrent)
    explained(lambda: wrapper.action(step, wrapper.get_initial_state(2)), "get_initial_state(1)")
    explained(lambda: loaded.action(step), "matching concrete function", "get_initial_state(1)")
    for one in (wrapper, loaded):
        assert one.action(step, one.get_initial_state(1)).action.shape == ()


def test_batch_time_steps(recurrent, saved, loaded):
    steps, state = BatchedPyEnvironment([Game(), Game()]).reset(), recurrent.get_initial_state(2)
    explained(
        lambda: PyTFEagerPolicy(recurrent).action(steps, state),
        "PyTFEagerPolicy(..., batch_time_steps=False)",
    )
    wrapper = PyTFEagerPolicy(recurrent, batch_time_steps=False)
    assert wrapper.action(steps, state).action.shape == (2,)
    explained(lambda: wrapper.action(restart(observed()), state), "batch_time_steps=True")
    hint = "SavedModelPyTFEagerPolicy(path, load_specs_from_pbtxt=True, batch_time_steps=False)"
    explained(lambda: loaded.action(steps, state), hint)
    wrapper = SavedModelPyTFEagerPolicy(saved, load_specs_from_pbtxt=True, batch_time_steps=False)
    assert wrapper.action(steps, state).action.shape == (2,)


def test_a_python_float_for_a_saved_policy(loaded):
    step, state = restart(observed())._replace(reward=0.0), loaded.get_initial_state(1)
    explained(lambda: loaded.action(step, state), "dtype=np.float32", path=("reward",))
    assert loaded.action(step._replace(reward=np.float32(0)), state).action.shape == ()


def test_loading_with_wrong_specs(saved):
    env = Game()
    with installed(), pytest.raises(ValueError, match=r"(?s)`policy_state_spec`.*from_pbtxt=True"):
        SavedModelPyTFEagerPolicy(saved, env.time_step_spec(), env.action_spec())


def test_a_policy_saved_for_one_batch_size(policy, tmp_path):
    PolicySaver(policy, batch_size=2).save(str(tmp_path))
    with installed(), pytest.raises(ValueError, match="saved with batch_size=2"):
        policy_loader.load(str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    assert loaded.action(batch(observed(), 2)).action.shape == (2,)

    def run():
        driver = DynamicStepDriver(TFPyEnvironment(Game()), tf.saved_model.load(str(tmp_path)))
        driver.run(policy_state=())

    explained(run, "environment has batch_size=1", "saved with batch_size=2")


@pytest.mark.parametrize("wrap", [PyTFEagerPolicy, tfspecs.agents.PyTFEagerPolicy])
def test_a_policy_from_saved_model_load(saved, wrap):
    with installed():
        wrapper = wrap(tf.saved_model.load(saved))
        step, state = restart(observed()), wrapper.get_initial_state(1)
        for arguments, words in [
            ((restart(observed(4)), state), "observation/position  shape"),
            ((restart(observed(key="place")), state), "renamed"),
            ((step, wrapper.get_initial_state(2)), "policy_state"),
        ]:
            with pytest.raises(ValueError, match=words):
                wrapper.action(*arguments)
        assert wrapper.action(step, state).action.shape == ()


class Constant(TFPolicy):
    def __init__(self, make):
        env = Game()
        super().__init__(env.time_step_spec(), {"move": env.action_spec()}, clip=False)
        self._make = make

    def _action(self, time_step, policy_state, seed):
        return PolicyStep({"move": self._make()}, policy_state)


def test_an_action_of_the_wrong_dtype():
    step, wide = batch(observed()), tf.zeros([1], tf.int64)
    words = "dtype that doesn't match", "tf.cast(x, tf.int32)"
    explained(lambda: Constant(lambda: wide).action(step), *words, path=("move",))
    assert Constant(lambda: tf.cast(wide, tf.int32)).action(step).action["move"] == 0


def test_an_error_that_is_no_mismatch(policy):
    def refuse(*_):
        raise ValueError("not today")

    untouched(lambda: Constant(refuse).action(batch(observed(4))))
    untouched(lambda: Constant(lambda: int("x")).action(batch(observed(dtype=np.float64))))
    env = Game()
    for observer in (refuse, lambda _: int("x")):
        driver = PyDriver(env, PyTFEagerPolicy(policy), [observer], max_steps=1)
        untouched(lambda: driver.run(env.reset()))  # noqa: B023


def run_py(env, policy, *state):
    return PyDriver(env, policy, [], max_steps=3).run(env.reset(), *state)


def run_tf(env, policy, *state):
    return TFDriver(env, policy, [], max_steps=3).run(env.reset(), *state)


def test_a_driver_whose_policy_has_other_specs(policy):
    wide = Game(observed(4), {"position": ArraySpec([4], np.float32)})
    for call in (
        lambda: run_py(wide, PyTFEagerPolicy(policy)),
        lambda: run_tf(TFPyEnvironment(wide), policy),
        lambda: DynamicStepDriver(TFPyEnvironment(wide), policy).run(),
        lambda: DynamicEpisodeDriver(TFPyEnvironment(wide), policy).run(),
    ):
        explained(call, "expected [3], found [4]", "from this environment's specs", path=POSITION)
    env, spec = Game(), BoundedArraySpec([2], np.int32, 0, 1)
    other = random_py_policy.RandomPyPolicy(env.time_step_spec(), spec)
    explained(lambda: run_py(env, other), "policy's action_spec", "expected [], found [2]")
    with installed():
        run_py(wide, random_py_policy.RandomPyPolicy(wide.time_step_spec(), wide.action_spec()))


def test_a_driver_with_the_wrong_kind_of_part(policy, recurrent):
    state = recurrent.get_initial_state(1)
    explained(lambda: run_py(Game(), recurrent, state), "give it PyTFEagerPolicy(policy)")
    for one in (policy, recurrent):
        driver = DynamicEpisodeDriver(Game(), one)
        explained(lambda: driver.run(), "no attribute 'rank'", "TFPyEnvironment(env)")  # noqa: B023
    wide = BatchedPyEnvironment([Game(observed(4), {"position": ArraySpec([4], np.float32)})])
    explained(lambda: run_py(wide, policy), "found [4]", "PyTFEagerPolicy", path=POSITION)
    with installed():
        run_py(Game(), PyTFEagerPolicy(recurrent), state)
        DynamicEpisodeDriver(TFPyEnvironment(Game()), recurrent).run()


def test_the_arguments_of_run(policy, recurrent):
    env = TFPyEnvironment(Game())
    driver = DynamicStepDriver(env, policy)
    explained(lambda: driver.run(batch(observed(key="place"))), "env.reset()", path=POSITION)
    explained(lambda: run_tf(env, recurrent), "get_initial_state(1)")
    with installed():
        assert driver.run(env.reset())[0].is_mid()
        assert len(run_tf(env, recurrent, recurrent.get_initial_state(1))[1]) == 2


def test_a_driver_whose_environment_breaks_its_own_spec(policy):
    driver = DynamicEpisodeDriver(TFPyEnvironment(Game(observed(4))), policy)
    explained(lambda: driver.run(), "the environment returned", path=POSITION)


@pytest.mark.parametrize(
    "metric", [tf_metrics.AverageReturnMetric, tf_metrics.AverageEpisodeLengthMetric]
)
def test_a_metric_for_one_environment(policy, metric):
    def run(observer):
        env = TFPyEnvironment(BatchedPyEnvironment([Game(), Game()]))
        DynamicStepDriver(env, policy, [observer], num_steps=4).run()
        return observer.result()

    explained(lambda: run(metric()), f"{metric.__name__} has batch_size=1", "with batch_size=2")
    with installed():
        assert run(metric(batch_size=2)) in (0, 2)


def test_a_tensorflow_metric_in_a_python_driver(policy):
    def run(observer):
        env = Game()
        PyDriver(env, PyTFEagerPolicy(policy), [observer], max_steps=2).run(env.reset())

    theirs, ours = tf_metrics.AverageReturnMetric(), py_metrics.AverageReturnMetric()
    explained(lambda: run(theirs), "py_metrics", "tfspecs.batch(trajectory)")
    with installed():
        run(lambda trajectory: theirs(tfspecs.batch(trajectory)))
        run(ours)
    assert theirs.result() == ours.result()


def test_a_python_metric_for_other_steps():
    def steps(*outer):
        step_type, zeros = np.zeros(outer, np.int32), np.zeros(outer, np.float32)
        return Trajectory(step_type, (), (), (), step_type + 2, zeros + 1, zeros)

    make, parts = py_metrics.AverageReturnMetric, steps().replace(reward=np.ones(2, np.float32))
    explained(lambda: make(batch_size=1)(steps(3)), "has batch_size=1", "with batch_size=3")
    explained(lambda: make()(steps(3, 2)), "int32 [3, 2]", "one by one")
    explained(lambda: make()(parts), "reward is float32 [2]", "step.replace(reward=...)")
    with installed():
        several, summed = make(batch_size=3), make()
        several(steps(3))
        summed(parts.replace(reward=parts.reward.sum()))
    assert (several.result(), summed.result()) == (1, 2)
