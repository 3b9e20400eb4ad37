"""Our PyTFEagerPolicy beside TF-Agents', on the same calls."""

import collections
import copy
import types

import gin
import numpy as np
import pytest
import tensorflow as tf
from tf_agents.drivers.py_driver import PyDriver
from tf_agents.environments.random_py_environment import RandomPyEnvironment
from tf_agents.networks.q_rnn_network import QRnnNetwork
from tf_agents.policies.greedy_policy import GreedyPolicy
from tf_agents.policies.policy_saver import PolicySaver
from tf_agents.policies.py_tf_eager_policy import PyTFEagerPolicy as Original
from tf_agents.policies.q_policy import QPolicy
from tf_agents.policies.random_tf_policy import RandomTFPolicy
from tf_agents.policies.tf_policy import TFPolicy
from tf_agents.trajectories import time_step as ts
from tf_agents.trajectories.policy_step import PolicyStep

import tfspecs
from tests.support import B, S
from tfspecs import SpecError
from tfspecs.agents import PyTFEagerPolicy

STEPS = ts.time_step_spec(S([2]))
ONES = np.ones(2, np.float32)
both_modes = pytest.mark.parametrize("traced", [False, True])


class Scripted(TFPolicy):
    def __init__(self, act, steps=STEPS, **options):
        super().__init__(steps, S([2]), **options)
        self._act = act

    def _action(self, time_step, policy_state, seed):
        return PolicyStep(*self._act(time_step, policy_state, seed))


class TimeStep(ts.TimeStep):
    """A user's class, which TF-Agents takes for its own because the names match."""

    __slots__ = ()
    scale = 3.0


def double(step, state, seed):
    return 2 * tf.cast(step.observation, tf.float32), state


def difference(step, state, seed):
    return step.observation - state, step.observation


def accumulate(step, state, seed):
    total = tf.cast(step.observation, tf.float32)
    if state is not None and not isinstance(state, tuple):
        total += tf.cast(state, tf.float32)
    return total, total


def assert_same_result(ours, theirs):
    tf.nest.assert_same_structure(ours, theirs)
    for found, wanted in zip(*map(tf.nest.flatten, (ours, theirs))):
        assert tf.is_tensor(found) == tf.is_tensor(wanted)
        np.testing.assert_array_equal(np.asarray(found), np.asarray(wanted), strict=True)


def random_step(rng, outer, reward_spec):
    """What TF-Agents' helpers build, from the arguments that programs give them."""

    def pick(*options):
        return options[rng.integers(len(options))]

    def numbers(shape):
        return rng.integers(9, size=shape).astype(pick(np.float32, np.float32, np.float64, int))

    observation = numbers((*outer, 2))
    reward = tf.nest.map_structure(lambda spec: numbers((*outer, *spec.shape)), reward_spec)
    if rng.random() < 0.2:
        observation, reward = tf.nest.map_structure(tf.constant, (observation, reward))
    elif isinstance(reward_spec, S) and rng.random() < 0.2:
        reward = 1.5
    dims = pick(None, list(outer) or None)
    discount = pick(0.5, np.float64(0.25), np.full(outer, 0.5))
    start_spec = None if tf.is_tensor(observation) else pick(None, reward_spec)
    step = pick(
        lambda: ts.restart(observation, pick(None, *outer), start_spec),
        lambda: ts.transition(observation, reward, discount, dims),
        lambda: ts.truncation(observation, reward, discount, dims),
        lambda: ts.termination(observation, reward, dims),
        lambda: ts.TimeStep(1, reward, 0.5, observation),
    )()
    return TimeStep(*step) if rng.random() < 0.2 else step


POLICIES = {
    "stateless": lambda steps: Scripted(double, steps),
    "unchecked": lambda steps: Scripted(double, steps, validate_args=False),
    "recurrent": lambda steps: Scripted(accumulate, steps, policy_state_spec=S([2])),
    "never reset": lambda steps: Scripted(
        accumulate, steps, policy_state_spec=S([2]), automatic_state_reset=False
    ),
}


@both_modes
@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("reward_spec", [S([]), {"a": S([]), "b": S([3])}, S([3])])
def test_what_the_original_takes_gives_the_same_result(name, reward_spec, traced):
    rng, compared = np.random.default_rng(0), 0
    policy = POLICIES[name](ts.time_step_spec(S([2]), reward_spec))
    for outer in [(), (4,)]:
        ours, theirs = (cls(policy, traced, not outer) for cls in (PyTFEagerPolicy, Original))
        size = outer[0] if outer else 1
        states = [(), (), None, np.ones((1, 2), np.float32), np.ones((size, 2)), tf.ones((size, 2))]
        for _ in range(6 if traced else 30):
            step = random_step(rng, outer, reward_spec)
            state = states[rng.integers(len(states))] if policy.policy_state_spec != () else ()
            try:
                wanted = theirs.action(step, state)
            except (TypeError, ValueError, IndexError, AttributeError, tf.errors.OpError):
                continue
            assert_same_result(ours.action(step, state), wanted)
            compared += 1
    assert compared


@both_modes
@pytest.mark.parametrize("batched", [False, True])
def test_refilling_an_array_changes_no_state_or_action(traced, batched):
    memory = np.zeros(64, np.float32)
    start = -memory.ctypes.data % 64 // 4
    array = memory[start : start + 2].reshape((1, 2) if batched else (2,))
    wrapper = PyTFEagerPolicy(Scripted(difference, policy_state_spec=S([2])), traced, not batched)
    results = [PolicyStep(state=wrapper.get_initial_state(1))]
    for value in (1, 2, 3):
        array[:] = value
        step = ts.transition(
            array, np.zeros(array.shape[:-1], np.float32), np.ones(array.shape[:-1])
        )
        results.append(wrapper.action(step, results[-1].state))
    assert [np.max(result.action) for result in results[1:]] == [1, 1, 1]
    assert [np.max(result.state) for result in results[1:]] == [1, 2, 3]


@both_modes
def test_writing_to_an_action_changes_nothing_else(traced):
    policy = Scripted(
        lambda step, *_: [step.observation] * 3, policy_state_spec=S([2]), info_spec=S([2])
    )
    wrapper, step = PyTFEagerPolicy(policy, traced), ts.restart(ONES.copy())
    result = wrapper.action(step, wrapper.get_initial_state())
    result.action[:] = 9
    assert np.max([result.state[0], result.info, step.observation]) == 1


@both_modes
@pytest.mark.parametrize("in_spec", [False, True])
def test_the_policy_gets_the_users_step_class(traced, in_spec):
    cls = type("Scaled", (TimeStep,), {}) if in_spec else TimeStep
    steps = cls(*STEPS) if in_spec else STEPS
    policy = Scripted(lambda step, *_: (step.scale * step.observation, ()), steps)
    step = cls(*ts.restart(ONES))
    assert_same_result(*(c(policy, traced).action(step) for c in (PyTFEagerPolicy, Original)))


def test_a_driver_starts_a_recurrent_network_with_no_state():
    actions = B([], tf.int32, 0, 9)
    policy = GreedyPolicy(QPolicy(STEPS, actions, QRnnNetwork(S([2]), actions, lstm_size=(4,))))
    runs = []
    for cls in (PyTFEagerPolicy, Original):
        env = RandomPyEnvironment(tfspecs.to_array_spec(B([2], tf.float32, -9, 9)))
        items = []
        wrapper = cls(policy, True)
        # The original fails here without a state.
        first = [wrapper.get_initial_state(1)] if cls is Original else []
        for _ in range(2):
            _, state = PyDriver(env, wrapper, [items.append], max_steps=3).run(env.reset(), *first)
        runs.append(([item.action for item in items], state))
    assert_same_result(*runs)


@both_modes
def test_a_policy_gets_back_its_own_state_whatever_its_spec_says(traced):
    def act(step, state, seed):
        return step.observation * tf.reduce_sum(state + 1), tf.concat([state, step.observation], 1)

    policy, runs = Scripted(act, policy_state_spec=S([2]), automatic_state_reset=False), []
    for cls in (PyTFEagerPolicy, Original):
        wrapper = cls(policy, traced)
        result = wrapper.action(ts.restart(ONES), wrapper.get_initial_state(1))
        runs.append(wrapper.action(ts.transition(ONES, 1.0), result.state))
    assert_same_result(*runs)


def test_a_state_of_one_makes_a_batch_a_sequence_as_in_the_original():
    def act(step, state, seed):
        totals = state[:, None] + tf.cumsum(step.observation, axis=1)
        return totals, totals[:, -1]

    policy = Scripted(act, policy_state_spec=S([2]))
    step, state = ts.restart(np.ones((3, 2), np.float32), 3), tf.zeros((1, 2))
    assert_same_result(*(cls(policy).action(step, state) for cls in (PyTFEagerPolicy, Original)))


def test_each_seed_keeps_its_stream():
    def act(step, state, seed):
        return tf.random.uniform(tf.shape(step.observation), seed=seed), ()

    calls = [(0, 1), *((seed, 2) for seed in range(1, 34)), (0, 1), (1, 3), (1, 2), (1, 4), (0, 1)]
    runs = []
    for cls in (PyTFEagerPolicy, Original):
        tf.random.set_seed(1)
        wrapper = cls(Scripted(act), True, False)
        runs.append([wrapper.action(ts.restart(tf.ones((n, 2)), n), (), s) for s, n in calls])
    assert_same_result(*runs)
    assert np.all(runs[0][0].action != runs[0][34].action)


@both_modes
def test_tensor_seeds_unknown_dims_and_results_that_are_not_tensors(traced):
    def act(step, state, seed):
        noise = tf.random.stateless_uniform([1, 2], seed)
        return noise * step.observation.shape[-1], (), np.float32([7])

    policy = Scripted(act, ts.time_step_spec(S([None])), info_spec=S([]))
    ours, theirs = (cls(policy, traced, False) for cls in (PyTFEagerPolicy, Original))
    call = ts.restart(np.ones((1, 5), np.float32), 1), (), tf.constant([1, 2])
    assert_same_result(ours.action(*call), theirs.action(*call))


@pytest.mark.parametrize("validate_args", [False, True])
@pytest.mark.parametrize("discount", [0.5, np.ones(3)])
def test_jit_compile_always_compiles(validate_args, discount):
    compiled = []

    def act(step, state, seed):
        compiled.append(tf.__internal__.get_enclosing_xla_context() is not None)
        return double(step, state, seed)

    policy = Scripted(act, validate_args=validate_args)
    wrapper = PyTFEagerPolicy(policy, batch_time_steps=False, jit_compile=True)
    for _ in range(2):
        step = ts.transition(np.ones((3, 2), np.float32), np.ones(3), discount)
        assert np.all(wrapper.action(step).action == 2)
    assert compiled == [True]


@both_modes
def test_a_subclass_may_replace_the_function(traced):
    class Counting(PyTFEagerPolicy):
        def __init__(self, *args):
            super().__init__(*args)
            self.calls, inner = [], self._policy_action_fn
            self._policy_action_fn = lambda *inputs: self.calls.append(1) or inner(*inputs)

    wrapper = Counting(Scripted(double), traced)
    assert [wrapper.action(ts.restart(ONES)).action[0] for _ in range(3)] == [2, 2, 2]
    assert len(wrapper.calls) == 3


@both_modes
def test_a_policy_of_another_class_sees_every_key(traced):
    Result = collections.namedtuple("Result", "action state info")
    policy = types.SimpleNamespace(
        time_step_spec=tfspecs.to_array_spec(ts.time_step_spec({"a": S([2])})),
        action_spec=S([2]),
        policy_state_spec=(),
        info_spec=(),
        action=lambda step, state: Result(sum(step.observation.values()), state, ()),
    )
    for observation in ({"a": ONES}, {"a": ONES, "b": ONES}):
        step = ts.restart(observation)
        assert_same_result(*(c(policy, traced).action(step) for c in (PyTFEagerPolicy, Original)))


@both_modes
def test_a_loaded_policy(tmp_path, traced):
    policy = Scripted(double)
    PolicySaver(policy).save(str(tmp_path))
    loaded = tf.saved_model.load(str(tmp_path))
    for name in ("time_step_spec", "action_spec", "policy_state_spec", "info_spec"):
        object.__setattr__(loaded, name, getattr(policy, name))
    step = ts.restart(ONES)
    assert_same_result(*(cls(loaded, traced).action(step) for cls in (PyTFEagerPolicy, Original)))


class Weighted(TFPolicy):
    def __init__(self):
        super().__init__(STEPS, S([2]))
        self.weight = tf.Variable(2.0)

    def _action(self, time_step, policy_state, seed):
        return PolicyStep(self.weight * time_step.observation)


@both_modes
def test_copies_and_their_variables(traced):
    runs = []
    for cls in (PyTFEagerPolicy, Original):
        policy, step = Weighted(), ts.restart(ONES)
        wrapper = cls(policy, traced)
        copies = [wrapper, copy.copy(wrapper), copy.deepcopy(wrapper)]
        policy.weight.assign(5.0)
        runs.append([(each.action(step), each.variables()) for each in copies])
    assert_same_result(*runs)


def test_gin_binds_the_originals_arguments():
    gin.bind_parameter("PyTFEagerPolicy.batch_time_steps", False)
    try:
        wrapper = PyTFEagerPolicy(RandomTFPolicy(STEPS, B([], tf.int32, 0, 3)))
    finally:
        gin.clear_config()
    assert tf.is_tensor(wrapper.action(ts.restart(ONES[None], 1)).action)


@pytest.mark.parametrize(
    ("spec", "observation", "state", "message"),
    [
        (S([2]), np.ones((1, 1), np.float32), tf.ones((1, 2)), "observation +shape"),
        (S([2], tf.int32), np.full((1, 2), 0.5), tf.ones((1, 2)), "observation +dtype"),
        (S([2]), ONES[None], tf.ones((1, 1)), "policy_state: (.|\n)*shape"),
        (S([2]), ONES[None], tf.ones((3, 2)), "policy_state: (.|\n)*batch size is 3"),
        (S([1]), np.ones((1, 1), np.float32), (), "policy_state: (.|\n)*get_initial_state"),
    ],
)
def test_what_the_original_gets_wrong_is_refused(spec, observation, state, message):
    def act(step, state, seed):
        total = tf.cast(tf.cast(step.observation, spec.dtype), tf.float32) + state
        return total, total

    policy = Scripted(
        act, ts.time_step_spec(spec), policy_state_spec=S([2]), automatic_state_reset=False
    )
    step = ts.termination(observation, ONES[:1])
    Original(policy, False, False).action(step, state)
    with pytest.raises(SpecError, match=message):
        PyTFEagerPolicy(policy, False, False).action(step, state)


@both_modes
@pytest.mark.parametrize("validate_args", [False, True])
def test_an_input_of_the_other_byte_order_keeps_its_values(traced, validate_args):
    scripted = Scripted(accumulate, policy_state_spec=S([2]), validate_args=validate_args)
    policy, swapped = PyTFEagerPolicy(scripted, traced), np.dtype("f4").newbyteorder()
    step = ts.transition(np.array([1, 2], swapped), 0.0)
    assert policy.action(step, np.array([[3, 4]], swapped)).action.tolist() == [4, 6]
