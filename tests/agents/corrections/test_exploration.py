"""The exploration policies beside their distributions.

Choices of design: Ornstein-Uhlenbeck noise goes on from one episode into the next. A policy that
adds noise passes on the `info` of the one that it wraps. Thompson sampling and Boltzmann-Gumbel
exploration have no `log_probability` in closed form, and give 0.
"""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.networks import categorical_q_network, normal_projection_network
from tf_agents.policies import (
    PolicySaver,
    boltzmann_policy,
    categorical_q_policy,
    fixed_policy,
    gaussian_policy,
    greedy_policy,
    ou_noise_policy,
    py_epsilon_greedy_policy,
    py_tf_eager_policy,
    random_py_policy,
    random_tf_policy,
)
from tf_agents.policies.epsilon_greedy_policy import EpsilonGreedyPolicy
from tf_agents.specs import BoundedTensorSpec, tensor_spec

from tests.agents.corrections import value_reference as reference
from tests.agents.corrections.value_support import (
    FOUR,
    MASKED_STEP,
    STEP,
    VECTOR,
    masked_q_policy,
    masked_steps,
    said,  # noqa: F401
    split,
    steps,
    still,
)
from tfspecs import agents
from tfspecs.agents.fast_paths.tracing._tally import tallies

NOISES = [gaussian_policy.GaussianPolicy, ou_noise_policy.OUNoisePolicy]


def assert_follows(step, probabilities, minimum=0):
    taken = np.asarray(step.action) - minimum
    expected = probabilities[np.arange(len(taken)), taken]
    np.testing.assert_allclose(np.exp(step.info.log_probability), expected, rtol=1e-4)
    np.testing.assert_allclose(np.bincount(taken) / len(taken), probabilities.mean(0), atol=0.03)


@pytest.mark.parametrize("shape", [(), (2,)])
@pytest.mark.parametrize("wrap", [lambda function: function, tf.function])
def test_each_row_has_noise_of_its_own(wrap, shape):
    gaussian = wrap(gaussian_policy.GaussianPolicy(still(shape), 2.0).action)
    np.testing.assert_allclose(np.std(gaussian(steps(4000)).action, 0), 2, rtol=0.05)
    process = wrap(ou_noise_policy.OUNoisePolicy(still(shape), 2.0, 0.25).action)
    for count in (1, 2, 3):
        variance = reference.ornstein_uhlenbeck_variance(0.25, 2.0, count)
        np.testing.assert_allclose(np.var(process(steps(4000)).action, 0), variance, rtol=0.1)
    assert [process(steps(rows)).action.shape for rows in (1, 3)] == [(1, *shape), (3, *shape)]


def test_a_graph_keeps_the_noise_of_each_row_when_the_batch_changes():
    policy = ou_noise_policy.OUNoisePolicy(still(), 1.0, 0.0)
    noise = policy.action(steps(3)).action.numpy()
    policy._ou_process._stddev = 0.0
    action = tf.function(policy.action)
    np.testing.assert_array_equal(action(steps(2)).action, noise[:2])
    np.testing.assert_array_equal(action(steps(3)).action, [*noise[:2], [0, 0]])


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("seed", [None, 3])
def test_one_row_keeps_its_numbers(noise, seed, said):  # noqa: F811
    def run():
        tf.random.set_seed(0)
        policy = noise(still())
        return policy, [policy.action(steps(1), seed=seed).action.numpy() for _ in range(2)]

    policy, corrected = run()
    agents.uninstall()
    np.testing.assert_array_equal(corrected, run()[1])
    assert not said
    assert len(np.unique(policy.action(steps(3)).action[:, 0])) == 1


@pytest.mark.parametrize("noise", NOISES)
def test_noise_is_traced_and_saved(noise, tmp_path):
    policy, tally = noise(still()), tallies[f"{noise.__name__}.action"]
    before = tally.traced_calls
    for _ in range(100):
        policy.action(steps(3))
    assert tally.traced_calls > before, tally.reason
    PolicySaver(noise(still())).save(str(tmp_path))
    assert len(np.unique(tf.saved_model.load(str(tmp_path)).action(steps(5)).action)) == 10


def test_an_old_checkpoint_of_the_noise_restores(tmp_path):
    agents.uninstall()
    old = ou_noise_policy.OUNoisePolicy(still(), 1.0, 0.0)
    noise = old.action(steps(3)).action[0]
    path = tf.train.Checkpoint(policy=old).save(tmp_path / "old")
    with agents.installed():
        new = ou_noise_policy.OUNoisePolicy(still(), 0.0, 0.0)
        status = tf.train.Checkpoint(policy=new).restore(path)
        np.testing.assert_array_equal(new.action(steps(3)).action, [noise, [0, 0], [0, 0]])
        status.assert_consumed()


@pytest.mark.parametrize(("minimum", "explored"), [(0, None), (-2, None), (-2, [0, 1, 1, 0])])
@pytest.mark.parametrize("inner", [lambda policy: policy, greedy_policy.GreedyPolicy])
def test_epsilon_greedy(inner, minimum, explored):
    best = inner(masked_q_policy(BoundedTensorSpec([], tf.int32, minimum, minimum + 3)))
    policy, batch = EpsilonGreedyPolicy(best, lambda: 0.4, explored), masked_steps(4000)
    values, mask = map(np.array, split(batch.observation))
    probabilities = reference.epsilon_greedy(values, 0.4, mask, np.array(explored or 1))
    action = tf.function(policy.action) if explored else policy.action
    assert_follows(action(batch), probabilities, minimum)


@pytest.mark.parametrize("minimum", [0, -2])
def test_boltzmann(minimum):
    best = masked_q_policy(BoundedTensorSpec([], tf.int32, minimum, minimum + 3))
    batch = masked_steps(4000)
    values, mask = map(np.array, split(batch.observation))
    step = boltzmann_policy.BoltzmannPolicy(best, 0.5).action(batch)
    assert_follows(step, reference.boltzmann(values, 0.5, mask), minimum)


def test_a_categorical_q_policy_has_its_temperature():
    network = categorical_q_network.CategoricalQNetwork(VECTOR, FOUR)

    def distribution(temperature):
        policy = categorical_q_policy.CategoricalQPolicy(
            STEP, FOUR, network, -9, 9, temperature=temperature
        )
        return policy.distribution(steps(1)).action

    values = distribution(1.0).logits.numpy()
    expected = reference.boltzmann(values, 0.01, True)
    np.testing.assert_allclose(distribution(0.01).probs_parameter(), expected, rtol=1e-4)
    assert distribution(0.0).prob(values.argmax()) == 1


def test_a_masked_random_action_of_shape_1_has_its_own_probability():
    policy = random_tf_policy.RandomTFPolicy(
        MASKED_STEP,
        BoundedTensorSpec([1], tf.int32, 2, 5),
        emit_log_probability=True,
        observation_and_action_constraint_splitter=split,
    )
    batch = masked_steps(6)
    expected = -np.log(np.sum(batch.observation["mask"], 1))
    np.testing.assert_allclose(policy.action(batch).info.log_probability, expected, rtol=1e-5)


def test_the_python_epsilon_greedy_policy_explores_by_row_and_within_the_mask():
    best = greedy_policy.GreedyPolicy(masked_q_policy())
    best = py_tf_eager_policy.PyTFEagerPolicy(best, batch_time_steps=False)
    best._info_spec = ()
    batch = tf.nest.map_structure(np.array, masked_steps(4000))
    policy = py_epsilon_greedy_policy.EpsilonGreedyPolicy(best, 0.4, random_seed=0)
    taken, (values, mask) = policy.action(batch).action, split(batch.observation)
    assert mask[np.arange(4000), taken].all()
    expected = reference.epsilon_greedy(values, 0.4, mask, 1).max(1).mean()
    assert np.mean(taken == best.action(batch).action) == pytest.approx(expected, abs=0.03)


def test_a_masked_python_policy_follows_its_seeds():
    specs = tensor_spec.to_nest_array_spec((MASKED_STEP, BoundedTensorSpec([], tf.int32, 2, 5)))
    batch = tf.nest.map_structure(np.array, masked_steps(50))

    def actions(own, given):
        policy = random_py_policy.RandomPyPolicy(
            *specs, seed=own, observation_and_action_constraint_splitter=split
        )
        return policy.action(batch, seed=given).action.numpy().tolist()

    assert actions(1, None) == actions(1, None) != actions(2, None) == actions(None, 2)
    assert batch.observation["mask"][np.arange(50), np.array(actions(1, None)) - 2].all()


@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_a_deviation_that_depends_on_the_state_has_the_shape_of_the_action(shape):
    spec = BoundedTensorSpec(shape, tf.float32, -1, 3)
    network = normal_projection_network.NormalProjectionNetwork(spec, state_dependent_std=True)
    assert network(tf.ones([5, 4]), 1)[0].sample().shape == (5, *shape)


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function])
def test_a_scale_for_each_row_keeps_its_numbers(wrap, said):  # noqa: F811
    def run(scale):
        tf.random.set_seed(0)
        return wrap(gaussian_policy.GaussianPolicy(still(), scale).action)(steps(3), seed=1).action

    scales = np.float32([[0.1], [1], [2]])
    corrected = run(scales)
    assert not said
    assert len(np.unique(run(scales[:1]))) == 6
    agents.uninstall()
    np.testing.assert_array_equal(corrected, run(scales))


def test_a_subclass_keeps_its_state_in_a_seeded_call():
    class Counting(EpsilonGreedyPolicy):
        calls = 0

        def _get_epsilon(self):
            self.calls += 1
            return 0.5

    policy = Counting(masked_q_policy(), 0.5)
    policy.action(masked_steps(2), seed=1)
    assert policy.calls


@pytest.mark.parametrize("is_masked", [False, True])
def test_the_python_epsilon_greedy_policy_gives_its_probability(is_masked, said):  # noqa: F811
    best = py_tf_eager_policy.PyTFEagerPolicy(
        greedy_policy.GreedyPolicy(masked_q_policy()), batch_time_steps=False
    )
    batch = tf.nest.map_structure(np.array, masked_steps(4000))
    values, mask = split(batch.observation)
    random = None
    if not is_masked:
        random, mask[:] = (
            random_py_policy.RandomPyPolicy(best.time_step_spec, best.action_spec, seed=0),
            1,
        )
    py_epsilon_greedy_policy.EpsilonGreedyPolicy(best, 0.0, random).action(batch)
    assert not {"noise_per_row", "log_probability"} & set(said)
    policy = py_epsilon_greedy_policy.EpsilonGreedyPolicy(best, 0.4, random, random_seed=0)
    step, probabilities = policy.action(batch), reference.epsilon_greedy(values, 0.4, mask, 1)
    assert_follows(step, probabilities)
    assert np.mean(step.action == probabilities.argmax(1)) == pytest.approx(
        probabilities.max(1).mean(), abs=0.03
    )
    best = py_tf_eager_policy.PyTFEagerPolicy(greedy_policy.GreedyPolicy(masked_q_policy()))
    policy = py_epsilon_greedy_policy.EpsilonGreedyPolicy(best, 0.4, random, random_seed=0)
    for _ in range(8):
        step = policy.action(tf.nest.map_structure(lambda x: x[0], batch))
        assert np.exp(step.info.log_probability) == pytest.approx(probabilities[0, step.action])


def test_a_vector_of_actions_still_explores_beside_a_splitter():
    spec = BoundedTensorSpec([2], tf.float32, 0, 1)
    best = fixed_policy.FixedPolicy(tf.zeros([2]), MASKED_STEP, spec, emit_log_probability=False)
    best._observation_and_action_constraint_splitter = split
    policy = EpsilonGreedyPolicy(greedy_policy.GreedyPolicy(best), 1.0)
    assert len(np.unique(policy.action(masked_steps(3)).action)) == 6
