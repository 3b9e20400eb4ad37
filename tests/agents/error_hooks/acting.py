"""Environments and policies for the tests of errors in acting."""

import numpy as np
import tensorflow as tf
from tf_agents.environments import py_environment
from tf_agents.networks import q_network, q_rnn_network
from tf_agents.policies import greedy_policy, q_policy
from tf_agents.specs import array_spec, tensor_spec
from tf_agents.trajectories import time_step as ts

OBSERVATION = {"position": array_spec.ArraySpec([3], np.float32)}
ACTION = array_spec.BoundedArraySpec([], np.int32, 0, 1)


def observed(*shape, dtype=np.float32, key="position"):
    return {key: np.zeros(shape or 3, dtype)}


class Game(py_environment.PyEnvironment):
    """Always shows one observation, and ends after two steps."""

    def __init__(self, observation=None, spec=OBSERVATION, action_spec=ACTION):
        super().__init__(handle_auto_reset=True)
        self.observation = observed() if observation is None else observation
        self._spec, self._action_spec = spec, action_spec

    def observation_spec(self):
        return self._spec

    def action_spec(self):
        return self._action_spec

    def _reset(self):
        self._count = 0
        return ts.restart(self.observation)

    def _step(self, action):
        self._count += 1
        finish = ts.termination if self._count == 2 else ts.transition
        return finish(self.observation, self.reward(action))

    def reward(self, action):
        return [0.0, 1.0][action] if self._action_spec is ACTION else 0.0


def make_policy(recurrent=False):
    observation, action = tensor_spec.from_spec((OBSERVATION, ACTION))
    options = {"preprocessing_combiner": tf.keras.layers.Lambda(lambda x: x["position"])}
    if recurrent:
        sizes = {"lstm_size": (2,), "input_fc_layer_params": None, "output_fc_layer_params": None}
        network = q_rnn_network.QRnnNetwork(observation, action, **sizes, **options)
    else:
        network = q_network.QNetwork(observation, action, fc_layer_params=(2,), **options)
    policy = q_policy.QPolicy(ts.time_step_spec(observation), action, network)
    return greedy_policy.GreedyPolicy(policy)
