"""Eager calls that go straight to TensorFlow's runtime, for code that makes them at every step."""

from __future__ import annotations

from typing import Any

from tfspecs._tensorflow import private
from tfspecs._tensorflow._loading import tf
from tfspecs._types import Array, Tensor


def is_plain_eager() -> bool:
    """Whether code runs eagerly, and no tape, strategy or debugger needs to see its calls."""
    if not (private.context and private.could_record and private.execute_op):
        return False
    context = private.context()
    return (
        context.executing_eagerly()
        and not context.op_callbacks
        and not private.could_record()
        and not has_strategy()
        and not tf.config.functions_run_eagerly()
    )


def has_strategy() -> bool:
    """`tf.distribute.has_strategy()`, which is slow where there is none."""
    graph = private.default_graph and private.default_graph()
    scopes = getattr(graph, "_distribution_strategy_stack", True)
    return bool(scopes) and tf.distribute.has_strategy()


def has_soft_placement_set() -> bool:
    """Whether soft device placement has been turned on. The public getter builds a proto."""
    return getattr(private.context(), "_soft_device_placement", None) is True


class DirectCall:
    """The graph of a concrete function. Call it only while `is_plain_eager()`.

    It takes the tensors of the function's arguments in flatten order, and checks none of them.
    """

    def __init__(self, concrete: Any) -> None:
        self._concrete, self._name = concrete, concrete.name
        self._captured = concrete.captured_inputs
        self.num_outputs = len(concrete.function_type.flat_outputs)

    @classmethod
    def of(cls, concrete: Any) -> DirectCall | None:
        """None if the function needs the work that a public call does."""
        captured = getattr(concrete, "_captured_inputs", None)
        outputs = getattr(getattr(concrete, "function_type", None), "flat_outputs", None)
        if (
            not (private.call_function and private.add_source_lines)
            or not hasattr(concrete, "_inference_function")
            or captured is None
            or outputs is None
            or any(map(callable, captured))  # These are computed again for each call.
            or any(output.dtype in (tf.resource, tf.variant) for output in outputs)
        ):
            return None
        return cls(concrete)

    def __call__(self, tensors: list[Tensor]) -> list[Tensor]:
        inputs = tensors + self._captured
        try:
            return private.context().call_function(self._name, inputs, self.num_outputs) or []
        except tf.errors.OpError:
            with private.add_source_lines(self._concrete._inference_function):
                raise


def variable_numpy(variable: Any) -> Array:
    """`variable.numpy()`."""
    if type(variable) is private.ResourceVariable and private.context and private.execute_op:
        context = private.context()
        if context.executing_eagerly() and "numpy" not in vars(variable):
            handle, attributes = variable.handle, ("dtype", variable.dtype.as_datatype_enum)
            try:
                (value,) = _execute(context.device_name, "ReadVariableOp", handle, attributes)
                return value.numpy()
            except Exception:  # The public call raises it as the proper class.
                pass
    return variable.numpy()


def flush_summaries(writer: Any) -> None:
    """`writer.flush()`. Call it only while `is_plain_eager()`."""
    state = vars(writer) if type(writer) is private.FileWriter else {}
    if state.get("_closed") is False and state.get("_mesh") is None and "flush" not in state:
        try:
            _execute("/device:CPU:0", "FlushSummaryWriter", state["_resource"], None, 0)
            return
        except Exception:  # The public call raises it as the proper class.
            pass
    writer.flush()


def _execute(
    device: str, op: str, handle: Tensor, attributes: object, num_outputs: int = 1
) -> list[Tensor]:
    return private.execute_op(
        private.context()._handle, device, op, [handle], attributes, num_outputs
    )
