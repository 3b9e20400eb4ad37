"""A network or a splitter that does not fit: the error names it, and its fix works."""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents import agents, networks, policies
from tf_agents.agents.ddpg import actor_network, critic_network
from tf_agents.bandits.agents import lin_ucb_agent, neural_epsilon_greedy_agent, neural_linucb_agent
from tf_agents.bandits.networks import global_and_arm_feature_network
from tf_agents.networks import (
    actor_distribution_network,
    categorical_q_network,
    encoding_network,
    mask_splitter_network,
    q_network,
    value_network,
)
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import time_step

from tests.agents.error_hooks.errors import explained
from tests.agents.error_hooks.training import agent_options, zeros
from tfspecs.agents import installed

STATE, OTHER = tf.TensorSpec([5]), tf.TensorSpec([4])
MASKED = time_step.time_step_spec({"state": STATE, "legal": tf.TensorSpec([3], tf.int32)})
PLAIN = time_step.time_step_spec(STATE)
CHOICE, FORCE = BoundedTensorSpec([], tf.int32, 0, 2), BoundedTensorSpec([2], tf.float32, -1, 1)
SPLITTER = "observation_and_action_constraint_splitter"


def q(spec=STATE, action=CHOICE):
    return q_network.QNetwork(spec, action, fc_layer_params=None)


def actor(spec=STATE, action=CHOICE):
    return actor_distribution_network.ActorDistributionNetwork(spec, action, fc_layer_params=None)


def value(spec=STATE):
    return value_network.ValueNetwork(spec, fc_layer_params=None)


def greedy_bandit(steps, network, **options):
    return neural_epsilon_greedy_agent.NeuralEpsilonGreedyAgent(
        steps, CHOICE, network, epsilon=0.1, **agent_options(), **options
    )


def encoded_bandit(steps, spec=STATE, size=4, **options):
    encoder = encoding_network.EncodingNetwork(spec, fc_layer_params=(size,))
    optimizer = agent_options()["optimizer"]
    return neural_linucb_agent.NeuralLinUCBAgent(steps, CHOICE, encoder, 1, 4, optimizer, **options)


def ddpg(actor_output=FORCE, critic_input=(STATE, FORCE)):
    parts = (
        actor_network.ActorNetwork(STATE, actor_output),
        critic_network.CriticNetwork(critic_input),
    )
    optimizer = agent_options()["optimizer"]
    return agents.DdpgAgent(PLAIN, FORCE, *parts, optimizer, optimizer)


def use(made):
    policy = getattr(made, "collect_policy", made)
    step = tf.nest.map_structure(tf.ones_like, zeros(policy.time_step_spec, 2))
    return policy.action(step).action.shape[0]


TAKERS = {
    "dqn": lambda **o: agents.DqnAgent(MASKED, CHOICE, q(), None, **o),
    "c51": lambda **o: agents.CategoricalDqnAgent(
        MASKED, CHOICE, categorical_q_network.CategoricalQNetwork(STATE, CHOICE), None, **o
    ),
    "q policy": lambda **o: policies.q_policy.QPolicy(MASKED, CHOICE, q(), **o),
    "actor policy": lambda **o: policies.ActorPolicy(MASKED, CHOICE, actor(), **o),
    "linear bandit": lambda **o: lin_ucb_agent.LinearUCBAgent(MASKED, CHOICE, **o),
    "greedy bandit": lambda **o: greedy_bandit(MASKED, q(), **o),
    "encoded bandit": lambda **o: encoded_bandit(MASKED, **o),
}


def right(observation):
    return observation["state"], observation["legal"]


def swapped(observation):
    return right(observation)[::-1]


@pytest.mark.parametrize("name", TAKERS)
def test_a_swapped_splitter(name):
    words = SPLITTER, "wrong way round", "legal", "return (observation, mask)"
    explained(lambda: use(TAKERS[name](**{SPLITTER: swapped})), *words)
    with installed():
        assert use(TAKERS[name](**{SPLITTER: right})) == 2


@pytest.mark.parametrize(
    ("splitter", "words"),
    [
        (lambda x: x["state"], "return (observation, mask)"),
        (lambda x: (*right(x), None), "return (observation, mask)"),
        (lambda x: (x["state"], x["mask"]), "legal"),
        (lambda x: (x["state"], x["state"]), "give the mask shape [3]"),
        (lambda x: (x["state"] * 2, x["legal"]), "called with the observation's specs"),
        (lambda x: (x, x["legal"]), "`q_network` was made for other inputs"),
    ],
)
def test_other_splitters(splitter, words):
    explained(lambda: use(TAKERS["dqn"](**{SPLITTER: splitter})), SPLITTER, words)


def test_a_swapped_splitter_of_a_network():
    def call():
        network = mask_splitter_network.MaskSplitterNetwork(swapped, actor(), passthrough_mask=True)
        network(zeros(MASKED.observation, 2))

    explained(call, "`splitter_fn`", "wrong way round")


@pytest.mark.parametrize(("splitter", "count"), [(swapped, 1), (right, 0)])
def test_a_random_policy_logs_a_swapped_splitter(splitter, count, caplog):
    with installed():
        policies.random_tf_policy.RandomTFPolicy(MASKED, CHOICE, **{SPLITTER: splitter})
    assert caplog.text.count("wrong way round") == count


FOUR = BoundedTensorSpec([], tf.int32, 0, 3)
MADE_FOR = "input_tensor_spec=time_step_spec.observation"
#: How to make it from a part, the part that does not fit, the one that the error asks for, words.
MISFITS = {
    "q input": (
        lambda x: agents.DqnAgent(PLAIN, CHOICE, q(x), None),
        *(OTHER, STATE, "`q_network`", MADE_FOR),
    ),
    "q output": (
        lambda x: agents.DqnAgent(PLAIN, CHOICE, q(action=x), None),
        *(FOUR, CHOICE, "`q_network`", "3 actions"),
    ),
    "keras model": (
        lambda x: agents.DqnAgent(PLAIN, CHOICE, x([tf.keras.layers.Dense(3)]), None),
        *(tf.keras.Sequential, networks.Sequential, "`q_network`", "networks.Sequential"),
    ),
    "ppo actor": (
        lambda x: agents.PPOAgent(PLAIN, CHOICE, None, actor(action=x), value()),
        *(FORCE, CHOICE, "`actor_net", "output_tensor_spec=action_spec"),
    ),
    "ddpg actor": (
        lambda x: ddpg(actor_output=x),
        *(BoundedTensorSpec([3], tf.float32, -1, 1), FORCE, "`actor_network`", "action_spec"),
    ),
    "reward input": (
        lambda x: greedy_bandit(PLAIN, q(x)),
        *(OTHER, STATE, "`reward_network`", MADE_FOR),
    ),
    "reward output": (
        lambda x: greedy_bandit(PLAIN, q(action=x)),
        *(FOUR, CHOICE, "`reward_network`", "3 actions"),
    ),
    "encoder input": (
        lambda x: encoded_bandit(PLAIN, x),
        *(OTHER, STATE, "`encoding_network`", MADE_FOR),
    ),
    "encoder output": (
        lambda x: encoded_bandit(PLAIN, size=x),
        *(6, 4, "`encoding_network`", "a layer of 4 units"),
    ),
    "convolution": (
        lambda x: agents.DqnAgent(
            PLAIN, CHOICE, networks.Sequential([x, tf.keras.layers.Dense(3)]), None
        ),
        *(tf.keras.layers.Conv2D(2, 2), tf.keras.layers.Flatten(), "`q_network`", "float32 [5]"),
    ),
    "linear context": (
        lambda x: lin_ucb_agent.LinearUCBAgent(x, CHOICE),
        *(MASKED, PLAIN, "`time_step_spec`", "legal", "one vector"),
    ),
}


@pytest.mark.parametrize("name", MISFITS)
def test_a_part_that_does_not_fit(name):
    make, wrong, fitting, *words = MISFITS[name]
    explained(lambda: use(make(wrong)), *words)
    with installed():
        assert use(make(fitting)) == 2


def test_a_network_for_arms_names_the_keys():
    def call():
        make = global_and_arm_feature_network.create_feed_forward_common_tower_network
        make(MASKED.observation, (2,), (2,), (2,))

    explained(call, "`observation_spec`", "'per_arm'")


def test_a_value_network_is_named_in_training():
    def train(spec):
        options = {"actor_net": actor(), "value_net": value(spec), "num_epochs": 1}
        agent = agents.PPOAgent(PLAIN, CHOICE, **options, **agent_options())
        return agent.train(zeros(agent.training_data_spec, 2, 2)).loss

    explained(lambda: train(OTHER), "`value_net", MADE_FOR)
    with installed():
        assert np.isfinite(train(STATE))


def test_a_critic_is_named_in_training():
    def train(critic_input):
        agent = ddpg(critic_input=critic_input)
        return agent.train(zeros(agent.training_data_spec, 2, 2)).loss

    words = "`critic_network`", "(time_step_spec.observation, action_spec)"
    explained(lambda: train((OTHER, FORCE)), *words)
    with installed():
        assert np.isfinite(train((STATE, FORCE)))
