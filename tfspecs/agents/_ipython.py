"""`%load_ext tfspecs`: `install`, also in a notebook that has imported TF-Agents already."""

from __future__ import annotations

import functools
import importlib
import sys
import warnings
from types import FunctionType, ModuleType

from tfspecs.agents._install import install
from tfspecs.agents.repairs.keras._legacy import TooLateError, place_in_tf_keras


def load(namespace: dict[str, object]) -> None:
    """Installs, and makes the notebook's names lead to what importing them now would give."""
    imports = {name: place for name, value in namespace.items() if (place := _place(value))}
    warnings.filterwarnings("ignore", "tf.keras is tf-keras from now on")  # Its names are updated.
    try:
        install()
    except TooLateError:
        _import_agents_again()
    for name, (module, *attributes) in imports.items():
        namespace[name] = functools.reduce(getattr, attributes, importlib.import_module(module))


def _place(value: object) -> list[str] | None:
    """For a part of TF-Agents or a module of `tf.keras`, its module and the attributes below."""
    if issubclass(type(value), ModuleType):
        name = vars(value).get("__name__", "")
        return [name] if _is_in_agents(name) else place_in_tf_keras(value)
    if issubclass(type(value), (type, FunctionType)):
        module, name = value.__module__, getattr(value, "__name__", "")
        if _is_in_agents(str(module)) and getattr(sys.modules.get(module), name, None) is value:
            return [module, name]
    return None


def _is_in_agents(module: str) -> bool:
    return module.partition(".")[0] == "tf_agents"


def _import_agents_again() -> None:
    """TF-Agents' classes derive from those of Keras 3, and only a new import changes that."""
    modules = list(filter(_is_in_agents, sys.modules))
    for name in modules:
        del sys.modules[name]
    importlib.import_module("gin").enter_interactive_mode()  # It lets a name be registered again.
    install()
    for name in modules:
        importlib.import_module(name)
    print(
        "tfspecs: TF-Agents was imported with Keras 3, so it has been imported again, and the"
        " notebook's names for its modules, classes and functions are the new ones. These stay"
        " old: objects and subclasses made earlier, classes imported from tensorflow.keras, and"
        " what your own modules have imported. Run their cells again, and reload those modules.",
        file=sys.stderr,
    )
