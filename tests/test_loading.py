"""Noticing that a module was imported, and TensorFlow arriving after tfspecs was used."""

import copy
import importlib
import importlib.machinery
import importlib.util
import os
import subprocess
import sys
import threading
import types
from pathlib import Path

import pytest

from tfspecs._import_hooks import when_imported

NAME = "awaited_module"


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Writes the source of the module `NAME`, which has not been imported."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source):
        (tmp_path / f"{NAME}.py").write_text(source)
        importlib.invalidate_caches()

    write("value = 1")
    yield write
    sys.modules.pop(NAME, None)


def record_values():
    values = []
    when_imported(NAME, lambda module: values.append(module.value))
    return values


def test_a_hook_runs_once_and_leaves_the_module_as_it_would_be(write_module):
    values = record_values()
    assert values == [] and NAME not in sys.modules
    module = importlib.import_module(NAME)
    assert type(module.__loader__) is importlib.machinery.SourceFileLoader
    assert module.__spec__.loader is module.__loader__
    importlib.reload(module)
    assert values == [1] == record_values()


def test_finding_a_module_does_not_use_up_its_hooks(write_module):
    values = record_values()
    loader = copy.copy(importlib.util.find_spec(NAME).loader)
    assert loader.get_source(NAME) == "value = 1" and values == []
    importlib.import_module(NAME)
    assert values == [1]


def test_a_lazy_loader_runs_the_hooks_when_it_loads(write_module):
    values = record_values()
    spec = importlib.util.find_spec(NAME)
    spec.loader = importlib.util.LazyLoader(spec.loader)
    module = sys.modules[NAME] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert values == []
    assert module.value == 1 and values == [1]


def test_hooks_outlast_a_failed_import(write_module):
    values = record_values()
    write_module("value = 0\nraise OSError")
    with pytest.raises(OSError):
        importlib.import_module(NAME)
    write_module("value = 2")
    importlib.import_module(NAME)
    assert values == [2]


def test_a_failing_hook_breaks_neither_the_import_nor_other_hooks(write_module):
    when_imported(NAME, lambda module: module.absent)
    values = record_values()
    with pytest.warns(RuntimeWarning, match="absent"):
        importlib.import_module(NAME)
    assert values == [1]


def test_a_hook_added_during_the_import_sees_the_whole_module(write_module):
    write_module(
        "from tfspecs._import_hooks import when_imported\n"
        "values = []\n"
        "when_imported(__name__, lambda module: values.append(module.value))\n"
        "value = 1"
    )
    module = importlib.import_module(NAME)
    assert module.values == [1]
    assert type(module.__spec__) is importlib.machinery.ModuleSpec


def test_a_hook_added_while_another_thread_imports(write_module, monkeypatch):
    events = types.ModuleType("events")
    events.started, events.resume = threading.Event(), threading.Event()
    monkeypatch.setitem(sys.modules, "events", events)
    write_module("import events\nevents.started.set()\nevents.resume.wait(60)\nvalue = 1")
    thread = threading.Thread(target=importlib.import_module, args=(NAME,))
    thread.start()
    assert events.started.wait(60)
    values = record_values()
    assert values == []
    events.resume.set()
    importlib.import_module(NAME)
    assert values == [1]
    thread.join()


def test_a_finder_in_front_that_asks_no_other(write_module, tmp_path):
    class Finder:
        def find_spec(self, name, path, target=None):
            if name == NAME:
                return importlib.util.spec_from_file_location(name, tmp_path / f"{name}.py")
            return None

    write_module("try:\n    import no_such_module\nexcept ImportError:\n    value = 1")
    values = record_values()
    sys.meta_path.insert(0, Finder())
    importlib.import_module(NAME)
    assert values == [1]


def run(source, folder):
    root = str(Path(__file__).parent.parent)
    result = subprocess.run(
        [sys.executable, "-c", source],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": root},
        capture_output=True,
        text=True,
        check=False,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_a_package_that_only_has_tensorflows_name(tmp_path):
    (tmp_path / "tensorflow").mkdir()
    (tmp_path / "tensorflow" / "__init__.py").touch()
    source = """
import tensorflow
from tfspecs import _tensorflow, nest
print(nest.flatten([1], expand_composites=True), _tensorflow.is_available())
"""
    assert run(source, tmp_path) == ["[1]", "False"]


LATE_TENSORFLOW = """
import concurrent.futures, sys, warnings
from tfspecs import Composite, _tensorflow, nest

warnings.filterwarnings("error", "tfspecs could not")
saved, restored = Composite(a={"b": [0]}), Composite(a={"b": [0]})
for _ in range(60):
    assert nest.map_structure(abs, saved, expand_composites=True) == saved
assert "tensorflow" not in sys.modules

# wrapt has import hooks of its own, whose finder goes in front.
import wrapt
wrapt.register_post_import_hook(lambda module: print("wrapt"), "tensorflow")

def make_tensor(_):
    return isinstance(_tensorflow.tf.constant(1), _tensorflow.classes.Tensor)

with concurrent.futures.ThreadPoolExecutor(3) as pool:
    assert all(pool.map(make_tensor, range(3)))

import tensorflow as tf
saved["a", "b"], restored["a", "b"] = [tf.Variable(3)], [tf.Variable(0)]
path = tf.train.Checkpoint(state=saved).save("checkpoint")
tf.train.Checkpoint(state=restored).restore(path).assert_consumed()
print(restored["a", "b", 0].numpy())

module = tf.Module()
module.parts = {"a": (1, [2])}
print(nest.structure(module.parts))
print(len(nest.flatten([tf.ragged.constant([[1], []])], expand_composites=True)))
"""


def test_tensorflow_joins_after_nests_and_composites_were_made(tmp_path):
    assert run(LATE_TENSORFLOW, tmp_path) == ["wrapt", "3", "D(a:T(*,L(*)))", "2"]
