"""The bandit agents and policies.

Choices of design: EXP3, the mixture agents, Bernoulli Thompson sampling and the LinUCB phase of
NeuralLinUCB use no weights, which `TFAgent.train` leaves to each agent.
"""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.bandits.agents.greedy_multi_objective_neural_agent import (
    GreedyMultiObjectiveNeuralAgent,
)
from tf_agents.bandits.agents.greedy_reward_prediction_agent import GreedyRewardPredictionAgent
from tf_agents.bandits.agents.lin_ucb_agent import LinearUCBAgent
from tf_agents.bandits.agents.linear_thompson_sampling_agent import LinearThompsonSamplingAgent
from tf_agents.bandits.agents.neural_linucb_agent import NeuralLinUCBAgent
from tf_agents.bandits.multi_objective.multi_objective_scalarizer import LinearScalarizer
from tf_agents.bandits.networks.global_and_arm_feature_network import (
    create_feed_forward_common_tower_network,
)
from tf_agents.bandits.networks.heteroscedastic_q_network import HeteroscedasticQNetwork
from tf_agents.bandits.policies import bernoulli_thompson_sampling_policy as bernoulli
from tf_agents.bandits.policies import boltzmann_reward_prediction_policy as boltzmann
from tf_agents.bandits.policies.mixture_policy import MixturePolicy
from tf_agents.bandits.policies.ranking_policy import PenalizeCosineDistanceRankingPolicy
from tf_agents.policies.epsilon_greedy_policy import EpsilonGreedyPolicy
from tf_agents.policies.random_tf_policy import RandomTFPolicy
from tf_agents.specs import BoundedTensorSpec, tensor_spec
from tf_agents.specs.bandit_spec_utils import create_per_arm_observation_spec

from tests.agents.corrections.value_support import (
    FOUR,
    MASKED_STEP,
    STEP,
    identity,
    masked_steps,
    said,  # noqa: F401
    split,
    steps,
)


def thompson(spec=FOUR):
    alpha, beta = ([tf.Variable(1.0) for _ in range(4)] for _ in range(2))
    return bernoulli.BernoulliThompsonSamplingPolicy(STEP, spec, alpha, beta)


def gumbel(spec=FOUR):
    counts = [tf.Variable(1) for _ in range(4)]
    return boltzmann.BoltzmannRewardPredictionPolicy(
        STEP, spec, identity(), 1.0, 5.0, num_samples_list=counts
    )


def neural_linucb():
    optimizer = tf.keras.optimizers.SGD(0.0)
    return NeuralLinUCBAgent(STEP, FOUR, identity(), 10**9, 4, optimizer, epsilon_greedy=0.5)


SAMPLERS = {
    "masked": lambda: RandomTFPolicy(
        MASKED_STEP, FOUR, observation_and_action_constraint_splitter=split
    ),
    "stationary": lambda: RandomTFPolicy(STEP, FOUR, stationary_mask=[1, 0, 1, 1]),
    "bernoulli": thompson,
    "gumbel": gumbel,
    "linear": lambda: LinearThompsonSamplingAgent(STEP, FOUR).policy,
    "neural": lambda: neural_linucb().policy,
    "epsilon": lambda: EpsilonGreedyPolicy(thompson(), 0.5),
    "mixture": lambda: MixturePolicy(
        tfp.distributions.Categorical([0.0, 0.0]), [RandomTFPolicy(STEP, FOUR)] * 2
    ),
}


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_seed_decides_the_actions(name, said):  # noqa: F811
    policy, batch = SAMPLERS[name](), masked_steps(50) if name == "masked" else steps(50)
    policy.action(batch)
    assert "policy_seeds" not in said

    def actions(seed):
        tf.random.set_seed(None)  # It starts each seeded op anew.
        return policy.action(batch, seed=seed).action.numpy().tolist()

    assert actions(7) == actions(7) != actions(8)
    assert actions(None) != actions(None)
    assert "policy_seeds" in said


def test_a_seeded_boltzmann_policy_gives_its_probability():
    policy = boltzmann.BoltzmannRewardPredictionPolicy(
        STEP, FOUR, identity(), emit_policy_info=("log_probability",)
    )
    np.testing.assert_allclose(policy.action(steps(2), seed=1).info.log_probability, np.log(0.25))


def test_a_seed_decides_a_ranking():
    spec = create_per_arm_observation_spec(2, 2, 9)
    network = create_feed_forward_common_tower_network(spec, (), (), ())
    policy = PenalizeCosineDistanceRankingPolicy(9, 3, STEP._replace(observation=spec), network)
    batch = steps(5)._replace(observation=tensor_spec.sample_spec_nest(spec, outer_dims=[5]))
    batch = batch._replace(observation={key: tf.tanh(x) for key, x in batch.observation.items()})

    def ranking(seed):
        tf.random.set_seed(None)
        return policy.action(batch, seed=seed).action.numpy().tolist()

    assert ranking(7) == ranking(7) != ranking(8)


@pytest.mark.parametrize("make", [thompson, gumbel])
def test_arms_are_counted_from_the_minimum(make):
    policy = make(BoundedTensorSpec([], tf.int32, -2, 1))
    assert set(policy.action(steps(200)).action.numpy()) == {-2, -1, 0, 1}


def experience(agent, *outer):
    batch = tensor_spec.sample_spec_nest(agent.training_data_spec, outer_dims=outer)
    observation = tf.random.normal([*outer, 4])
    return batch._replace(observation=observation, reward=tf.random.normal(outer))


@pytest.mark.parametrize("use_eigendecomp", [False, True])
@pytest.mark.parametrize("kind", [LinearUCBAgent, LinearThompsonSamplingAgent])
def test_no_regularizer_gives_least_squares(kind, use_eigendecomp):
    info = ("predicted_rewards_mean",)
    agent = kind(
        STEP, FOUR, tikhonov_weight=0.0, use_eigendecomp=use_eigendecomp, emit_policy_info=info
    )
    actions = np.int32([0] * 8 + [1] * 2 + [2])
    batch = experience(agent, 11, 1)._replace(action=tf.constant(actions[:, None]))
    assert np.isfinite([agent.train(batch).loss for _ in range(2)]).all()
    seen, rewards = batch.observation.numpy()[:, 0], batch.reward.numpy()[:, 0]
    theta = [np.linalg.pinv(seen[actions == arm]) @ rewards[actions == arm] for arm in range(4)]
    np.testing.assert_allclose(agent.theta, theta, atol=1e-3)
    step = tf.function(agent.policy.action)(steps(2))
    np.testing.assert_allclose(step.info.predicted_rewards_mean[0], np.sum(theta, 1), atol=1e-3)
    assert kind is not LinearUCBAgent or step.action.numpy().tolist() == [3, 3]


@pytest.mark.parametrize("length", [1, 3])
@pytest.mark.parametrize(
    "make",
    [
        lambda: GreedyRewardPredictionAgent(STEP, FOUR, identity(), tf.keras.optimizers.SGD(0.0)),
        lambda: LinearUCBAgent(STEP, FOUR),
        neural_linucb,
    ],
)
def test_a_row_of_weight_0_does_not_count(make, length):
    batch = experience(make(), 3, length)
    changed = batch._replace(reward=batch.reward + np.float32([[9], [0], [0]]))
    weights = tf.constant([0.0, 1, 2])

    def loss(batch, weights):
        tf.keras.utils.set_random_seed(0)
        return make().train(batch, weights).loss

    expected = loss(batch, weights)
    for given in (weights, tf.tile(weights[:, None], [1, length])):
        np.testing.assert_allclose(loss(changed, given), expected, rtol=1e-5)


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function])
@pytest.mark.parametrize("objectives", [(), (2,)])
def test_weights_multiply_the_whole_heteroscedastic_loss(objectives, wrap):
    def network():
        return HeteroscedasticQNetwork(STEP.observation, FOUR, fc_layer_params=(3,))

    optimizer = tf.keras.optimizers.SGD(0.0)
    if objectives:
        pairs = [(network(), tf.compat.v1.losses.mean_squared_error) for _ in range(2)]
        spec = STEP._replace(reward=tf.TensorSpec(objectives))
        agent = GreedyMultiObjectiveNeuralAgent(
            spec, FOUR, LinearScalarizer([1, 1]), pairs, optimizer
        )
    else:
        agent = GreedyRewardPredictionAgent(STEP, FOUR, network(), optimizer)
    batch = experience(agent, 3, 1)._replace(reward=tf.random.normal([3, 1, *objectives]))
    rows = [tf.nest.map_structure(lambda x, row=row: x[row : row + 1], batch) for row in range(3)]
    weights = np.float32([0, 1, 5])
    expected = np.mean(weights * [agent.loss(row).loss for row in rows])
    np.testing.assert_allclose(
        wrap(agent.loss)(batch, tf.constant(weights)).loss, expected, rtol=1e-4
    )
