"""Seeded training programs that use only TF-Agents, each yielding all that it can observe.

    python -m tests.agents.fast_paths.seeded_programs SIDE FOLDER

writes what they yield to FOLDER/results.pickle. Reverb's tables are queues, so the order of the
samples does not depend on timing.
"""

# ruff: noqa: E402

import importlib.util
import pathlib
import pickle
import sys

SIDE, FOLDER = sys.argv[1], pathlib.Path(sys.argv[2])

if SIDE != "stock":
    import tfspecs.agents

    tfspecs.agents.install(local_reverb=SIDE == "local", exact=True)
elif importlib.util.find_spec("reverb") is None:
    # On this stack TF-Agents cannot run without the repairs and the local Reverb.
    importlib.import_module("tfspecs.agents._upstream").repair()
    importlib.import_module("tfspecs.agents.repairs._reverb").choose(True)

import numpy as np
import reverb
import tensorflow as tf
from tf_agents.agents.dqn import dqn_agent
from tf_agents.agents.ppo import ppo_actor_network, ppo_clip_agent
from tf_agents.drivers import py_driver
from tf_agents.environments import suite_gym, tf_py_environment
from tf_agents.metrics import py_metrics
from tf_agents.networks import q_network, value_network
from tf_agents.policies import py_tf_eager_policy, random_py_policy
from tf_agents.replay_buffers import (
    py_uniform_replay_buffer,
    reverb_replay_buffer,
    reverb_utils,
    tf_uniform_replay_buffer,
)
from tf_agents.specs import tensor_spec
from tf_agents.train import actor, interval_trigger, learner, ppo_learner
from tf_agents.train.utils import spec_utils, train_utils
from tf_agents.trajectories import trajectory
from tf_agents.utils import nest_utils


def load(name):
    env = suite_gym.load(name, max_episode_steps=12)
    env.seed(0)
    return env


def make_dqn(env):
    observation_spec, action_spec, time_step_spec = spec_utils.get_tensor_specs(env)
    agent = dqn_agent.DqnAgent(
        time_step_spec,
        action_spec,
        q_network.QNetwork(observation_spec, action_spec, fc_layer_params=(8,)),
        tf.keras.optimizers.Adam(0.01),
        epsilon_greedy=0.4,
        target_update_period=3,
        train_step_counter=train_utils.create_train_step(),
    )
    agent.initialize()
    return agent


def queues(agent, names, length):
    server = reverb.Server([reverb.Table.queue(name, 1000) for name in names])
    buffers = [
        reverb_replay_buffer.ReverbReplayBuffer(
            agent.collect_data_spec,
            name,
            length,
            local_server=server,
            num_workers_per_iterator=1,
            max_cycle_length=1,
        )
        for name in names
    ]
    return server, buffers


def wrap(policy):
    return py_tf_eager_policy.PyTFEagerPolicy(policy, use_tf_function=True)


def results(metrics):
    return [(metric.name, metric.result()) for metric in metrics]


def summaries(folder, *owners):
    for writer in owners:
        writer.flush()
    found = [
        (file.parent.name, value.tag, event.step, tf.make_ndarray(value.tensor))
        for file in folder.rglob("events.*")
        for event in tf.compat.v1.train.summary_iterator(str(file))
        for value in event.summary.value
    ]
    return sorted(found, key=lambda entry: entry[:3])


def dqn(folder):
    env = load("CartPole-v0")
    agent, seen, triggered = make_dqn(env), [], []
    step = agent.train_step_counter
    server, [buffer] = queues(agent, ["queue"], 2)
    writer = reverb_utils.ReverbAddTrajectoryObserver(buffer.py_client, "queue", 2)
    observers = [writer, seen.append, py_metrics.EnvironmentSteps()]
    random = random_py_policy.RandomPyPolicy(env.time_step_spec(), env.action_spec(), seed=0)
    actor.Actor(env, random, step, steps_per_run=30, observers=observers).run()
    collector, evaluator = (
        actor.Actor(*arguments, step, summary_dir=str(folder / name), summary_interval=4, **options)
        for name, arguments, options in [
            (
                "collect",
                (env, wrap(agent.collect_policy)),
                {"steps_per_run": 3, "observers": observers, "metrics": actor.collect_metrics(3)},
            ),
            (
                "eval",
                (load("CartPole-v0"), wrap(agent.policy)),
                {"episodes_per_run": 2, "metrics": actor.eval_metrics(2)},
            ),
        ]
    )
    trainer = learner.Learner(
        str(folder),
        step,
        agent,
        lambda: buffer.as_dataset(sample_batch_size=2, num_steps=2),
        triggers=[interval_trigger.IntervalTrigger(7, lambda: triggered.append(step.numpy()))],
        summary_interval=5,
        checkpoint_interval=20,
    )
    for iteration in range(45):
        collector.run()
        writer.flush()
        yield "losses", trainer.run(iterations=1)
        yield "metrics", results([*collector.metrics, observers[2]])
        if iteration % 15 == 0:
            evaluator.run_and_log()
            yield "metrics", results(evaluator.metrics)
    yield "trajectories", seen
    yield "weights", [variable.numpy() for variable in agent.policy.variables()]
    yield "triggers", (triggered, sorted(path.name for path in folder.rglob("ckpt-*")))
    writers = collector.summary_writer, evaluator.summary_writer, trainer.train_summary_writer
    yield "summaries", summaries(folder, *writers)
    writer.close()
    server.stop()


def ppo(folder):
    env, seen = load("Pendulum-v1"), []
    observation_spec, action_spec, time_step_spec = spec_utils.get_tensor_specs(env)
    step = train_utils.create_train_step()
    agent = ppo_clip_agent.PPOClipAgent(
        time_step_spec,
        action_spec,
        tf.keras.optimizers.Adam(0.01),
        ppo_actor_network.PPOActorNetwork().create_sequential_actor_net((8,), action_spec, seed=1),
        value_network.ValueNetwork(observation_spec, fc_layer_params=(8,)),
        num_epochs=1,
        use_gae=True,
        normalize_rewards=False,  # The dataset would read the normalizer while it changes.
        compute_value_and_advantage_in_train=False,
        update_normalizers_in_train=False,
        train_step_counter=step,
    )
    agent.initialize()
    names = ["train", "normalize"]
    server, buffers = queues(agent, names, 13)
    writer = reverb_utils.ReverbTrajectorySequenceObserver(buffers[0].py_client, names, 13, 13)
    collector = actor.Actor(
        env,
        wrap(agent.collect_policy),
        step,
        episodes_per_run=1,  # One item. Reverb may drop any more that it fetches ahead.
        observers=[writer, seen.append],
        metrics=actor.collect_metrics(3),
        summary_dir=str(folder / "collect"),
        summary_interval=1,
    )
    train_data, normalize_data = (lambda each=each: each.as_dataset(1) for each in buffers)

    def with_advantages():
        return train_data().map(lambda data, info: (agent.preprocess_sequence(data), info))

    trainer = ppo_learner.PPOLearner(
        str(folder),
        step,
        agent,
        with_advantages,
        normalize_data,
        num_samples=1,
        num_epochs=2,
        minibatch_size=4,
        shuffle_buffer_size=13,
        summary_interval=2,
    )
    for _ in range(3):
        collector.run()
        writer.flush()
        yield "losses", trainer.run()
        yield "metrics", results(collector.metrics)
    yield "trajectories", seen
    yield "weights", [variable.numpy() for variable in agent.policy.variables()]
    writers = collector.summary_writer, trainer._generic_learner.train_summary_writer
    yield "summaries", summaries(folder, *writers)
    writer.close()
    server.stop()


def dqn_with_uniform_buffers(_):
    """The tutorials' two ways to collect: an eager loop of tensors, and `PyDriver`."""
    env = load("CartPole-v0")
    agent, tf_env = make_dqn(env), tf_py_environment.TFPyEnvironment(load("CartPole-v0"))
    spec, metrics = agent.collect_data_spec, actor.collect_metrics(3)
    tf_buffer = tf_uniform_replay_buffer.TFUniformReplayBuffer(spec, 1, 16)
    py_buffer = py_uniform_replay_buffer.PyUniformReplayBuffer(tensor_spec.to_array_spec(spec), 16)
    observers = [lambda step: py_buffer.add_batch(nest_utils.batch_nested_array(step)), *metrics]
    driver = py_driver.PyDriver(env, wrap(agent.collect_policy), observers, max_steps=2)
    train, time_step = tf.function(agent.train), env.reset()
    for iteration in range(30):
        before = tf_env.current_time_step()
        decision = agent.collect_policy.action(before)
        tf_buffer.add_batch(
            trajectory.from_transition(before, decision, tf_env.step(decision.action))
        )
        time_step, _ = driver.run(time_step)
        yield "metrics", results(metrics)
        for batch in (tf_buffer.get_next(4, 2)[0], py_buffer.get_next(4, 2)) if iteration else ():
            yield "trajectories", batch
            yield "losses", train(batch)
    yield "weights", [variable.numpy() for variable in agent.policy.variables()]


def describe(nest):
    """The class, dtype, shape and elements of each leaf, with the classes of the containers."""
    if isinstance(nest, dict):
        return "dict", [(key, describe(nest[key])) for key in nest]
    if isinstance(nest, (list, tuple)):
        return nest.__class__.__name__, [describe(child) for child in nest]
    array = np.asarray(nest)
    return type(nest).__name__, str(array.dtype), array.shape, array.tolist()


def main():
    found = {}
    for program in (dqn, ppo, dqn_with_uniform_buffers):
        tf.keras.utils.set_random_seed(0)
        for kind, value in program(FOLDER / program.__name__):
            found.setdefault((program.__name__, kind), []).append(describe(value))
    (FOLDER / "results.pickle").write_bytes(pickle.dumps(found))


main()
