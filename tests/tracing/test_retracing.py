"""TensorFlow's warning about retracing."""

import tensorflow as tf

import tfspecs


def test_several_functions_are_not_reported_as_one_that_retraces(caplog):
    def identity(x):
        return x

    for _ in range(6):
        assert tfspecs.function(tf.TensorSpec([]))(identity)(1.0) == 1
    assert "retracing" not in caplog.text
