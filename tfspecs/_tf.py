"""TensorFlow, and every use of a name that it does not make public.

Each private name is probed once, at import. Where a probe fails, the public way
takes over: slower, with the same results. Nothing here starts TensorFlow's runtime,
so devices can still be configured after `import tfspecs`.
"""

from __future__ import annotations

import functools
import importlib
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tfspecs._imports import require

tf: Any = require(
    "tensorflow",
    "tfspecs needs TensorFlow 2.15 or newer: pip install tensorflow (or tensorflow-cpu).",
)

_T = TypeVar("_T")


def _probe(module: str, name: str) -> Any:
    try:
        return operator.attrgetter(name)(importlib.import_module(module))
    except (ImportError, AttributeError):
        return None


def _python(module: str, name: str) -> Any:
    return _probe(f"tensorflow.python.{module}", name)


# These have no public equivalent.
BoundedTensorSpec: Any = _python("framework.tensor", "BoundedTensorSpec")
Trackable: Any = tf.__internal__.tracking.Trackable
as_trackable = tf.__internal__.tracking.wrap
CompositeTensor: Any = tf.__internal__.CompositeTensor
encode_structure = tf.__internal__.saved_model.encode_structure
decode_structure = tf.__internal__.saved_model.decode_proto
component_paths = tf.__internal__.nest.yield_flat_paths
flatten_components_up_to = tf.__internal__.nest.flatten_up_to
StructuredValue: Any = _probe("tensorflow.core.protobuf.struct_pb2", "StructuredValue")

# The base of the wrappers that `tf.Module` puts around dicts and tuples.
Proxy: Any = _probe("wrapt", "BaseObjectProxy") or _probe("wrapt", "ObjectProxy") or ()

EagerTensor: Any = _python("framework.ops", "EagerTensor")
_context = _python("eager.context", "context")
_could_record = _python("eager.record", "could_possibly_record")
_add_source_lines = _python("eager.polymorphic_function.atomic_function", "InterpolateRuntimeError")
_can_call_directly = (
    _could_record and _add_source_lines and _python("eager.context", "Context.call_function")
)
_convert_code = _python("autograph.impl.api", "convert")
_autograph = _python("autograph.core", "ag_ctx")
_in_xla = _python("ops.control_flow_util", "GraphOrParentsInXlaContext")
_in_save = _python("saved_model.save_context", "in_save_context")


def unconverted(entity: _T) -> _T:
    """Keeps AutoGraph out of a function, or of a class's methods.

    `tf.autograph.experimental.do_not_convert` sets the same mark, but on a wrapper
    that costs more than most of the calls it would wrap.
    """
    members = vars(entity).values() if isinstance(entity, type) else [entity]
    for member in members:
        function: Any = getattr(member, "__func__", member)
        if hasattr(function, "__code__"):
            function.autograph_info__ = None
    return entity


def pass_through(error: _T) -> _T:
    """Marks an exception, or its class, so that AutoGraph lets it out unchanged."""
    error.ag_pass_through = True  # type: ignore[attr-defined]
    return error


def with_autograph(function: Callable[..., Any]) -> Callable[..., Any]:
    """A user's function, converted as `tf.function` would convert it."""
    if _convert_code is None or _autograph is None:
        return tf.function(function)
    enabled = _autograph.ControlStatusCtx(_autograph.Status.ENABLED)
    return _convert_code(recursive=True, user_requested=True, conversion_ctx=enabled)(function)


if hasattr(EagerTensor, "_shape_tuple") and hasattr(EagerTensor, "_datatype_enum"):
    eager_shape = EagerTensor._shape_tuple

    def eager_signature(tensor: Any) -> tuple[Any, Any]:
        """Something hashable that fixes an eager tensor's shape and dtype."""
        return tensor._shape_tuple(), tensor._datatype_enum()

else:

    def eager_shape(tensor: Any) -> tuple[int, ...]:
        return tuple(tensor.shape)

    def eager_signature(tensor: Any) -> tuple[Any, Any]:
        return tuple(tensor.shape), tensor.dtype.name


ARRAY_TYPES = frozenset({np.ndarray, *np.sctypeDict.values()})
_NEVER_TENSORS = ARRAY_TYPES | {int, float, bool, list, tuple}


def is_tensor(value: Any) -> bool:
    """`tf.is_tensor`, which takes ten microseconds to say no."""
    cls = type(value)
    return cls is EagerTensor or (cls not in _NEVER_TENSORS and tf.is_tensor(value))


def to_tensor(array: Any) -> Any:
    """`tf.convert_to_tensor` for a NumPy array or scalar, in any byte order.

    It copies first, because TensorFlow builds a tensor on the array's own memory whenever
    that is aligned. So does every raw op that is given an array: convert it here first.
    """
    dtype = array.dtype
    array = np.array(array, dtype if dtype.isnative else dtype.newbyteorder("="), order="C")
    if _context is not None and EagerTensor is not None:
        context = _context()
        if context.executing_eagerly():
            context.ensure_initialized()
            # With "" for a device it runs an op to place the tensor, at six times the cost.
            return EagerTensor(array, context.device_name or None, None)
    return tf.convert_to_tensor(array)


def tensor_if_array(operand: Any) -> Any:
    """An operand that a raw op can take without sharing the caller's memory."""
    return to_tensor(operand) if isinstance(operand, (np.ndarray, np.generic)) else operand


def compiling() -> bool:
    """Whether the graph being built is bound for XLA."""
    return _in_xla is not None and _in_xla(tf.compat.v1.get_default_graph())


def type_spec_shape(spec: Any) -> Any:
    """The shape of any `TypeSpec`, or None if it has none."""
    shape = getattr(spec, "shape", None)
    return getattr(spec, "_shape", None) if shape is None else shape


def unbatch_type_spec(spec: Any) -> Any:
    """Any batchable `TypeSpec` less its first dim."""
    return spec._unbatch()


class Saveable(Trackable):
    """An object that shows checkpoints and SavedModels what `_children` gives."""

    #: The child that a SavedModel takes for its signature if it is given none.
    _SIGNATURE = "_default_save_signature"
    _loads_as_dict = False

    def _children(self, for_saved_model: bool) -> dict[str, Any]:
        raise NotImplementedError

    def _restore_late(self, name: str, child: Any) -> None:
        """Gives a new child the value that an earlier restore has kept for it, if any."""
        self._maybe_initialize_trackable()
        self._handle_deferred_dependencies(name, child)

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        return self._children(save_type == "savedmodel")

    def _lookup_dependency(self, name: str, cached_dependencies: Any = None) -> Any:
        self._maybe_initialize_trackable()
        return (cached_dependencies or self._children(False)).get(name)

    @property
    def _object_identifier(self) -> str:
        return "trackable_dict_wrapper" if self._loads_as_dict else super()._object_identifier


def track_while_saving(owner: Any, name: str, child: Any) -> None:
    """Makes `child` part of `owner` in the SavedModel being written, if there is one."""
    if _in_save is not None and _in_save() and isinstance(owner, Trackable):
        owner._track_trackable(child, name, overwrite=True)


@unconverted
class FlatFunction:
    """A `tf.function` from a list of tensors to a list of tensors, with a short call.

    A public call binds, traces the types of, and casts its arguments. Our callers have
    checked theirs, so a plain eager call hands them straight to the runtime. Tapes,
    graphs, strategies and composite tensors go the public way. So does the first call,
    which may make variables from its inputs.
    """

    def __init__(
        self,
        body: Callable[[list[Any]], list[Any]],
        specs: list[Any],
        jit_compile: bool,
        name: str,
    ) -> None:
        @unconverted
        def flat(*tensors: Any) -> list[Any]:
            return body(list(tensors))

        flat.__name__ = name
        self._has_run = False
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

    def __call__(self, tensors: list[Any]) -> list[Any]:
        if (
            self._has_run
            and _can_call_directly
            and _context().executing_eagerly()
            and not _could_record()
            and not tf.distribute.has_strategy()
            and not tf.config.functions_run_eagerly()
            and (concrete := self._direct) is not None
        ):
            inputs = tensors + concrete.captured_inputs
            count = len(concrete.structured_outputs)
            try:
                return _context().call_function(concrete.name, inputs, count) or []
            except tf.errors.OpError:
                with _add_source_lines(concrete._inference_function):
                    raise
        results = self.traced(*tensors)
        if tf.executing_eagerly() and not tf.config.functions_run_eagerly():
            self._has_run = True
        return results
