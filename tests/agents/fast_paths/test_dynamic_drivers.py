"""The dynamic drivers, and what a program wraps in `common.function`, beside the originals."""

import copy

import cloudpickle
import numpy as np
import pytest
import tensorflow as tf
from tf_agents.bandits.environments.bernoulli_py_environment import BernoulliPyEnvironment
from tf_agents.drivers import test_utils
from tf_agents.drivers.dynamic_episode_driver import DynamicEpisodeDriver
from tf_agents.drivers.dynamic_step_driver import DynamicStepDriver
from tf_agents.environments import BatchedPyEnvironment, TFPyEnvironment
from tf_agents.environments.test_envs import CountingEnv
from tf_agents.metrics import tf_metrics
from tf_agents.policies.fixed_policy import FixedPolicy
from tf_agents.utils import common

from tests.agents.fast_paths.both_sides import attempt, same_on_both_sides

DRIVERS = [DynamicStepDriver, DynamicEpisodeDriver]


def recurrent():
    env = TFPyEnvironment(test_utils.PyEnvironmentMock())
    return env, test_utils.TFPolicyMock(env.time_step_spec(), env.action_spec())


def fixed(py_env):
    env = TFPyEnvironment(py_env)
    return env, FixedPolicy(np.int32(1), env.time_step_spec(), env.action_spec())


SETTINGS = {
    "recurrent": recurrent,
    "batched": lambda: fixed(BatchedPyEnvironment([CountingEnv(2), CountingEnv(3)], False)),
    "bandit": lambda: fixed(BernoulliPyEnvironment([0.0, 1.0], batch_size=2)),
}


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("cls", DRIVERS)
def test_observers_and_results(cls, setting):
    def program():
        (env, policy), seen = SETTINGS[setting](), []
        metrics = [tf_metrics.EnvironmentSteps(), tf_metrics.NumberOfEpisodes()]
        driver = cls(env, policy, [seen.append, *metrics], [seen.append], 5)
        yield (last := driver.run())
        yield driver.run(*last, maximum_iterations=3)
        yield driver.run(last[0], tf.nest.map_structure(np.asarray, last[1]), maximum_iterations=0)
        yield driver.run(maximum_iterations=tf.constant(1))
        if cls is DynamicEpisodeDriver:
            yield driver.run(num_episodes=1)
        yield seen, [metric.result().numpy() for metric in metrics]

    same_on_both_sides(program)


@pytest.mark.parametrize("cls", DRIVERS)
def test_errors_keep_their_class(cls):
    class Failing(CountingEnv):
        def _step(self, action):
            raise KeyError("own")

    def program():
        yield attempt(cls(*fixed(Failing())).run)
        yield attempt(cls(*fixed(CountingEnv()), [lambda _: 1 / 0]).run)
        yield attempt(cls(*fixed(CountingEnv())).run, policy_state=[])
        yield attempt(cls(*recurrent()).run, policy_state=())

    assert same_on_both_sides(program)[:2] == ["KeyError", "ZeroDivisionError"]


def test_a_wrapped_function_has_the_traces_and_the_results_of_the_original():
    def program():
        traces, total = [], tf.Variable(0.0)

        @common.function
        def add(x, y=1.0, *, named=None):
            traces.append(1)
            return {"sum": total.assign_add(tf.reduce_sum(x) * y), "named": named, "none": None}

        @common.function(input_signature=[tf.TensorSpec([None])])
        def double(x):
            return 2 * x

        class Owner:
            @common.function
            def negate(self, x):
                return -x

        one, two, owner = tf.ones([1]), tf.constant(2.0), Owner()
        for _ in range(7):
            yield add(one), add(one, 2), add(one, 2.0), add(named=one, y=two, x=3 * one)
            yield add(two, two), add(np.ones(3, np.float32)), add(tf.ones([4])), add(total / 1e9)
            yield double(one), attempt(double, two), owner.negate(one), attempt(add), len(traces)
        with tf.GradientTape() as tape:
            tape.watch(one)
            result = owner.negate(one)
        yield tape.gradient(result, one), copy.copy(double)(one)

    same_on_both_sides(program)


def test_a_wrapped_function_can_be_pickled_and_saved(tmp_path):
    def program():
        module = tf.Module()
        module.square = common.function(lambda x: x * x)
        yield [module.square(tf.constant(3.0)) for _ in range(7)]
        tf.saved_model.save(module, str(tmp_path))
        yield tf.saved_model.load(str(tmp_path)).square(tf.constant(2.0))
        yield cloudpickle.loads(cloudpickle.dumps(common.function(lambda x: -x)))(tf.constant(1))

    same_on_both_sides(program)
