"""The names that TensorFlow does not make public, each looked up once, at its first use.

A name that this version of TensorFlow lacks is None. Its users then take the public way, which
is slower and gives the same results. No look-up starts TensorFlow's runtime, so devices can
still be configured afterwards.
"""

from __future__ import annotations

import importlib
import operator
from typing import Any

from tfspecs._tensorflow._loading import require_tensorflow
from tfspecs._types import Spec, Tensor

#: For each name here, a module inside `tensorflow` and an attribute of it.
_PLACES = {
    # These have no public equivalent.
    "BoundedTensorSpec": ("python.framework.tensor", "BoundedTensorSpec"),
    "CompositeTensor": ("", "__internal__.CompositeTensor"),
    "OwnedIterator": ("python.data.ops.iterator_ops", "OwnedIterator"),
    "StructuredValue": ("core.protobuf.struct_pb2", "StructuredValue"),
    "Trackable": ("", "__internal__.tracking.Trackable"),
    "UnliftedInitializerVariable": (
        "python.eager.polymorphic_function.polymorphic_function",
        "UnliftedInitializerVariable",
    ),
    "as_trackable": ("", "__internal__.tracking.wrap"),
    "component_paths": ("", "__internal__.nest.yield_flat_paths"),
    "decode_structure": ("", "__internal__.saved_model.decode_proto"),
    "encode_structure": ("", "__internal__.saved_model.encode_structure"),
    "flatten_components_up_to": ("", "__internal__.nest.flatten_up_to"),
    "parse_saved_model": ("", "__internal__.saved_model.parse_saved_model"),
    # These only save time.
    "EagerTensor": ("python.framework.ops", "EagerTensor"),
    "FileWriter": ("python.ops.summary_ops_v2", "_ResourceSummaryWriter"),
    "Function": ("python.eager.polymorphic_function.polymorphic_function", "Function"),
    "ResourceVariable": ("python.ops.resource_variable_ops", "ResourceVariable"),
    "add_source_lines": (
        "python.eager.polymorphic_function.atomic_function",
        "InterpolateRuntimeError",
    ),
    "autograph_context": ("python.autograph.core", "ag_ctx"),
    "call_function": ("python.eager.context", "Context.call_function"),
    "context": ("python.eager.context", "context"),
    "convert_code": ("python.autograph.impl.api", "convert"),
    "could_record": ("python.eager.record", "could_possibly_record"),
    "default_graph": ("python.framework.ops", "get_default_graph"),
    "execute_op": ("python.pywrap_tfe", "TFE_Py_Execute"),
    "function_context": ("python.eager.polymorphic_function", "function_context"),
    "function_types": ("python.eager.polymorphic_function", "function_type_utils"),
    "in_save_context": ("python.saved_model.save_context", "in_save_context"),
    "in_xla_context": ("python.ops.control_flow_util", "GraphOrParentsInXlaContext"),
    "summary_state": ("python.ops.summary_ops_v2", "_summary_state"),
}


def __getattr__(name: str) -> Any:
    if name not in _PLACES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_tensorflow()
    module, attribute = _PLACES[name]
    try:
        place = importlib.import_module(f"tensorflow.{module}".rstrip("."))
        value = operator.attrgetter(attribute)(place)
    except (ImportError, AttributeError):
        value = None
    globals()[name] = value
    return value


def eager_shape(tensor: Tensor) -> tuple[int, ...]:
    """An eager tensor's shape, without the cost of a `TensorShape`."""
    try:
        return tensor._shape_tuple()  # type: ignore[attr-defined]
    except AttributeError:
        return tuple(tensor.shape)


def eager_signature(tensor: Tensor) -> tuple[tuple[int, ...], object]:
    """Something hashable that fixes an eager tensor's shape and dtype."""
    try:
        return tensor._shape_tuple(), tensor._datatype_enum()  # type: ignore[attr-defined]
    except AttributeError:
        return tuple(tensor.shape), tensor.dtype.name


def seed_token() -> object:
    """An object that each call of `tf.random.set_seed` replaces, whatever the seed."""
    context = globals().get("context") or __getattr__("context")
    return context and getattr(context(), "_rng", None)


def type_spec_shape(spec: object) -> Any:
    """The `TensorShape` of any `TypeSpec`, or None if it has none."""
    shape = getattr(spec, "shape", None)
    return getattr(spec, "_shape", None) if shape is None else shape


def unbatch_type_spec(spec: Spec) -> Spec:
    """Any batchable `TypeSpec` without its first dim."""
    return spec._unbatch()  # type: ignore[attr-defined]
