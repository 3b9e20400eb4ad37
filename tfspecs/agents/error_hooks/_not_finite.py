"""Naming the NaN or the infinity behind an action that is out of range, or a loss of NaN.

No value is searched until an action or a loss has gone wrong, so a harmless NaN changes nothing.
"""

from __future__ import annotations

import contextlib
import inspect
import logging
import math
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, tf, unconverted
from tfspecs._types import Nest
from tfspecs.agents._messages import is_explained, reworded
from tfspecs.agents.error_hooks._hook import hook, is_a, patch
from tfspecs.agents.error_hooks._input_reports import (
    batch_dims,
    examine,
    is_about_inputs,
    lead_of,
    only,
)
from tfspecs.nest import flatten_with_tuple_paths
from tfspecs.nest._paths import show_path

_FIX_DATA = "Make it finite where it arises, for example with np.nan_to_num in the environment."
_FIX_WEIGHTS = (
    "Restore an earlier checkpoint. Then look for a NaN in the experience, lower the learning rate,"
    " or set gradient_clipping."
)
_MOST_SHOWN = 4
_SYMPTOM = "a network that computes NaN gives such actions"
#: The packages whose classes of error can be made anew from a message.
_PLAIN_ERRORS = ("builtins", "numpy", "tensorflow")
#: The attribute that marks an error whose NaN has been named.
_NAMED = "_tfspecs_not_finite"
#: An environment does not know its policy, nor a `tf.function` its agent. These are all that live.
_owners: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
#: The agents whose loss has been logged.
_logged: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def _named(**nests: Nest) -> list[tuple[str, Any]]:
    pairs = flatten_with_tuple_paths(nests)
    return [(show_path(path), leaf) for path, leaf in pairs]


def _not_finite(named: Iterable[tuple[str, Any]]) -> str:
    found = []
    for name, leaf in named:
        with contextlib.suppress(TypeError, ValueError, NotImplementedError):  # It has no numbers.
            array = np.asarray(leaf)
            if not np.isfinite(array).all():
                found.append(f"{name} holds {'NaN' if np.isnan(array).any() else 'an infinity'}")
    found = list(dict.fromkeys(found))
    return ", ".join(found[:_MOST_SHOWN]) + (" and more" if found[_MOST_SHOWN:] else "")


def _in_data(**nests: Nest) -> str:
    found = _not_finite(_named(**nests))
    return found and f"{found}. {_FIX_DATA}"


def _in_weights(owners: Iterable[Any]) -> str:
    for owner in owners:
        with contextlib.suppress(Exception):  # A module cannot list the variables of every nest.
            variables = owner.variables() if callable(owner.variables) else owner.variables
            if found := _not_finite((one.name, one) for one in variables):
                return f"Among the weights of {type(owner).__name__}, {found}. {_FIX_WEIGHTS}"
    return ""


def _live(kind: str) -> list[Any]:
    return [owner for owner in list(_owners.values())[::-1] if is_a(owner, kind)]


def explain_action(error: Exception, env: Any, action: Nest) -> Exception | None:
    """Also for an error that the environment raises itself, as one that checks its action does."""
    is_settled = is_explained(error) and not is_about_inputs(error)
    if is_settled or type(error).__module__.partition(".")[0] not in _PLAIN_ERRORS:
        return None
    report = examine(action, env.action_spec(), batch_dims(env), lambda _: _SYMPTOM, bounds=True)
    report = only(report, lambda fault: fault.kind == "bounds")
    symptom = _not_finite(_named(action=action)) if report.ok else str(report)
    if not symptom:
        return None
    cause = _in_data(time_step=vars(env).get("_current_time_step")) or _in_weights(
        _live("TFPolicy")
    )
    if not cause:
        return None
    text = f"{cause}\nThe action that {type(env).__name__}.step then got is not valid: {symptom}"
    return reworded(error, text, lead=lead_of(error), report=report)


def explain_call(error: Exception, owner: object, **arguments: Nest) -> Exception | None:
    """For a policy or an agent. What a hook further in has said stays in front."""
    if not isinstance(error, tf.errors.InvalidArgumentError) or hasattr(error, _NAMED):
        return None
    if not (cause := _in_data(**arguments) or _in_weights([owner])):
        return None
    return _with_cause(error, cause)


def _with_cause(error: Any, cause: str) -> Exception:
    explained = reworded(error, cause, lead=error.message, report=getattr(error, "report", None))
    vars(explained)[_NAMED] = True
    return explained


@hook(
    "tf_agents.train.learner:Learner.run",
    "tfspecs.agents.fast_paths._wrapped_calls:Function.__call__",
)
def _explain_graph(
    error: Exception, called: object, /, *args: Nest, **kwargs: Nest
) -> Exception | None:
    if not isinstance(error, tf.errors.InvalidArgumentError) or hasattr(error, _NAMED):
        return None
    given = kwargs
    with contextlib.suppress(TypeError, ValueError):  # It is a learner, or has no signature.
        given = inspect.signature(called).bind(*args, **kwargs).arguments  # type: ignore[arg-type]
    cause = _in_data(**given) or _in_weights(_live("TFAgent"))
    return _with_cause(error, cause) if cause else None


@patch.replace(
    "tf_agents.agents.tf_agent:TFAgent.__init__", "tf_agents.policies.tf_policy:TFPolicy.__init__"
)
def _remembering(original: Callable[..., None]) -> Callable[..., None]:
    @unconverted
    def __init__(self: object, *args: object, **kwargs: object) -> None:
        original(self, *args, **kwargs)
        _owners[id(self)] = self

    return __init__


@patch.replace("tf_agents.agents.tf_agent:TFAgent.train")
def _watching_loss(original: Callable[..., Nest]) -> Callable[..., Nest]:
    # AutoGraph converts this function, and through it the original.
    def train(self: object, experience: Nest, weights: Nest = None, **kwargs: object) -> Nest:
        result = original(self, experience, weights, **kwargs)
        _log_loss(self, result, experience, weights)
        return result

    return train


@unconverted
def _log_loss(agent: object, result: Any, experience: Nest, weights: Nest) -> None:
    """PPO and most bandits raise nothing for a loss of NaN, and go on with weights of NaN."""
    loss: Any = getattr(result, "loss", None)
    if loss.__class__ is not classes.EagerTensor:
        return
    value = loss.numpy()
    if value.size != 1 or math.isfinite(value.item()) or id(agent) in _logged:
        return
    _logged[id(agent)] = agent
    cause = _in_data(experience=experience, weights=weights) or _in_weights([agent])
    message = "tfspecs: the loss of %s is %s. %s"
    logging.getLogger("tfspecs").warning(message, type(agent).__name__, value.item(), cause)
