"""A Keras 3 layer, model, variable or optimizer in a network or an agent is refused.

tf-keras does not count the weights of a Keras 3 layer among those of the network that holds it. The
network runs, but the layer is never trained or copied to a target network.

An object is refused when it is passed to a constructor or assigned to an attribute. One that is
added to a container later is refused when the network is built or asked for its weights.
Initializers, regularizers and activations of Keras 3 own no weights, and work.
"""

from __future__ import annotations

import collections
import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

from tfspecs._tensorflow import classes, pass_through, unconverted
from tfspecs.agents._packages._versions import has
from tfspecs.agents._patching import Patch

_patch = Patch(
    __name__,
    reason="a Keras 3 layer in a TF-Agents network would never train, so it is refused",
    when=lambda: has("keras>=3"),
)

#: The base classes of Keras 3 that own weights, and where `tf.keras` has their counterparts.
_KINDS = {
    "Model": ("model", "tf.keras"),
    "Layer": ("layer", "tf.keras.layers"),
    "BaseOptimizer": ("optimizer", "tf.keras.optimizers"),
    "Metric": ("metric", "tf.keras.metrics"),
    "Variable": ("variable", "tf"),
}
#: The classes that are given layers or optimizers.
_NETWORK = "tf_agents.networks.network:Network"
_OWNERS = (
    "tf_agents.agents.tf_agent:TFAgent",
    "tf_agents.keras_layers.dynamic_unroll_layer:DynamicUnroll",
    "tf_agents.keras_layers.rnn_wrapper:RNNWrapper",
    "tf_agents.keras_layers.squashed_outer_wrapper:SquashedOuterWrapper",
    _NETWORK,
)


# Subclasses use their arguments before they call the `__init__` of their base class.
@_patch.replace(*(f"{owner}.__new__" for owner in _OWNERS), with_owner=True)
def _checking_arguments(new: Callable[..., object], owner: Any) -> object:
    @unconverted
    def __new__(cls: type, /, *args: object, **kwargs: object) -> object:
        positional = ((f"argument {number}", value) for number, value in enumerate(args, 1))
        _refuse_keras3(cls, [*positional, *kwargs.items()])
        return new(cls) if new is object.__new__ else new(cls, *args, **kwargs)

    __new__.__wrapped__ = owner.__init__  # type: ignore[attr-defined]  # For `inspect.signature`.
    return staticmethod(__new__)


@_patch.replace(*(f"{owner}.__setattr__" for owner in _OWNERS), with_owner=True)
def _checking_attributes(set_attribute: Callable[..., None], owner: Any) -> Callable[..., None]:
    has_own_setter = "__setattr__" in vars(owner)

    @unconverted
    def __setattr__(self: object, attribute: str, value: object) -> None:
        _refuse_keras3(type(self), [(attribute, value)])
        # The next class in a subclass's order may be another than the next in the owner's.
        if has_own_setter:
            set_attribute(self, attribute, value)
        else:
            super(owner, self).__setattr__(attribute, value)

    return __setattr__


@_patch.replace(f"{_NETWORK}.trainable_weights", f"{_NETWORK}.non_trainable_weights")
def _getting_then_checking(weights: Any) -> property:
    return property(functools.wraps(weights.fget)(_then_checking(weights.fget)))


@_patch.replace(f"{_NETWORK}.create_variables")
def _then_checking(method: Callable[..., object]) -> Callable[..., object]:
    @unconverted
    def checked(self: object, *args: object, **kwargs: object) -> object:
        result = method(self, *args, **kwargs)
        _refuse_keras3(type(self), vars(self).items())
        return result

    return checked


def _refuse_keras3(owner: type, named_values: Iterable[tuple[str, object]]) -> None:
    if "keras" not in sys.modules:
        return
    # The search is by breadth and takes private names last, to report the path that the user wrote.
    pending = collections.deque(_public_first(named_values))
    seen: dict[int, object] = {}
    while pending:
        path, value = pending.popleft()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        cls: type = type(value)
        kind = _kind(cls)
        if kind is not None:
            noun, place = kind
            message = (
                f"{owner.__name__}: {path} is a Keras 3 {noun} ({cls.__name__}), which"
                f" TF-Agents can neither train nor save. Take it from {place} instead: write"
                " `from tensorflow import keras` or `import tf_keras as keras` in place of"
                " `import keras`, after tfspecs.agents.install(). Or leave the program as it is,"
                " and start it with `tfspecs run --keras2`."
            )
            raise pass_through(TypeError(message))
        pending.extend((path + step, child) for step, child in _children(value))


def _children(value: Any) -> Iterable[tuple[str, object]]:
    """What a container or a trackable object holds, each with its step in a path."""
    cls = type(value)
    if issubclass(cls, classes.Proxy):
        return _children(value.__wrapped__)
    if issubclass(cls, dict):
        return [(f"[{key!r}]", child) for key, child in list(value.items())]
    if issubclass(cls, (list, tuple, set, frozenset, collections.deque)):
        return [(f"[{index}]", child) for index, child in enumerate(value)]
    if issubclass(cls, classes.Trackable) and not issubclass(cls, classes.Variable):
        attributes = _public_first(getattr(value, "__dict__", {}).items())
        return [(f".{name}", child) for name, child in attributes]
    return ()


def _public_first(named_values: Iterable[tuple[str, object]]) -> list[tuple[str, object]]:
    return sorted(named_values, key=lambda item: (item[0][:1] == "_", item[0][:6] == "_self_"))


@functools.lru_cache(maxsize=1024)
def _kind(cls: type) -> tuple[str, str] | None:
    names = [base.__name__ for base in cls.__mro__ if str(base.__module__).startswith("keras.")]
    return next((_KINDS[name] for name in names if name in _KINDS), None)
