"""The errors of metrics that get the steps of another number of environments."""

from __future__ import annotations

from typing import Any

from tfspecs._types import Nest
from tfspecs.agents._messages import reworded
from tfspecs.agents.error_hooks._hook import hook
from tfspecs.agents.error_hooks._origins import may_be_mismatch
from tfspecs.checks._container_hints import in_words
from tfspecs.nest import flatten, is_nested
from tfspecs.specs._describe import describe


@hook("tf_agents.metrics.py_metrics:StreamingMetric.call")
def _explain_py_metric(error: Exception, metric: Any, trajectory: Nest) -> Exception | None:
    if not may_be_mismatch(error):
        return None
    size, name = metric._batch_size, type(metric).__name__
    shape, found = describe(trajectory.step_type).shape, in_words(trajectory.step_type)
    if shape is None:
        return None
    if len(shape) > 1:
        text = f"{name} takes one step of each environment, and step_type is {found}."
        return reworded(error, f"{text} Call it on the steps of a sequence one by one.")
    if (count := shape[0] if shape else 1) != size:
        text = f"{name} has batch_size={size}, given or taken from its first call, and step_type is"
        return reworded(error, f"{text} {found}. Make another one, with batch_size={count}.")
    reward = trajectory.reward
    if name == "AverageReturnMetric" and (is_nested(reward) or describe(reward).shape != shape):
        return reworded(
            error,
            f"{name} takes one reward for each environment, and reward is {in_words(reward)}."
            " Observe with lambda step: metric(step.replace(reward=...)), and give it the sum or"
            " one part.",
        )
    return None


@hook("tf_agents.metrics.tf_metric:TFStepMetric.__call__")
def _explain(error: Exception, metric: Any, trajectory: Nest) -> Exception | None:
    sums = getattr(metric, "_return_accumulator", getattr(metric, "_length_accumulator", None))
    if sums is None or not may_be_mismatch(error):
        return None
    size, name = flatten(sums)[0].shape[0], type(metric).__name__
    shape = describe(trajectory.step_type).shape
    if shape == ():
        fix = (
            "For a Python environment use the metrics of py_metrics, or pass"
            " tfspecs.batch(trajectory)."
        )
    elif shape and len(shape) == 1 and shape[0] not in (None, size):
        fix = f"Make it, and each metric like it, with batch_size={shape[0]}."
    else:
        return None
    found = in_words(trajectory.step_type)
    return reworded(error, f"{name} has batch_size={size}, and step_type is {found}. {fix}")
