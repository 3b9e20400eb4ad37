"""`tf.keras` and its aliases are tf-keras. `import keras` stays Keras 3.

TensorFlow reads `TF_USE_LEGACY_KERAS` when it is imported, and again at the first use of each
alias. What it has decided before the variable was set is decided again here.
"""

from __future__ import annotations

import collections
import importlib
import os
import re
import sys
import warnings
from types import ModuleType
from typing import Any

from tfspecs._import_hooks import is_importing, when_imported
from tfspecs._tensorflow import pass_through
from tfspecs.agents._packages._versions import has
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._module_views import view

_patch = Patch(
    __name__,
    "legacy_keras",
    "tf.keras is Keras 3, and TF-Agents needs Keras 2, so tf.keras becomes tf-keras",
    when=lambda: has("keras>=3"),
)
_variable_patch = Patch(
    __name__,
    "legacy_keras_variable",
    "TF_USE_LEGACY_KERAS can ask for a Keras that TF-Agents cannot use, so TensorFlow ignores it",
    when=lambda: has("keras>=3") or not has("tf-keras==2.15.*"),
)

_VARIABLE = "TF_USE_LEGACY_KERAS"
_FIX = (
    "Call tfspecs.agents.install() before those imports, or start the program with"
    " `tfspecs run`. In a notebook, run `%load_ext tfspecs`."
)
#: The names that TensorFlow's modules have for parts of Keras, and each one's place in Keras.
_ALIASES = {
    "keras": "",
    "initializers": ".initializers",
    "losses": ".losses",
    "metrics": ".metrics",
    "optimizers": ".optimizers",
    "layers": ".__internal__.legacy.layers",
    "rnn_cell": ".__internal__.legacy.rnn_cell",
}


@pass_through
class TooLateError(ImportError):
    """TF-Agents was imported while `tf.keras` was Keras 3."""


@_variable_patch.replace("tensorflow.python.util.lazy_loader:os")
def _with_the_variable_fixed(original: ModuleType) -> ModuleType:
    """TensorFlow imports this module before it reads the variable anywhere else."""
    value = "1" if has("keras>=3") else "0"
    if is_importing(sys.modules["tensorflow"]):
        programs_value = os.environ.get(_VARIABLE)
        _set_variable(value)
        when_imported("tensorflow", lambda _: _set_variable(programs_value))
    elif value == "0":
        _add_missing_keras_folders()
    return view(original, environ=collections.ChainMap({_VARIABLE: value}, os.environ))


def _set_variable(value: str | None) -> None:
    if value is None:
        os.environ.pop(_VARIABLE, None)
    else:
        os.environ[_VARIABLE] = value


def _add_missing_keras_folders() -> None:
    """Where TensorFlow 2.15 has looked for tf-keras in vain, its `__path__` has a None."""
    for name, module in _modules("tensorflow"):
        folders = vars(module).get("__path__")
        if isinstance(folders, list) and None in folders:
            version = "_v1" if name.endswith(".v1") else "_v2"
            folders[folders.index(None)] = _folder(importlib.import_module(f"keras.api.{version}"))


@_patch.run
def _use_tf_keras() -> None:
    was_legacy = os.environ.get(_VARIABLE) in ("true", "True", "1")
    if not was_legacy:
        os.environ[_VARIABLE] = "1"
    if "tensorflow" in sys.modules and "keras" in sys.modules:
        _warn_of_names_in_use()
        _redirect_tensorflow()


def refuse_if_too_late() -> None:
    """Classes of TF-Agents that derive from those of Keras 3 cannot be changed."""
    for name, module in _modules("tf_agents") if _patch.is_needed() else ():
        for value in list(vars(module).values()):
            is_own_class = issubclass(type(value), type) and value.__module__ == name
            if is_own_class and any(cls.__module__.startswith("keras.") for cls in value.__mro__):
                raise TooLateError(
                    f"it is too late to repair TF-Agents: tf_agents was imported while tf.keras"
                    f" was Keras 3, so its {value.__name__} is a Keras 3 class. {_FIX}"
                )


def place_in_tf_keras(module: Any) -> list[str] | None:
    """For a module of Keras 3 that was taken from `tf.keras`, the names that lead to it."""
    if not (_patch.is_needed() and "keras" in sys.modules and _is_keras3(module)):
        return None
    found = re.fullmatch(r"(?:tensorflow|keras\._tf_keras)\.(keras\b.*)", module.__name__)
    return ["tensorflow", *found[1].split(".")] if found else None


def _warn_of_names_in_use() -> None:
    """Modules and classes that the program has already taken from `tf.keras` stay Keras 3."""
    taken = [
        f"{name}.{attribute}"
        for name, module in _modules()
        if name.partition(".")[0] not in ("tensorflow", "keras", "__mp_main__")
        for attribute, value in list(vars(module).items())
        if _is_keras3(value) and value is not sys.modules["keras"] and _came_from_tensorflow(value)
    ]
    if not taken and _is_keras3(sys.modules.get("tensorflow.keras")):
        taken = ["what was imported from tensorflow.keras"]
    if taken:
        message = f"tf.keras is tf-keras from now on, but this stays Keras 3: {', '.join(taken)}."
        warnings.warn(f"{message} {_FIX}", RuntimeWarning, stacklevel=2)


def _came_from_tensorflow(module: ModuleType) -> bool:
    is_lazy = type(module) is not ModuleType
    return is_lazy or module.__name__.startswith(("tensorflow.", "keras._tf_keras"))


def _redirect_tensorflow() -> None:
    keras3, keras2 = _folder(sys.modules["keras"]), _folder(importlib.import_module("tf_keras"))
    for name, module in _modules("tensorflow"):
        if _is_keras3(module):
            del sys.modules[name]
            continue
        if name.startswith("tensorflow.python"):
            continue
        version = "_v1" if name.endswith((".v1", ".v1.nn")) else "_v2"
        for alias, place in _ALIASES.items():
            if _is_keras3(vars(module).get(alias)):
                legacy = importlib.import_module(f"tf_keras.api.{version}.keras{place}")
                setattr(module, alias, legacy)
        # `import tensorflow.keras` searches these folders.
        folders = vars(module).get("__path__")
        if isinstance(folders, list):
            folders[:] = [
                keras2 + folder[len(keras3) :]
                if folder and folder.startswith(os.path.join(keras3, "api"))
                else folder
                for folder in folders
            ]


def _is_keras3(value: object) -> bool:
    """Whether `value` is a module of Keras 3, or a lazy module that has chosen to be one."""
    if not issubclass(type(value), ModuleType):
        return False
    names = vars(value)
    if names.get("_tfll_keras_version") == "keras_3":
        return True
    return str(names.get("__file__")).startswith(_folder(sys.modules["keras"]) + os.sep)


def _folder(package: ModuleType) -> str:
    return os.path.dirname(str(package.__file__))


def _modules(package: str | None = None) -> list[tuple[str, ModuleType]]:
    """The modules that have been imported, of one package or of all."""
    return [
        (name, module)
        for name, module in list(sys.modules.items())
        if package in (None, name.partition(".")[0]) and issubclass(type(module), ModuleType)
    ]
