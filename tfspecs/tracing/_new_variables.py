"""Keeps the variables usable that a body made in a trace that then failed.

A layer that the failed trace built stays built, and the next call or trace of an export uses it.
`tf.function` gives new variables their values only after a trace has ended, and then traces again.
So the error waits for that second trace.
"""

from __future__ import annotations

from collections.abc import Callable

from tfspecs._tensorflow import private, tf, unconverted
from tfspecs._types import Operand

_Body = Callable[[list[Operand]], list[Operand]]


def keeping_new_variables(body: _Body) -> _Body:
    waiting: list[Exception] = []

    @unconverted
    def trace(tensors: list[Operand]) -> list[Operand]:
        if waiting:
            raise waiting.pop()
        if tf.executing_eagerly():
            return body(tensors)
        graph = tf.compat.v1.get_default_graph()
        uninitialized: list[object] = []

        def watch(create: Callable[..., object], **options: object) -> object:
            variable = create(**options)
            # Those of an inner function cause no second trace of this one.
            if tf.compat.v1.get_default_graph() is graph:
                copies = tf.distribute.get_strategy().experimental_local_results(variable)
                uninitialized.extend(
                    copy for copy in copies if type(copy) is private.UnliftedInitializerVariable
                )
            return variable

        try:
            with tf.variable_creator_scope(watch):
                return body(tensors)
        except Exception as error:
            if not uninitialized:
                raise
            waiting.append(error)
            return []

    return trace
