import numpy as np
import pytest
import tensorflow as tf
from tf_agents.networks import encoding_network

from tfspecs import agents


def test_a_model_with_a_lambda_is_copied_but_still_not_loaded_from_a_file(tmp_path):
    halve = tf.keras.Sequential([tf.keras.layers.Lambda(lambda x: x / 2)])
    with agents.installed():
        network = encoding_network.EncodingNetwork(tf.TensorSpec([2]), preprocessing_layers=halve)
        np.testing.assert_array_equal(network.copy()(tf.ones([1, 2]))[0], [[0.5, 0.5]])
        halve(tf.ones([1, 2]))
        halve.save(tmp_path / "halve.keras")
        with pytest.raises(ValueError, match="safe_mode"):
            tf.keras.models.load_model(tmp_path / "halve.keras")
