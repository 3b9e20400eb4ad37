"""PPO and REINFORCE beside the reference."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents import agents as tfa
from tf_agents.trajectories import TimeStep
from tf_agents.utils import common

from tests.agents.corrections import actor_critic_reference as reference
from tests.agents.corrections.actor_critic_parts import (
    ACTIONS,
    DEVIATION,
    ROWS,
    STEPS,
    WEIGHTS,
    Actor,
    Linear,
    assert_close,
    batch,
    flat,
    installed,  # noqa: F401
    still,
    tensors,
)
from tests.agents.corrections.actor_critic_reference import FIRST, LAST, MID

GAMMA, LAMBDA = 0.9, 0.7
#: With as many steps as rows, weights along the wrong axis raise no error.
cases = pytest.mark.parametrize(
    ("actions", "weights", "steps", "wrap"),
    [
        ("scalar", None, 5, None),
        ("vector", WEIGHTS["scalar"], 5, None),
        ("vector", WEIGHTS["rows"], ROWS, tf.function),
        ("nested", WEIGHTS["rows"], 4, common.function),
    ],
)


def ppo(spec, cls=tfa.PPOClipAgent, **options):
    plain = {"normalize_rewards": False, "normalize_observations": False, "num_epochs": 1}
    return cls(
        STEPS,
        spec,
        optimizer=still(),
        actor_net=Actor(spec, tfp.distributions.Normal),
        value_net=Linear(2.0),
        discount_factor=GAMMA,
        lambda_value=LAMBDA,
        **{**plain, **options},
    )


def collected(agent, experience):
    """The experience, with the info of the agent's own policy."""
    data = tensors(experience)
    steps = TimeStep(data.step_type, data.reward, data.discount, data.observation)
    return data.replace(policy_info=agent.collect_policy.distribution(steps).info)


def log_prob(experience, slope):
    mean = slope * experience.observation.sum(-1, keepdims=True)
    return reference.normal_log_prob(flat(experience.action), mean, DEVIATION).sum(-1)


def lambda_returns(experience, lambda_):
    fields = (experience.reward, experience.discount, experience.next_step_type)
    values = 2 * experience.observation.sum(-1)
    return reference.lambda_returns(*(x[:, :-1] for x in fields), values, GAMMA, lambda_)


@cases
def test_ppo(actions, weights, steps, wrap):
    experience = batch(ACTIONS[actions], steps)
    agent = ppo(ACTIONS[actions], use_gae=True, importance_ratio_clipping=0.2)
    data = collected(agent, experience)
    agent.actor_net.slope.assign(0.52)
    losses = (wrap or (lambda f: f))(agent.train)(data, weights).extra

    def mean(terms):
        terms = np.where(np.arange(steps) < steps - 1, terms, 0)
        return reference.weighted(terms, experience.step_type, weights).mean()

    values = 2 * experience.observation.sum(-1)
    returns, advantages = (
        np.pad(lambda_returns(experience, x) - values[:, :-1], [(0, 0), (0, 1)])
        for x in (1, LAMBDA)
    )
    assert_close(losses.value_estimation_loss, 0.5 * mean(returns**2))
    ratio = np.exp(log_prob(experience, 0.52) - log_prob(experience, 0.5))
    objective = reference.clipped_objective(ratio, reference.standardized(advantages), 0.2)
    assert_close(losses.policy_gradient_loss, -mean(objective))


@pytest.mark.parametrize("use_gae", [False, True])
@pytest.mark.parametrize("normalize", [False, True])
def test_the_sequences_that_a_learner_gets(use_gae, normalize):
    agent = ppo(
        ACTIONS["vector"],
        use_gae=use_gae,
        use_td_lambda_return=use_gae,
        normalize_rewards=normalize,
        reward_norm_clipping=0.25,
        compute_value_and_advantage_in_train=False,
    )
    experience = batch(ACTIONS["vector"], 7)
    data = collected(agent, experience)
    if normalize:
        agent.update_reward_normalizer(3 * data.reward)
        scaled = experience.reward / np.sqrt(9 * experience.reward.var() + 1e-3)
        experience = experience.replace(reward=np.clip(scaled, -0.25, 0.25))
    expected = lambda_returns(experience, LAMBDA if use_gae else 1)
    rows = tf.data.Dataset.from_tensor_slices(data).map(agent.preprocess_sequence)
    for result in (agent.preprocess_sequence(data), next(iter(rows.batch(ROWS)))):
        info = result.policy_info
        assert_close(info["return"][:, :-1], expected)
        assert_close((info["advantage"] + info["value_prediction"])[:, :-1], expected)
        assert_close(result.discount, experience.discount)


def test_without_its_last_step_an_episode_does_not_bootstrap_from_the_next():
    agent = ppo(ACTIONS["scalar"], compute_value_and_advantage_in_train=False)
    experience = batch(ACTIONS["scalar"], 2).replace(
        step_type=np.int32([[MID, FIRST]] * ROWS), next_step_type=np.int32([[LAST, MID]] * ROWS)
    )
    result = agent.preprocess_sequence(collected(agent, experience))
    assert_close(result.policy_info["return"][:, 0], experience.reward[:, 0])


def test_weights_for_each_step_stay_as_they_are():
    agent = ppo(ACTIONS["scalar"])
    data = collected(agent, batch(ACTIONS["scalar"], 4))
    times = tf.constant([1.0, 0, 3, 2])
    assert agent.train(data, times).loss == agent.train(data, tf.stack([times] * ROWS)).loss


def test_clipped_log_probabilities_leave_a_ratio_of_one():
    losses = []
    for limit in (0.0, 1.0):
        agent = ppo(ACTIONS["vector"], tfa.PPOAgent, log_prob_clipping=limit)
        losses.append(agent.train(collected(agent, batch(ACTIONS["vector"], 4))).loss)
    assert_close(*losses)


def test_the_kl_penalty_agent_trains_with_its_defaults():
    adaptive = {"adaptive_kl_target": 0.01, "adaptive_kl_tolerance": 0.5}
    agent = ppo(ACTIONS["scalar"], tfa.PPOKLPenaltyAgent, initial_adaptive_kl_beta=2.0, **adaptive)
    experience = batch(ACTIONS["scalar"], 4)
    data = collected(agent, experience)
    agent.actor_net.slope.assign(1.0)
    divergence = (0.5 * experience.observation.sum(-1) / DEVIATION) ** 2 / 2
    divergence[:, -1] = 0
    expected = 2 * reference.weighted(divergence, experience.step_type, None).mean()
    assert_close(agent.train(data).extra.kl_penalty_loss, expected)


@cases
def test_reinforce(actions, weights, steps, wrap):
    spec = ACTIONS[actions]
    actor = Actor(spec, tfp.distributions.Normal)
    options = {"gamma": GAMMA, "entropy_regularization": 0.1, "value_estimation_loss_coef": 1.0}
    agent = tfa.ReinforceAgent(STEPS, spec, actor, still(), Linear(2.0), **options)
    experience = batch(spec, steps)
    losses = (wrap or (lambda f: f))(agent.train)(tensors(experience), weights).extra
    ends = experience.next_step_type == LAST
    is_complete = np.cumsum(ends[:, ::-1], 1)[:, ::-1] > 0

    def total(terms):
        return reference.weighted(terms * is_complete, experience.step_type, weights).sum()

    returns = reference.episode_returns(
        experience.reward, experience.discount, experience.next_step_type, GAMMA
    )
    advantages = returns - 2 * experience.observation.sum(-1)
    objective = log_prob(experience, 0.5) * reference.standardized(advantages)
    assert_close(losses.policy_gradient_loss, -total(objective) / ends.sum())
    assert_close(losses.value_estimation_loss, total(advantages**2) / ends.sum())
    entropy = flat(experience.action).shape[-1] * np.log(DEVIATION * np.sqrt(2 * np.pi * np.e))
    assert_close(losses.entropy_regularization_loss, -0.1 * total(entropy) / ends.size)
