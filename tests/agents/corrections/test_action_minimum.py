import numpy as np
import pytest
import tensorflow as tf
from tf_agents.agents import PPOAgent
from tf_agents.networks.actor_distribution_network import ActorDistributionNetwork
from tf_agents.networks.value_network import ValueNetwork
from tf_agents.policies import PolicySaver, actor_policy, greedy_policy
from tf_agents.specs import BoundedTensorSpec

from tests.agents.corrections.value_support import FOUR, STEP, VECTOR, said, steps  # noqa: F401
from tests.agents.error_hooks.test_agents_and_networks import one_step_episodes
from tfspecs import agents

SCALAR = BoundedTensorSpec([], tf.int32, -1, 1)


def actor(spec):
    network = ActorDistributionNetwork(VECTOR, spec, fc_layer_params=None)
    return actor_policy.ActorPolicy(STEP, spec, network)


@pytest.mark.parametrize("spec", [SCALAR, BoundedTensorSpec([2], tf.int64, [2, -5], [4, -3])])
def test_each_action_is_taken_also_by_the_saved_policy(spec, tmp_path, said):  # noqa: F811
    policy = actor(spec)
    PolicySaver(policy).save(str(tmp_path))
    saved = tf.saved_model.load(str(tmp_path))
    for one in (policy, saved):
        assert set(np.unique(one.action(steps(300)).action - spec.minimum)) == {0, 1, 2}
    assert "acts differently" in said["action_minimum"].reason
    if spec is SCALAR:
        taken = np.int32([-1, 0, 1])
        live, loaded = (one.distribution(steps(3), ()).action for one in (policy, saved))
        np.testing.assert_allclose(live.log_prob(taken), loaded.log_prob(taken), rtol=1e-5)
        assert type(loaded).__module__.startswith("tensorflow_probability")


def test_actions_from_0_are_left_alone(said):  # noqa: F811
    assert type(actor(FOUR).distribution(steps(1)).action).__name__ == "Categorical"
    assert not said


def test_an_old_checkpoint_restores(tmp_path):
    agents.uninstall()
    old = actor(SCALAR)
    logits = old.distribution(steps(1)).action.logits
    path = tf.train.Checkpoint(policy=old).save(tmp_path / "old")
    with agents.installed():
        new = actor(SCALAR)
        tf.train.Checkpoint(policy=new).restore(path).assert_consumed()
        assert greedy_policy.GreedyPolicy(new).action(steps(1)).action == np.argmax(logits) - 1


def test_ppo_learns_the_lowest_action():
    vector = tf.TensorSpec([3])
    agent = PPOAgent(
        STEP._replace(observation=vector),
        SCALAR,
        tf.keras.optimizers.SGD(0.5),
        ActorDistributionNetwork(vector, SCALAR, fc_layer_params=None),
        ValueNetwork(vector, fc_layer_params=None),
        num_epochs=1,
        normalize_observations=False,
    )
    for _ in range(3):
        agent.train(one_step_episodes(agent, lambda taken: tf.cast(taken == -1, tf.float32), 256))
    assert agent.policy.action(steps(1)._replace(observation=tf.ones([1, 3]))).action == -1
