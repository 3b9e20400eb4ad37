"""An optimizer's arguments mean what they meant until Keras 2.10.

Since then `lr` is ignored, `decay` and `epsilon=None` are refused, and a learning rate that is a
variable or a function is read only once.
"""

from __future__ import annotations

import functools
from typing import Any

from tfspecs._tensorflow import tf
from tfspecs.agents._packages._versions import has
from tfspecs.agents._patching import Patch
from tfspecs.agents.repairs.old_names._lookup import used


class OldArguments:
    """`lr` and `decay`, on their way from the base class's constructor to the learning rate."""

    def __init__(self, optimizer: object, kwargs: dict[str, Any]) -> None:
        self.lr, self.decay = kwargs.pop("lr", None), kwargs.pop("decay", 0)
        if self.decay < 0:
            raise ValueError(f"decay cannot be less than 0, and is {self.decay}")
        if self.lr is not None or self.decay:
            vars(optimizer)["_old_arguments"] = self

    @staticmethod
    def rate(optimizer: object, rate: object) -> object:
        old = vars(optimizer).pop("_old_arguments", None)
        name = type(optimizer).__name__
        if old and old.lr is not None:
            used[f"{name}(lr=)"] = "learning_rate="
            rate = old.lr
        if old and old.decay:
            if callable(rate):
                raise ValueError(
                    f"{name} cannot apply decay to a schedule or a function. Write"
                    f" tf.keras.optimizers.legacy.{name}."
                )
            used[f"{name}(decay=)"] = "InverseTimeDecay"
            rate = tf.keras.optimizers.schedules.InverseTimeDecay(rate, 1, old.decay)
        return rate


for _package, _releases in (("keras", "keras<3"), ("tf_keras", "tf-keras")):
    _patch = Patch(__name__, f"{_package}_optimizers", when=functools.partial(has, _releases))
    _base = f"{_package}.src.optimizers.optimizer"
    for _old, _new in (
        (r'lr = kwargs\.pop\("lr", None\)', "{helper}(self, kwargs); lr = None"),
        (
            r"(init_scope\(\):\s+if isinstance\(\s+)learning_rate,",
            r"\1(learning_rate := {helper}.rate(self, learning_rate)),",
        ),
        (
            r"return (tf\.Variable\(\s+learning_rate,)",
            r"return learning_rate if callable(learning_rate)"
            r" or isinstance(learning_rate, tf.Variable) else \1",
        ),
        (r"(?m)return lr$", "return lr() if callable(lr) else lr"),
    ):
        _patch.edit(_base, _old, _new, OldArguments)
    for _module in ("adadelta", "adagrad", "adam", "adamax", "nadam", "rmsprop"):
        _patch.edit(
            f"{_package}.src.optimizers.{_module}",
            r"self\.epsilon = epsilon\b",
            "self.epsilon = 1e-7 if epsilon is None else epsilon",
        )
