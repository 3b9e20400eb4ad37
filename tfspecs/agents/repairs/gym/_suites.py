"""TF-Agents' suites look for simulators that are gone, and do not say what to install."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from tfspecs.agents._packages._simulators import missing
from tfspecs.agents._patching import Patch

_patch = Patch(__name__, "suites")
_HOME = "tf_agents.environments"


def _refuse(extra: str, module: str, user: str) -> NoReturn:
    raise missing(extra, module, user)


for _extra, _module, _user in [
    ("atari", "ale_py", "suite_atari"),
    ("atari", "cv2", "atari_preprocessing"),
    ("pybullet", "pybullet_envs", "suite_pybullet"),
]:
    # Only the module of TF-Agents gets this answer: it is listed just while its import runs.
    _is_asking = functools.partial(sys.modules.__contains__, f"{_HOME}.{_user}")
    _patch.provide(_module, _is_asking)(functools.partial(_refuse, _extra, _module, _user))


@_patch.replace(f"{_HOME}.suite_dm_control:_load_env", with_owner=True)
def _load_env(original: Callable[..., Any], suite: Any) -> Callable[..., Any]:
    def load_env(*args: object, **kwargs: object) -> Any:
        if not suite.is_available():
            if not importlib.util.find_spec("dm_control"):
                _refuse("dm-control", "dm_control", "suite_dm_control")
            importlib.import_module("dm_control.suite")  # TF-Agents has hidden why this fails.
        return original(*args, **kwargs)

    return load_env


@_patch.replace(f"{_HOME}.suite_mujoco:is_available")
def _is_available(original: Callable[[], bool]) -> Callable[[], bool]:
    def is_available() -> bool:
        return original() or importlib.util.find_spec("mujoco") is not None

    return is_available


@_patch.provide(f"{_HOME}.suite_gymnasium")
def _suite_gymnasium() -> ModuleType:
    return importlib.import_module("tfspecs.agents._gymnasium._suite")
