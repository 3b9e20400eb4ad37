"""Agents and networks that cannot be built for their specs. Each hint is followed."""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents import networks
from tf_agents.agents.ddpg import actor_network, critic_network
from tf_agents.agents.dqn import dqn_agent
from tf_agents.environments import wrappers
from tf_agents.networks import actor_distribution_network, q_network
from tf_agents.policies import q_policy
from tf_agents.specs import BoundedArraySpec, tensor_spec
from tf_agents.trajectories import time_step

from tests.agents.error_hooks.acting import Game
from tests.agents.error_hooks.errors import explained
from tests.agents.error_hooks.training import ACTION, OBSERVATION, agent_options, zeros
from tfspecs.agents import installed

VECTOR = tf.TensorSpec([3])
layers = tf.keras.layers
FLATTEN_EACH = "tf.nest.map_structure(lambda _: tf.keras.layers.Flatten(), observation_spec)"


def dqn(action=ACTION, observation=VECTOR, stack=None, agent=None, **options):
    action, observation = tensor_spec.from_spec((action, observation))
    if stack:
        network = networks.Sequential(stack)
    else:
        network = q_network.QNetwork(observation, action, fc_layer_params=None, **options)
    specs = time_step.time_step_spec(observation)
    return dqn_agent.DqnAgent(specs, action, network, **agent_options(), **(agent or {}))


def act(agent):
    return agent.policy.action(zeros(agent.time_step_spec, 1)).action


def assert_acts(*args, **options):
    with installed():
        assert act(dqn(*args, **options)).shape == [1]


def flatten_each():
    return eval(FLATTEN_EACH, {"tf": tf, "observation_spec": OBSERVATION})


@pytest.mark.parametrize(
    ("action", "hint", "follow"),
    [
        (BoundedArraySpec([1], np.int32, 0, 3), "shape ()", lambda _: Game()),
        (BoundedArraySpec([], np.int32, 1, 3), "ActionOffsetWrapper", wrappers.ActionOffsetWrapper),
        (
            BoundedArraySpec([1], np.float32, -1, 1),
            "ActionDiscretizeWrapper(env, num_actions=5)",
            lambda env: wrappers.ActionDiscretizeWrapper(env, num_actions=5),
        ),
    ],
)
def test_one_action_that_q_learning_cannot_take(action, hint, follow):
    explained(lambda: dqn(action), "one integer from 0", hint)
    assert_acts(follow(Game(action_spec=action)).action_spec())


@pytest.mark.parametrize(
    "action",
    [
        BoundedArraySpec([2], np.int32, [0, 1], [1, 3]),
        {"a": BoundedArraySpec([], np.int32, 0, 1), "b": BoundedArraySpec([], np.int32, 1, 3)},
    ],
)
def test_several_actions_are_numbered(action):
    declare, decode = explained(lambda: dqn(action), "number the combinations").splitlines()[3:5]
    names = {"BoundedArraySpec": BoundedArraySpec, "np": np, "action": 5}
    exec(f"{declare.strip()}\n{decode.strip()}", names)
    assert (names["action_spec"].maximum, names["parts"].tolist()) == (5, [1, 3])
    assert_acts(names["action_spec"])


def test_a_q_policy_for_several_actions():
    action = tensor_spec.from_spec(BoundedArraySpec([2], np.float32, 0, 1))
    specs, network = time_step.time_step_spec(VECTOR), networks.Sequential([layers.Dense(2)])
    explained(lambda: q_policy.QPolicy(specs, action, network), "float32 [2]", "SacAgent")


def test_an_action_in_a_dict():
    agent = dqn({"move": ACTION})
    explained(lambda: agent.train(zeros(agent.collect_data_spec, 4, 2)), "its leaf move")


def test_the_output_of_a_q_network():
    board = tf.TensorSpec([1, 3])
    explained(lambda: dqn(stack=[layers.Dense(5)]), "inner dims (2,)", "Dense(2)")
    explained(lambda: dqn(ACTION, board, [layers.Dense(2)]), "[1, 2]", "Flatten() and")
    assert_acts(ACTION, board, [layers.Dense(2), layers.Flatten(), layers.Dense(2)])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preprocessing_combiner": layers.Concatenate()},
        {"preprocessing_layers": {"position": layers.Flatten(), "sped": layers.Flatten()}},
    ],
)
def test_an_observation_of_several_leaves(options):
    explained(lambda: dqn(ACTION, OBSERVATION, **options), "position, speed", FLATTEN_EACH)
    options = {"preprocessing_combiner": layers.Concatenate()}
    assert_acts(ACTION, OBSERVATION, preprocessing_layers=flatten_each(), **options)


def test_the_first_layer_of_a_sequential_network():
    explained(lambda: dqn(ACTION, OBSERVATION, [layers.Dense(2)]), f"NestMap({FLATTEN_EACH})")
    start = [networks.NestMap(flatten_each()), networks.NestFlatten(), layers.Concatenate()]
    assert_acts(ACTION, OBSERVATION, [*start, layers.Dense(2)])
    scalar = tf.TensorSpec([], tf.int32)
    explained(lambda: dqn(ACTION, scalar, [layers.Dense(2)]), "is a scalar", "Flatten()")
    assert_acts(ACTION, scalar, [layers.Flatten(), layers.Dense(2)])


@pytest.mark.parametrize(
    "make", [actor_network.ActorNetwork, lambda *specs: critic_network.CriticNetwork(specs)]
)
def test_networks_for_one_observation(make):
    action = tensor_spec.from_spec(BoundedArraySpec([1], np.float32, 0, 1))
    explained(lambda: make(OBSERVATION, action), "position, speed", "FlattenObservationsWrapper")
    game = Game(spec=tensor_spec.to_nest_array_spec(OBSERVATION))
    flat = tensor_spec.from_spec(wrappers.FlattenObservationsWrapper(game).observation_spec())
    with installed():
        assert make(flat, action).create_variables().dtype == tf.float32


def test_an_action_of_float64():
    def build(dtype):
        action = tensor_spec.from_spec(BoundedArraySpec([1], dtype, 0, 1))
        network = actor_distribution_network.ActorDistributionNetwork(VECTOR, action)
        return network.create_variables()

    explained(lambda: build(np.float64), "sample_spec.dtype", "as float32")
    assert build(np.float32).event_spec.dtype == tf.float32


def test_a_mask_of_another_size():
    def masked(size):
        observation = {"view": VECTOR, "mask": tf.TensorSpec([size], tf.int32)}
        split = {"observation_and_action_constraint_splitter": lambda x: (x["view"], x["mask"])}
        return act(dqn(ACTION, observation, [layers.Dense(2)], split))

    explained(lambda: masked(3), "has shape [3]", "give the mask shape [2]")
    assert masked(2).shape == [1]


def test_an_action_with_no_bounds():
    unbounded, words = tf.TensorSpec([], tf.int32), "BoundedArraySpec((), np.int32, 0, num_actions"
    explained(lambda: dqn(unbounded), "no attribute 'maximum'", words)
    explained(lambda: dqn(unbounded, stack=[layers.Dense(2)]), "no attribute 'minimum'", words)
    assert_acts(BoundedArraySpec((), np.int32, 0, 1))
