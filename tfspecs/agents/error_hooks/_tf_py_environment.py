"""Errors of `TFPyEnvironment` for a time step that its Python environment has returned.

In a graph, TensorFlow refuses a wrong dtype after the Python code has returned, and the error
passes through no method of TF-Agents. So the function in the graph compares the dtypes first.
A wrong shape fails in some later op, or not at all, so the first result of each op is compared with
the spec, and a mismatch is logged.
"""

from __future__ import annotations

import contextlib
import inspect
import logging
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Array, Nest
from tfspecs.agents._messages import is_explained
from tfspecs.agents._patching._module_views import view
from tfspecs.agents.error_hooks._environments import examine_time_step, returned_by
from tfspecs.agents.error_hooks._hook import hook, is_a, patch
from tfspecs.agents.error_hooks._input_reports import (
    batch_dims,
    is_precision,
    only,
    with_reports,
    with_text,
)
from tfspecs.agents.error_hooks._origins import may_be_mismatch
from tfspecs.checks import Report
from tfspecs.nest import map_structure

_OPS_THAT_RETURN_STEPS = ("step_py_func", "current_time_step_py_func")
#: TensorFlow's words for these dtypes.
_C_NAMES = {"float16": "half", "float32": "float", "float64": "double"}
#: The environments whose wrong shapes have been logged.
_logged: weakref.WeakSet[object] = weakref.WeakSet()


@patch.replace("tf_agents.environments.tf_py_environment:tf")
def _with_numpy_function(library: ModuleType) -> ModuleType:
    return view(library, numpy_function=_numpy_function)


@hook("tf_agents.environments.tf_py_environment:TFPyEnvironment.__init__")
def _explain_gym(
    error: Exception, self: object, environment: object, *_: object, **__: object
) -> Exception | None:
    if is_a(environment, "PyEnvironment") or not hasattr(environment, "observation_space"):
        return None
    fix = "pass suite_gym.wrap_env(env), or suite_gym.load(name)"
    return with_text(error, f"{type(environment).__name__} has Gym's interface: {fix}.")


def _section(env: Any) -> tuple[str, Report]:
    step: Nest = map_structure(np.asarray, env._time_step)
    inner = vars(env.pyenv).get("_envs") or [env.pyenv]
    if len(inner) == 1 and (own := vars(inner[0]).get("_current_time_step")) is not None:
        # The user's environment, without the batch axis that TFPyEnvironment has added.
        report = examine_time_step(own, inner[0].time_step_spec(), batch_dims(inner[0]))
        if not report.ok:
            return returned_by(type(inner[0]).__name__), report
    report = examine_time_step(step, env.pyenv.time_step_spec(), batch_dims(env))
    return returned_by(type(inner[0] if len(inner) == 1 else env.pyenv).__name__), report


@hook(
    "tf_agents.environments.tf_py_environment:TFPyEnvironment._time_step_from_numpy_function_outputs"
)
def _explain(error: Exception, self: Any, outputs: object) -> Exception | None:
    if is_explained(error) or not may_be_mismatch(error):
        return None
    heading, report = _section(self)
    return (
        None if all(map(is_precision, report.faults)) else with_reports(error, [(heading, report)])
    )


@unconverted
def _numpy_function(func: Callable[..., Nest], inp: list, dtypes: list, name: str) -> Nest:
    if name in _OPS_THAT_RETURN_STEPS and not tf.executing_eagerly():
        env = inspect.getclosurevars(func).nonlocals.get("self")
        if env is not None:
            func = _comparing_dtypes(func, env, [np.dtype(one.as_numpy_dtype) for one in dtypes])
    return tf.numpy_function(func, inp, dtypes, name=name)


def _comparing_dtypes(
    function: Callable[..., list[Array]], env: object, dtypes: list[np.dtype]
) -> Callable[..., list[Array]]:
    is_first = True

    def run(*actions: Array) -> list[Array]:
        nonlocal is_first
        leaves = function(*actions)
        is_usual = [getattr(leaf, "dtype", "O") for leaf in leaves] == dtypes
        if not is_usual and (words := _refusal(leaves, dtypes)):
            heading, report = _section(env)
            if not report.ok:  # TensorFlow turns this into the InvalidArgumentError that was due.
                raise ValueError(f"{words}\n{heading}: {report}")
        if is_first:
            is_first = False
            with contextlib.suppress(Exception):  # TF-Agents takes what cannot be compared.
                _log_wrong_shapes(env)
        return leaves

    return run


def _log_wrong_shapes(env: object) -> None:
    heading, report = _section(env)
    report = only(report, lambda fault: fault.kind in ("shape", "outer"))
    if not report.ok and env not in _logged:
        _logged.add(env)
        message = "tfspecs: this graph may fail or misread its input.\n%s: %s"
        logging.getLogger("tfspecs").warning(message, heading, report)


def _refusal(leaves: list[Array], dtypes: list[np.dtype]) -> str | None:
    """The words with which TensorFlow is certain to refuse these results, if it is."""
    if len(leaves) != len(dtypes):
        return f"pyfunc returns {len(leaves)} values, but expects to see {len(dtypes)} values."
    for index, (leaf, wanted) in enumerate(zip(leaves, dtypes)):
        found = np.asarray(leaf).dtype
        if found.kind in "biufc" and wanted.kind in "biufc" and found.name != wanted.name:
            given, due = (_C_NAMES.get(one.name, one.name) for one in (found, wanted))
            return f"{index}-th value returned by pyfunc is {given}, but expects {due}"
    return None
