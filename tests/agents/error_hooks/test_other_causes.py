"""A hook goes by the arguments, so an error with another cause must get no advice."""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents import networks
from tf_agents.agents import data_converter
from tf_agents.agents.tf_agent import TFAgent
from tf_agents.drivers.py_driver import PyDriver
from tf_agents.environments import BatchedPyEnvironment, TFPyEnvironment, utils
from tf_agents.networks import encoding_network, q_network
from tf_agents.policies import TFPolicy
from tf_agents.policies.py_policy import PyPolicy
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import PolicyStep

from tests.agents.error_hooks import training
from tests.agents.error_hooks.acting import Game, make_policy, observed
from tests.agents.error_hooks.errors import explained, untouched
from tests.agents.error_hooks.training import ACTION, OBSERVATION


def own_agent(train):
    class Own(TFAgent):
        def _train(self, experience, weights):
            return train(self, experience)

    stock = training.dqn()
    return Own(stock.time_step_spec, ACTION, stock.policy, stock.collect_policy, 2)


def test_an_environment_that_cannot_start_has_not_returned_none():
    class Broken(Game):
        def _reset(self):
            return int("x")

    untouched(lambda: utils.validate_py_environment(Broken()))
    env = TFPyEnvironment(BatchedPyEnvironment([Broken(), Game()], multithreading=False))
    untouched(lambda: env.step(tf.constant([0, 0])))


def test_a_network_with_another_wrong_argument():
    options = {**training.network_options(), "fc_layer_params": ("wide",)}
    untouched(lambda: encoding_network.EncodingNetwork(OBSERVATION, **options))
    action = BoundedTensorSpec([1], tf.int32, 1, 2)  # The network takes it, and no agent does.
    untouched(lambda: q_network.QNetwork(OBSERVATION, action, **options))


def test_a_later_layer_of_a_network_that_has_combined_the_leaves():
    def build():
        stack = [
            networks.NestFlatten(),
            tf.keras.layers.Concatenate(),
            tf.keras.layers.Conv2D(1, 1),
        ]
        networks.Sequential(stack).create_variables(OBSERVATION)

    assert "NestMap" not in explained(build, "min_ndim=4")


def test_an_agent_of_the_programs_own_takes_anything_but_its_converter_does_not():
    untouched(lambda: own_agent(lambda *_: int("x")).train({"steps": np.zeros(3)}))

    def convert(agent, experience):
        return agent.as_trajectory(experience)

    agent = own_agent(convert)
    agent.as_trajectory = data_converter.AsTrajectory(agent.data_context, sequence_length=2)
    explained(lambda: agent.train({"steps": np.zeros(3)}), "`agent.training_data_spec`")


@pytest.mark.parametrize("observer", [lambda _: int("x"), lambda _: np.stack([])])
def test_an_observers_own_error_beside_a_mismatch_that_does_no_harm(observer):
    class Still(PyPolicy):
        def _action(self, time_step, policy_state):
            return PolicyStep(np.int32(0))

    env = Game(observed(4))
    policy = Still(env.time_step_spec(), env.action_spec())
    untouched(lambda: PyDriver(env, policy, [observer], max_steps=1).run(env.reset()))


@pytest.mark.parametrize(
    "fail", [lambda: int("x"), lambda: tf.debugging.check_numerics(np.nan, "values")]
)
def test_a_recurrent_policy_that_starts_from_no_state_and_fails_otherwise(fail):
    class Own(TFPolicy):
        def _action(self, time_step, policy_state, seed):
            return fail()

    stock = make_policy(recurrent=True)
    policy = Own(stock.time_step_spec, stock.action_spec, stock.policy_state_spec)
    step = TFPyEnvironment(Game()).reset()
    untouched(lambda: policy.action(step))
