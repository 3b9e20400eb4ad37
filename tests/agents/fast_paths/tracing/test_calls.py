"""Errors, summaries, tapes, threads, seeds and memory, with TF-Agents' own agents."""

import concurrent.futures
import copy
import functools
import gc
import signal
import weakref

import cloudpickle
import numpy as np
import pytest
import tensorflow as tf
from tf_agents import agents as tfa
from tf_agents.agents.ddpg import actor_network, critic_network
from tf_agents.bandits.agents import lin_ucb_agent
from tf_agents.networks import actor_distribution_network, categorical_q_network, value_network
from tf_agents.networks.q_rnn_network import QRnnNetwork
from tf_agents.networks.sequential import Sequential
from tf_agents.policies import EpsilonGreedyPolicy
from tf_agents.policies.py_tf_eager_policy import PyTFEagerPolicy
from tf_agents.specs import tensor_spec

from tests.agents.fast_paths.both_sides import attempt
from tests.agents.fast_paths.policies import Stateless, step, tensor_step
from tests.agents.fast_paths.tracing.support import (
    ACTIONS,
    STEPS,
    acts,
    assert_close,
    batch,
    dqn,
    same_both_ways,
    tracing_early,
    trains,
)
from tests.support import B
from tfspecs import agents
from tfspecs.agents.fast_paths.tracing import _graphs, _schedule
from tfspecs.agents.fast_paths.tracing._tally import tallies

FORCES = B([2], tf.float32, -1, 1)
SMALL = {"fc_layer_params": (4,)}


def adam():
    return tf.keras.optimizers.Adam(1e-3)


def actor(spec):
    return actor_distribution_network.ActorDistributionNetwork(STEPS.observation, spec, **SMALL)


def critic():
    return critic_network.CriticNetwork((STEPS.observation, FORCES))


def value():
    return value_network.ValueNetwork(STEPS.observation, **SMALL)


def c51(**options):
    net = categorical_q_network.CategoricalQNetwork(STEPS.observation, ACTIONS, 5, **SMALL)
    return tfa.CategoricalDqnAgent(STEPS, ACTIONS, net, adam(), **options)


def recurrent(**options):
    net = QRnnNetwork(STEPS.observation, ACTIONS, None, None, None, (4,), (4,), (4,))
    return tfa.DqnAgent(STEPS, ACTIONS, net, adam(), **options)


def sequential_gru(**options):
    gru = tf.keras.layers.GRU(4, return_sequences=True, return_state=True)
    net = Sequential([gru, tf.keras.layers.Dense(3)])
    return tfa.DqnAgent(STEPS, ACTIONS, net, adam(), **options)


def with_critic(cls, **options):
    net = actor_network.ActorNetwork(STEPS.observation, FORCES, **SMALL)
    return cls(STEPS, FORCES, net, critic(), adam(), adam(), **options)


AGENTS = {
    "c51": c51,
    "recurrent": recurrent,
    "gru": sequential_gru,
    "ddpg": functools.partial(with_critic, tfa.DdpgAgent),
    "td3": functools.partial(with_critic, tfa.Td3Agent, target_policy_noise=0.0),
    "sac": lambda **o: tfa.SacAgent(
        STEPS, FORCES, critic(), actor(FORCES), adam(), adam(), adam(), **o
    ),
    "ppo": lambda **o: tfa.PPOAgent(
        STEPS, FORCES, adam(), actor(FORCES), value(), num_epochs=2, **o
    ),
    "reinforce": lambda **o: tfa.ReinforceAgent(
        STEPS, ACTIONS, actor(ACTIONS), adam(), value(), **o
    ),
    "linucb": lambda **o: lin_ucb_agent.LinearUCBAgent(STEPS, ACTIONS, dtype=tf.float32),
}


def written(folder):
    events = [e for f in folder.iterdir() for e in tf.compat.v1.train.summary_iterator(str(f))]
    return sorted((event.step, one.tag) for event in events for one in event.summary.value)


@pytest.mark.parametrize("name", AGENTS)
def test_each_agent_is_traced_and_trains_and_writes_as_it_does_eagerly(name, tmp_path):
    def run(folder):
        tf.keras.backend.clear_session()
        tf.keras.utils.set_random_seed(0)
        counter = tf.Variable(0, dtype=tf.int64)
        agent = AGENTS[name](train_step_counter=counter, summarize_grads_and_vars=name == "c51")
        agent.initialize()
        data = tensor_spec.sample_spec_nest(STEPS, outer_dims=(4, 2))._replace(
            observation=batch(0).observation, reward=batch(0).reward
        )
        first, policy = tf.nest.map_structure(lambda x: x[:, 0], data), agent.collect_policy
        chosen, *_ = [policy.action(first, policy.get_initial_state(4)) for _ in range(5)]
        action, info = tf.nest.map_structure(lambda x: tf.stack([x, x], 1), chosen[::2])
        kinds = tf.constant([[1, 2]] * 4)
        experience = batch(0)._replace(action=action, policy_info=info, next_step_type=kinds)
        with tf.summary.create_file_writer(str(folder)).as_default():
            losses = [agent.train(experience).loss for _ in range(6)]
        return losses, getattr(agent, "_grad_norm", None), written(folder)

    with tracing_early() as counted:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_schedule, "FIRST_WAIT", 99)
            expected = run(tmp_path / "eager")
        counted.clear()
        found = run(tmp_path / "traced")
    assert [(key, x.reason) for key, x in counted.items() if x.eager_calls and not x.traces] == []
    assert len([tally for tally in counted.values() if tally.traces]) == 2
    start = 2 if name == "sac" else 0  # Its losses draw random numbers.
    assert_close(found[start:], expected[start:])


def test_summaries_follow_the_writer_the_scope_and_the_condition(tmp_path_factory):
    def program():
        agent, folders = dqn(), [tmp_path_factory.mktemp("log") for _ in range(2)]
        first, second = (tf.summary.create_file_writer(str(folder)) for folder in folders)
        counter = agent.train_step_counter
        trains(agent, 5)
        with first.as_default():
            for number in range(16):
                with tf.summary.record_if(tf.constant(number % 3 == 0)):
                    trains(agent, 1)
            for _ in range(7):
                with tf.summary.record_if(lambda: counter % 2 == 0):
                    trains(agent, 1)
        with second.as_default():
            trains(agent, 5)
            with tf.name_scope("inner"):
                trains(agent, 1)
        yield [written(folder) for folder in folders]

    tally = same_both_ways(program)["DqnAgent.train"]
    assert tally.traces == 5, tally.reason


def test_a_summary_with_the_default_step(tmp_path_factory):
    def program():
        policy = Stateless(lambda a: (tf.summary.scalar("a", a[0]), a)[1])
        with tf.summary.create_file_writer(
            str(folder := tmp_path_factory.mktemp("log"))
        ).as_default():
            for number in (1, 2):
                tf.summary.experimental.set_step(number)
                acts(policy)
            tf.summary.experimental.set_step(None)
        yield written(folder)

    assert same_both_ways(program)["Stateless.action"].traced_calls > 0


def test_a_call_with_its_own_writer_follows_the_condition(tmp_path_factory):
    def program():
        writer = tf.summary.create_file_writer(str(folder := tmp_path_factory.mktemp("log")))

        def choose(a):
            with writer.as_default():
                tf.summary.scalar("a", a[0], step=0)
            return a

        policy = Stateless(choose)
        acts(policy)
        with tf.summary.record_if(False):
            acts(policy, 2)
        yield written(folder)

    tally = same_both_ways(program)["Stateless.action"]
    assert tally.traced_calls == 3, tally.reason


def test_a_writer_that_the_program_drops_is_closed(tmp_path):
    with tracing_early() as counted:
        agent, writer = dqn(), tf.summary.create_file_writer(str(tmp_path))
        with writer.as_default():
            trains(agent)
        reference = weakref.ref(writer)
        del writer
        assert reference() is None and counted["DqnAgent.train"].traces == 1


def test_a_signal_during_a_trace_reaches_its_handler_outside_the_graph(monkeypatch):
    def interrupted(graph):
        signal.raise_signal(signal.SIGTERM)
        return order_effects(graph)

    def handle(number, frame):
        raise TimeoutError(tf.executing_eagerly())

    order_effects = _graphs._order_effects
    monkeypatch.setattr(_graphs, "_order_effects", interrupted)
    earlier = signal.signal(signal.SIGTERM, handle)
    try:
        with tracing_early(), pytest.raises(TimeoutError, match="True"):
            acts(Stateless(tf.square))
    finally:
        assert signal.signal(signal.SIGTERM, earlier) is handle


def test_an_error_has_its_class_and_leaves_the_agent_as_it_was():
    def program():
        agent = dqn(optimizer=adam())
        yield trains(agent, 5)
        good = batch(0)
        for bad in (
            good._replace(reward=good.reward * np.nan),
            good._replace(action=good.action + 9),
            good._replace(observation=good.reward),
        ):
            yield attempt(agent.train, bad)
            yield int(agent.train_step_counter), int(agent._optimizer.iterations), trains(agent, 1)

    assert same_both_ways(program)["DqnAgent.train"].traces == 1


def test_the_error_of_a_policy_is_the_eager_one():
    def program():
        policy = Stateless(lambda a: tf.debugging.check_numerics(a, "own words"))
        acts(policy)
        with pytest.raises(tf.errors.InvalidArgumentError) as error:
            policy.action(tensor_step(np.nan))
        assert "own words" in error.value.message
        yield "Graph execution error" in error.value.message, acts(policy)

    assert same_both_ways(program)["Stateless.action"].traces == 1


def test_tapes_and_eager_functions_see_each_op():
    def program():
        weight = tf.Variable(2.0)
        policy = Stateless(lambda a: a * weight)
        acts(policy)
        with tf.GradientTape() as tape:
            action = acts(policy)[-1]
        yield tape.gradient(action, weight)
        tf.config.run_functions_eagerly(True)
        try:
            yield acts(policy)
        finally:
            tf.config.run_functions_eagerly(False)

    assert same_both_ways(program)["Stateless.action"].traced_calls == 3


def test_threads_share_a_policy():
    def program():
        policy = Stateless(lambda a: a * 2)
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            yield list(pool.map(lambda _: acts(policy, 30), range(8)))

    assert same_both_ways(program)["Stateless.action"].traced_calls > 0


@pytest.mark.parametrize("op_seed", [None, 3])
def test_a_seeded_run_repeats_and_no_two_draws_are_the_same(op_seed):
    def choose(a):
        draw = functools.partial(tf.random.uniform, [1], seed=op_seed)
        return tf.concat([draw(), draw(), tf.cond(a[0] >= 0, draw, draw)], 0)

    with tracing_early() as counted:
        first, second, runs = Stateless(choose), Stateless(choose), []
        for seed in (1, 2, 1):
            tf.random.set_seed(seed)
            runs.append(np.ravel([acts(first), acts(second)]).tolist())
    assert counted["Stateless.action"].traces == 6
    assert runs[0] == runs[2]
    assert len({*runs[0], *runs[1]}) == 2 * len(runs[0])


def test_exact_gives_the_random_numbers_of_stock_tf_agents():
    def run():
        tf.random.set_seed(0)
        return np.ravel(acts(Stateless(lambda a: tf.random.uniform([1])), 30)).tolist()

    stock = run()
    with agents.installed(exact=True):
        assert run() == stock
    with agents.installed():
        traced = run()
    assert traced[:21] == stock[:21] and traced[21:] != stock[21:]


def test_an_epsilon_in_python_leaves_the_inner_policies_traced():
    epsilons = iter(np.repeat([1.0, 0.0], 40).tolist())
    with tracing_early() as counted:
        agent = dqn()
        policy = EpsilonGreedyPolicy(agent.policy, lambda: next(epsilons))
        given = tensor_step(0)._replace(observation=tf.ones([1, 3]))
        actions = [int(policy.action(given).action[0]) for _ in range(80)]
    assert len(set(actions[:40])) == 3 and len(set(actions[40:])) == 1
    assert counted["EpsilonGreedyPolicy.action"].traces == 0
    assert counted["GreedyPolicy.action"].traces == 1


def test_new_wrappers_share_a_graph_and_each_keeps_the_values_of_its_first_call():
    def program():
        offsets, wrappers = [1.0], []
        policy = Stateless(lambda a: a + offsets[0])
        for number in range(12):
            offsets[0] = float(number // 6)
            wrappers.append(PyTFEagerPolicy(policy, use_tf_function=True))
            yield [wrapper.action(step(number)).action for wrapper in wrappers]

    assert same_both_ways(program)["PyTFEagerPolicy of Stateless"].traced_calls >= 3


def test_a_traced_policy_can_be_copied_pickled_and_freed():
    with tracing_early():
        policy = Stateless(tf.square)
        names = set(vars(policy))
        expected = acts(policy)
        assert set(vars(policy)) == names
        shallow = copy.copy(policy)
        shallow._clip = False
        for other in (shallow, cloudpickle.loads(cloudpickle.dumps(policy))):
            assert_close(acts(other), expected)
        reference = weakref.ref(policy)
        del policy, shallow
        gc.collect()
        assert reference() is None


def test_varying_shapes_keep_a_bounded_number_of_graphs(monkeypatch):
    monkeypatch.setattr(_schedule, "_MAX_SIGNATURES", 8)
    monkeypatch.setattr(_schedule, "_MAX_GRAPHS", 3)
    with tracing_early():
        policy = Stateless(tf.square)
        for size in range(1, 30):
            for _ in range(5 if size < 8 else 1):
                assert policy.action(tensor_step(2, size)).action.numpy().tolist() == [4] * size
    variants = policy._action_fn._tfspecs_schedule._variants.values()
    assert (len(variants), sum(len(variant.graphs) for variant in variants)) == (8, 3)


def test_a_short_program_is_not_traced():
    tallies.clear()
    with agents.installed():
        acts(Stateless(tf.square), 19)
    assert tallies["Stateless.action"].traces == 0
