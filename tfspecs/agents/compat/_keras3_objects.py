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
from types import ModuleType
from typing import Any

from tfspecs._import_hooks import when_imported
from tfspecs._tensorflow import classes, pass_through, unconverted
from tfspecs.agents.compat import _legacy_keras

REASON = "a Keras 3 layer in a TF-Agents network would never train, so it is refused with the fix"

#: The base classes of Keras 3 that own weights, and where `tf.keras` has their counterparts.
_KINDS = {
    "Model": ("model", "tf.keras"),
    "Layer": ("layer", "tf.keras.layers"),
    "BaseOptimizer": ("optimizer", "tf.keras.optimizers"),
    "Metric": ("metric", "tf.keras.metrics"),
    "Variable": ("variable", "tf"),
}
#: The classes that are given layers or optimizers, by their modules.
_OWNERS = {
    "agents.tf_agent": "TFAgent",
    "keras_layers.dynamic_unroll_layer": "DynamicUnroll",
    "keras_layers.rnn_wrapper": "RNNWrapper",
    "keras_layers.squashed_outer_wrapper": "SquashedOuterWrapper",
    "networks.network": "Network",
}

is_needed = _legacy_keras.is_needed


def apply() -> None:
    for module, name in _OWNERS.items():
        when_imported(f"tf_agents.{module}", functools.partial(_check_what_it_is_given, name))
    when_imported("tf_agents.networks.network", _check_what_it_holds)


def _check_what_it_is_given(name: str, module: ModuleType) -> None:
    owner = getattr(module, name)
    new, set_attribute = owner.__new__, owner.__setattr__

    # Subclasses use their arguments before they call the `__init__` of their base class.
    @unconverted
    def __new__(cls: type, /, *args: object, **kwargs: object) -> object:
        positional = ((f"argument {number}", value) for number, value in enumerate(args, 1))
        _refuse_keras3(cls, [*positional, *kwargs.items()])
        return new(cls) if new is object.__new__ else new(cls, *args, **kwargs)

    @unconverted
    def __setattr__(self: object, attribute: str, value: object) -> None:
        _refuse_keras3(type(self), [(attribute, value)])
        # The next class in a subclass's order may be another than the next in the owner's.
        if has_own_setter:
            set_attribute(self, attribute, value)
        else:
            super(owner, self).__setattr__(attribute, value)

    has_own_setter = "__setattr__" in vars(owner)
    __new__.__wrapped__ = owner.__init__  # type: ignore[attr-defined]  # For `inspect.signature`.
    owner.__new__, owner.__setattr__ = staticmethod(__new__), __setattr__


def _check_what_it_holds(module: ModuleType) -> None:
    network = module.Network
    network.create_variables = _then_check(network.create_variables)
    for name in ("trainable_weights", "non_trainable_weights"):
        setattr(network, name, property(_then_check(getattr(network, name).fget)))


def _then_check(method: Callable[..., object]) -> Callable[..., object]:
    @unconverted
    @functools.wraps(method)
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
                " `import keras`, after tfspecs.agents.install()."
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
