"""Writes checkpoints and saved policies of two DQN agents, and what they give.

    python tests/data/tf215/write.py DIRECTORY

The files beside this script were written by TF-Agents 0.19 on TensorFlow 2.15, without tfspecs.
They are never written again.
"""

import json
import pathlib
import sys

import numpy as np
import tensorflow as tf
from tf_agents.agents.dqn.dqn_agent import DqnAgent
from tf_agents.networks.q_network import QNetwork
from tf_agents.networks.q_rnn_network import QRnnNetwork
from tf_agents.policies import policy_loader
from tf_agents.policies.policy_saver import PolicySaver
from tf_agents.replay_buffers.tf_uniform_replay_buffer import TFUniformReplayBuffer
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import time_step, trajectory
from tf_agents.utils import common

KINDS = ("plain", "recurrent")
ROWS, STEPS, UPDATES = 6, 5, 3
OBSERVATION = tf.TensorSpec([4], name="observation")
ACTION = BoundedTensorSpec([], tf.int64, 0, 2, name="action")


def time_steps():
    """The first steps of `ROWS` episodes."""
    observations = 3 * np.sin(np.arange(STEPS * ROWS * 4.0) ** 2).reshape(STEPS, ROWS, 4)
    first, *others = observations.astype(np.float32)
    steps = [time_step.restart(first, ROWS)]
    return steps + [
        time_step.transition(x, x[:, 0], np.full(ROWS, 0.9, np.float32)) for x in others
    ]


def act(policy, convert=tf.constant):
    """The actions, and the last state, of a policy that is given `time_steps()`."""
    actions, state = [], policy.get_initial_state(ROWS)
    for step in time_steps():
        action, state, _ = policy.action(tf.nest.map_structure(convert, step), state)
        actions.append(np.asarray(action).tolist())
    return {"actions": actions, "state": [np.asarray(x).tolist() for x in tf.nest.flatten(state)]}


def act_by_episode(policy):
    """Like `act`, for a Python policy that takes time steps without a batch axis."""
    actions, states = [], []
    for row in range(ROWS):
        actions.append([])
        state = policy.get_initial_state(1)
        for step in time_steps():
            action, state, _ = policy.action(step._make(x[row] for x in step), state)
            actions[-1].append(action)
        states.append(tf.nest.flatten(state))
    state = [np.concatenate(rows).tolist() for rows in zip(*states)]
    return {"actions": np.transpose(actions).tolist(), "state": state}


class Run:
    """An agent, its buffer and their checkpointer, which restores what `directory` holds."""

    def __init__(self, kind, directory, buffer_class=TFUniformReplayBuffer):
        if kind == "plain":
            self.network = QNetwork(OBSERVATION, ACTION, fc_layer_params=(8,))
            optimizer = tf.keras.optimizers.Adam(0.05)
        else:
            self.network = QRnnNetwork(
                OBSERVATION,
                ACTION,
                input_fc_layer_params=None,
                lstm_size=(4,),
                output_fc_layer_params=None,
            )
            optimizer = tf.keras.optimizers.legacy.Adam(0.05)
        self.train_step = common.create_variable("train_step")
        self.agent = DqnAgent(
            time_step.time_step_spec(OBSERVATION),
            ACTION,
            self.network,
            optimizer,
            epsilon_greedy=0.5,
            target_update_period=2,
            train_step_counter=self.train_step,
        )
        self.agent.initialize()
        self.buffer = buffer_class(self.agent.collect_data_spec, ROWS, 8)
        self.checkpointer = common.Checkpointer(
            str(directory),
            agent=self.agent,
            policy=self.agent.policy,
            replay_buffer=self.buffer,
            global_step=self.train_step,
        )

    def collect(self):
        steps = tf.nest.map_structure(tf.constant, time_steps())
        state = self.agent.collect_policy.get_initial_state(ROWS)
        for step, following in zip(steps, steps[1:]):
            decision = self.agent.collect_policy.action(step, state)
            self.buffer.add_batch(trajectory.from_transition(step, decision, following))
            state = decision.state

    def train(self):
        """The losses of some updates on what the buffer holds."""
        length = None if self.network.state_spec else 2
        experience = tf.nest.map_structure(lambda x: x[:, :length], self.buffer.gather_all())
        train = common.function(self.agent.train)
        return [float(train(experience).loss) for _ in range(UPDATES)]

    def q_values(self, observation):
        """The Q-values at the start of an episode."""
        rows = tf.shape(observation)[0]
        state = self.agent.policy.get_initial_state(rows)
        step_type = tf.zeros([rows], tf.int32)
        return self.network(observation, step_type=step_type, network_state=state)[0]

    def results(self):
        return {
            **act(self.agent.policy),
            "q_values": self.q_values(time_steps()[0].observation).numpy().tolist(),
            "train_step": int(self.train_step),
        }


def write(kind, directory):
    tf.keras.utils.set_random_seed(0)
    run = Run(kind, directory / "checkpoint")
    run.collect()
    run.train()
    run.checkpointer.save(run.train_step)
    expected = {"saved": run.results()}
    greedy = PolicySaver(run.agent.policy, train_step=run.train_step)
    greedy.register_function("q_values", run.q_values, OBSERVATION)
    greedy.save(str(directory / "greedy"))
    collect = PolicySaver(run.agent.collect_policy, train_step=run.train_step, seed=0)
    collect.save(str(directory / "collect"))
    # The seeds are in the saved graph, so each load repeats the same random actions.
    expected["collect"] = act(tf.saved_model.load(str(directory / "collect")))
    expected["collect_by_episode"] = act_by_episode(policy_loader.load(str(directory / "collect")))
    expected["losses"] = run.train()
    expected["trained"] = run.results()
    greedy.save_checkpoint(str(directory / "trained_weights"))
    (directory / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    for name in KINDS:
        write(name, pathlib.Path(sys.argv[1], name))
