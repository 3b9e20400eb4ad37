import pytest
import tensorflow as tf
from tf_agents.bandits.policies import ranking_policy

from tfspecs import agents


@pytest.mark.parametrize("name", ["CosinePenalizedPlackettLuce", "NoPenaltyPlackettLuce"])
def test_a_ranking_is_drawn_without_a_warning(caplog, name):
    with agents.installed():
        caplog.clear()
        distribution = getattr(ranking_policy, name)(
            features=tf.eye(3, batch_shape=[2]), num_slots=2, logits=tf.zeros([2, 3])
        )
        assert distribution.batch_shape == [2]
        assert distribution.sample().shape == [2, 2]
    assert "_parameter_properties" not in caplog.text
