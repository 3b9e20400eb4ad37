"""`install(trace_policies=True)`, and `TFPolicy.action` without it."""

import gc
import random
import weakref

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.policies.policy_saver import PolicySaver
from tf_agents.policies.py_tf_eager_policy import PyTFEagerPolicy
from tf_agents.policies.tf_policy import TFPolicy

from tests.agents.fast_paths.both_sides import attempt, exactly
from tests.agents.fast_paths.policies import Recurrent, Stateless, episode, step, tensor_step
from tfspecs import agents


def same_when_traced(program):
    expected = [exactly(value) for value in program()]
    with agents.installed(trace_policies=True):
        assert [exactly(value) for value in program()] == expected


def act(policy, count=4, size=1):
    return list(episode(policy, [tensor_step(n, size) for n in range(count)], size))


def test_a_policy_with_an_effect_is_not_traced_unless_asked():
    with agents.installed():
        policy = Recurrent()
        act(policy, 30)
    assert policy.runs == [True] * 30


def test_the_second_call_of_each_shape_is_traced_and_gives_the_same():
    policies = []

    def program():
        policies.append(policy := Recurrent())
        for size in (1, 3, 1):
            yield from act(policy, size=size)
            policy.weight.assign_add(1.0)
            gc.collect()

    same_when_traced(program)
    assert policies[1].runs == [True, False, True, False]


@pytest.mark.parametrize("wrapper", [PyTFEagerPolicy, agents.PyTFEagerPolicy])
def test_an_untraced_wrapper_is_traced(wrapper):
    policies = []

    def program():
        policies.append(Recurrent())
        yield from episode(wrapper(policies[-1]), map(step, range(5)))

    same_when_traced(program)
    assert policies[1].runs == [True, False]


class Counting(Stateless):
    count = 0

    def _action(self, time_step, policy_state, seed=None):
        self.count += 1
        return (
            super()._action(time_step, policy_state)._replace(action=tf.fill([1], 0.5 + self.count))
        )


class Wrapping(TFPolicy):
    def __init__(self, inner):
        super().__init__(
            inner.time_step_spec, inner.action_spec, inner.policy_state_spec, inner.info_spec
        )
        self.inner = inner

    def _action(self, time_step, policy_state, seed=None):
        return self.inner.action(time_step, policy_state)


class Branching(Stateless):
    def _action(self, time_step, policy_state, seed=None):
        result = super()._action(time_step, policy_state)
        if result.action[0] > 1:
            result = result._replace(action=-result.action)
        return result


@pytest.mark.parametrize(
    "make",
    [
        lambda: Stateless(lambda a: tf.constant(a.numpy() + 1)),
        lambda: Branching(tf.identity),
        lambda: Counting(tf.identity),
        lambda: Wrapping(Counting(tf.identity)),
        lambda: Stateless(lambda a: a if tf.executing_eagerly() else tf.gather(a, tf.size(a))),
    ],
    ids=["numpy", "if", "attribute", "inner attribute", "graph error"],
)
def test_a_policy_that_a_graph_cannot_follow_runs_eagerly(make):
    same_when_traced(lambda: act(make(), 5))


@pytest.mark.parametrize("library", [random, np.random])
def test_a_policy_that_draws_in_python_runs_eagerly(library):
    def program():
        library.seed(0)
        return act(Stateless(lambda a: a + library.random()))

    same_when_traced(program)


def test_assignments_tapes_seeds_and_errors_are_noticed():
    def program():
        inner = Recurrent()
        policy = Wrapping(inner)
        for scale in (1.0, 2.0):
            inner.scale = scale
            yield from act(policy)
        with tf.GradientTape() as tape:
            action = act(policy)[-1].action
        yield tape.gradient(action, inner.weight)
        noisy = Recurrent(noise=1.0)
        tf.random.set_seed(0)
        for _ in range(3):
            yield noisy.action(tensor_step(1), noisy.get_initial_state(1), seed=5)
        strict = Stateless(lambda a: tf.debugging.check_numerics(a, ""))
        for number in (1, 2, np.nan, 3):
            yield attempt(strict.action, tensor_step(number))
        yield attempt(strict.action, tensor_step(1)._replace(observation=tf.zeros([1])))

    same_when_traced(program)


def test_set_seed_repeats_or_changes_the_stream():
    with agents.installed(trace_policies=True):
        policy, streams = Recurrent(noise=1.0), []
        for seed in (1, 2, 1):
            tf.random.set_seed(seed)
            streams.append([result.action.numpy().tolist() for result in act(policy)])
    assert streams[0] == streams[2]
    assert all(first != second for first, second in zip(streams[0], streams[1]))


def test_no_two_traces_of_a_seeded_program_draw_the_same_numbers():
    tf.random.set_seed(0)
    with agents.installed(trace_policies=True):
        first, second = (Stateless(lambda a: tf.random.uniform([1])) for _ in range(2))
        steps = act(first) + act(second)
        first.epsilon = 0.5  # It is traced again.
        steps += act(first)
    assert len({float(result.action[0]) for result in steps}) == len(steps)


@pytest.mark.parametrize("has_effect", [True, False])
def test_other_values_than_its_attributes_are_frozen_only_in_a_policy_that_is_not_safe(has_effect):
    settings = {"offset": 1.0}
    with agents.installed(trace_policies=True):
        note = print if has_effect else abs
        policy = Stateless(lambda a: (note(0), a + settings["offset"])[1])
        act(policy)
        settings["offset"] = 2.0
        assert policy.action(tensor_step(0)).action == 2 - has_effect
    assert policy.action(tensor_step(0)).action == 2


def test_a_policy_that_keeps_changing_stops_being_traced():
    with agents.installed(trace_policies=True):
        policy = Recurrent()
        for scale in range(12):
            policy.scale = float(scale)
            act(policy, 2)
    assert policy.runs.count(False) == 8


def test_a_traced_policy_is_unchanged_and_can_be_saved_and_freed(tmp_path):
    with agents.installed(trace_policies=True):
        policy = Recurrent()
        names = set(vars(policy))
        expected = act(policy)
        assert set(vars(policy)) == names
        PolicySaver(policy).save(str(tmp_path))
        found = act(tf.saved_model.load(str(tmp_path)))
        assert exactly(found[-1].action) == exactly(expected[-1].action)
        act(policy := Recurrent())
        reference = weakref.ref(policy)
        del policy
        gc.collect()
        assert reference() is None


@pytest.mark.parametrize("trace_policies", [False, True])
def test_autograph_still_reaches_the_code_of_a_policy(trace_policies):
    with agents.installed(trace_policies=trace_policies):
        action = tf.function(Branching(tf.identity).action)
        assert [float(action(tensor_step(n)).action[0]) for n in (1, 3)] == [1, -3]
