"""TF-Agents' wrappers of live and saved policies, beside themselves without `install()`."""

import copy
import gc
import weakref

import cloudpickle
import gin
import numpy as np
import pytest
import tensorflow as tf
from tf_agents.policies.policy_saver import PolicySaver
from tf_agents.policies.py_tf_eager_policy import PyTFEagerPolicy, SavedModelPyTFEagerPolicy

from tests.agents.fast_paths.both_sides import attempt, exactly, same_on_both_sides
from tests.agents.fast_paths.policies import Recurrent, Stateless, episode, step, tensor_step
from tfspecs import agents
from tfspecs.agents.fast_paths import _function_calls


def save(policy, folder, **options):
    PolicySaver(policy, **options).save(str(folder))
    return str(folder)


@pytest.fixture(autouse=True)
def direct_calls_begin_at_once(monkeypatch):
    monkeypatch.setattr(_function_calls, "PUBLIC_CALLS", 0)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save(Recurrent(), tmp_path_factory.mktemp("policy"))


@pytest.mark.parametrize("traced", [True, False])
def test_random_streams_and_traces_are_the_same_as_batch_sizes_change(traced):
    def program():
        tf.random.set_seed(3)
        policy = Recurrent(noise=1.0)
        wrapper = PyTFEagerPolicy(policy, traced, batch_time_steps=False)
        for size in (1, 2, 1, 3, 2, 1):
            yield from episode(wrapper, [step(n, (size,)) for n in range(3)], size)
            policy.weight.assign_add(1.0)
        tf.random.set_seed(3)
        yield from episode(wrapper, [step(n, (1,)) for n in range(3)])
        yield list(policy.runs)

    same_on_both_sides(program)


def test_unusual_inputs_give_the_same_results_and_errors():
    def program():
        tf.random.set_seed(1)
        policy = Recurrent(noise=1.0)
        wrapper = PyTFEagerPolicy(policy, use_tf_function=True)
        state, usual = wrapper.get_initial_state(1), step(1)
        calls = [
            (usual, state),
            (usual._replace(reward=2.5), state),
            (usual._replace(reward=np.float32(2)), state),
            (usual._replace(reward=tf.constant(2.0)), state),
            (usual._replace(reward=None), state),
            (usual._replace(observation={**usual.observation, "extra": "text"}), state),
            (usual._replace(observation={"a": usual.reward, "b": np.zeros(2)}), state),
            (usual, tf.nest.map_structure(lambda leaf: leaf.numpy() + 1, state)),
            (usual, {"y": 1.0, "x": [2.0, 3.0]}),
            (usual, ()),
            (usual, state, 7),
        ]
        for arguments in calls:
            for _ in range(3):
                yield attempt(wrapper.action, *arguments)
        yield list(policy.runs)

    same_on_both_sides(program)


def test_the_usual_call_does_not_go_through_tf_function(saved):
    with agents.installed():
        for wrapper in (
            PyTFEagerPolicy(Recurrent(), use_tf_function=True),
            SavedModelPyTFEagerPolicy(saved, load_specs_from_pbtxt=True),
        ):
            expected = exactly(list(episode(wrapper, map(step, range(3)))))
            wrapper._policy_action_fn._call = None  # A public call would now raise.
            assert exactly(list(episode(wrapper, map(step, range(3))))) == expected


def test_a_function_with_a_signature_casts_a_state_of_arrays():
    def program():
        policy = Recurrent()
        wrapper = PyTFEagerPolicy(policy)
        specs = (policy.time_step_spec, policy.policy_state_spec)
        signature = tf.nest.map_structure(lambda x: tf.TensorSpec([1, *x.shape], x.dtype), specs)
        wrapper._policy_action_fn = tf.function(policy.action, signature)
        state = tf.nest.map_structure(lambda x: np.ones(x.shape), policy.get_initial_state(1))
        yield wrapper.action(step(1), state)

    same_on_both_sides(program)


def test_a_new_wrapper_for_each_episode_is_not_reported_as_retracing(monkeypatch, caplog):
    monkeypatch.undo()

    def new_policy():
        policy = Stateless(tf.identity)
        action = policy.action
        # TensorFlow counts for each function's code, and warns only twice.
        policy.action = lambda time_step, state: action(time_step, state)
        return policy

    with agents.installed():
        for _ in range(6):
            list(episode(PyTFEagerPolicy(new_policy(), True), map(step, range(6))))
    assert "retracing" not in caplog.text


def test_a_stream_continues_across_install_and_uninstall():
    def actions():
        tf.random.set_seed(2)
        wrapper = PyTFEagerPolicy(Recurrent(noise=1.0), use_tf_function=True)
        return map(exactly, episode(wrapper, map(step, range(9))))

    expected, stream = list(actions()), actions()
    found = [next(stream) for _ in range(3)]
    with agents.installed():
        found += [next(stream) for _ in range(3)]
    assert found + list(stream) == expected


def test_tapes_eager_mode_replaced_functions_and_graph_errors_are_noticed():
    def program():
        policy = Recurrent()
        wrapper = PyTFEagerPolicy(policy, use_tf_function=True, batch_time_steps=False)
        steps = [tensor_step(2)] * 3
        yield from episode(wrapper, steps)
        with tf.GradientTape() as tape:
            action = next(episode(wrapper, steps)).action
        yield tape.gradient(action, policy.weight)
        tf.config.run_functions_eagerly(True)
        try:
            yield from episode(wrapper, steps)
        finally:
            tf.config.run_functions_eagerly(False)
        yield list(policy.runs)
        wrapper._policy_action_fn = Recurrent().action
        policy.weight.assign(5.0)
        yield from episode(wrapper, steps)
        strict = PyTFEagerPolicy(Stateless(lambda a: tf.debugging.check_numerics(a, "")), True)
        for number in (1, 2, np.nan, 3):
            yield attempt(strict.action, step(number))

    assert "InvalidArgumentError" in map(str, same_on_both_sides(program))


def test_a_wrapper_keeps_its_state_plain_and_can_be_freed():
    before = set(vars(PyTFEagerPolicy(Recurrent(), use_tf_function=True)))
    with agents.installed():
        wrapper = PyTFEagerPolicy(Recurrent(), use_tf_function=True)
        list(episode(wrapper, map(step, range(3))))
        assert set(vars(wrapper)) == before
        reference = weakref.ref(wrapper._policy)
        del wrapper
        gc.collect()
        assert reference() is None


def test_a_wrapper_can_be_copied_and_pickled_under_install_and_after_it():
    def copies_act(wrapper):
        for other in (copy.deepcopy(wrapper), cloudpickle.loads(cloudpickle.dumps(wrapper))):
            assert [other.action(step(n)).action for n in range(3)] == [0, -1, -2]

    earlier = PyTFEagerPolicy(Stateless(lambda a: -a))
    copies_act(earlier)
    with agents.installed(trace_policies=True):
        wrapper = PyTFEagerPolicy(Stateless(lambda a: -a))
        list(episode(wrapper, map(step, range(3))))
        copies_act(wrapper)
        copies_act(earlier)
    copies_act(wrapper)


def test_gin_still_configures_the_wrapper():
    with agents.installed():
        gin.bind_parameter("py_tf_eager_policy.PyTFEagerPolicy.use_tf_function", True)
        try:
            assert PyTFEagerPolicy(Recurrent())._use_tf_function
        finally:
            gin.clear_config()


@pytest.mark.parametrize("traced", [True, False])
def test_a_saved_policy_gives_the_same(saved, traced):
    def program():
        wrapper = SavedModelPyTFEagerPolicy(
            saved, load_specs_from_pbtxt=True, use_tf_function=traced
        )
        for weight in (1.0, 3.0):
            wrapper.variables()[0].assign(weight)
            for result in episode(wrapper, map(step, range(4))):
                yield tuple(result)  # Each load makes a class of its own.

    same_on_both_sides(program)


def acts_as_the_live_policy(wrapper):
    steps = list(map(step, range(4)))
    expected = episode(PyTFEagerPolicy(Recurrent()), steps)
    for found, wanted in zip(episode(wrapper, steps), expected):
        assert exactly(found.action) == exactly(wanted.action)
        assert exactly(found.info) == exactly(wanted.info)


@pytest.mark.parametrize("traced", [True, False])
def test_a_loaded_policy_acts_on_an_unbatched_step(saved, traced):
    loaded = tf.saved_model.load(saved)
    ours = agents.PyTFEagerPolicy(loaded, use_tf_function=traced)
    acts_as_the_live_policy(ours)
    assert ours.action_spec.shape == ours.time_step_spec.observation["b"].shape == (2,)
    assert ours.variables() == [1.0]
    assert copy.copy(ours._policy).get_train_step() == -1
    with agents.installed():
        acts_as_the_live_policy(PyTFEagerPolicy(policy=loaded, use_tf_function=traced))


def test_a_policy_saved_for_one_batch_size_and_with_no_result_shape_acts(tmp_path):
    policy = Stateless(lambda a: tf.compat.v1.placeholder_with_default(a * 2, None))
    wrapper = agents.PyTFEagerPolicy(tf.saved_model.load(save(policy, tmp_path, batch_size=1)))
    assert wrapper.action_spec.shape == ()
    assert [result.action for result in episode(wrapper, [step(1), step(4)])] == [2, 8]


def test_a_loaded_policy_names_a_wrong_leaf(saved):
    wrapper = agents.PyTFEagerPolicy(tf.saved_model.load(saved))
    wrong = step(1)._replace(observation={"a": np.float32(0), "b": np.zeros(3, np.float32)})
    with pytest.raises(ValueError, match=r"observation.*b"):
        wrapper.action(wrong, wrapper.get_initial_state(1))


def test_a_policy_saved_with_an_input_function_is_refused(tmp_path):
    def parse(a):
        return tensor_step(0)._replace(observation={"a": a, "b": tf.zeros([1, 2])}), ()

    options = {"batch_size": 1, "input_fn_and_spec": (parse, tf.TensorSpec([], name="a"))}
    loaded = tf.saved_model.load(save(Stateless(tf.identity), tmp_path, **options))
    with pytest.raises(TypeError, match="without input_fn_and_spec"):
        agents.PyTFEagerPolicy(loaded)
