import numpy as np
import pytest
import tensorflow as tf
from tf_agents.agents.ppo import ppo_actor_network, ppo_agent
from tf_agents.agents.tf_agent import LossInfo, TFAgent
from tf_agents.networks import (
    actor_distribution_network,
    network,
    q_network,
    q_rnn_network,
    value_network,
)
from tf_agents.replay_buffers import py_uniform_replay_buffer, tf_uniform_replay_buffer
from tf_agents.specs import BoundedArraySpec, BoundedTensorSpec, tensor_spec
from tf_agents.train import learner
from tf_agents.trajectories import time_step, trajectory

from tests.agents.error_hooks import training
from tests.agents.error_hooks.errors import explained
from tests.agents.error_hooks.training import ACTION, OBSERVATION, arrays, dqn, zeros
from tfspecs import agents

VECTOR = tf.TensorSpec([3])


@pytest.fixture(scope="module")
def agent():
    return dqn(n_step_update=2)


@pytest.mark.parametrize(
    ("outer", "method", "wrap", "words"),
    [
        ((8,), "train", None, "lacks the time axis"),
        ((8,), "loss", tf.function, "must have two outer dimensions"),
        ((8, 2), "train", tf.function, "has a time axis dim value '2' vs the expected '3'"),
        ((8, 4), "loss", None, "its time axis has 4 steps"),
        ((), "train", None, "lacks the batch axis and the time axis"),
        ((2, 8, 3), "train", None, "Do not call batch()"),
    ],
)
def test_wrong_outer_dims_name_the_num_steps(agent, outer, method, wrap, words):
    def call():
        function = getattr(agent, method)
        (wrap(function) if wrap else function)(zeros(agent.collect_data_spec, *outer))

    explained(call, words, "position", "num_steps=3")


def test_the_num_steps_of_the_hint_trains(agent):
    buffer = tf_uniform_replay_buffer.TFUniformReplayBuffer(agent.collect_data_spec, 1, 9)
    for _ in range(4):
        buffer.add_batch(zeros(agent.collect_data_spec, 1))
    pair = next(iter(buffer.as_dataset(sample_batch_size=8, num_steps=3)))
    explained(lambda: agent.train(pair), "Input type not supported", "experience, info =")
    with agents.installed():
        assert np.isfinite(tf.function(agent.train)(pair[0]).loss)


def test_a_time_axis_of_unknown_size(agent):
    specs = tensor_spec.add_outer_dims_nest(agent.collect_data_spec, (None, None))
    explained(lambda: tf.function(agent.train).get_concrete_function(specs), "unknown", "steps=3")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"speed": tf.zeros([8, 3, 4])}, "expected [8, 3, 3], found [8, 3, 4]"),
        ({"speed": tf.zeros([8, 3, 3], tf.float64)}, "expected float32, found float64"),
        ({"speed": tf.zeros([7, 3, 3])}, "found [7, 3, 3]"),
        ({"sped": tf.zeros([8, 3, 3])}, "was it renamed?"),
    ],
)
def test_a_wrong_leaf_of_experience(agent, change, words):
    good = zeros(agent.collect_data_spec, 8, 3)
    bad = good._replace(observation={"position": good.observation["position"], **change})
    explained(lambda: agent.train(bad), "`experience`", "speed", words)


def test_an_action_that_the_agent_lacks(agent):
    experience = zeros(agent.collect_data_spec, 8, 3)
    wrong = experience._replace(action=experience.action + 5)
    explained(lambda: agent.train(wrong), "`experience.action`", "bounds", "action_spec of the env")


def test_experience_of_numpy_arrays(agent):
    class Own(TFAgent):
        def _train(self, experience, weights):
            return LossInfo(experience.reward.shape.rank, ())

    own = Own(agent.time_step_spec, ACTION, agent.policy, agent.collect_policy, 3)
    experience = arrays(agent.collect_data_spec, 8, 3)
    hint = "tf.nest.map_structure(tf.convert_to_tensor, experience)"
    explained(lambda: own.train(experience), "no attribute 'rank'", "observation/speed", hint)
    stock = ppo(ACTION)
    with agents.installed():
        assert own.train(eval(hint)).loss == 2
        assert np.isfinite(stock.train(arrays(stock.collect_data_spec, 8, 2)).loss)


def test_weights_for_an_agent_that_weighs_each_step():
    agent, weights = ppo(ACTION), tf.ones([8])
    experience = zeros(agent.collect_data_spec, 8, 2)
    explained(lambda: agent.train(experience, weights), "`weights`", "weights[:, None]")
    assert np.isfinite(agent.train(experience, weights[:, None]).loss)


def test_weights_of_another_batch(agent):
    experience = zeros(agent.collect_data_spec, 8, 3)
    explained(lambda: agent.train(experience, tf.ones([5])), "`weights`", "its 8 rows")


def test_an_error_that_is_no_mismatch_is_untouched(agent):
    own = ValueError("my own")

    class Failing(network.Network):
        def call(self, inputs):
            raise own

    good = zeros(agent.collect_data_spec, 8, 3)
    with agents.installed():
        with pytest.raises(ValueError, match="my own") as caught:
            Failing(VECTOR)(tf.zeros([3]))
        assert "input_tensor_spec" not in str(caught.value)
        with pytest.raises(tf.errors.InvalidArgumentError, match="inf or nan") as caught:
            agent.train(good._replace(reward=good.reward + np.nan))
        assert "`experience`" not in str(caught.value)


def test_autograph_still_reaches_a_network_and_keeps_the_names_of_inputs(agent):
    class Branching(network.Network):
        def call(self, inputs):
            if tf.reduce_sum(inputs) > 0:
                inputs = -inputs
            return inputs, ()

    with agents.installed():
        assert tf.function(Branching(VECTOR))(tf.ones([1, 3]))[0][0, 0] == -1
        trace = tf.function(agent.loss).get_concrete_function(zeros(agent.collect_data_spec, 8, 3))
    assert trace.inputs[0].name.startswith("experience")


def test_a_networks_inputs():
    net = q_network.QNetwork(OBSERVATION, ACTION, **training.network_options())
    one, batch = zeros(OBSERVATION), zeros(OBSERVATION, 2)
    explained(lambda: net(one), "QNetwork", "speed", "lambda x: x[None]")
    explained(lambda: tf.function(net)(one), "QNetwork", "lacks the batch axis")
    explained(lambda: net({**batch, "speed": tf.zeros([5, 3])}), "speed", "found [5, 3]")
    explained(lambda: net({**batch, "speed": tf.zeros([2, 4])}), "Inconsistent", "found [2, 4]")
    explained(lambda: net({**batch, "speed": tf.zeros([2, 3], tf.int32)}), "speed", "tf.cast")
    explained(lambda: net({"position": batch["position"]}), "speed", "missing")
    assert net(tf.nest.map_structure(lambda x: x[None], one))[0].shape == [1, 2]


def test_a_networks_state():
    net = q_rnn_network.QRnnNetwork(VECTOR, ACTION, lstm_size=(4,), input_fc_layer_params=None)
    inputs, types = tf.zeros([2, 3]), tf.ones([2], tf.int32)
    for state in (net.get_initial_state(5), [tf.zeros([2, 5])] * 2, tf.zeros([2, 4])):
        words = "`network_state`", "get_initial_state(batch_size=2)"
        explained(lambda state=state: net(inputs, types, state), *words)
    assert net(inputs, types, network_state=net.get_initial_state(batch_size=2))[0].shape == [2, 2]


def test_a_learner_on_the_python_buffers_dataset(tmp_path):
    agent = dqn()
    specs = tensor_spec.to_nest_array_spec(agent.collect_data_spec)
    buffer = py_uniform_replay_buffer.PyUniformReplayBuffer(specs, 9)
    for _ in range(4):
        buffer.add_batch(arrays(agent.collect_data_spec, 1))
    dataset = buffer.as_dataset(4, 2)

    def make(dataset, agent=None, **options):
        agent = agent or dqn()  # A Learner replaces the `train` of its agent.
        step = agent.train_step_counter
        return learner.Learner(str(tmp_path), step, agent, lambda: dataset, **options)

    words = "too many values to unpack", "`sample_info` is missing"
    explained(lambda: make(dataset), *words, "dataset.map(lambda experience: (experience, ()))")
    explained(lambda: make(dataset, run_optimizer_variable_init=False).run(), *words)
    explained(lambda: make(dataset, run_optimizer_variable_init=False).loss(), *words)
    with agents.installed():
        with pytest.raises(ValueError, match="num_steps=2"):
            make(buffer.as_dataset(4).map(lambda experience: (experience, ())))
        make(dataset.map(lambda experience: (experience, ())), agent).run()
    assert agent.train_step_counter == 1


def ppo(action, actor=None, **options):
    actor = actor or actor_distribution_network.ActorDistributionNetwork(VECTOR, action, None)
    return ppo_agent.PPOAgent(
        time_step.time_step_spec(VECTOR),
        action,
        actor_net=actor,
        value_net=value_network.ValueNetwork(VECTOR, fc_layer_params=None),
        num_epochs=1,
        **training.agent_options(),
        **options,
    )


def one_step_episodes(agent, reward_of, count=64):
    """Episodes of one action, each followed by its boundary step."""
    first = time_step.restart(tf.ones([count, 3]), count)
    action = agent.collect_policy.action(first)
    last = time_step.termination(first.observation, reward_of(action.action))
    steps = (trajectory.from_transition(a, action, b) for a, b in ((first, last), (last, first)))
    return tf.nest.map_structure(lambda *leaves: tf.stack(leaves, 1), *steps)


def test_actions_with_different_maxima_train_as_a_tuple():
    action = BoundedTensorSpec([2], tf.int32, 0, [2, 3])
    message = explained(lambda: ppo(action), "Bounds on discrete actions", "[2, 3]")
    (code,) = [line for line in message.splitlines() if "tuple(" in line]
    action = tensor_spec.from_spec(eval(code, {"BoundedArraySpec": BoundedArraySpec, "np": np}))
    agent = ppo(action)
    assert np.isfinite(agent.train(one_step_episodes(agent, lambda _: tf.ones([64]))).loss)


def test_an_actor_network_for_other_actions():
    action = BoundedTensorSpec([1], tf.int32, 0, 4)
    continuous = ppo_actor_network.PPOActorNetwork().create_sequential_actor_net(
        (4,), BoundedTensorSpec([1], tf.float32, 0, 4)
    )
    words = "actor_network output spec does not match action spec", "ActorDistributionNetwork("
    explained(lambda: ppo(action, continuous), *words, "expected int32, found float32")
    wider = actor_distribution_network.ActorDistributionNetwork(
        VECTOR, BoundedTensorSpec([2], tf.int32, 0, 4)
    )
    explained(lambda: ppo(action, wider), words[0], "expected [1], found [2]")
    with agents.installed():
        assert ppo(action).action_spec == action


def test_experience_that_ppo_has_not_preprocessed():
    agent = ppo(ACTION, compute_value_and_advantage_in_train=False)
    experience = one_step_episodes(agent, lambda _: tf.ones([64]))
    explained(lambda: agent.train(experience), "advantage", "agent.preprocess_sequence(experience)")
    explained(lambda: agent.train(experience._replace(policy_info=())), "agent.collect_policy")
    assert np.isfinite(agent.train(agent.preprocess_sequence(experience)).loss)


def test_a_dataset_in_place_of_a_batch(agent):
    dataset = tf.data.Dataset.from_tensors((training.zeros(agent.training_data_spec, 4, 3), ()))
    for whole in (dataset, iter(dataset)):
        explained(lambda: agent.train(whole), "experience, info = next(iterator)")  # noqa: B023
    with agents.installed():
        assert agent.train(next(iter(dataset))[0]).loss.shape == ()


def test_one_step_for_ppo():
    agent = ppo(ACTION)
    specs = agent.training_data_spec
    explained(lambda: agent.train(training.zeros(specs, 4, 1)), "[4, 1]", "num_steps=2")
    assert agent.train(training.zeros(specs, 4, 2)).loss.shape == ()


@pytest.mark.parametrize("convert", [tf.constant, np.asarray])
def test_to_transition_without_a_time_axis(agent, convert):
    both = tf.nest.map_structure(convert, zeros(agent.collect_data_spec, 1, 6))
    first, second = (tf.nest.map_structure(lambda x, t=t: x[:, t], both) for t in (0, 1))
    explained(
        lambda: trajectory.to_transition(first), "step_type", "num_steps=2", "next_trajectory"
    )
    with agents.installed():
        assert trajectory.to_transition(first, second).next_time_step.reward.shape == (1,)
        assert trajectory.to_transition(both).next_time_step.reward.shape == (1, 5)
