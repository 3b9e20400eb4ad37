"""Real agents, after `install`."""

import collections

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.agents.ddpg.critic_network import CriticNetwork
from tf_agents.agents.dqn.dqn_agent import DqnAgent
from tf_agents.agents.ppo.ppo_agent import PPOAgent
from tf_agents.agents.sac.sac_agent import SacAgent
from tf_agents.drivers.dynamic_step_driver import DynamicStepDriver
from tf_agents.environments.tf_py_environment import TFPyEnvironment
from tf_agents.networks.actor_distribution_network import ActorDistributionNetwork
from tf_agents.networks.actor_distribution_rnn_network import ActorDistributionRnnNetwork
from tf_agents.networks.q_network import QNetwork
from tf_agents.networks.value_rnn_network import ValueRnnNetwork
from tf_agents.policies.policy_saver import PolicySaver
from tf_agents.trajectories import Trajectory
from tf_agents.utils import common

import tfspecs
from tests.support import python_output
from tfspecs import agents

Adam = tf.keras.optimizers.Adam


@pytest.fixture(autouse=True)
def _installed():
    with agents.installed():
        yield


def dqn(steps, actions):
    return DqnAgent(
        steps, actions, QNetwork(steps.observation, actions, fc_layer_params=(8,)), Adam()
    )


def ppo(steps, actions):
    sizes = {"input_fc_layer_params": (8,), "lstm_size": (4,), "output_fc_layer_params": None}
    actor = ActorDistributionRnnNetwork(steps.observation, actions, **sizes)
    return PPOAgent(
        steps, actions, Adam(), actor, ValueRnnNetwork(steps.observation, **sizes), num_epochs=1
    )


def sac(steps, actions):
    critic = CriticNetwork((steps.observation, actions), joint_fc_layer_params=(8,))
    actor = ActorDistributionNetwork(steps.observation, actions, fc_layer_params=(8,))
    return SacAgent(steps, actions, critic, actor, Adam(), Adam(), Adam())


def collect(make_agent, name):
    env = TFPyEnvironment(agents.GymnasiumEnvironment(name, seed=0))
    agent = make_agent(env.time_step_spec(), env.action_spec())
    agent.initialize()
    buffer = agents.TFUniformReplayBuffer(agent.collect_data_spec, 1, 50)
    common.function(
        DynamicStepDriver(env, agent.collect_policy, [buffer.add_batch], num_steps=20).run
    )()
    return agent, next(iter(buffer.as_dataset(4, 2)))[0]


@pytest.mark.parametrize(
    ("make_agent", "name"), [(dqn, "CartPole-v1"), (ppo, "CartPole-v1"), (sac, "Pendulum-v1")]
)
def test_collect_train_and_save(make_agent, name, tmp_path):
    agent, experience = collect(make_agent, name)
    before = [variable.numpy() for variable in agent.policy.trainable_variables]
    train = common.function(agent.train)
    assert all(np.isfinite(train(experience).loss) for _ in range(3))
    assert any(
        (old != new).numpy().any() for new, old in zip(before, agent.policy.trainable_variables)
    )
    PolicySaver(agent.policy).save(str(tmp_path))
    assert type(tfspecs.load(tmp_path)["collect_data_spec"]) is Trajectory
    output = python_output("-c", """
import sys
sys.modules["tfspecs"] = None
import tensorflow as tf, tensorflow_probability as tfp
tfp.distributions.Normal
policy = tf.saved_model.load(".")
action = policy.signatures["action"]
inputs = {name: tf.zeros([1, *spec.shape[1:]], spec.dtype) for name, spec in action.structured_input_signature[1].items()}
print(action(**inputs)["action"].shape[0])
""", cwd=tmp_path)  # fmt: skip  # noqa: E501
    assert output == "1\n"


def test_a_training_graph_has_the_same_ops():
    def ops():
        agent, experience = collect(dqn, "CartPole-v1")
        graph = common.function(agent.train).get_concrete_function(experience).graph
        return collections.Counter(op.type for op in graph.get_operations())

    ours = ops()
    agents.uninstall()
    assert ours == ops()


def test_a_mismatch_inside_an_agent_names_the_leaf():
    agent, experience = collect(dqn, "CartPole-v1")
    for wrong in (tf.zeros([4, 2, 5]), tf.zeros([4, 2, 4], tf.float64), {"a": tf.zeros([4, 2, 4])}):
        with pytest.raises((ValueError, TypeError), match="observation") as caught:
            agent.train(experience.replace(observation=wrong))
        assert "discount" not in str(caught.value) and len(str(caught.value)) < 600
