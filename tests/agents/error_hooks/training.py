"""Small agents and experience for the tests of errors in training."""

import numpy as np
import tensorflow as tf
from tf_agents.agents.categorical_dqn import categorical_dqn_agent
from tf_agents.agents.dqn import dqn_agent
from tf_agents.networks import categorical_q_network, q_network
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import time_step

OBSERVATION = {"position": tf.TensorSpec([3]), "speed": tf.TensorSpec([3])}
TIME_STEP = time_step.time_step_spec(OBSERVATION)
ACTION = BoundedTensorSpec([], tf.int32, 0, 1)


def network_options():
    return {
        "preprocessing_layers": {key: tf.keras.layers.Flatten() for key in OBSERVATION},
        "preprocessing_combiner": tf.keras.layers.Concatenate(),
        "fc_layer_params": (4,),
    }


def agent_options():
    return {
        "optimizer": tf.compat.v1.train.GradientDescentOptimizer(0.01),
        "train_step_counter": tf.Variable(0, dtype=tf.int64),
    }


def dqn(**options):
    network = q_network.QNetwork(OBSERVATION, ACTION, **network_options())
    return dqn_agent.DqnAgent(TIME_STEP, ACTION, network, **agent_options(), **options)


def categorical(**options):
    network = categorical_q_network.CategoricalQNetwork(OBSERVATION, ACTION, **network_options())
    return categorical_dqn_agent.CategoricalDqnAgent(
        TIME_STEP, ACTION, network, **agent_options(), **options
    )


def zeros(specs, *outer):
    return tf.nest.map_structure(lambda s: tf.zeros([*outer, *s.shape], s.dtype), specs)


def arrays(specs, *outer):
    return tf.nest.map_structure(np.array, zeros(specs, *outer))
