"""A usual call takes each fast path. The other tests pass on the original too, so cannot tell."""

import contextlib
import functools
import importlib
import importlib.machinery
import inspect
import operator
import sys

import gym
import numpy as np
import pytest
import tensorflow as tf
from tf_agents import trajectories
from tf_agents.drivers.dynamic_episode_driver import DynamicEpisodeDriver
from tf_agents.drivers.dynamic_step_driver import DynamicStepDriver
from tf_agents.drivers.py_driver import PyDriver
from tf_agents.environments import BatchedPyEnvironment, TFPyEnvironment, gym_wrapper, wrappers
from tf_agents.environments.test_envs import CountingEnv
from tf_agents.metrics import py_metrics, tf_metrics
from tf_agents.policies.py_tf_eager_policy import PyTFEagerPolicy
from tf_agents.policies.random_py_policy import RandomPyPolicy
from tf_agents.policies.random_tf_policy import RandomTFPolicy
from tf_agents.replay_buffers.py_uniform_replay_buffer import PyUniformReplayBuffer
from tf_agents.replay_buffers.tf_uniform_replay_buffer import TFUniformReplayBuffer
from tf_agents.specs import ArraySpec, BoundedTensorSpec
from tf_agents.train.actor import Actor
from tf_agents.utils import common

from tests.agents.fast_paths import test_learner, test_reverb
from tests.agents.fast_paths.tracing import support
from tfspecs import agents
from tfspecs.agents._patching import declared
from tfspecs.agents.fast_paths._tf_uniform_buffer import ADDS_BEFORE_TRACING
from tfspecs.agents.fast_paths.tracing._schedule import FIRST_WAIT

#: For each target, a function that prepares a call, and what the call must not run besides the
#: target's original. Targets are written without "tf_agents.".
CASES = {}
PUBLIC_CALL = type(tf.function(abs)).__call__
STEP = test_reverb.step(1)
OBSERVER = "replay_buffers.reverb_utils:ReverbAddTrajectoryObserver._write_cached_steps"
REVERB_BUFFER = "replay_buffers.reverb_replay_buffer:ReverbReplayBuffer"
DATASETS = {
    f"{REVERB_BUFFER}._as_dataset": False,
    f"{REVERB_BUFFER}._single_deterministic_pass_dataset": True,
}


def case(*targets, also_avoids=()):
    def register(prepare):
        CASES.update(dict.fromkeys(targets, (prepare, also_avoids)))
        return prepare

    return register


def targets_of(patches):
    return {
        f"{change.module.removeprefix('tf_agents.')}:{change.make.args[0]}"
        for patch in patches
        for change in patch.changes
    }


def look_up(target):
    module, _, path = target.partition(":")
    return operator.attrgetter(path)(importlib.import_module(f"tf_agents.{module}"))


def code_of(function):
    return inspect.unwrap(getattr(function, "fget", function)).__code__


def code_run_by(call):
    """The code of each Python function that runs. A mock would turn the fast paths off."""
    seen, previous = set(), sys.getprofile()
    sys.setprofile(lambda frame, event, _: event == "call" and seen.add(frame.f_code))
    try:
        call()
    finally:
        sys.setprofile(previous)
    return seen


def warm(call, times=6):
    for _ in range(times):
        call()
    return call


def tf_policy():
    spec = trajectories.time_step_spec(tf.TensorSpec([2]))
    return RandomTFPolicy(spec, BoundedTensorSpec([], tf.int32, 0, 3))


@case("trajectories.time_step:_as_array")
@case("trajectories.time_step:tf", also_avoids=[tf.is_tensor, tf.nest.map_structure])
def _time_step(_):
    return lambda: trajectories.transition(np.zeros(2), 1.0)


@case("trajectories.trajectory:tf", also_avoids=[tf.is_tensor])
def _trajectory(_):
    return STEP.is_boundary


@case("drivers.py_driver:np", also_avoids=[np.sum])
@case("environments.py_environment:PyEnvironment.should_reset")
@case("train.actor:Actor.run")
def _acting(_):
    env = CountingEnv()
    policy = RandomPyPolicy(env.time_step_spec(), env.action_spec())
    actor = Actor(env, policy, tf.Variable(0, dtype=tf.int64), steps_per_run=2)
    assert isinstance(actor._driver, PyDriver)
    return actor.run


@case("environments.batched_py_environment:unstack_actions")
@case(*(f"environments.tf_py_environment:TFPyEnvironment.{x}" for x in ("_step", "_reset")))
@case("environments.tf_py_environment:TFPyEnvironment._current_time_step")
def _tf_environment(_):
    env = TFPyEnvironment(
        BatchedPyEnvironment([CountingEnv(), CountingEnv()], multithreading=False)
    )
    return lambda: (env.reset(), env.step(tf.zeros([2], tf.int32)), env.current_time_step())


@case("environments.wrappers:ActionClipWrapper._step")
@case("environments.gym_wrapper:GymWrapper._to_obs_space_dtype")
def _wrappers(_):
    class Still(gym.Env):
        action_space = gym.spaces.Box(-1, 1, [1])
        observation_space = gym.spaces.Dict(x=action_space)

        def reset(self):
            return {"x": np.zeros(1)}

        def step(self, action):
            return self.reset(), 0.0, False, {}

    env = wrappers.ActionClipWrapper(gym_wrapper.GymWrapper(Still()))
    return warm(lambda: env.step(np.float32([5])))


@case("metrics.py_metrics:StreamingMetric.call", "metrics.py_metrics:EnvironmentSteps.call")
@case("metrics.py_metrics:NumberOfEpisodes.call")
def _metrics(_):
    names = "AverageReturnMetric AverageEpisodeLengthMetric EnvironmentSteps NumberOfEpisodes"
    metrics = [getattr(py_metrics, name)() for name in names.split()]
    return warm(lambda: [metric(STEP) for metric in metrics])


@case("policies.py_tf_eager_policy:PyTFEagerPolicyBase._action", also_avoids=[PUBLIC_CALL])
def _py_policy(_):
    policy = PyTFEagerPolicy(tf_policy(), use_tf_function=True)
    return warm(functools.partial(policy.action, trajectories.restart(np.zeros(2, np.float32))))


@case("policies.tf_policy:TFPolicy.action")
def _eager_policy(_):
    step = trajectories.restart(tf.zeros([1, 2]), 1)
    return warm(functools.partial(tf_policy().action, step), FIRST_WAIT + 2)


@case("agents.tf_agent:TFAgent.train")
def _eager_agent(_):
    return warm(functools.partial(support.dqn().train, support.batch(0)), FIRST_WAIT + 2)


@case("drivers.dynamic_step_driver:DynamicStepDriver._run")
@case("drivers.dynamic_episode_driver:DynamicEpisodeDriver._run")
def _dynamic_drivers(_):
    env = TFPyEnvironment(CountingEnv(2))
    policy = RandomTFPolicy(env.time_step_spec(), env.action_spec())
    return lambda: (DynamicStepDriver(env, policy).run(), DynamicEpisodeDriver(env, policy).run())


@case("metrics.tf_metric:TFStepMetric.__call__", also_avoids=[PUBLIC_CALL])
def _tf_metric(_):
    step = tf.nest.map_structure(lambda x: tf.constant([x]), STEP)
    return warm(functools.partial(tf_metrics.EnvironmentSteps(), step))


@case("utils.common:function", also_avoids=[PUBLIC_CALL])
def _wrapped(_):
    function = common.function(lambda x, *, scale, y: (x * scale + y, None))
    return warm(functools.partial(function, tf.ones([]), y=tf.ones([2]), scale=2))


@case("replay_buffers.py_uniform_replay_buffer:PyUniformReplayBuffer._add_batch")
@case("replay_buffers.py_uniform_replay_buffer:PyUniformReplayBuffer._get_next")
def _py_buffer(_):
    buffer = PyUniformReplayBuffer({"x": ArraySpec([2], np.float32)}, 4)
    add = warm(lambda: buffer.add_batch({"x": np.ones((1, 2))}))
    return lambda: (add(), buffer.get_next(3, 2))


@case("replay_buffers.tf_uniform_replay_buffer:TFUniformReplayBuffer._add_batch")
@case("replay_buffers.tf_uniform_replay_buffer:TFUniformReplayBuffer._get_next")
@case("replay_buffers.tf_uniform_replay_buffer:TFUniformReplayBuffer._gather_all")
def _tf_buffer(_):
    buffer = TFUniformReplayBuffer({"x": tf.TensorSpec([2])}, 1, 4)
    add = warm(lambda: buffer.add_batch({"x": tf.ones([1, 2])}), ADDS_BEFORE_TRACING + 1)
    return lambda: (add(), buffer.get_next(3, 2), buffer.gather_all())


@case("train.learner:Learner.run", also_avoids=[PUBLIC_CALL])
@case("train.learner:Learner.train_step_numpy")
def _learner(directory):
    step = tf.Variable(0, dtype=tf.int64)
    agent = test_learner.Agent(step)
    trainer = test_learner.learner.Learner(str(directory), step, agent, test_learner.numbers)
    return warm(lambda: (trainer.run(), trainer.train_step_numpy))


@pytest.mark.parametrize("target", CASES)
def test_the_original_runs_only_without_install(target, tmp_path_factory):
    prepare, also_avoids = CASES[target]
    original = look_up(target)
    runs_once = inspect.ismodule(original) or target == "utils.common:function"
    slow = set(map(code_of, [*also_avoids, *([] if runs_once else [original])]))
    assert slow and slow <= code_run_by(prepare(tmp_path_factory.mktemp("stock")))
    with agents.installed():
        assert not slow & code_run_by(prepare(tmp_path_factory.mktemp("installed")))


@pytest.fixture(params=[True, False], ids=["local", "real"])
def on_both_sides(request):
    """Gives what `question(buffer)` answers for a Reverb buffer, without and with the patches."""
    if not request.param and not importlib.machinery.PathFinder.find_spec("reverb"):
        pytest.skip("the real Reverb is not installed")

    def ask(question, side):
        with side(local_reverb=request.param), contextlib.ExitStack() as stack:
            reverb = importlib.import_module("reverb")
            signature = agents.reverb_signature(test_reverb.SPEC, 2)
            server = reverb.Server([reverb.Table.queue("t", 100, signature=signature)])
            stack.callback(server.stop)
            buffers = test_reverb.reverb_replay_buffer
            return question(
                buffers.ReverbReplayBuffer(test_reverb.SPEC, "t", 2, local_server=server)
            )

    return lambda question: [ask(question, x) for x in (test_reverb.unpatched, agents.installed)]


def test_an_observer_makes_its_items_without_the_original(on_both_sides):
    original = code_of(look_up(OBSERVER))

    def runs_original(buffer):
        observer = test_reverb.reverb_utils.ReverbAddTrajectoryObserver(buffer.py_client, "t", 2)
        with contextlib.closing(observer):
            return original in code_run_by(warm(lambda: observer(STEP)))

    assert on_both_sides(runs_original) == [True, False]


@pytest.mark.parametrize("target", DATASETS)
def test_a_dataset_is_not_the_originals(on_both_sides, target):
    """The original's dataset is always built, so this asks whether it is the one that is used."""
    original = code_of(look_up(target))

    def uses_original(buffer):
        built, previous = [], sys.getprofile()
        sys.setprofile(lambda frame, _, result: frame.f_code is original and built.append(result))
        try:
            steps = [buffer.as_dataset(4, 2, single_deterministic_pass=DATASETS[target])]
        finally:
            sys.setprofile(previous)
        for dataset in steps:
            steps += dataset._inputs()
        return built[-1] in steps

    assert on_both_sides(uses_original) == [True, False]


def test_each_utility_is_ours():
    targets = targets_of(patch for patch in declared("fast_paths") if patch.name == "utilities")
    assert targets
    with agents.installed():
        for target in targets:
            module, _, name = target.rpartition(".")[2].partition(":")
            assert look_up(target) is getattr(getattr(agents, module), name)


def test_each_declared_target_has_a_case():
    targets = targets_of(patch for patch in declared("fast_paths") if patch.name != "utilities")
    assert targets == {*CASES, OBSERVER, *DATASETS}
