"""A Python value that changes between calls, wherever it lives, reaches the next call."""

import argparse
import collections
import dataclasses
import enum
import functools
import math
import pathlib
import random
import sys
import types
from unittest import mock

import gin
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.utils import common

from tests.agents.fast_paths.policies import Stateless
from tests.agents.fast_paths.tracing.support import Net, acts, dense, dqn, same_both_ways, trains

THIS = sys.modules[__name__]
OFFSET = 0.0


class Settings:
    value = 0.0

    @property
    def doubled(self):
        return 2 * self.value

    def add(self, a):
        return a + self.value

    def __call__(self, a):
        return a + self.value


class Slotted:
    __slots__ = ("value",)


@dataclasses.dataclass
class Data:
    value: float = 0.0


class Keyed(dict):
    __getattr__ = dict.__getitem__


def in_attribute(holder):
    return lambda a: a + holder.value, functools.partial(setattr, holder, "value")


def in_item(holder, key):
    return lambda a: a + holder[key], functools.partial(holder.__setitem__, key)


def in_closure():
    value = 0.0

    def change(new):
        nonlocal value
        value = new

    return lambda a: a + value, change


def in_default():
    def choose(a, value=0.0):
        return a + value

    return choose, lambda new: setattr(choose, "__defaults__", (new,))


def in_class():
    class Own(Settings):
        value = 0.0

    holder = Own()
    return lambda a: a + holder.value, functools.partial(setattr, Own, "value")


def in_method(take):
    holder = Settings()
    return take(holder), functools.partial(setattr, holder, "value")


def in_growing_list():
    values = []
    return lambda a: a + math.fsum(values), values.append


def in_keys():
    values = {}

    def change(new):
        values.clear()
        values[new] = None

    return lambda a: a + max(values), change


def in_set():
    values = set()
    return lambda a: a + max(values), values.add


def in_view():
    base = np.zeros(4, np.float32)
    view = base[2:3]
    return lambda a: a + np.sqrt(view), base.fill


def in_partial():
    values = [0.0]
    return functools.partial(lambda v, a: a + v[0], values), functools.partial(values.insert, 0)


def in_new_tensor(make):
    choose, change = in_closure()
    return choose, lambda new: change(make(new))


def in_keyed():
    holder = Keyed()
    return lambda a: a + holder.value, functools.partial(holder.__setitem__, "value")


def in_branch():
    """An eager call runs only one of the two."""
    holder = Data()

    def choose(a):
        return tf.cond(a[0] < 4, lambda: a, lambda: a + holder.value)

    return choose, functools.partial(setattr, holder, "value")


def in_enum():
    class Mode(enum.Enum):
        FAST = [0.0]  # noqa: RUF012

        def add(self, a):
            return a + self.value[0]

    mode = Mode.FAST
    return lambda a: mode.add(a), functools.partial(mode.value.__setitem__, 0)


def in_executed_class():
    names = {}
    exec("class Own: pass", names)
    return in_attribute(names["Own"])


def in_mapped_function():
    choose, change = in_closure()
    return lambda a: tf.map_fn(choose, a), change


def in_fields():
    holder = Data()
    return lambda a: a + dataclasses.astuple(holder)[0], functools.partial(setattr, holder, "value")


def in_module_of_dict():
    modules = {"own": types.ModuleType("settings")}
    return lambda a: a + modules.get("own").value, in_attribute(modules["own"])[1]


def in_optional_attribute():
    class Own:
        def add(self, a):
            return a + getattr(self.inner, "extra", 0) + (2 if hasattr(self, "late") else 1)

    def change(new):
        if new == 2:
            holder.late = True
        elif new > 2:
            holder.inner.extra = new

    holder = Own()
    holder.inner = Settings()
    return holder.add, change


PLACES = {
    "chain of dicts": lambda: in_item(collections.ChainMap({}, {}), "value"),
    "UserDict": lambda: in_item(collections.UserDict(), "value"),
    "dict with a path": lambda: in_item({"logs": pathlib.Path("logs")}, "value"),
    "enum": in_enum,
    "executed class": in_executed_class,
    "mapped function": in_mapped_function,
    "fields": in_fields,
    "module in a dict": in_module_of_dict,
    "optional attribute": in_optional_attribute,
    "attribute": lambda: in_attribute(Settings()),
    "slot": lambda: in_attribute(Slotted()),
    "dataclass": lambda: in_attribute(Data()),
    "namespace": lambda: in_attribute(argparse.Namespace()),
    "simple namespace": lambda: in_attribute(types.SimpleNamespace()),
    "module": lambda: in_attribute(types.ModuleType("settings")),
    "function attribute": lambda: in_attribute(lambda: None),
    "tf.Module": lambda: in_attribute(tf.Module()),
    "dict as attributes": in_keyed,
    "class": in_class,
    "property": lambda: in_method(lambda holder: lambda a: a + holder.doubled),
    "bound method": lambda: in_method(lambda holder: holder.add),
    "callable": lambda: in_method(lambda holder: holder),
    "closure": in_closure,
    "global": lambda: (lambda a: a + OFFSET, functools.partial(setattr, THIS, "OFFSET")),
    "default": in_default,
    "partial": in_partial,
    "list": lambda: in_item([0.0], 0),
    "deque": lambda: in_item(collections.deque([0.0]), 0),
    "dict": lambda: in_item({}, "value"),
    "tracked list": lambda: in_item(tf.__internal__.tracking.wrap([0.0]), 0),
    "tracked dict": lambda: in_item(tf.__internal__.tracking.wrap({}), "value"),
    "array": lambda: in_item(np.zeros(2, np.float32), 1),
    "array's base": in_view,
    "growing list": in_growing_list,
    "keys": in_keys,
    "set": in_set,
    "tensor": lambda: in_new_tensor(tf.constant),
    "variable": lambda: in_new_tensor(tf.Variable),
    "branch": in_branch,
}


@pytest.mark.parametrize("place", PLACES)
def test_a_value_that_changes_at_random_steps(place):
    def program():
        choose, change = PLACES[place]()
        policy, steps = Stateless(choose), random.Random(place)
        for value in range(1, 5):
            change(float(value))
            yield acts(policy, 6 if value == 1 else steps.randrange(1, 8))

    tally = same_both_ways(program)["Stateless.action"]
    assert tally.traced_calls >= 3, tally.reason


def test_values_that_are_equal_but_not_alike_differ():
    def program():
        choose, change = in_closure()
        policy = Stateless(lambda a: a + math.copysign(1, choose(-0.0)))
        for value in (0.0, -0.0):
            change(value)
            yield acts(policy)

    assert same_both_ways(program)["Stateless.action"].traces == 2


def test_a_value_that_returns_gets_its_graph_again_and_others_are_ignored():
    def program():
        holder = Settings()
        policy, holder.steps = Stateless(holder.add), 0
        for value in (1, 2, 1, 2, 1):
            holder.value = value / 2
            for _ in range(3):
                holder.steps += 1
                yield acts(policy, 2)

    assert same_both_ways(program)["Stateless.action"].traces == 2


def test_the_scope_of_gin():
    def program():
        with gin.config.interactive_mode():
            add = gin.configurable("add_by_scope")(lambda a, value=0.0: a + value)
        gin.bind_parameter("eval/add_by_scope.value", 1.0)
        policy = Stateless(add)
        yield acts(policy)
        with gin.config_scope("eval"):
            yield acts(policy, 2)
        gin.clear_config()

    tally = same_both_ways(program)["Stateless.action"]
    assert tally.traced_calls == 3, tally.reason


@pytest.mark.filterwarnings("ignore:.*learning_phase")
def test_the_learning_phase_of_keras():
    def program():
        layer = tf.keras.layers.BatchNormalization()
        policy = Stateless(lambda a: layer(a[:, None])[:, 0])
        yield acts(policy, 9)
        tf.keras.backend.set_learning_phase(1)
        try:
            yield acts(policy, 9)
        finally:
            tf.keras.backend.clear_session()

    if not hasattr(tf.keras.backend, "set_learning_phase"):
        pytest.skip("Keras 3 has no learning phase")
    assert same_both_ways(program)["Stateless.action"].traces == 1


@pytest.mark.parametrize("seed", [None, 1])
def test_a_stream_of_seeds_changes_only_if_it_has_one(seed):
    def program():
        stream = tfp.util.SeedStream(seed, "own")
        yield acts(Stateless(lambda a: a + (stream() or 0) % 100))

    assert same_both_ways(program)["Stateless.action"].traces == (seed is None)


def test_the_global_generator():
    def program():
        policy = Stateless(lambda a: tf.random.get_global_generator().normal([1]))
        for seed in (1, 2):
            tf.random.set_global_generator(tf.random.Generator.from_seed(seed))
            yield acts(policy)

    assert same_both_ways(program)["Stateless.action"].traces == 2


def freeze(agent):
    agent._q_network.hidden.trainable = False


def swap_layer(agent):
    agent._q_network.hidden = dense(4, 7, "relu")
    agent._q_network.hidden.build([None, 3])
    agent._optimizer = tf.keras.optimizers.SGD(0.01)


def swap_method(agent):
    net = agent._q_network
    net.call = lambda observation, **_: (net.out(-net.hidden(observation)), ())


def restore(agent):
    agent._q_network.set_weights([w * 0.5 for w in agent._q_network.get_weights()])


CHANGES = {
    "own attribute": lambda agent: setattr(agent._q_network, "scale", 2.0),
    "gamma": lambda agent: setattr(agent, "_gamma", 0.1),
    "learning rate": lambda agent: setattr(agent._optimizer, "learning_rate", 0.1),
    "clipping": lambda agent: setattr(agent._optimizer, "clipvalue", 1e-3),
    "optimizer": lambda agent: setattr(agent, "_optimizer", tf.keras.optimizers.Adam(0.1)),
    "loss": lambda agent: setattr(agent, "_td_errors_loss_fn", common.element_wise_squared_loss),
    "activation": lambda agent: setattr(agent._q_network.hidden, "activation", tf.nn.relu),
    "frozen layer": freeze,
    "layer": swap_layer,
    "method": swap_method,
    "weights": restore,
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_agent_that_changes_in_the_middle_of_a_run(change):
    def program():
        agent = dqn(target_update_period=1000)
        yield trains(agent, 5)
        CHANGES[change](agent)
        yield trains(agent, 2)

    tally = same_both_ways(program)["DqnAgent.train"]
    assert tally.traces == 1, tally.reason


@pytest.mark.parametrize(
    ("owner", "name", "replacement"),
    [
        (Net, "call", lambda self, observation, **_: (self.out(self.hidden(-observation)), ())),
        (tf.keras.layers.Dense, "call", lambda self, x: x @ self.kernel - self.bias),
        (common, "index_with_actions", lambda values, actions, **_: values[:, 0]),
    ],
    ids=["own class", "Keras' class", "TF-Agents' function"],
)
def test_a_function_that_is_patched_in_the_middle_of_a_run(owner, name, replacement):
    def program():
        agent = dqn()
        yield trains(agent, 5)
        with mock.patch.object(owner, name, replacement):
            yield trains(agent, 5)
        yield trains(agent, 2)

    assert same_both_ways(program)["DqnAgent.train"].traced_calls >= 4


def test_schedules_of_the_learning_rate():
    class Own(tf.keras.optimizers.schedules.LearningRateSchedule):
        rate = 0.01

        def __call__(self, step):
            return self.rate / (1.0 + tf.cast(step, tf.float32))

    def program():
        schedule, rates = Own(), [0.01]
        first = dqn(optimizer=tf.keras.optimizers.SGD(schedule))
        second = dqn(optimizer=tf.compat.v1.train.GradientDescentOptimizer(lambda: rates[0]))
        yield trains(first, 5), trains(second, 5)
        schedule.rate = rates[0] = 0.1
        yield trains(first, 2), trains(second, 2)

    tally = same_both_ways(program)["DqnAgent.train"]
    assert tally.traces == 2, tally.reason
