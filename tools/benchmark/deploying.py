"""A function from `load_function`, beside the one that was exported and TensorFlow's loader."""

import functools
import tempfile
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

import tfspecs
from tools.benchmark.timing import Peer, Row

call = functools.partial
SPEC = {"position": tf.TensorSpec([3]), "sensors": {"lidar": tf.TensorSpec([16])}}


def rows() -> Iterator[Row]:
    hidden, last = tf.keras.layers.Dense(64, "relu"), tf.keras.layers.Dense(4)

    @tfspecs.function(SPEC, tf.TensorSpec([]))
    def act(observation, temperature, greedy=False):
        logits = last(hidden(tf.concat(tf.nest.flatten(observation), 1)))
        if greedy:
            return tf.argmax(logits, 1)
        return tf.random.categorical(logits / tf.reshape(temperature, [-1, 1]), 1)[:, 0]

    with tempfile.TemporaryDirectory() as folder:
        tfspecs.export(act, folder)
        loaded, plain = tfspecs.load_function(folder), tf.saved_model.load(folder)
    for label, outer, greedy in [
        ("one step", [], False),
        ("a batch and a scalar", [32], False),
        ("`greedy=True`", [32], True),
        ("`[B, T]`", [8, 4], False),
    ]:
        args = (tf.nest.map_structure(np.array, tfspecs.sample(SPEC, outer, seed=0)), 0.5, greedy)
        peers = [Peer("the original", call(act, *args), 0.95)]
        if len(outer) == 1:
            peers.append(Peer("`tf.saved_model.load`", call(plain, *args)))
        yield Row(f"`load_function`, {label}", call(loaded, *args), peers)
