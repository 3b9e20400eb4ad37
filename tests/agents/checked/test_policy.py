import inspect

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.networks.q_rnn_network import QRnnNetwork
from tf_agents.policies.greedy_policy import GreedyPolicy
from tf_agents.policies.py_tf_eager_policy import PyTFEagerPolicy as Original
from tf_agents.policies.q_policy import QPolicy
from tf_agents.trajectories import time_step

import tfspecs
from tests.support import B, S, assert_same
from tfspecs import SpecError
from tfspecs.agents import PyTFEagerPolicy

STEPS = time_step.time_step_spec({"b": S([2]), "a": S([3])})
ACTIONS = B([], tf.int32, 0, 9)


@pytest.fixture(scope="module")
def policy():
    network = QRnnNetwork(
        STEPS.observation,
        ACTIONS,
        preprocessing_layers={key: tf.keras.layers.Dense(2) for key in STEPS.observation},
        preprocessing_combiner=tf.keras.layers.Concatenate(),
        lstm_size=(4,),
    )
    return QPolicy(STEPS, ACTIONS, network, emit_log_probability=True)


def step(seed, outer=()):
    values = tfspecs.sample(tfspecs.to_array_spec(STEPS), outer, seed=seed)
    return values._replace(step_type=np.full(outer, seed % 3 > 0, np.int32))


def run(wrapper, outer, seed):
    state, results = wrapper.get_initial_state(outer[0] if outer else 1), []
    for index in range(5):
        results.append(wrapper.action(step(index, outer), state, seed))
        state = results[-1].state
    return results


def assert_close(actual, expected):
    tf.nest.assert_same_structure(actual, expected)
    for found, wanted in zip(*map(tf.nest.flatten, (actual, expected))):
        assert (type(found), found.shape, found.dtype) == (type(wanted), wanted.shape, wanted.dtype)
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_the_arguments_are_the_originals():
    names = list(inspect.signature(PyTFEagerPolicy).parameters)
    assert names == ["policy", "use_tf_function", "batch_time_steps", "jit_compile"]


@pytest.mark.parametrize("use_tf_function", [False, True])
@pytest.mark.parametrize("outer", [(), (3,)])
def test_the_same_seeded_actions(policy, use_tf_function, outer):
    results = []
    for cls in (Original, PyTFEagerPolicy):
        tf.random.set_seed(1)
        results.append(run(cls(policy, use_tf_function, not outer), outer, seed=5))
    assert_close(results[1], results[0])


def test_xla_and_changing_batch_sizes(policy):
    greedy = GreedyPolicy(policy)
    ours, theirs = (
        PyTFEagerPolicy(greedy, batch_time_steps=False, jit_compile=True),
        Original(greedy, False, False),
    )
    for size in (2, 3, 4):
        assert_close(run(ours, (size,), None), run(theirs, (size,), None))
    assert len(ours._calls._traced_functions) == 2


def test_batches_extra_keys_default_state_and_new_weights(policy):
    wrapper = PyTFEagerPolicy(GreedyPolicy(policy), use_tf_function=True)
    assert wrapper.action(step(1, (4,)), wrapper.get_initial_state(4)).action.shape == (4,)
    wide = tfspecs.set_in(step(1), "observation/debug", "text")
    state = wrapper.get_initial_state()
    assert_same(wrapper.action(wide, state), wrapper.action(step(1), state))
    bias = policy.variables()[-1]
    bias.assign_add(100 * tf.one_hot(7, 10))
    assert wrapper.action(step(1), state).action == 7
    bias.assign_sub(100 * tf.one_hot(7, 10))


@pytest.mark.parametrize("use_tf_function", [False, True])
def test_mistakes_name_the_leaf(policy, use_tf_function):
    wrapper = PyTFEagerPolicy(policy, use_tf_function)
    with pytest.raises(SpecError, match="time_step: .*\n +observation/a +dtype"):
        wrapper.action(tfspecs.set_in(step(1), "observation/a", np.zeros(3)))
    with pytest.raises(SpecError, match="policy_state: (.|\n)*get_initial_state"):
        PyTFEagerPolicy(GreedyPolicy(policy), use_tf_function).action(step(1))
    with pytest.raises(SpecError, match="policy_state: (.|\n)*batch size is 2"):
        wrapper.action(step(1), wrapper.get_initial_state(2))
