"""An epsilon-greedy policy explores only among the actions that its policy's mask allows.

Evidence: `observation_and_action_constraint_splitter` is documented to give the valid actions, and
the TensorFlow policy keeps to it when it is given a `QPolicy` itself.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import unconverted
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices

_Method = Callable[..., None]
_SPLITTER = "_observation_and_action_constraint_splitter"
_patch = Patch(
    __name__,
    reason="an epsilon-greedy policy takes masked actions if it wraps an agent's greedy policy, a"
    " Boltzmann policy or a Python policy",
)


@_patch.replace("tf_agents.policies.epsilon_greedy_policy:EpsilonGreedyPolicy.__init__")
def _tf_policy(original: _Method) -> _Method:
    # gin has wrapped the original, and needs to see which arguments were given.
    def init(self: Any, *args: object, **kwargs: object) -> None:
        original(self, *args, **kwargs)
        _pass_on_splitter(self._greedy_policy, self._random_policy)

    return init


@_patch.replace("tf_agents.policies.py_epsilon_greedy_policy:EpsilonGreedyPolicy.__init__")
def _python_policy(original: _Method) -> _Method:
    def init(self: Any, *args: object, **kwargs: object) -> None:
        original(self, *args, **kwargs)
        if (args[2] if len(args) > 2 else kwargs.get("random_policy")) is None:
            _pass_on_splitter(self._greedy_policy, self._random_policy)

    return init


@unconverted
def _pass_on_splitter(greedy: object, random: Any) -> None:
    if vars(random)[_SPLITTER] is not None:
        return
    spec = random.action_spec
    if not hasattr(spec, "minimum") or tuple(spec.shape) not in ((), (1,)):
        return  # A random policy takes a mask for only one number.
    while greedy is not None:
        attributes = getattr(greedy, "__dict__", {})
        if attributes.get(_SPLITTER) is not None:
            _notices.say(_patch)
            vars(random)[_SPLITTER] = attributes[_SPLITTER]
            return
        # A wrapper of the program's own may change the observation that the splitter gets.
        if not type(greedy).__module__.startswith(("tf_agents.", "tfspecs.")):
            return
        greedy = attributes.get("_wrapped_policy", attributes.get("_policy"))
