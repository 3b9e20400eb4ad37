"""The helpers for time steps and trajectories, `PyDriver` and `Actor`."""

import itertools
import pickle

import numpy as np
import pytest
import tensorflow as tf
from tf_agents import trajectories
from tf_agents.drivers.py_driver import PyDriver
from tf_agents.environments.batched_py_environment import BatchedPyEnvironment
from tf_agents.environments.test_envs import CountingEnv
from tf_agents.policies.random_py_policy import RandomPyPolicy
from tf_agents.train.actor import Actor
from tf_agents.trajectories import restart, termination, transition, truncation

from tests.agents.fast_paths.both_sides import attempt, exactly, same_on_both_sides
from tfspecs import agents


def test_time_steps_are_the_same():
    def program():
        observations = [np.zeros(2), 1, {"b": np.ones(1), "a": 2.0}, tf.zeros([2]), (), "text"]
        rewards = [1, 0.1, True, np.float64(2), np.ones(2), np.inf, np.nan, None, {"r": 1}, [1, 2]]
        for observation, reward in itertools.product(observations, [*rewards, tf.constant(1.0)]):
            yield attempt(termination, observation, reward)
            for make, discount in itertools.product((transition, truncation), (0.5, np.nan)):
                yield attempt(make, observation, reward, discount)
        for observation, size in itertools.product(observations, (None, 2)):
            yield attempt(restart, observation, size)

    same_on_both_sides(program)


def test_predicates_and_trajectories_are_the_same():
    def program():
        for kind in (0, np.int32(1), np.array(2), np.arange(3), tf.constant(2), tf.Variable(1)):
            step = trajectories.TimeStep(kind, 0.0, 1.0, ())
            yield step.is_first(), step.is_mid(), step.is_last()
            one = trajectories.from_transition(step, trajectories.PolicyStep(), step)
            yield one.is_first(), one.is_mid(), one.is_last(), one.is_boundary()
        for value in (1.0, np.ones(2), {"a": [1, 2]}, tf.ones([2])):
            yield trajectories.first(value, value, (), value, 1.0)
        yield trajectories.trajectory.from_episode(np.ones(3), np.ones(3), (), np.ones(3))
        yield tf.function(lambda x: transition(x, x).is_last())(tf.ones([2]))

    same_on_both_sides(program)


def test_a_name_that_was_imported_earlier_pickles_and_shares_no_array():
    with agents.installed():
        assert pickle.loads(pickle.dumps(restart)) is trajectories.time_step.restart
        restart(1.0).discount[...] = 0
        assert restart(1.0).discount == 1
    assert trajectories.time_step.tf is tf


def parts(size=None):
    environment = CountingEnv(steps_per_episode=3)
    if size:
        environment = BatchedPyEnvironment([CountingEnv(n + 2) for n in range(size)], False)
    specs = environment.time_step_spec(), environment.action_spec()
    return environment, RandomPyPolicy(*specs, seed=1)


@pytest.mark.parametrize("size", [None, 2])
@pytest.mark.parametrize(
    "limits",
    [{"max_steps": 7}, {"max_episodes": 2}, {"max_episodes": 2, "end_episode_on_boundary": False}],
)
def test_a_driver_stops_at_the_same_step(size, limits):
    def program():
        (environment, policy), seen = parts(size), []
        driver = PyDriver(environment, policy, [seen.append], [seen.append], **limits)
        yield driver.run(environment.reset())
        yield seen

    same_on_both_sides(program)


class Recording(Actor):
    def write_metric_summaries(self):
        self.written.append(self.train_step.numpy())


@pytest.mark.parametrize(
    ("start", "dtype", "interval"),
    [
        (0, tf.int64, 3),
        (0, tf.int32, 3),
        (2**40, tf.int64, 3),
        (0, tf.float32, 2.5),
        (0, tf.int64, 2.5),
        (0, tf.int64, 0),
    ],
)
def test_an_actor_writes_summaries_at_the_same_steps(tmp_path, start, dtype, interval):
    def program():
        counter = tf.Variable(start, dtype=dtype)
        actor = Recording(
            *parts(), counter, steps_per_run=1, summary_dir=str(tmp_path), summary_interval=interval
        )
        actor.written = []
        for change in (0, 1, 1, 1, 5, -4, 1, 6):
            counter.assign_add(change)
            yield attempt(actor.run), actor._last_summary, actor._time_step
        yield actor.written

    same_on_both_sides(program)


def test_an_actor_made_under_install_runs_afterwards():
    seen = []
    with agents.installed():
        run = Actor(*parts(), tf.Variable(0), steps_per_run=1, observers=[seen.append]).run
        run()
    run()
    assert exactly([one.step_type for one in seen]) == exactly(
        [np.array(n, np.int32) for n in (0, 1)]
    )
