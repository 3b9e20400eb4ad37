"""Small policies, and what the corrections have said."""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.networks import Sequential
from tf_agents.policies import fixed_policy, q_policy
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import restart, time_step_spec

from tfspecs import agents
from tfspecs.agents.corrections import _notices

VECTOR = tf.TensorSpec([4])
STEP = time_step_spec(VECTOR)
MASKED_STEP = time_step_spec({"values": VECTOR, "mask": tf.TensorSpec([4], tf.int32)})
FOUR = BoundedTensorSpec([], tf.int32, 0, 3)


@pytest.fixture(autouse=True)
def said(monkeypatch):
    """Installs tfspecs, and gives the corrections that have spoken since."""
    monkeypatch.setattr(_notices, "reached", {})
    tf.keras.utils.set_random_seed(0)
    with agents.installed():
        yield _notices.reached


def split(observation):
    return observation["values"], observation["mask"]


def steps(rows):
    return restart(tf.ones([rows, 4]), rows)


def masked_steps(rows):
    rng = np.random.default_rng(0)
    mask = np.int32(rng.random((rows, 4)) < 0.6)
    mask[:, 1] = 1
    values = np.float32(rng.normal(size=(rows, 4)))
    return restart({"values": tf.constant(values), "mask": tf.constant(mask)}, rows)


def identity():
    layer = tf.keras.layers.Dense(4, kernel_initializer="identity")
    return Sequential([layer], input_spec=VECTOR)


def masked_q_policy(spec=FOUR):
    """Its values are in its observation."""
    return q_policy.QPolicy(MASKED_STEP, spec, identity(), True, split, False)


def still(shape=(2,)):
    spec = BoundedTensorSpec(shape, tf.float32, -50, 90)
    return fixed_policy.FixedPolicy(tf.zeros(shape), STEP, spec)
