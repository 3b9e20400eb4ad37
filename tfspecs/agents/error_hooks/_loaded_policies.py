"""The errors of `action` on a policy that `tf.saved_model.load` has returned."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from tfspecs._tensorflow import tf, unconverted, wrap_trace_choice
from tfspecs.agents.error_hooks._explain import raise_explained
from tfspecs.agents.error_hooks._policies import explain_tf_policy

if TYPE_CHECKING:
    from tfspecs.agents._patches import Patcher

_Function = Callable[..., object]


def patch(module: ModuleType, patcher: Patcher) -> None:
    def make(original: _Function) -> _Function:
        @unconverted
        def load(*args: object, **kwargs: object) -> object:
            loaded = original(*args, **kwargs)
            _hook_action(getattr(loaded, "action", None), module.TimeStep._fields, patcher)
            return loaded

        return load

    for owner in {tf.saved_model, tf.compat.v2.saved_model}:
        patcher.replace(owner, "load", make)


def _hook_action(action: Any, fields: tuple[str, ...], patcher: Patcher) -> None:
    traces = getattr(action, "concrete_functions", None)
    signature = traces[0].structured_input_signature if traces else None
    if not signature or not signature[0] or getattr(signature[0][0], "_fields", None) != fields:
        return
    # The policy itself would make a cycle, and so be freed late.
    policy = SimpleNamespace(action=SimpleNamespace(concrete_functions=traces))

    def wrap(choose: _Function) -> _Function:
        def explaining(*args: object, **kwargs: object) -> object:
            try:
                return choose(*args, **kwargs)
            except ValueError as error:
                if patcher.is_active:
                    raise_explained(error, explain_tf_policy, (policy, *args), kwargs)
                raise

        return explaining

    wrap_trace_choice(action, wrap)
