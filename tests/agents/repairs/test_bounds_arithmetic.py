"""`maximum - minimum + 1` and its relatives, on specs that fill their dtype."""

import inspect
import pathlib
import re
import sys

import numpy as np
import pytest
import tensorflow as tf
import tf_agents
from tf_agents.agents.dqn import dqn_agent
from tf_agents.agents.ppo import ppo_actor_network
from tf_agents.bandits.networks import heteroscedastic_q_network
from tf_agents.bandits.policies import (
    bernoulli_thompson_sampling_policy,
    categorical_policy,
    greedy_reward_prediction_policy,
)
from tf_agents.environments import tf_py_environment, tf_wrappers, wrappers
from tf_agents.networks import categorical_q_network, q_network, q_rnn_network
from tf_agents.policies import categorical_q_policy, q_policy, random_tf_policy, utils
from tf_agents.specs import array_spec, tensor_spec
from tf_agents.trajectories import time_step
from tf_agents.utils import common

from tests.agents.repairs.support import Recorder
from tfspecs.agents.repairs.numpy import _precision

OBSERVATION = tf.TensorSpec([2], tf.float32)
STEP_SPEC = time_step.time_step_spec(OBSERVATION)
STEP = time_step.restart(tf.ones([3, 2]), 3)
BYTE = tensor_spec.BoundedTensorSpec((), tf.uint8, 0, 255)
BYTE_ARRAY = array_spec.BoundedArraySpec((), np.uint8, 0, 255)
FULL = pytest.mark.parametrize(
    ("spec", "count"), [(BYTE, 256), (tensor_spec.BoundedTensorSpec((), tf.int8, 0, 127), 128)]
)
TRACED = pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "autograph"])


@FULL
def test_networks_have_an_output_for_each_action(spec, count):
    plain = q_network.QNetwork(OBSERVATION, spec)
    assert plain.create_variables().shape == [count]
    assert q_rnn_network.QRnnNetwork(
        OBSERVATION, spec, lstm_size=(2,)
    ).create_variables().shape == [count]
    categorical = categorical_q_network.CategoricalQNetwork(OBSERVATION, spec, num_atoms=3)
    assert categorical.create_variables().shape == [count, 3]
    noisy = heteroscedastic_q_network.HeteroscedasticQNetwork(OBSERVATION, spec)
    assert noisy(STEP.observation)[0].q_value_logits.shape == [3, count]


@FULL
def test_agents_and_policies_count_the_actions(spec, count):
    network = q_network.QNetwork(OBSERVATION, spec)
    optimizer = tf.keras.optimizers.SGD()
    assert dqn_agent.DqnAgent(STEP_SPEC, spec, network, optimizer)._num_actions == count
    policy = q_policy.QPolicy(STEP_SPEC, spec, network)
    assert policy.distribution(STEP).action.logits.shape == [3, count]
    categorical = categorical_q_network.CategoricalQNetwork(OBSERVATION, spec, num_atoms=3)
    policy = categorical_q_policy.CategoricalQPolicy(STEP_SPEC, spec, categorical, -1.0, 1.0)
    assert policy.distribution(STEP).action.logits.shape == [3, count]


@FULL
def test_bandit_policies_count_the_actions(spec, count):
    network = q_network.QNetwork(OBSERVATION, spec)
    greedy = greedy_reward_prediction_policy.GreedyRewardPredictionPolicy(STEP_SPEC, spec, network)
    assert greedy._expected_num_actions == count
    ones = [tf.Variable(1.0)] * count
    thompson = bernoulli_thompson_sampling_policy.BernoulliThompsonSamplingPolicy
    assert thompson(STEP_SPEC, spec, ones, ones)._expected_num_actions == count
    assert categorical_policy.CategoricalPolicy(tf.ones(count), STEP_SPEC, spec).action_spec == spec


@TRACED
def test_a_random_policy_draws_every_action_with_its_probability(wrap):
    policy = random_tf_policy.RandomTFPolicy(STEP_SPEC, BYTE, emit_log_probability=True)
    step = wrap(lambda: policy.action(time_step.restart(tf.ones([9000, 2]), 9000), seed=1))()
    assert len(np.unique(step.action)) == 256
    assert step.info.log_probability[0] == np.float32(-np.log(256))


@TRACED
def test_a_sample_reaches_the_maximum(wrap):
    sample = wrap(lambda: tensor_spec.sample_spec_nest(BYTE, seed=1, outer_dims=(9000,)))()
    assert (np.min(sample), np.max(sample)) == (0, 255)


@TRACED
def test_counts_are_int64(wrap):
    spec = tensor_spec.BoundedTensorSpec((), tf.int32, 0, 2**31 - 1)
    count = wrap(lambda: tf.constant(utils.get_num_actions_from_tensor_spec(spec)))()
    assert (count.dtype, int(count)) == (tf.int64, 2**31)


@TRACED
def test_centres_are_computed_as_before(wrap):
    spec = tensor_spec.BoundedTensorSpec((), tf.float32, -0.3, 0.7)
    squashed = wrap(lambda x: ppo_actor_network.tanh_and_scale_to_spec(x, spec))(tf.zeros([]))
    assert squashed.numpy() == common.spec_means_and_magnitudes(spec)[0] == np.float32(0.19999999)


def test_wrappers_count_the_actions():
    assert BYTE_ARRAY.num_values == 256
    assert wrappers.OneHotActionWrapper(Recorder(BYTE_ARRAY)).action_spec().shape == (256,)
    environment = tf_py_environment.TFPyEnvironment(Recorder(BYTE_ARRAY))
    assert tf_wrappers.OneHotActionWrapper(environment).action_spec().shape == [256]


def test_extra_actions_fill_the_dtype_and_do_not_wrap_past_it():
    inner = tf_agents.environments.BatchedPyEnvironment([Recorder(BYTE_ARRAY.replace(maximum=250))])
    assert wrappers.ExtraDisabledActionsWrapper(inner, 5).observation_spec()[1].shape == (256,)
    with pytest.raises(ValueError, match="not within the range"):
        wrappers.ExtraDisabledActionsWrapper(inner, 6)


def test_every_module_with_such_arithmetic_is_listed():
    root = pathlib.Path(tf_agents.__file__).parent
    found = {
        ".".join(path.relative_to(root).with_suffix("").parts)
        for path in root.rglob("*.py")
        if not path.name.endswith("_test.py")
        and re.search(r"\.m(ax|in)imum\)?\s+[-+*/] \d", path.read_text())
    }
    # The last has it only in a docstring.
    assert found - {"bandits.agents.utils"} == set(_precision._MODULES)


def test_the_installed_source_and_numpy_are_unchanged():
    assert "tfspecs" not in inspect.getsource(sys.modules[q_network.__name__])
    assert (np.uint8(1) + 1).dtype == (np.uint8 if np.__version__ >= "2" else np.int64)
