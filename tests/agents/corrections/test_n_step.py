import numpy as np
import pytest
import tensorflow as tf
from tf_agents import trajectories
from tf_agents.trajectories import to_n_step_transition

from tests.agents.error_hooks import training
from tests.agents.fast_paths.both_sides import exactly
from tfspecs import agents

FIRST, MID, LAST = range(3)


def windows(step_types, discount, reward=None):
    """Trajectories whose observations are the numbers of their steps."""
    step_type = np.int32(step_types)
    rows, steps = step_type.shape
    position = np.tile(np.arange(steps, dtype=np.float32)[:, None], (rows, 1, 3))
    experience = trajectories.Trajectory(
        step_type=step_type,
        observation={"position": position, "speed": -position},
        action=np.zeros_like(step_type),
        policy_info=(),
        next_step_type=np.roll(step_type, -1, axis=1),
        reward=np.float32(step_type != LAST if reward is None else reward),
        discount=np.float32(discount),
    )
    return tf.nest.map_structure(tf.constant, experience)


def cut_after_two(discount=1.0):
    return windows([[FIRST, MID, LAST, FIRST, MID, MID]], [[1, discount, 1, 1, 1, 1]])


def test_a_return_stops_at_the_time_limit_under_every_name():
    assert to_n_step_transition(cut_after_two(), 1.0).next_time_step.reward == 4
    with agents.installed():
        for function in (to_n_step_transition, trajectories.to_n_step_transition):
            step = function(cut_after_two(), gamma=1.0).next_time_step
            assert (step.reward, step.discount, step.step_type) == (2, 1, LAST)
            assert step.observation["position"].numpy().tolist() == [[2, 2, 2]]
    assert to_n_step_transition(cut_after_two(), 1.0).next_time_step.reward == 4


@pytest.mark.parametrize("gamma", [0.0, 0.9])
@pytest.mark.parametrize("traced", [False, True])
def test_a_cut_row_is_the_shorter_transition_and_the_others_keep_their_bits(gamma, traced):
    random = np.random.default_rng(0)
    types = random.choice([MID, MID, MID, LAST], (40, 5))
    discounts = random.choice([0, 0.5, 1, 1, 1], types.shape)
    experience = windows(types, discounts, random.normal(size=types.shape))
    stock = to_n_step_transition(experience, gamma)
    with agents.installed():
        specs = tf.nest.map_structure(
            lambda x: tf.TensorSpec([None, *x.shape[1:]], x.dtype), experience
        )
        function = lambda x: to_n_step_transition(x, gamma)  # noqa: E731
        ours = (tf.function(function, input_signature=[specs]) if traced else function)(experience)
    assert exactly(ours[:2]) == exactly(stock[:2])
    cuts = 0
    for row in range(len(types)):
        end = [*types[row, :-1], LAST].index(LAST)
        found = tf.nest.map_structure(lambda x, row=row: x[row], ours.next_time_step)
        if end in (0, 4) or 0 in discounts[row, :end]:
            due = tf.nest.map_structure(lambda x, row=row: x[row], stock.next_time_step)
            assert exactly(found) == exactly(due)
            continue
        cuts += 1
        short = tf.nest.map_structure(lambda x, end=end: x[:, : end + 1], experience)
        due = to_n_step_transition(short, gamma).next_time_step
        for leaf, wanted in zip(tf.nest.flatten(found), tf.nest.flatten(due)):
            np.testing.assert_allclose(leaf, wanted[row], atol=1e-6)
    assert cuts > 3


@pytest.mark.parametrize("traced", [False, True])
def test_sparse_observations(traced):
    experience = cut_after_two()
    sparse = tf.sparse.from_dense(experience.observation["position"])
    with agents.installed():
        function = tf.function(to_n_step_transition) if traced else to_n_step_transition
        step = function(experience._replace(observation=sparse), 1.0).next_time_step
    assert tf.sparse.to_dense(step.observation).numpy().tolist() == [[2, 2, 2]]


@pytest.mark.parametrize("make", [training.dqn, training.categorical])
def test_an_agents_loss_is_that_of_the_shorter_window(make):
    long, short = make(n_step_update=5, gamma=0.9), make(n_step_update=2, gamma=0.9)
    for source, target in zip(long.variables, short.variables):
        if source.dtype.is_floating:  # With no biases, the first observation gives only zeros.
            source.assign(tf.random.stateless_normal(source.shape, [0, 1]))
        target.assign(source)
    due = short.loss(tf.nest.map_structure(lambda x: x[:, :3], cut_after_two()), gamma=0.9).loss
    terminated = tf.function(long.loss)(cut_after_two(0.0), gamma=0.9).loss
    assert long.loss(cut_after_two(), gamma=0.9).loss.numpy() != pytest.approx(
        due.numpy(), rel=1e-5
    )
    with agents.installed():
        traced = tf.function(long._loss)
        assert traced(cut_after_two(0.0), gamma=0.9).loss == terminated
        assert traced(cut_after_two(), gamma=0.9).loss.numpy() == pytest.approx(
            due.numpy(), rel=1e-5
        )
        assert long.train(cut_after_two()).loss.numpy() == pytest.approx(due.numpy(), rel=1e-5)


def test_a_function_that_the_program_has_wrapped_is_corrected_too(monkeypatch):
    module, stock = trajectories.trajectory, trajectories.trajectory.to_n_step_transition
    monkeypatch.setattr(module, "to_n_step_transition", lambda *arguments: stock(*arguments))
    with agents.installed():
        assert module.to_n_step_transition(cut_after_two(), 1.0).next_time_step.reward == 2
