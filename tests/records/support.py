"""Helpers for the tests of `tfspecs.records`."""

import numpy as np
import tensorflow as tf

import tfspecs
from tfspecs import records

A = tfspecs.ArraySpec
STEP = {"n": A([], np.int64), "x": A([3], np.float64)}


def step(n):
    return {"n": n, "x": np.random.default_rng(n).random(3)}


def write(path, specs, items, **options):
    with records.Writer(path, specs, **options) as writer:
        for item in items:
            writer.write(item)
    return path


def write_steps(path, numbers, **options):
    return write(path, STEP, map(step, numbers), **options)


def numbers(dataset):
    return [int(item["n"]) for item in dataset]


def plain(value):
    """A nest as lists, for comparing."""
    return tfspecs.nest.map_structure(
        lambda x: x.to_list() if isinstance(x, tf.RaggedTensor) else np.asarray(x).tolist(), value
    )


def example(**features):
    kinds = {float: "float_list", int: "int64_list", bytes: "bytes_list"}
    feature = {
        name: tf.train.Feature(**{kinds[type(row[0])]: {"value": row}})
        for name, row in features.items()
    }
    return tf.train.Example(features={"feature": feature}).SerializeToString(deterministic=True)


def write_raw(path, contents, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in contents:
            writer.write(record)
    return path
