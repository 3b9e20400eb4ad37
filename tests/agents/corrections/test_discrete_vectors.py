import pytest
import tensorflow as tf
from tf_agents.agents.reinforce import reinforce_agent
from tf_agents.networks import (
    actor_distribution_network,
)
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import time_step

from tests.agents.error_hooks import training
from tests.agents.error_hooks.test_agents_and_networks import VECTOR, one_step_episodes, ppo
from tfspecs import agents


@pytest.mark.parametrize("kind", ["ppo", "reinforce"])
def test_a_vector_of_discrete_actions_is_learnt(kind):
    tf.random.set_seed(0)
    action, best = BoundedTensorSpec([3], tf.int32, 0, 2), [2, 0, 1]
    with agents.installed():
        actor = actor_distribution_network.ActorDistributionNetwork(
            VECTOR, action, fc_layer_params=None
        )
        if kind == "ppo":
            agent = ppo(action, actor, normalize_observations=False, normalize_rewards=False)
        else:
            specs = time_step.time_step_spec(VECTOR)
            agent = reinforce_agent.ReinforceAgent(specs, action, actor, **training.agent_options())
        agent._optimizer = tf.compat.v1.train.GradientDescentOptimizer(0.5)
        for _ in range(4):
            agent.train(
                one_step_episodes(
                    agent, lambda a: tf.reduce_sum(tf.cast(a == best, tf.float32), 1), 256
                )
            )
        chosen = agent.policy.distribution(time_step.restart(tf.ones([1, 3]), 1)).action.mode()
    assert chosen.numpy().tolist() == [best]
