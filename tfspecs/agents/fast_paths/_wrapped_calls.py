"""What a program wraps in `common.function`, and each TensorFlow metric, runs by a direct call."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import is_tf_function, private, unconverted
from tfspecs._types import Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents.fast_paths._function_calls import call_function

_patch = Patch(__name__)


@unconverted
class Function(private.Function or object):  # type: ignore[misc]
    """A `tf.function` whose eager calls skip the work that an earlier call has done."""

    is_called_as_usual = True

    def __call__(self, /, *args: Nest, **kwargs: Nest) -> Nest:
        return call_function(self, args, kwargs)


@unconverted
def _called_directly(made: Any) -> Any:
    """`made` is a `tf.function`, or the decorator that makes one."""
    if type(made) is private.Function and is_tf_function(made):
        made.__class__ = Function
        return made
    return functools.wraps(made)(lambda function: _called_directly(made(function)))


@_patch.replace("tf_agents.utils.common:function")
def _function(original: Callable[..., Any]) -> Callable[..., Any]:
    @unconverted
    def function(*args: object, **kwargs: object) -> Any:
        made = original(*args, **kwargs)
        is_decorator = not args and kwargs.get("func") is None
        return _called_directly(made) if is_decorator or type(made) is private.Function else made

    return function if private.Function else original


@_patch.replace("tf_agents.metrics.tf_metric:TFStepMetric.__call__")
def _metric_call(original: Callable[..., Nest]) -> Callable[..., Nest]:
    @unconverted
    def __call__(self: Any, *args: Nest, **kwargs: Nest) -> Nest:
        update = self._update_state
        if is_tf_function(update):
            return call_function(update, args, kwargs)
        return original(self, *args, **kwargs)

    return __call__
