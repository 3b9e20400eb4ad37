"""`Actor.run` without eager arithmetic on the step counter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._tensorflow import executing_eagerly, private, unconverted, variable_numpy
from tfspecs.agents._patching import Patch

_patch = Patch(__name__)

#: Below this, no dtype of a step counter overflows, so Python's arithmetic gives the same answer.
_SMALL = 2**30


@_patch.replace("tf_agents.train.actor:Actor.run")
def _fast_run(original: Callable[..., None]) -> Callable[..., None]:
    # AutoGraph converts this function, and through it the original.
    def run(self: Any) -> None:
        if _patch.is_active and executing_eagerly():
            return _run(self)
        return original(self)

    return run


@unconverted
def _run(actor: Any) -> None:
    actor._time_step, actor._policy_state = actor._driver.run(actor._time_step, actor._policy_state)
    if not actor._write_summaries or not actor._summary_interval > 0:
        return
    if _has_advanced(actor._train_step, actor._last_summary, actor._summary_interval):
        actor.write_metric_summaries()
        actor._last_summary = actor._train_step.numpy()


def _has_advanced(counter: Any, since: int, interval: int) -> bool:
    """Whether the counter is at least `interval` past `since`."""
    if type(counter) is private.ResourceVariable and type(interval) is int:
        step = variable_numpy(counter)
        if type(step) in (np.int32, np.int64) and type(since) in (int, type(step)):
            now, then = int(step), int(since)
            if max(abs(now), abs(then), interval) < _SMALL:
                return now - then >= interval
    return bool(counter - since >= interval)
