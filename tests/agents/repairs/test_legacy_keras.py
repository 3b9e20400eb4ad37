"""`tf.keras` is tf-keras, whatever was imported before `install()`."""

import os

import pytest

from tests.agents.repairs.support import last_line, needs_keras3
from tests.support import run_python
from tfspecs.agents._packages._versions import has

CHECK = """
import tfspecs.agents
tfspecs.agents.install()
from tensorflow.python.eager import context
assert not context.context()._initialized

import keras as keras3, tf_keras, tensorflow as tf
import tensorflow.keras
import tensorflow.compat.v1.keras.layers as v1_layers
import tensorflow.compat.v2 as tf2
from tensorflow import keras
from tensorflow.keras import layers
from tensorflow.keras.layers import Dense
from tf_agents.networks import Network, q_network
from tf_agents.specs import BoundedTensorSpec

assert keras3.__version__.startswith("3.") and keras3.layers.Dense is not Dense
for module in keras, tensorflow.keras, tf.keras, tf2.keras, tf.compat.v1.keras, tf.compat.v2.keras:
    assert module.layers.Dense is tf_keras.layers.Dense, module
assert layers.Dense is v1_layers.Dense is Dense is tf_keras.layers.Dense
for root in tf, tf2:
    assert root.optimizers.Adam is tf_keras.optimizers.Adam
    assert root.losses.Huber is tf_keras.losses.Huber
    assert root.metrics.Mean is tf_keras.metrics.Mean
    assert root.initializers.Zeros is tf_keras.initializers.Zeros
assert tf.compat.v1.layers.Dense.__module__.startswith("tf_keras.")
assert tf.compat.v1.nn.rnn_cell.LSTMCell.__module__.startswith("tf_keras.")
assert tf.compat.v1.losses.huber_loss.__module__.startswith("tensorflow.")
assert issubclass(Network, tf_keras.layers.Layer)
network = q_network.QNetwork(tf.TensorSpec([1]), BoundedTensorSpec((), tf.uint8, 0, 255))
assert network.create_variables().shape == [256]
"""
USED_FIRST = """
import tensorflow as tf, tensorflow.compat.v2 as tf2
from tensorflow.keras import layers as early
import tensorflow_probability as tfp
tf.keras.Model, tf2.keras.Model, tf.compat.v1.keras.Model, tf.optimizers.Adam, tf2.losses.Huber
tfp.distributions.Normal
"""


@pytest.fixture
def unset(monkeypatch):
    monkeypatch.delenv("TF_USE_LEGACY_KERAS")


@needs_keras3
@pytest.mark.parametrize(
    ("before", "warned"),
    [
        ("", False),
        ("from tensorflow import keras as early", False),
        (USED_FIRST, True),
        ("import os; os.environ['TF_USE_LEGACY_KERAS'] = '1'; import tf_agents", False),
    ],
    ids=["nothing", "tensorflow", "tf.keras", "tf_agents"],
)
def test_every_name_is_tf_keras(unset, before, warned):
    result = run_python("-c", before + CHECK)
    assert result.returncode == 0, result.stderr[-3000:]
    assert ("stays Keras 3: __main__.early. Call tfspecs" in result.stderr) == warned
    assert ("stays Keras 3" in result.stderr) == warned


@needs_keras3
def test_after_tf_agents_has_taken_keras_3_it_is_too_late(unset):
    line = last_line("""
        import contextlib, os, tfspecs.agents
        with contextlib.suppress(AttributeError):
            import tf_agents
        try:
            tfspecs.agents.install()
        except ImportError as error:
            print(os.environ.get("TF_USE_LEGACY_KERAS"), error)
    """)
    assert line.startswith("None it is too late")
    assert "Call tfspecs.agents.install() before" in line


def test_the_variable_is_set_only_where_it_is_needed():
    assert ("TF_USE_LEGACY_KERAS" in os.environ) == has("keras>=3")
