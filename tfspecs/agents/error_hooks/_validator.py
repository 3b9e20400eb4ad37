"""The error of `validate_py_environment`."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Path
from tfspecs.agents._messages import reworded
from tfspecs.agents.error_hooks._environments import (
    examine_time_step,
    explain_missing_step,
    returned_by,
)
from tfspecs.agents.error_hooks._hook import hook
from tfspecs.agents.error_hooks._input_reports import batch_dims, with_reports
from tfspecs.agents.error_hooks._origins import came_from, may_be_mismatch
from tfspecs.checks import Fault, Report
from tfspecs.nest import flatten, flatten_with_tuple_paths
from tfspecs.nest._paths import show_path

_LEAD = "Given `time_step`: TimeStep(...) does not match expected `time_step_spec`:"


@hook("tf_agents.environments.utils:validate_py_environment")
def _explain(error: Exception, environment: Any, *_: object, **__: object) -> Exception | None:
    if came_from(error, environment) or not may_be_mismatch(error):
        return None
    if explained := _explain_tensor_specs(error, environment):
        return explained
    if environment._current_time_step is None:
        return explain_missing_step(error, environment)
    if not isinstance(error, ValueError):
        return None
    step, spec = environment._current_time_step, environment.time_step_spec()
    report = examine_time_step(step, spec, batch_dims(environment), bounds=True)
    if not any(fault.kind in ("container", "missing", "extra") for fault in report.faults):
        _add_faults_of_class(report, step, spec)
    return with_reports(error, [(returned_by(type(environment).__name__), report)], lead=_LEAD)


def _explain_tensor_specs(error: Exception, environment: Any) -> Exception | None:
    specs = {"observation": environment.observation_spec(), "action": environment.action_spec()}
    for path, spec in flatten_with_tuple_paths(specs):
        if isinstance(spec, tf.TensorSpec):
            return reworded(
                error,
                f"The spec of {show_path(path)} is a TensorSpec, and a Python environment has"
                " ArraySpecs: return tensor_spec.to_nest_array_spec(spec).",
            )
    return None


def _add_faults_of_class(report: Report, step: Nest, specs: Nest) -> None:
    """The validator takes only specs of known shape, and NumPy values of their dtype."""
    faulty = {fault.path for fault in report.faults}
    for (path, spec), leaf in zip(flatten_with_tuple_paths(specs), flatten(step)):
        if path not in faulty and (fault := _fault_of_class(path, leaf, spec)):
            report.faults.append(fault)


def _fault_of_class(path: Path, leaf: Any, spec: Any) -> Fault | None:
    if None in spec.shape and not spec.check_array(leaf):
        hint = "the validator takes no dim of None: declare its size"
        return Fault(path, "shape", str(list(spec.shape)), str(list(np.shape(leaf))), hint)
    is_array = isinstance(leaf, np.ndarray)
    if (is_array and leaf.dtype == spec.dtype) or (not is_array and spec.check_array(leaf)):
        return None
    dtype = f"np.{spec.dtype.name}" if spec.dtype.kind in "iufc" else repr(spec.dtype.name)
    found = str(leaf.dtype) if isinstance(leaf, np.ndarray) else f"a {type(leaf).__name__}"
    hint = f"return np.asarray(x, dtype={dtype})"
    return Fault(path, "dtype", f"an array of {spec.dtype.name}", found, hint)
