"""AutoGraph neither converts the code of tfspecs nor wraps its exceptions."""

import collections
import contextlib
import importlib
import inspect
import pkgutil
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
import tfspecs.agents
from tests.support import HAS_AGENTS, HAS_KERAS_3, B, S, deep, needs_agents


def public_names(module):
    """(module, name) for all that `__all__` offers, through any submodules that it names."""
    submodules = {found.name for found in pkgutil.iter_modules(getattr(module, "__path__", []))}
    for name in module.__all__:
        if name in submodules:
            yield from public_names(importlib.import_module(f"{module.__name__}.{name}"))
        else:
            yield module.__name__, name


PUBLIC = [*public_names(tfspecs), *public_names(tfspecs.agents)]
PUBLIC += public_names(tfspecs.keras) if HAS_KERAS_3 else []
#: The methods that only checkpoints call. They never run in converted code.
CHECKPOINT_METHODS = set(vars(tf.__internal__.tracking.Trackable))


def is_ours(entity):
    return (getattr(entity, "__module__", None) or "").startswith("tfspecs")


def functions_of(entity):
    """What AutoGraph could convert when users call a function or the methods of a class.

    It never converts a constructor, an operator or a property.
    """
    if not isinstance(entity, type):
        return [entity] if is_ours(entity) else []
    names = [name for name in dir(entity) if not name.startswith("_") or name == "__call__"]
    # A base class from TF-Agents calls the private methods that ours override.
    inherited = [base for base in entity.__mro__ if not is_ours(base)]
    names += [n for base in inherited for n in vars(base) if n[0] == "_" and n[:2] != "__"]
    members = [inspect.getattr_static(entity, name) for name in set(names) - CHECKPOINT_METHODS]
    functions = [getattr(member, "__func__", member) for member in members]
    return [f for f in functions if inspect.isfunction(f) and is_ours(f)]


def unmarked(entity):
    return sorted({f.__qualname__ for f in functions_of(entity) if not is_marked(f)})


def is_marked(function):
    return hasattr(function, "autograph_info__")


@pytest.mark.parametrize(("module", "name"), PUBLIC, ids=lambda text: text)
def test_every_public_name_is_marked(module, name):
    try:
        entity = getattr(sys.modules[module], name)
    except ImportError:
        if HAS_AGENTS or module != "tfspecs.agents":
            raise
        pytest.skip("needs TF-Agents")
    assert unmarked(entity) == [], "Mark these with @unconverted."
    if isinstance(entity, type) and issubclass(entity, BaseException):
        assert getattr(entity, "ag_pass_through", False), "Mark it with @pass_through."


def test_every_exception_class_that_users_can_catch_is_marked():
    """A class that derives only from `Exception` is a signal that never leaves tfspecs."""
    for module in pkgutil.walk_packages(tfspecs.__path__, "tfspecs."):
        if module.name.startswith("tfspecs.keras") and not HAS_KERAS_3:
            continue
        needs_extra = ".agents." in module.name or module.name.endswith(
            ("._open_array_specs", "._notebook_shell")
        )
        if "__main__" not in module.name and (HAS_AGENTS or not needs_extra):
            importlib.import_module(module.name)
    classes, pending = set(), [Exception]
    while pending:
        cls = pending.pop()
        pending += type.__subclasses__(cls)
        if is_ours(cls) and not issubclass(cls, Warning):
            classes.add(cls)
    assert tfspecs.SpecError in classes
    caught_by_users = [
        cls for cls in classes if any(not is_ours(base) for base in cls.__mro__[:-3])
    ]
    assert [cls for cls in caught_by_users if not hasattr(cls, "ag_pass_through")] == []


SPEC = {"pos": S([2])}
VALUE = {"pos": np.zeros((1, 2), np.float32)}


class Policy(tf.Module):
    @tfspecs.function(SPEC)
    def act(self, observation):
        return observation


def test_the_objects_that_public_functions_return_are_marked():
    returned = [
        *(view(VALUE) for view in (tfspecs.keys, tfspecs.items, tfspecs.values)),
        tfspecs.function(SPEC)(identity),
        Policy().act,
    ]
    assert [name for value in returned for name in unmarked(type(value))] == []
    assert is_marked(tfspecs.function(SPEC))


def identity(value):
    return value


@contextlib.contextmanager
def converted_code():
    """Gives a set that gains the module and name of each converted function that runs."""
    names = set()

    def record(frame, event, argument):
        if event == "call" and "__autograph_generated" in frame.f_code.co_filename:
            names.add((frame.f_globals["__name__"], frame.f_code.co_name.removeprefix("tf__")))

    previous = sys.getprofile()
    sys.setprofile(record)
    try:
        yield names
    finally:
        sys.setprofile(previous)


def ours(names):
    return sorted(name for name in names if name[0].startswith("tfspecs"))


def test_only_the_users_code_is_converted(tmp_path):
    policy = Policy()

    @tf.function
    def program():
        value = tfspecs.zeros(SPEC, [1])
        tfspecs.check(value, SPEC)
        tfspecs.nest.map_structure(tf.abs, tfspecs.unbatch(value))
        tfspecs.structure(value).flatten(value)
        tfspecs.Composite(value).keys()
        tfspecs.agents.nest_utils.get_outer_rank(value, SPEC)
        return policy.act(tfspecs.function(SPEC)(identity)(value))

    with converted_code() as names:
        program()
        tf.data.Dataset.from_tensors(VALUE).map(policy.act)
        tf.saved_model.save(policy, tmp_path, signatures=policy.act.get_concrete_function())
    assert {(__name__, "program"), (__name__, "act"), (__name__, "identity")} <= names
    assert ours(names) == []


@needs_agents
def test_buffers_and_policies_are_not_converted():
    from tf_agents.policies.random_tf_policy import RandomTFPolicy
    from tf_agents.trajectories import time_step

    policy = RandomTFPolicy(time_step.time_step_spec(SPEC), B([], tf.int32, 0, 1))
    tf_buffer = tfspecs.agents.TFUniformReplayBuffer(SPEC, 1, 4)
    py_buffer = tfspecs.agents.PyUniformReplayBuffer(tfspecs.to_array_spec(SPEC), 4)
    py_buffer.add_batch(VALUE)

    @tf.function
    def program():
        tf_buffer.add(tfspecs.zeros(SPEC))
        tf_buffer.add_batch(tfspecs.zeros(SPEC, [1]))
        return tf_buffer.get_next(2), tf_buffer.gather_all()

    with converted_code() as names:
        program()
        for buffer in (tf_buffer, py_buffer):
            buffer.as_dataset(sample_batch_size=2)
            buffer.as_dataset(single_deterministic_pass=True)
        eager = tfspecs.agents.PyTFEagerPolicy(policy, use_tf_function=True)
        eager.action(time_step.restart({"pos": VALUE["pos"][0]}), eager.get_initial_state(1))
    assert (__name__, "program") in names
    assert ours(names) == []


class Rigid(collections.abc.Mapping):
    """A mapping that cannot be rebuilt from its pairs."""

    def __init__(self):
        self.entries = {"a": 1}

    def __getitem__(self, key):
        return self.entries[key]

    def __iter__(self):
        return iter(self.entries)

    def __len__(self):
        return len(self.entries)


FAILING_CALLS = {
    "a wrong shape": (tfspecs.check, {"pos": np.zeros(3, np.float32)}, SPEC),
    "a wrong container": (tfspecs.is_batched_nested_tensors, [VALUE["pos"]], SPEC),
    "an unknown path": (tfspecs.get_in, VALUE, "position"),
    "too many levels": (tfspecs.nest.flatten, deep(300)),
    "a container that cannot be rebuilt": (tfspecs.nest.map_structure, abs, Rigid()),
}


@pytest.mark.parametrize("case", FAILING_CALLS)
def test_an_error_leaves_a_traced_function_unchanged(case):
    function, *arguments = FAILING_CALLS[case]

    def program():
        function(*arguments)

    errors = []
    for call in (program, tf.function(program)):
        with pytest.raises((TypeError, ValueError)) as caught:
            call()
        errors.append(([cls.__name__ for cls in caught.type.__mro__], str(caught.value)))
    assert errors[0] == errors[1]
