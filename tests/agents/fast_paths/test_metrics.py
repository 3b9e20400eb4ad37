"""The Python metrics give what stock TF-Agents gives."""

import copy
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.metrics import py_metrics
from tf_agents.trajectories import Trajectory

from tests.agents.fast_paths.both_sides import attempt, same_on_both_sides
from tfspecs.agents import installed

CLASSES = [
    py_metrics.AverageReturnMetric,
    py_metrics.AverageEpisodeLengthMetric,
    py_metrics.EnvironmentSteps,
    py_metrics.NumberOfEpisodes,
]


def steps(shape, count=60, reward_shape=None):
    """Step types in any order, since a driver may start or stop anywhere."""
    random = np.random.default_rng(0)
    for _ in range(count):
        now, following = (np.asarray(random.choice([0, 1, 1, 2], shape), np.int32) for _ in "ab")
        reward = np.asarray(random.normal(size=reward_shape or shape), np.float32)
        yield Trajectory(now, reward, reward, (), following, reward, reward)


@pytest.mark.parametrize("cls", CLASSES)
@pytest.mark.parametrize("shape", [(), (1,), (3,)])
def test_results_across_a_reset_a_copy_and_a_checkpoint(cls, shape, tmp_path):
    def program():
        metric = cls()
        for index, step in enumerate(steps(shape)):
            yield metric(step), metric.result()
            if index == 15:
                metric.reset()
            if index == 30:
                metric = copy.deepcopy(metric)
            if index == 45:
                path = tf.train.Checkpoint(metric=metric).write(str(tmp_path / "metric"))
                metric = cls()
                tf.train.Checkpoint(metric=metric).read(path)

    same_on_both_sides(program)


@pytest.mark.parametrize("cls", CLASSES)
def test_unusual_steps(cls):
    def program():
        metric = cls()
        tensors = [tf.nest.map_structure(tf.constant, step) for step in steps((), 6)]
        for step in [*steps((), 6), *steps((), 6, (2,)), *steps((2,), 6), *tensors, *steps((), 6)]:
            yield attempt(metric, step), metric.result()

    same_on_both_sides(program)


@pytest.mark.parametrize("cls", CLASSES[:2])
@pytest.mark.parametrize("name", ["_batched_call", "add_to_buffer"])
def test_an_override_gets_every_step(cls, name):
    def program():
        seen = []
        metric = type("Own", (cls,), {name: lambda _, value: seen.append(value)})()
        for step in steps((), 10):
            metric(step)
        yield seen

    assert len(same_on_both_sides(program)[0]) == 10


def test_a_replaced_predicate_is_used():
    def program():
        metric = py_metrics.NumberOfEpisodes()
        with mock.patch.object(Trajectory, "is_last", lambda _: np.array([True])):
            for step in steps((), 10):
                metric(step)
        yield metric.result()

    assert same_on_both_sides(program) == [10]


def test_a_middle_step_is_not_batched():
    middle = next(steps(()))._replace(step_type=np.array(1), next_step_type=np.array(1))
    metrics = [cls() for cls in CLASSES]
    for metric in metrics:
        metric(middle)
    with installed(), mock.patch.object(py_metrics, "nest_utils", None):
        for metric in metrics:
            metric(middle)
    assert metrics[2].result() == 2
