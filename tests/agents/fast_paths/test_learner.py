"""`Learner.run` beside the original."""

import gc
import glob
import weakref
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from tests.agents.fast_paths.both_sides import attempt, same_on_both_sides
from tfspecs import agents
from tfspecs._tensorflow import DirectCall

with agents.installed():
    from tf_agents.agents import tf_agent
    from tf_agents.policies import random_tf_policy
    from tf_agents.train import interval_trigger, learner
    from tf_agents.trajectories import time_step


class Agent(tf_agent.TFAgent):
    """Its loss depends on the data, on a variable and on a seeded random stream."""

    def __init__(self, step):
        specs = time_step.time_step_spec(tf.TensorSpec([])), tf.TensorSpec([])
        policy = random_tf_policy.RandomTFPolicy(*specs)
        super().__init__(*specs, policy, policy, None, train_step_counter=step)
        self.total = tf.Variable(0.0, aggregation=tf.VariableAggregation.SUM)

    def _train(self, experience, weights):
        self.total.assign_add(experience + tf.random.uniform([], seed=3))
        self.train_step_counter.assign_add(1)
        tf.summary.scalar("total", self.total, self.train_step_counter)
        extra = {"z": experience, "a": (), "m": [self.total * 2]}
        return tf_agent.LossInfo(self.total + 0, extra)


def numbers(count=100, start=0):
    return tf.data.Dataset.range(start, start + count).map(lambda n: (tf.cast(n, tf.float32), n))


@pytest.fixture
def make(tmp_path_factory):
    def make_learner(dataset=numbers, cls=learner.Learner, **options):
        tf.random.set_seed(1)
        with options.get("strategy", tf.distribute.get_strategy()).scope():
            step = tf.Variable(0, dtype=tf.int64)
            agent = Agent(step)
        return cls(str(tmp_path_factory.mktemp("learner")), step, agent, dataset, **options)

    return make_learner


def summaries(trainer):
    """What is on disk now."""
    (path,) = glob.glob(f"{trainer._summary_dir}/events*")
    return [
        (event.step, value.tag, tf.make_ndarray(value.tensor))
        for event in tf.compat.v1.train.summary_iterator(path)
        for value in event.summary.value
    ]


def test_losses_summaries_triggers_and_checkpoints(make):
    def program():
        seen, last_info = [], tf.Variable(0, dtype=tf.int64)

        def on_interval():
            seen.append((trainer.train_step_numpy, tf.summary.should_record_summaries()))
            tf.summary.scalar("trigger", 1.0, trainer.train_step)

        trainer = make(
            triggers=[interval_trigger.IntervalTrigger(3, on_interval)],
            after_train_strategy_step_fn=lambda sample, _: last_info.assign(sample[1]),
            summary_interval=2,
            checkpoint_interval=7,
        )
        for iterations in [1, 1, 1, 1, 3, 3, 1, 1, 1]:
            yield trainer.run(iterations), trainer.train_step_numpy, last_info.numpy()
            yield summaries(trainer), list(seen)
        yield [path.rpartition("/")[2] for path in trainer._checkpointer.manager.checkpoints]
        trainer.triggers.append(seen.append)
        yield trainer.run(), seen

    *_, (written, _), checkpoints, _ = same_on_both_sides(program)
    assert {tag for _, tag, _ in written} >= {"total", "trigger"}
    assert checkpoints == ["ckpt-7"]


def test_given_iterators_bad_arguments_and_the_end_of_the_data(make):
    def program():
        trainer = make(lambda: numbers(4), summary_interval=0, checkpoint_interval=-1)
        first, second = iter(numbers(start=10)), iter(numbers(start=50))
        for iterator in [first, first, second, None, second, first, None]:
            yield trainer.run(iterator=iterator)
        yield trainer.run(2, first, parallel_iterations=1)
        yield trainer.run(np.int32(2), first)
        yield attempt(trainer.run, 0)
        yield [attempt(trainer.run) for _ in range(3)]

    assert same_on_both_sides(program)[-1][-1] == "OutOfRangeError"


def test_a_strategy_a_subclass_and_eager_functions(make):
    class Untraced(learner.Learner):
        def _train(self, iterations, iterator, parallel_iterations):
            return next(iterator), tf.summary.should_record_summaries()

    def program():
        for trainer in [
            make(strategy=tf.distribute.OneDeviceStrategy("/cpu:0")),
            make(cls=Untraced),
            make(),
        ]:
            yield [trainer.run() for _ in range(3)]
        tf.config.run_functions_eagerly(True)
        try:
            with mock.patch.object(trainer, "single_train_step", return_value=tf.constant(5.0)):
                found = trainer.run()
        finally:
            tf.config.run_functions_eagerly(False)
        yield found

    assert same_on_both_sides(program)[-1] == 5


def test_later_runs_are_direct_and_keep_nothing_alive(make):
    trainer, iterator = make(), iter(numbers())
    trainer.run(iterator=iterator)
    with agents.installed():
        trainer.run(iterator=iterator)
        with mock.patch.object(
            DirectCall, "__call__", autospec=True, side_effect=DirectCall.__call__
        ) as direct:
            trainer.run(iterator=iterator)
        assert direct.call_count == 1
        other = iter(numbers())
        trainer.run(iterator=other)
        reference = weakref.ref(other)
        del other
        gc.collect()
        assert reference() is None
    trainer.run(iterator=iterator)
    assert trainer.train_step_numpy == 5
