"""DQN, C51 and cloning beside the papers.

Choices of design: a recurrent agent sums its losses over time, and its target network starts from
an empty state. Cloning learns from an episode's last step too, since it needs no next step. DQN and
C51 refuse actions that do not start at 0.
"""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.agents import BehavioralCloningAgent, CategoricalDqnAgent
from tf_agents.agents.dqn import dqn_agent
from tf_agents.networks import Sequential, categorical_q_network, q_network, q_rnn_network
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import Trajectory
from tf_agents.utils import common

from tests.agents.corrections import value_reference as reference
from tests.agents.corrections.value_support import FOUR, STEP, VECTOR, said  # noqa: F401
from tfspecs import agents
from tfspecs.agents.fast_paths.tracing._tally import tallies

ROWS = 24
WEIGHTS = np.random.default_rng(1).random((ROWS, 3), np.float32)
ALL_WEIGHTS = [None, 0.5, WEIGHTS[:, 0], WEIGHTS[:, :1]]


def random_batch(length, action=FOUR):
    """Windows of episodes, of which half end at a time limit."""
    rng = np.random.default_rng(length)
    kinds = [rng.integers(3, size=ROWS)]
    for _ in range(length):
        kinds.append(np.where(kinds[-1] == 2, 0, rng.choice([1, 1, 2], ROWS)))
    kinds = np.int32(kinds).T
    now, following = kinds[:, :-1], kinds[:, 1:]
    actions = rng.uniform(action.minimum, action.maximum + 1, (*now.shape, *action.shape))
    actions = np.floor(actions) if action.dtype.is_integer else actions
    return Trajectory(
        now,
        np.float32(rng.normal(size=(*now.shape, 4))),
        actions.astype(action.dtype.as_numpy_dtype),
        (),
        following,
        np.float32(rng.normal(size=now.shape) * (now != 2)),
        np.float32((following != 2) | (rng.random(now.shape) < 0.5)),
    )


def tensors(batch):
    return tf.nest.map_structure(tf.constant, batch)


def q_agent(kind, **options):
    def network():
        if kind is CategoricalDqnAgent:
            made = categorical_q_network.CategoricalQNetwork(VECTOR, FOUR, 11)
        else:
            made = q_network.QNetwork(VECTOR, FOUR, fc_layer_params=None)
        made.create_variables()
        for variable in made.variables:
            variable.assign(tf.random.normal(variable.shape))
        return made

    agent = kind(STEP, FOUR, network(), tf.keras.optimizers.SGD(0.0), **options)
    for variable in agent._target_q_network.variables:
        variable.assign(tf.random.normal(variable.shape))
    return agent


def outputs(network, batch):
    flat = network(batch.observation.reshape(-1, 4))[0].numpy()
    return flat.reshape(*batch.step_type.shape, *flat.shape[1:])


@pytest.mark.parametrize("n", [1, 3])
@pytest.mark.parametrize("kind", [dqn_agent.DqnAgent, dqn_agent.DdqnAgent, CategoricalDqnAgent])
def test_q_losses_are_those_of_the_papers(kind, n):
    options = {"gamma": 0.9, "reward_scale_factor": 2.0, "target_update_period": 99}
    agent, batch = q_agent(kind, n_step_update=n, **options), random_batch(n + 1)
    values = outputs(agent._q_network, batch), outputs(agent._target_q_network, batch)
    if kind is CategoricalDqnAgent:
        losses = reference.c51_losses(batch, *values, 0.9, 2.0, np.linspace(-10, 10, 11))
    else:
        losses = reference.dqn_losses(batch, *values, 0.9, 2.0, kind is dqn_agent.DdqnAgent)
    for weights in ALL_WEIGHTS:
        found = agent.loss(tensors(batch), weights).loss
        np.testing.assert_allclose(found, reference.weighted_mean(losses, weights), rtol=1e-4)
    found = (tf.function if n == 1 else common.function)(agent.train)(batch, WEIGHTS[:, 0]).loss
    np.testing.assert_allclose(found, reference.weighted_mean(losses, WEIGHTS[:, 0]), rtol=1e-4)


def test_c51_has_no_gradient_at_a_boundary_and_is_still_traced(said):  # noqa: F811
    agent, batch = q_agent(CategoricalDqnAgent), tensors(random_batch(2))
    with tf.GradientTape() as tape:
        loss = agent.loss(batch._replace(step_type=batch.step_type * 0 + 2)).loss
    assert not any(np.any(one) for one in tape.gradient(loss, agent._q_network.variables))
    said.clear()
    before = tallies["CategoricalDqnAgent.train"].traced_calls
    for _ in range(60):
        agent.train(batch._replace(step_type=batch.step_type * 0 + 1))
    assert tallies["CategoricalDqnAgent.train"].traced_calls > before


def test_a_recurrent_c51_leaves_out_the_boundary_of_a_sequence():
    class Recurrent(q_rnn_network.QRnnNetwork):
        num_atoms = 3

        def call(self, observation, step_type=None, network_state=(), training=False):
            logits, state = super().call(observation, step_type, network_state, training=training)
            return tf.reshape(logits, [*logits.shape[:-1], 4, 3]), state

    network = Recurrent(VECTOR, BoundedTensorSpec([], tf.int32, 0, 11), lstm_size=(2,))
    agent = CategoricalDqnAgent(STEP, FOUR, network, tf.keras.optimizers.SGD(0.0))
    batch = random_batch(4)
    changed = batch._replace(reward=batch.reward + 5 * np.float32(batch.step_type == 2))
    loss = agent.loss(tensors(batch)).loss
    np.testing.assert_allclose(agent.loss(tensors(changed), tf.fill([ROWS], 0.5)).loss, loss / 2)


def test_a_right_loss_stays_the_same_and_nothing_is_said(said):  # noqa: F811
    agent, batch = q_agent(CategoricalDqnAgent), tensors(random_batch(2))
    within = batch._replace(step_type=tf.ones_like(batch.step_type))
    loss = agent.loss(within).loss
    assert not said
    agents.uninstall()
    assert agent.loss(within).loss == agent.loss(within, 0.5).loss == loss


@pytest.mark.parametrize("outer_rank", [1, 2])
@pytest.mark.parametrize(
    ("action", "output"),
    [
        (BoundedTensorSpec([], tf.float32, -1, 5), []),
        (BoundedTensorSpec([2], tf.float32, -1, 5), [2]),
        (BoundedTensorSpec([], tf.int32, -1, 2), [4]),
    ],
)
def test_cloning_weighs_each_example(action, output, outer_rank):
    layers = [tf.keras.layers.Dense(int(np.prod(output)))]
    network = Sequential(layers + [tf.keras.layers.Lambda(lambda x: x[..., 0])] * (not output))
    agent = BehavioralCloningAgent(STEP, action, network, tf.keras.optimizers.SGD(0.0), outer_rank)
    batch = random_batch(3, action)
    if outer_rank == 1:
        batch = tf.nest.map_structure(lambda leaf: leaf[:, 0], batch)
    losses = reference.cloning_losses(batch.action, outputs(network, batch), action)
    for weights in ALL_WEIGHTS if outer_rank == 1 else [*ALL_WEIGHTS[:3], WEIGHTS]:
        found = agent.train(tensors(batch), weights)
        np.testing.assert_allclose(found.loss, reference.weighted_mean(losses, weights), rtol=1e-4)
    found = tf.function(agent.loss)(batch)
    np.testing.assert_allclose(found.extra.loss, losses, rtol=1e-4, atol=1e-6)
