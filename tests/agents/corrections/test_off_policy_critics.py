"""DDPG, TD3, SAC and CQL-SAC beside the reference."""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents import agents as tfa
from tf_agents.agents.ddpg.actor_rnn_network import ActorRnnNetwork
from tf_agents.agents.ddpg.critic_rnn_network import CriticRnnNetwork
from tf_agents.utils import common

from tests.agents.corrections import actor_critic_reference as reference
from tests.agents.corrections.actor_critic_parts import (
    ACTIONS,
    DEVIATION,
    OBSERVATION,
    STEPS,
    WEIGHTS,
    Actor,
    Critic,
    OneDeviationUp,
    assert_close,
    batch,
    bounds,
    flat,
    installed,  # noqa: F401
    still,
    tensors,
)
from tfspecs import agents
from tfspecs.agents.corrections import _notices

GAMMA, LOG_ALPHA, ENTROPY = 0.9, -0.5, -2.0
SHARED = {"gamma": GAMMA, "td_errors_loss_fn": tf.math.squared_difference}
SOFT = {"initial_log_alpha": LOG_ALPHA, "target_entropy": ENTROPY, **SHARED}

cases = pytest.mark.parametrize(
    ("actions", "weights", "recurrent", "wrap"),
    [
        ("scalar", "rows", False, None),
        ("scalar", "column", False, None),
        ("vector", "none", False, None),
        ("vector", "rows", False, tf.function),
        ("vector", "scalar", True, None),
        ("nested", "rows", True, common.function),
    ],
)


class Pairs:
    """A batch, and what the linear networks give for it."""

    def __init__(self, actions, weights, recurrent=False, gain=1.0):
        self.spec, self.weights, self.gain = ACTIONS[actions], WEIGHTS[weights], gain
        self.experience = batch(self.spec, 5 if recurrent else 2)
        self.now, self.next = np.s_[:, :-1], np.s_[:, 1:]
        self.taken = flat(self.experience.action)[self.now]
        self.size = self.taken.shape[-1]
        self.log_prob = self.size * reference.normal_log_prob(DEVIATION, 0, DEVIATION)

    def action(self, when):
        return 0.5 * self.experience.observation[when].sum(-1, keepdims=True) * np.ones(self.size)

    def q(self, slope, when, action):
        seen = self.experience.observation[when]
        return slope * seen.sum(-1) + self.gain * action.sum(-1) * seen[..., 0]

    def soft_value(self, when):
        values = [self.q(slope, when, self.action(when) + DEVIATION) for slope in (1, -2)]
        return reference.soft_value(*values, np.exp(LOG_ALPHA), self.log_prob)

    def mean(self, terms):
        return reference.mean_of_sums(terms, self.experience.step_type[self.now], self.weights)

    def critic_loss(self, next_value, slopes=(1, -2)):
        reward, discount = self.experience.reward[self.now], self.experience.discount[self.now]
        target = reference.td_target(reward, discount, GAMMA, next_value)
        return sum(self.mean((target - self.q(s, self.now, self.taken)) ** 2) for s in slopes)

    def train(self, agent, wrap=None):
        weights = self.weights if self.weights is None else tf.constant(self.weights)
        return (wrap or (lambda f: f))(agent.train)(tensors(self.experience), weights).extra


def twins(spec, **options):
    return {
        "critic_network": Critic(1.0, spec, **options),
        "critic_network_2": Critic(-2.0, spec, **options),
        "actor_optimizer": still(),
        "critic_optimizer": still(),
    }


def ddpg(spec, recurrent=False, cls=tfa.DdpgAgent):
    networks = Actor(spec, recurrent=recurrent), Critic(1.0, spec, recurrent=recurrent)
    return cls(STEPS, spec, *networks, still(), still(), **SHARED)


def cql(spec, **options):
    return tfa.CqlSacAgent(
        STEPS,
        spec,
        actor_network=Actor(spec, OneDeviationUp),
        alpha_optimizer=still(),
        cql_alpha=1.0,
        num_cql_samples=3,
        include_critic_entropy_term=True,
        use_lagrange_cql_alpha=False,
        **twins(spec, gain=0.0),
        **{**SOFT, **options},
    )


@cases
def test_ddpg(actions, weights, recurrent, wrap):
    pairs = Pairs(actions, weights, recurrent)
    losses = pairs.train(ddpg(pairs.spec, recurrent), wrap)
    # By design the target action is not clipped: the paper's actor keeps to its bounds itself.
    next_value = pairs.q(1, pairs.next, pairs.action(pairs.next))
    assert_close(losses.critic_loss, pairs.critic_loss(next_value, [1]))
    # By design the actor's loss is dQ/da squared for each leaf, which has the paper's gradient.
    slopes = pairs.experience.observation[pairs.now][..., 0]
    assert_close(losses.actor_loss, len(tf.nest.flatten(pairs.spec)) * pairs.mean(slopes**2))


@cases
def test_td3(actions, weights, recurrent, wrap):
    pairs = Pairs(actions, weights, recurrent)
    agent = tfa.Td3Agent(
        STEPS,
        pairs.spec,
        Actor(pairs.spec, recurrent=recurrent),
        target_policy_noise=0.0,
        **twins(pairs.spec, recurrent=recurrent),
        **SHARED,
    )
    losses = pairs.train(agent, wrap)
    action = reference.smoothed_action(pairs.action(pairs.next), 0, 0.5, *bounds(pairs.spec))
    next_value = np.minimum(*(pairs.q(slope, pairs.next, action) for slope in (1, -2)))
    assert_close(losses.critic_loss, pairs.critic_loss(next_value))
    assert_close(losses.actor_loss, pairs.mean(-pairs.q(1, pairs.now, pairs.action(pairs.now))))


def test_td3_clips_after_it_adds_noise():
    pairs = Pairs("vector", "none")
    noise = {"target_policy_noise": 1e6, "target_policy_noise_clip": 1e6}
    agent = tfa.Td3Agent(STEPS, pairs.spec, Actor(pairs.spec), **noise, **twins(pairs.spec))
    assert pairs.train(agent).critic_loss < 100


@cases
def test_sac(actions, weights, recurrent, wrap):
    pairs = Pairs(actions, weights, recurrent)
    agent = tfa.SacAgent(
        STEPS,
        pairs.spec,
        actor_network=Actor(pairs.spec, OneDeviationUp, recurrent),
        alpha_optimizer=still(),
        **twins(pairs.spec, recurrent=recurrent),
        **SOFT,
    )
    losses = pairs.train(agent, wrap)
    assert_close(losses.critic_loss, 0.5 * pairs.critic_loss(pairs.soft_value(pairs.next)))
    assert_close(losses.actor_loss, pairs.mean(-pairs.soft_value(pairs.now)))
    alpha_loss = reference.temperature_loss(LOG_ALPHA, pairs.log_prob, ENTROPY)
    assert_close(losses.alpha_loss, pairs.mean(alpha_loss))


@pytest.mark.parametrize(
    ("weights", "wrap"),
    [("none", None), ("column", None), ("scalar", common.function), ("rows", tf.function)],
)
def test_cql(weights, wrap):
    pairs = Pairs("vector", weights, gain=0.0)
    losses = pairs.train(cql(pairs.spec), wrap)
    assert_close(losses.critic_loss, 0.5 * pairs.critic_loss(pairs.soft_value(pairs.next)))
    assert_close(losses.actor_loss, pairs.mean(-pairs.soft_value(pairs.now)))
    volume = np.prod(pairs.spec.maximum - pairs.spec.minimum)
    values = [pairs.q(slope, pairs.now, pairs.taken) for slope in (1, -2)]
    penalty = sum(
        reference.conservative_penalty(q, pairs.log_prob, q, volume, q, 3) for q in values
    )
    assert_close(losses.cql_loss, pairs.mean(penalty / 2))


def test_the_noise_on_cqls_rewards_has_the_variance():
    spec = ACTIONS["vector"]
    zeros = tf.nest.map_structure(lambda x: np.repeat(0 * x, 500, axis=0), batch(spec, 2))
    agent = cql(spec, reward_noise_variance=9.0, random_seed=1, gamma=0.0)
    assert agent.train(tensors(zeros)).extra.critic_loss.numpy() == pytest.approx(9, rel=0.15)


def test_recurrent_networks_learn_nothing_from_last_steps():
    spec = ACTIONS["vector"]
    actor = ActorRnnNetwork(OBSERVATION, spec, None, (3,), (3,), (3,))
    critic = CriticRnnNetwork((OBSERVATION, spec), None, (3,), (3,), (3,), (3,), (3,))
    agent = tfa.DdpgAgent(STEPS, spec, actor, critic)
    experience = batch(spec, 5)
    shift = np.float32(experience.step_type == reference.LAST)
    other = experience.replace(
        reward=experience.reward + 1000 * shift, action=experience.action + shift[..., None]
    )
    assert agent.loss(tensors(other)).loss == agent.loss(tensors(experience)).loss


def test_only_a_batch_with_a_boundary_gets_the_notice(monkeypatch):
    monkeypatch.setattr(_notices, "reached", {})
    agent, experience = ddpg(ACTIONS["vector"]), batch(ACTIONS["vector"], 2)
    agent.loss(tensors(tf.nest.map_structure(lambda x: x[:2], experience)))
    assert not _notices.reached
    agent.loss(tensors(experience))
    assert list(_notices.reached) == ["boundary_pairs"]


def test_a_subclass_is_corrected_until_uninstall():
    class Doubled(tfa.DdpgAgent):
        def critic_loss(self, *args, **kwargs):
            return 2 * super().critic_loss(*args, **kwargs)

    pairs = Pairs("vector", "none")
    agent = ddpg(pairs.spec, cls=Doubled)
    expected = 2 * pairs.critic_loss(pairs.q(1, pairs.next, pairs.action(pairs.next)), [1])
    assert_close(pairs.train(agent).critic_loss, expected)
    agents.uninstall()
    try:
        assert pairs.train(agent).critic_loss > 1.01 * expected
    finally:
        agents.install()


def test_a_column_of_weights_fits_a_vector_of_rewards():
    class TwoValues(Critic):
        def call(self, inputs, step_type=(), network_state=(), training=False):
            value, state = super().call(inputs)
            return tf.stack([value, 2 * value], -1), state

    spec, pair = ACTIONS["vector"], tf.TensorSpec([2])
    steps = STEPS._replace(reward=pair, discount=pair)
    agent = tfa.DdpgAgent(steps, spec, Actor(spec), TwoValues(1.0, spec), **SHARED)
    seen = tf.constant(batch(spec, 1).observation[:, 0])
    step = steps._make([tf.ones(len(seen), tf.int32), seen, tf.ones_like(seen), seen])
    found = agent.critic_loss(step, seen, step, WEIGHTS["column"])
    agents.uninstall()
    try:
        assert_close(found, agent.critic_loss(step, seen, step, WEIGHTS["column"]))
    finally:
        agents.install()


def test_a_variance_of_1_gets_no_notice(monkeypatch):
    monkeypatch.setattr(_notices, "reached", {})
    Pairs("vector", "none").train(cql(ACTIONS["vector"], reward_noise_variance=1.0))
    assert "cql_reward_noise" not in _notices.reached
