"""Small agents and experience for the tests of errors in training."""

import re

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.agents.dqn import dqn_agent
from tf_agents.networks import q_network
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import time_step

from tfspecs import agents

OBSERVATION = {"position": tf.TensorSpec([3]), "speed": tf.TensorSpec([3])}
TIME_STEP = time_step.time_step_spec(OBSERVATION)
ACTION = BoundedTensorSpec([], tf.int32, 0, 1)


def network_options():
    return {"preprocessing_combiner": tf.keras.layers.Concatenate(), "fc_layer_params": (4,)}


def agent_options():
    return {
        "optimizer": tf.compat.v1.train.GradientDescentOptimizer(0.01),
        "train_step_counter": tf.Variable(0, dtype=tf.int64),
    }


def dqn(**options):
    network = q_network.QNetwork(OBSERVATION, ACTION, **network_options())
    return dqn_agent.DqnAgent(TIME_STEP, ACTION, network, **agent_options(), **options)


def zeros(specs, *outer):
    return tf.nest.map_structure(lambda s: tf.zeros([*outer, *s.shape], s.dtype), specs)


def arrays(specs, *outer):
    return tf.nest.map_structure(np.array, zeros(specs, *outer))


def explained(call, *words):
    """The message under `install()`, of an error of the class that TF-Agents alone raises."""
    with pytest.raises(Exception) as stock:
        call()
    # Gin makes a subclass of an error's class that has the same name.
    cls = [c for c in type(stock.value).__mro__ if c.__name__ == type(stock.value).__name__][-1]
    with agents.installed(), pytest.raises(cls) as caught:
        call()
    message = str(caught.value)
    assert [word for word in words if word not in message] == [], message
    assert not re.search(r"Tensor(Spec|Shape)\(.*Tensor(Spec|Shape)\(", message), message
    return message
