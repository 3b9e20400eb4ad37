"""`install()` replaces nothing in TensorFlow's modules and classes, but for `tf.keras`.

Some repairs edit its code in memory: `summary_steps`, `wrapping_bounds` and those of the
optimizers. `old_names` adds names that have been removed.
"""

import importlib
import sys
from types import FunctionType, ModuleType

from tfspecs.agents import _patching, installed

LIBRARIES = ("tensorflow", "tensorflow_probability", "tf_keras", "keras")


def namespaces():
    """The attributes of each module of the libraries, and of each class that it defines."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in LIBRARIES and module is not None:
            attributes = dict(vars(module))
            yield name, attributes
            for key, value in attributes.items():
                if issubclass(type(value), type) and vars(value).get("__module__") == name:
                    yield f"{name}.{key}", dict(vars(value))


def definitions():
    kinds = (FunctionType, ModuleType, type, property, staticmethod, classmethod)
    return {
        f"{owner}.{key}": value
        for owner, attributes in namespaces()
        for key, value in attributes.items()
        if issubclass(type(value), kinds)
    }


def is_ours(value):
    function = value.fget if type(value) is property else value
    if type(function) in (staticmethod, classmethod):
        function = function.__func__
    # `functools.wraps` copies `__module__`, but not the globals.
    home = function.__globals__.get("__name__", "") if type(function) is FunctionType else ""
    return home.partition(".")[0] == "tfspecs"


def test_no_name_of_tensorflow_is_replaced():
    with installed():  # Some of these modules import `reverb`.
        for patch in _patching.declared("corrections", "fast_paths", "error_hooks"):
            for change in patch.changes:
                if change.module.startswith("tf_agents."):
                    importlib.import_module(change.module)
    before = definitions()
    with installed(trace_policies=True):
        after = definitions()
    assert "tensorflow._api.v2.saved_model.load" in before
    assert [name for name, value in before.items() if after.get(name) is not value] == []
    # The repairs were applied earlier, and stay.
    assert [name for name, value in after.items() if is_ours(value)] == []
