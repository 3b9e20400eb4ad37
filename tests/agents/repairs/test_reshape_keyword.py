import numpy as np
import tensorflow_probability as tfp
from tf_agents.bandits.environments import ranking_environment
from tf_agents.environments import wrappers
from tf_agents.specs import array_spec

from tests.agents.repairs.support import Recorder


def test_a_discretized_action_gets_its_shape():
    inner = Recorder(array_spec.BoundedArraySpec((2, 1), np.float32, 0, 2))
    environment = wrappers.ActionDiscretizeWrapper(inner, 3)
    environment.reset()
    environment.step(np.array([[1], [2]], np.int32))
    assert inner.action.tolist() == [[1], [2]]


def test_the_ranking_environment_steps():
    environment = ranking_environment.RankingPyEnvironment(
        lambda: np.ones(2, np.float32),
        lambda: np.ones(3, np.float32),
        num_items=4,
        num_slots=2,
        scores_weight_matrix=np.ones((3, 2)),
    )
    environment.reset()
    assert environment.step(np.array([[0, 1]], np.int32)).reward["chosen_index"].shape == (1,)


def test_the_pad_bijector_pads():
    assert tfp.bijectors.Pad(axis=[-1]).forward([1.0]).numpy().tolist() == [1, 0]
