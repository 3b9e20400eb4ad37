import pytest
import tensorflow as tf
from tf_agents.networks import actor_distribution_network
from tf_agents.specs import tensor_spec


@pytest.mark.parametrize(("dtype", "maximum"), [(tf.int32, 2), (tf.uint8, 255)])
def test_an_actor_has_a_logit_for_each_action(dtype, maximum):
    actions = tensor_spec.BoundedTensorSpec([2], dtype, 0, maximum)
    actor = actor_distribution_network.ActorDistributionNetwork(tf.TensorSpec([3]), actions)
    assert actor(tf.ones([1, 3]), (), ())[0].logits.shape == [1, 2, maximum + 1]
