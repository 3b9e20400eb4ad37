"""What a graph would not repeat stays eager, with the program's line as the reason."""

import collections
import contextlib
import functools
import itertools
import logging
import os
import random
import sys
import threading
import time

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.policies.py_tf_eager_policy import PyTFEagerPolicy
from tf_agents.utils import common

from tests.agents.fast_paths.policies import Stateless, step, tensor_step
from tests.agents.fast_paths.tracing.support import Net, acts, dqn, same_both_ways, trains

COUNT = 0


def counts_in_global(seen):
    global COUNT
    COUNT = 0

    def choose(a):
        global COUNT
        COUNT += 1
        return a + COUNT

    return choose


def counts_in_cell(seen):
    count = 0

    def choose(a):
        nonlocal count
        count += 1
        return a + count

    return choose


def counts_in_array(seen):
    counts = np.zeros(1, np.float32)

    def choose(a):
        alias = counts
        alias += 1
        return a + alias

    return choose


def counts_in_counter(seen):
    counts = collections.Counter()
    return lambda a: (counts.update("a"), a + counts["a"])[1]


def appends_in_rare_branch(seen):
    return lambda a: tf.cond(a[0] < 9, lambda: a, lambda: (seen.append(1), a)[1])


def prints_in_rare_branch(seen):
    return lambda a: tf.cond(a[0] < 9, lambda: a, lambda: (print("rare"), a)[1])


def draws(make):
    def case(seen):
        draw = make()
        return lambda a: a + draw()

    return case


def catches(seen):
    def choose(a):
        try:
            return tf.debugging.check_numerics(1 / (a - 8), "")
        except tf.errors.InvalidArgumentError:
            return a

    return choose


def suppresses(seen):
    def choose(a):
        with contextlib.suppress(tf.errors.InvalidArgumentError):
            a = tf.debugging.check_numerics(1 / (a - 8), "")
        return a

    return choose


def has_a_computed_name(seen):
    class Own:
        name = "py"

        def choose(self, a):
            return a + float(hasattr(self, "num" + self.name))

    return Own().choose


def asks_for_the_class(seen):
    eager = type(tf.constant(0))

    def choose(a):
        if isinstance(a, eager):
            a += 1
        return a

    return choose


def reads_a_variable(read):
    def case(seen):
        variable = tf.Variable(0.0)
        return lambda a: (variable.assign_add(1.0), a + read(variable))[1]

    return case


def sets_a_variable(seen):
    variable = tf.Variable(0.0)
    return lambda a: (tf.keras.backend.set_value(variable, 2), a + variable.assign_add(1.0))[1]


def reads_the_environment(seen):
    return lambda a: a + len(os.environ.get("HOME", ""))


def keeps_in_thread(seen):
    local = threading.local()
    local.value = 1.0
    return lambda a: a + local.value


CASES = {
    "append": lambda seen: lambda a: (seen.append(1), a)[1],
    "print": lambda seen: lambda a: (print("called"), a)[1],
    "write": lambda seen: lambda a: (sys.stdout.write("called"), a)[1],
    "log": lambda seen: lambda a: (logging.getLogger("own").error("called"), a)[1],
    "TensorFlow's log": lambda seen: lambda a: (tf.compat.v1.logging.error("called"), a)[1],
    "global": counts_in_global,
    "cell": counts_in_cell,
    "array": counts_in_array,
    "counter": counts_in_counter,
    "append in a branch": appends_in_rare_branch,
    "print in a branch": prints_in_rare_branch,
    "random": lambda seen: lambda a: a + random.random(),
    "np.random": lambda seen: lambda a: a + np.random.rand(),
    "Random": draws(lambda: random.Random(0).random),
    "Random's method": draws(lambda: functools.partial(random.Random(0).uniform, 0, 1)),
    "Generator": draws(lambda: np.random.default_rng(0).random),
    "RandomState": draws(lambda: np.random.RandomState(0).rand),
    "iterator": draws(lambda: itertools.count().__next__),
    "next": draws(lambda: functools.partial(next, (x for x in range(99)))),
    "pop": draws(lambda: list(range(99)).pop),
    "clock": lambda seen: lambda a: a + 0 * time.time(),
    "environment": reads_the_environment,
    "thread": keeps_in_thread,
    "getattr": lambda seen: lambda a: a + float(hasattr(a, "numpy")),
    "numpy": lambda seen: lambda a: tf.constant(a.numpy() + 1),
    "if": lambda seen: lambda a: a if a[0] < 8 else -a,
    "try": catches,
    "suppress": suppresses,
    "computed name": has_a_computed_name,
    "text": lambda seen: lambda a: a + len(f"{a}"),
    "texts": lambda seen: lambda a: a + len(str([a])),
    "class": asks_for_the_class,
    "mode": lambda seen: lambda a: a + float(tf.executing_eagerly()),
    "shape": lambda seen: lambda a: a + (tf.boolean_mask(a, a < 8).shape[0] == 0) * 1.0,
    "variable": reads_a_variable(tf.keras.backend.get_value),
    "set_value": sets_a_variable,
    "new variable": lambda seen: lambda a: a + tf.Variable(1.0).assign_add(1.0),
    "py_function": lambda seen: lambda a: tf.numpy_function(np.sqrt, [a], tf.float32),
}


@pytest.mark.parametrize("case", CASES)
def test_it_stays_eager_and_says_where(case, capsys, caplog):
    def program():
        random.seed(0)
        np.random.seed(0)
        caplog.clear()
        seen = []
        yield acts(Stateless(CASES[case](seen)), 11)
        yield seen, capsys.readouterr().out, caplog.text.count("called")

    tally = same_both_ways(program)["Stateless.action"]
    assert tally.traced_calls == 0
    assert case == "new variable" or ".py:" in tally.reason, tally.reason


def test_lines_that_do_not_run_and_local_containers_do_not_matter(capsys):
    def program():
        settings = {"debug": False}

        def choose(a):
            parts = {}
            parts["all"] = [a * number for number in range(3)]
            parts["all"].append(a * np.float32(2) + tf.random.uniform([1]) * 0)
            if settings["debug"]:
                print("called")
            with tf.name_scope("sum"):
                return tf.add_n(parts["all"])

        policy = Stateless(choose)
        yield acts(policy)
        settings["debug"] = True
        yield acts(policy), capsys.readouterr().out

    assert same_both_ways(program)["Stateless.action"].traced_calls == 3


def test_a_programs_own_distributions_are_traced():
    def choose(a):
        normal = tfp.distributions.Independent(tfp.distributions.Normal(a[:, None], 2.0), 1)
        squashed = tfp.distributions.TransformedDistribution(normal, tfp.bijectors.Tanh())
        return squashed.log_prob([0.5]) + tfp.distributions.Categorical([0.0, 1.0]).entropy()

    tally = same_both_ways(lambda: acts(Stateless(choose)))["Stateless.action"]
    assert tally.traces == 1, tally.reason


def test_a_policy_that_changes_its_argument():
    class Changing(Stateless):
        def _action(self, time_step, policy_state, seed=None):
            time_step.observation["a"] += 1
            return super()._action(time_step, policy_state)

    def program():
        policy, given = Changing(tf.identity), tensor_step(0)
        policy._validate_args = False
        yield [policy.action(given).action for _ in range(8)], given

    same_both_ways(program)


def test_the_order_of_an_observations_keys():
    class First(Stateless):
        def _action(self, time_step, policy_state, seed=None):
            first = next(iter(time_step.observation.values()))
            return super()._action(time_step, policy_state)._replace(action=first * 2)

    def program():
        policy = First(tf.identity)
        policy._validate_args = False
        yield acts(policy, 20)
        turned = tensor_step(3)
        turned.observation["b"] = turned.observation.pop("b")
        yield policy.action(turned).action

    assert same_both_ways(program)["First.action"].traces == 1


def test_a_python_counter_in_tf_agents_own_code():
    def program():
        agent = dqn()
        agent._update_target = common.EagerPeriodically(agent._update_target, 3)
        yield trains(agent, 8)

    assert "_counter" in same_both_ways(program)["DqnAgent.train"].reason


def test_a_branch_without_a_gradient_leaves_its_weights_alone():
    is_first = tf.Variable(True)

    class Branching(Net):
        def call(self, observation, step_type=None, network_state=(), training=False):
            hidden = self.hidden(observation)
            first = self.out(hidden)
            return tf.cond(is_first, lambda: first, lambda: hidden[:, :3]), network_state

    def program():
        is_first.assign(True)
        agent = dqn(Branching(), tf.keras.optimizers.Adam(0.1))
        yield trains(agent, 5)
        is_first.assign(False)
        yield trains(agent, 2)

    assert "branches" in same_both_ways(program)["DqnAgent.train"].reason


def test_a_function_of_the_program_that_draws_seeded_numbers():
    def program():
        tf.random.set_seed(0)
        draw = tf.function(lambda: tf.random.uniform([1]), autograph=False)
        yield acts(Stateless(lambda a: draw() - draw()))

    assert "seeded" in same_both_ways(program)["Stateless.action"].reason


def test_seeded_numbers_in_a_loop():
    def program():
        tf.random.set_seed(0)
        yield acts(Stateless(lambda a: tf.map_fn(lambda x: x + tf.random.uniform([]), a)))

    assert "no fixed order" in same_both_ways(program)["Stateless.action"].reason


def test_variables_can_be_made_after_a_trace_has_failed_in_a_loop():
    def program():
        yield acts(Stateless(lambda a: tf.map_fn(lambda x: x + x.numpy(), a)))
        yield tf.compat.v1.get_variable("later", initializer=1.0).numpy()

    assert same_both_ways(program)["Stateless.action"].traced_calls == 0


def test_an_optimizer_that_a_later_call_uses_first():
    def program():
        weight, optimizer = tf.Variable(1.0), tf.keras.optimizers.Adam(0.1)

        def learn():
            optimizer.apply_gradients([(tf.constant(1.0), weight)])
            return weight * 1

        yield acts(Stateless(lambda a: a + tf.cond(a[0] < 8, lambda: weight * 1, learn)), 11)

    assert "variable" in same_both_ways(program)["Stateless.action"].reason


def test_a_history_of_equal_observations():
    def program():
        given = tensor_step(1)
        history = collections.deque([given.observation["a"]] * 3, maxlen=3)
        policy = Stateless(lambda a: (history.append(a), tf.add_n(list(history)))[1])
        yield [policy.action(given).action for _ in range(8)], acts(policy)

    assert same_both_ways(program)["Stateless.action"].traced_calls == 0


def test_an_object_that_cannot_be_looked_at():
    class Endless(list):
        def __len__(self):
            raise TypeError("no length")

    def program():
        values = Endless([1.0])
        yield acts(Stateless(lambda a: a + values[0]))

    assert "TypeError: no length" in same_both_ways(program)["Stateless.action"].reason


def test_the_losses_that_a_layer_keeps():
    def program():
        net = Net()
        net.hidden.activity_regularizer = tf.keras.regularizers.L2()
        yield trains(dqn(net)), net.losses

    assert "keeps a loss" in same_both_ways(program)["DqnAgent.train"].reason


@pytest.mark.parametrize("case", ["append", "cell", "np.random", "iterator"])
def test_each_new_wrapper_traces_what_has_effects(case):
    def program():
        np.random.seed(0)
        seen = []
        policy = Stateless(CASES[case](seen))
        for _ in range(7):
            wrapper = PyTFEagerPolicy(policy, use_tf_function=True)
            yield [wrapper.action(step(number)).action for number in range(2)], list(seen)

    assert same_both_ways(program)["PyTFEagerPolicy of Stateless"].traced_calls == 0
