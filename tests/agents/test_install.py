import importlib.util
import inspect
import sys

import numpy as np
import pytest
import tensorflow as tf
import tf_agents
from tensorflow.python.util import nest as tf_nest
from tf_agents.specs import tensor_spec
from tf_agents.utils import composite, nest_utils

from tests.support import ROOT, python_output
from tfspecs import agents

MODULES = [
    (nest_utils, agents.nest_utils),
    (composite, agents.composite),
    (tensor_spec, agents.tensor_spec),
]
FUNCTIONS = [
    (theirs, ours, name)
    for theirs, ours in MODULES
    for name, value in vars(theirs).items()
    if inspect.isfunction(value) and not name.startswith("_") and "placeholder" not in name
]


def snapshot():
    return {
        (name, attribute): id(value)
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] == "tf_agents" or module in (tf.nest, tf_nest)
        for attribute, value in vars(module).items()
    }


@pytest.mark.parametrize(("theirs", "ours", "name"), FUNCTIONS, ids=[row[2] for row in FUNCTIONS])
def test_each_function_is_swapped_and_keeps_its_signature(theirs, ours, name):
    original, replacement = getattr(theirs, name), getattr(ours, name)
    assert replacement.__module__.startswith("tfspecs")
    old, new = (inspect.signature(f).parameters.values() for f in (original, replacement))
    assert [(p.name, p.kind, p.default) for p in old] == [(p.name, p.kind, p.default) for p in new]
    with agents.installed():
        assert getattr(theirs, name) is replacement
    assert getattr(theirs, name) is original


def test_install_is_idempotent_and_uninstall_restores_everything():
    before = snapshot()
    agents.install()
    agents.install()
    with agents.installed():
        changed = {key[0] for key, value in snapshot().items() if before.get(key) != value}
    assert tf_agents.specs.from_spec is agents.tensor_spec.from_spec
    assert all(name.startswith("tf_agents") for name in changed)
    agents.uninstall()
    agents.uninstall()
    assert snapshot() == before


def test_a_module_imported_meanwhile_is_restored():
    with agents.installed():
        assert importlib.reload(tf_agents.specs).from_spec is agents.tensor_spec.from_spec
    assert tf_agents.specs.from_spec is tensor_spec.from_spec is not agents.tensor_spec.from_spec


def test_an_untested_version_is_refused(monkeypatch):
    monkeypatch.setattr(tf_agents, "__version__", "0.12.0")
    with pytest.raises(ImportError, match=r"(?s)found tf-agents 0.12.0.*tf-agents==0.19"):
        agents.install()
    assert nest_utils.where is not agents.nest_utils.where


def pass_counts(*options):
    # In a new process, where `install` comes before TF-Agents is imported.
    output = python_output(ROOT / "tools" / "agents_suites.py", *options)
    lines = [line.split() for line in output.splitlines() if " passed" in line]
    return {words[0].rpartition(".")[2]: int(words[1]) for words in lines}


def test_the_suites_of_tf_agents_pass():
    assert pass_counts() == {
        "nest_utils_test": 62,
        "composite_test": 2,
        "tensor_spec_test": 128 + hasattr(np, "string_"),  # One test uses that name itself.
        "table_test": 10,
        "tf_uniform_replay_buffer_test": 35,
    }


def test_the_suites_of_tf_agents_pass_with_our_classes():
    # The tool's exit status is 1 if any test fails.
    assert pass_counts("--classes") == {
        "py_tf_eager_policy_test": 15,
        "py_replay_buffers_test": 12,  # Six more expect data from an empty buffer.
        "tf_uniform_replay_buffer_test": 35,
        "reverb_utils_test": 23,  # TensorFlow skips the 24th, its own `test_session`.
    }


@pytest.mark.skipif(importlib.util.find_spec("tf_keras") is None, reason="needs the newest stack")
def test_the_suites_of_tf_agents_pass_on_the_local_reverb():
    counts = pass_counts("--reverb", "--local-reverb")
    assert counts.pop("learner_test") > 0
    assert counts == {
        "reverb_replay_buffer_test": 30,
        "reverb_utils_test": 23,
        "reverb_variable_container_test": 17,
        "actor_test": 4,
    }
