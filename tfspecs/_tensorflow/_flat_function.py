"""Calling a traced function without the cost of `tf.function`'s public call."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import private
from tfspecs._tensorflow._autograph import unconverted
from tfspecs._tensorflow._loading import tf
from tfspecs._types import Operand, Spec


@unconverted
class FlatFunction:
    """A `tf.function` from a list of tensors to a list of tensors, that is cheap to call.

    A public call binds, traces the types of, and casts its arguments. Our callers have
    checked theirs, so a plain eager call hands them straight to the runtime. Tapes,
    graphs, strategies and composite tensors use the public call. So does the first call,
    which may make variables from its inputs.
    """

    def __init__(
        self,
        body: Callable[[list[Operand]], list[Operand]],
        specs: list[Spec],
        jit_compile: bool,
        name: str,
    ) -> None:
        @unconverted
        def flat(*tensors: Operand) -> list[Operand]:
            return body(list(tensors))

        flat.__name__ = name
        # TensorFlow counts the traces of equal code together, and would warn of retracing.
        flat.__code__ = flat.__code__.replace(co_consts=(*flat.__code__.co_consts, object()))
        self._has_run = False
        self._can_call_directly = all(
            (private.context, private.could_record, private.add_source_lines, private.call_function)
        )
        self.traced = tf.function(
            flat, input_signature=specs, autograph=False, jit_compile=jit_compile or None
        )
        self._dense_inputs = all(isinstance(spec, tf.TensorSpec) for spec in specs)

    @functools.cached_property
    def _direct(self) -> Any:
        concrete = self.traced.get_concrete_function()
        plain = all(
            isinstance(output, tf.Tensor) and output.dtype not in (tf.resource, tf.variant)
            for output in concrete.structured_outputs
        )
        is_known = hasattr(concrete, "_inference_function")
        return concrete if plain and is_known and self._dense_inputs else None

    def __call__(self, tensors: list[Operand]) -> list[Operand]:
        if (
            self._has_run
            and self._can_call_directly
            and private.context().executing_eagerly()
            and not private.could_record()
            and not tf.distribute.has_strategy()
            and not tf.config.functions_run_eagerly()
            and (concrete := self._direct) is not None
        ):
            inputs = tensors + concrete.captured_inputs
            count = len(concrete.structured_outputs)
            try:
                return private.context().call_function(concrete.name, inputs, count) or []
            except tf.errors.OpError:
                with private.add_source_lines(concrete._inference_function):
                    raise
        results = self.traced(*tensors)
        if tf.executing_eagerly() and not tf.config.functions_run_eagerly():
            self._has_run = True
        return results
