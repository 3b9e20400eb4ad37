"""Whatever comes from Keras 3 is refused with the fix, or trains and saves."""

import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf
from tf_agents import keras_layers, networks
from tf_agents.agents.dqn import dqn_agent
from tf_agents.networks import encoding_network, q_network
from tf_agents.policies import policy_saver
from tf_agents.specs import tensor_spec
from tf_agents.trajectories import time_step

from tests.agents.repairs.support import needs_keras3

pytestmark = needs_keras3

OBSERVATION = tf.TensorSpec([2], tf.float32)
ACTION = tensor_spec.BoundedTensorSpec((), tf.int32, 0, 1)
FIX = "is a Keras 3 .*from tensorflow import keras"


class Holder(tf.keras.layers.Layer):
    def __init__(self, held):
        super().__init__()
        self.held = held


class Net(networks.Network):
    def __init__(self, fill=None, fill_late=None):
        super().__init__(OBSERVATION)
        self.items, self.table, self.inner = [], {}, Holder([])
        self.fill_late = fill_late
        if fill:
            fill(self)

    def call(self, inputs, step_type=None, network_state=()):
        if self.fill_late:
            self.fill_late(self)
        return inputs, network_state


def dense():
    return keras.layers.Dense(2)


PLACES = {
    "x": lambda net: setattr(net, "x", dense()),
    "model": lambda net: setattr(net, "model", keras.Sequential([dense()])),
    "weight": lambda net: setattr(net, "weight", keras.Variable(1.0)),
    r"pair\[1\]": lambda net: setattr(net, "pair", (1, dense())),
    r"items\[0\]": lambda net: net.items.append(dense()),
    r"table\['a'\]\[0\]": lambda net: net.table.update(a=[dense()]),
    r"inner.held\[0\]": lambda net: net.inner.held.append(dense()),
    "wrapped.function": lambda net: setattr(net, "wrapped", tf.keras.layers.Lambda(dense())),
}


@pytest.mark.parametrize("when", ["fill", "fill_late"])
@pytest.mark.parametrize("path", PLACES)
def test_a_layer_is_refused_by_its_path(path, when):
    with pytest.raises(TypeError, match=f"Net: {path} {FIX}"):
        Net(**{when: PLACES[path]}).create_variables()


@pytest.mark.parametrize("weights", ["variables", "trainable_variables", "trainable_weights"])
def test_a_layer_that_is_added_after_building_is_refused(weights):
    network = Net()
    network.create_variables()
    network.items.append(dense())
    with pytest.raises(TypeError, match=FIX):
        tf.function(lambda: getattr(network, weights))()


@pytest.mark.parametrize(
    "make",
    [
        lambda: networks.Sequential([tf.keras.layers.Dense(2), dense()]),
        lambda: networks.NestMap({"a": dense()}),
        lambda: q_network.QNetwork(OBSERVATION, ACTION, preprocessing_layers=dense()),
        lambda: encoding_network.EncodingNetwork(
            [OBSERVATION] * 2, preprocessing_combiner=keras.layers.Concatenate()
        ),
        lambda: keras_layers.RNNWrapper(keras.layers.LSTM(2)),
        lambda: keras_layers.DynamicUnroll(keras.layers.LSTMCell(2)),
        lambda: keras_layers.SquashedOuterWrapper(dense(), 1),
        lambda: make_agent(keras.Sequential([dense()])),
        lambda: make_agent(q_network.QNetwork(OBSERVATION, ACTION), keras.optimizers.Adam()),
    ],
)
def test_an_argument_is_refused(make):
    with pytest.raises(TypeError, match=FIX):
        make()


def make_agent(network, optimizer=None):
    optimizer = optimizer or tf.keras.optimizers.Adam(0.1)
    return dqn_agent.DqnAgent(time_step.time_step_spec(OBSERVATION), ACTION, network, optimizer)


def test_initializers_regularizers_and_activations_train_and_save(tmp_path):
    layer = tf.keras.layers.Dense(
        2,
        activation=keras.activations.tanh,
        kernel_initializer=keras.initializers.HeNormal(seed=0),
        kernel_regularizer=keras.regularizers.L2(),
    )
    agent = make_agent(networks.Sequential([layer], OBSERVATION))
    before = layer.kernel.numpy()
    experience = tf.nest.map_structure(
        lambda spec: tf.ones([4, 2, *spec.shape], spec.dtype), agent.collect_data_spec
    )
    tf.function(agent.train)(experience)
    assert np.all(layer.kernel.numpy() != before)
    policy_saver.PolicySaver(agent.policy).save(str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    assert np.array_equal(loaded.model_variables[0], layer.kernel)


def test_signatures_are_kept():
    assert next(iter(inspect.signature(networks.Network).parameters)) == "input_tensor_spec"
    assert "q_network" in inspect.signature(dqn_agent.DqnAgent).parameters
    assert "q_network" in inspect.signature(dqn_agent.DdqnAgent).parameters
