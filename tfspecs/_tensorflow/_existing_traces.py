"""Finding the concrete function that a call of a `tf.function` would run, without tracing.

`get_concrete_function` does not do this: it can trace again, and each trace has random streams
of its own.
"""

from __future__ import annotations

from typing import Any

from tfspecs._tensorflow import private
from tfspecs._types import Nest, Tensor


def is_tf_function(value: object) -> bool:
    """Whether it is a `tf.function`, live or loaded, that the functions here can look into."""
    cls = private.Function
    return (
        cls is not None
        and isinstance(value, cls)
        and (type(value).__call__ is cls.__call__ or "is_called_as_usual" in vars(type(value)))
        and hasattr(value, "_function_cache")
    )


def count_traces(function: Any) -> int:
    """The answers of `find_trace` hold only while this number stays the same."""
    return len(function._function_cache)


def find_trace(
    function: Any, args: tuple[Nest, ...], kwargs: dict[str, Nest]
) -> tuple[Any, list[Tensor]] | None:
    """The concrete function that this call would run here, and the tensors that it would get.

    The answer is None if the call would trace, or if it depends on more than the arguments.
    """
    try:
        if function._created_variables:
            options = function._no_variable_creation_config
        else:
            options = function._variable_creation_config
        if options.input_signature is not None or options.function_captures.capture_types:
            return None
        types, signature = private.function_types, options.polymorphic_type
        bound = types.canonicalize_function_inputs(
            args, kwargs, signature, options.default_values, options.is_pure
        )
        wanted, _ = types.make_canonicalized_monomorphic_type(
            bound.args, bound.kwargs, {}, signature
        )
        context = private.function_context.make_function_context(options.scope_type)
        concrete = options.function_cache.lookup(wanted, context)
        if concrete is None:
            return None
        traced = concrete.function_type
        return concrete, traced.unpack_inputs(traced.bind(*bound.args, **bound.kwargs))
    except Exception:  # TensorFlow's insides have changed, or the public call would raise too.
        return None
