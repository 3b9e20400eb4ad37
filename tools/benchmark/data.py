"""The nest that most rows use: a Trajectory of 13 leaves with a nested dict observation."""

import numpy as np
import tensorflow as tf
from tf_agents.trajectories import Trajectory

import tfspecs

S, B = tf.TensorSpec, tfspecs.BoundedTensorSpec
BATCH = 32

OBSERVATION = {
    "position": S([3]),
    "velocity": S([3]),
    "sensors": {"lidar": S([16]), "contact": S([4]), "imu": S([6])},
    "goal": S([2]),
}
SPEC = Trajectory(
    step_type=S([], tf.int32),
    observation=OBSERVATION,
    action=B([], tf.int64, 0, 3),
    policy_info={"log_probability": S([]), "value": S([])},
    next_step_type=S([], tf.int32),
    reward=S([]),
    discount=B([], tf.float32, 0, 1),
)


def tensors(*outer: int) -> Trajectory:
    return tfspecs.sample(SPEC, outer, seed=0)


def arrays(*outer: int) -> Trajectory:
    return tf.nest.map_structure(np.array, tensors(*outer))
