"""`tf_agents.specs.tensor_spec`, without its v1 placeholder helpers.

docs/tf-agents.md lists where these differ from the originals.

>>> add_outer_dim(tfspecs.ArraySpec([3], np.int32), 8)
TensorSpec(shape=(8, 3), dtype=tf.int32, name=None)
"""

from __future__ import annotations

import os as _os
from collections.abc import Sequence
from typing import Any

import numpy as _np
from google.protobuf import text_format as _text_format

from tfspecs._tensorflow import private, tf, unconverted
from tfspecs._types import Array, Nest, Operand, Size, Spec, Tensor
from tfspecs.agents import _sampling
from tfspecs.convert._arrays import array_spec_of
from tfspecs.formats._file_formats import decode_text
from tfspecs.formats._namedtuples import agents_class
from tfspecs.formats._pbtxt import ProtoDecoder, encode_proto, parse_pbtxt, write_pbtxt
from tfspecs.nest._errors import map_leaves
from tfspecs.specs import ArraySpec as _ArraySpec
from tfspecs.specs._algebra import with_other_dtype, with_outer_dims, without_outer_dims
from tfspecs.specs._any_spec import as_type_spec, is_spec
from tfspecs.specs._dtypes import dtype_of
from tfspecs.specs._fill import sample_tensor, zero_tensor
from tfspecs.specs._outer_dims import OuterDims

__all__ = [
    "BoundedTensorSpec",
    "TensorSpec",
    "add_outer_dim",
    "add_outer_dims_nest",
    "from_packed_proto",
    "from_pbtxt_file",
    "from_proto",
    "from_spec",
    "is_bounded",
    "is_continuous",
    "is_discrete",
    "remove_outer_dims_nest",
    "sample_bounded_spec",
    "sample_spec_nest",
    "to_array_spec",
    "to_nest_array_spec",
    "to_pbtxt_file",
    "to_proto",
    "with_dtype",
    "zero_spec_nest",
]

TensorSpec, BoundedTensorSpec = tf.TensorSpec, private.BoundedTensorSpec
_TypeSpec, _DType = tf.TypeSpec, tf.DType


@unconverted
def is_bounded(spec: object) -> bool:
    """Whether `spec` is a spec with a minimum and a maximum.

    >>> is_bounded(tfspecs.BoundedTensorSpec([], tf.int32, 0, 3)), is_bounded(tf.TensorSpec([]))
    (True, False)
    """
    return type(spec) is BoundedTensorSpec or (
        hasattr(spec, "minimum")
        and hasattr(spec, "maximum")
        and hasattr(spec, "shape")
        and hasattr(spec, "dtype")
    )


@unconverted
def is_discrete(spec: object) -> bool:
    """Whether the dtype is an integer.

    >>> is_discrete(tf.TensorSpec([], tf.int32))
    True
    """
    return _dtype(spec).is_integer


@unconverted
def is_continuous(spec: object) -> bool:
    """Whether the dtype is a float.

    >>> is_continuous(tf.TensorSpec([], tf.float32))
    True
    """
    return _dtype(spec).is_floating


def _dtype(spec: object) -> Any:
    dtype: Any = getattr(spec, "dtype", spec)
    if type(dtype) is _DType:
        return dtype
    dtype = _np.dtype(dtype)
    # TensorFlow has no long double, and only the kind of the dtype is asked for.
    return tf.float64 if dtype.kind == "f" else dtype_of(dtype) or tf.variant


@unconverted
def from_spec(spec: Nest) -> Nest:
    """A nest of array or tensor specs as tensor specs.

    >>> from_spec(tfspecs.ArraySpec([3], np.float32))
    TensorSpec(shape=(3,), dtype=tf.float32, name=None)
    """
    return map_leaves(_from_spec, spec)


def _from_spec(spec: Spec) -> Spec:
    if type(spec) is TensorSpec or isinstance(spec, _TypeSpec):
        return spec
    if not (is_bounded(spec) or is_spec(spec)):
        raise ValueError(f"No known conversion from a {type(spec).__name__} to a TensorSpec")
    return as_type_spec(spec)


@unconverted
def to_array_spec(tensor_spec: Nest) -> Nest:
    """A nest of array or tensor specs as array specs.

    >>> to_array_spec(tf.TensorSpec([3]))
    ArraySpec(shape=(3,), dtype=dtype('float32'), name=None)
    """
    return map_leaves(_with_given_bounds, tensor_spec)


def _with_given_bounds(spec: Spec) -> Spec:
    """An array spec whose bounds keep their shapes, since programs read a scalar as one."""
    return array_spec_of(spec, may_broadcast=False)


@unconverted
def to_nest_array_spec(nest_array_spec: Nest) -> Nest:
    """Another name for `to_array_spec`.

    >>> to_nest_array_spec({"a": tf.TensorSpec([3])})["a"].shape
    (3,)
    """
    return to_array_spec(nest_array_spec)


@unconverted
def sample_bounded_spec(
    spec: Spec, seed: int | Tensor | None = None, outer_dims: Sequence[Size] | Tensor | None = None
) -> Operand:
    """A random tensor within one spec's bounds. `seed` is an op seed.

    >>> spec = tfspecs.BoundedTensorSpec([], tf.int32, 0, 3)
    >>> sample_bounded_spec(spec, seed=0, outer_dims=[8]).shape
    TensorShape([8])
    """
    outer, stream = OuterDims(outer_dims), _sampling.stream_for(seed)
    return sample_tensor(spec, _sampling.sampling_bounds(spec), outer, stream)


@unconverted
def sample_spec_nest(
    structure: Nest,
    seed: int | Tensor | None = None,
    outer_dims: Sequence[Size] | Tensor | None = (),
    minimum: float | Array | None = None,
    maximum: float | Array | None = None,
) -> Nest:
    """Random tensors within the specs' bounds, and within `minimum` and `maximum`.

    >>> sample_spec_nest({"a": tf.TensorSpec([3])}, seed=0, outer_dims=[8])["a"].shape
    TensorShape([8, 3])
    """
    outer, stream = OuterDims(outer_dims), _sampling.stream_for(seed, "sample_spec_nest")

    def sample_leaf(spec: Spec) -> Operand:
        if not isinstance(spec, _TypeSpec) or not is_spec(spec):
            raise TypeError(f"Spec type not supported: {type(spec).__name__}")
        bounds = _sampling.sampling_bounds(spec, minimum, maximum)
        if bounds and spec.dtype in (tf.int32, tf.int64) and isinstance(spec, TensorSpec):
            # TF-Agents' tests require that these dtypes' greatest value is never drawn.
            low, high = map(_np.asarray, bounds)
            bounds = low, high - ((high == spec.dtype.max) & (low < high)).astype(high.dtype)
        return sample_tensor(spec, bounds, outer, stream)

    return map_leaves(sample_leaf, structure)


@unconverted
def zero_spec_nest(specs: Nest, outer_dims: Sequence[Size] | Tensor | None = None) -> Nest:
    """Zeros for dense tensor specs. `tfspecs.zeros` takes every kind.

    >>> zero_spec_nest({"a": tf.TensorSpec([3])}, outer_dims=[8])["a"].shape
    TensorShape([8, 3])
    """
    outer = OuterDims(outer_dims)

    def zero_leaf(spec: Spec) -> Operand:
        if not isinstance(spec, TensorSpec):  # TF-Agents' tests require this error.
            raise NotImplementedError(
                f"Spec type not supported: {type(spec).__name__}; use tfspecs.zeros"
            )
        return zero_tensor(spec, outer)

    return map_leaves(zero_leaf, specs)


def _converted(spec: Spec) -> Spec:
    """The spec algebra keeps an `ArraySpec` in its class, but these functions give tensor specs."""
    return as_type_spec(spec) if isinstance(spec, _ArraySpec) else spec


@unconverted
def add_outer_dims_nest(specs: Nest, outer_dims: Sequence[int | None]) -> Nest:
    """The specs with `outer_dims`, a tuple or a list, in front of each shape.

    >>> add_outer_dims_nest({"a": tf.TensorSpec([3])}, (8, 2))["a"].shape
    TensorShape([8, 2, 3])
    """
    if not isinstance(outer_dims, (tuple, list)):
        raise ValueError(f"outer_dims must be a tuple or list, not {type(outer_dims).__name__}")
    outer = tuple(tf.TensorShape(outer_dims).as_list())
    return map_leaves(lambda spec: with_outer_dims(_converted(spec), outer), specs)


@unconverted
def add_outer_dim(specs: Nest, dim: int | None = None) -> Nest:
    """The specs with one more dim in front.

    >>> add_outer_dim(tf.TensorSpec([3]), 8).shape
    TensorShape([8, 3])
    """
    return add_outer_dims_nest(specs, (dim,))


@unconverted
def with_dtype(specs: Nest, dtype: object) -> Nest:
    """The specs with another dtype, and their bounds clipped to it.

    >>> with_dtype({"a": tf.TensorSpec([3])}, tf.int32)["a"].dtype
    tf.int32
    """
    dtype = tf.as_dtype(dtype)
    return map_leaves(lambda spec: with_other_dtype(_converted(spec), dtype), specs)


@unconverted
def remove_outer_dims_nest(specs: Nest, num_outer_dims: int) -> Nest:
    """The specs without their first dims.

    >>> remove_outer_dims_nest({"a": tf.TensorSpec([8, 3])}, 1)["a"].shape
    TensorShape([3])
    """
    return map_leaves(lambda spec: without_outer_dims(_converted(spec), num_outer_dims), specs)


@unconverted
def to_proto(spec: Nest) -> Any:
    """A nest of specs as a `StructuredValue`.

    >>> to_proto(tf.TensorSpec([3])).WhichOneof("kind")
    'tensor_spec_value'
    """
    return encode_proto(from_spec(spec))


@unconverted
def from_proto(spec_proto: Any) -> Nest:
    """The specs in a `StructuredValue`, with the real `TimeStep`, `Trajectory` and `PolicyStep`.

    >>> from_proto(to_proto(tf.TensorSpec([3])))
    TensorSpec(shape=(3,), dtype=tf.float32, name=None)
    """
    return ProtoDecoder(agents_class, private.decode_structure).decode(spec_proto)


@unconverted
def from_packed_proto(spec_packed_proto: Any) -> Nest:
    """`from_proto` for a message packed in an `Any`.

    >>> from google.protobuf import any_pb2
    >>> packed = any_pb2.Any()
    >>> _ = packed.Pack(to_proto(tf.TensorSpec([3])))
    >>> from_packed_proto(packed)
    TensorSpec(shape=(3,), dtype=tf.float32, name=None)
    """
    message = private.StructuredValue()
    if not spec_packed_proto.Unpack(message):
        raise ValueError(f"expected a packed StructuredValue, not {spec_packed_proto.type_url!r}")
    return from_proto(message)


@unconverted
def to_pbtxt_file(output_path: str, spec: Nest) -> None:
    """Writes a nest of specs as text, to any path that `tf.io.gfile` takes.

    >>> to_pbtxt_file("specs.pbtxt", {"a": tf.TensorSpec([3])})
    >>> tfspecs.load("specs.pbtxt")["a"].shape
    TensorShape([3])
    """
    text, gfile = write_pbtxt(from_spec(spec)), tf.io.gfile
    gfile.makedirs(_os.path.dirname(output_path))
    with gfile.GFile(output_path, "wb") as file:
        file.write(text)


@unconverted
def from_pbtxt_file(spec_path: str) -> Nest:
    """Reads the specs that `to_pbtxt_file` wrote.

    >>> to_pbtxt_file("specs.pbtxt", {"a": tf.TensorSpec([3])})
    >>> from_pbtxt_file("specs.pbtxt")["a"].shape
    TensorShape([3])
    """
    with tf.io.gfile.GFile(spec_path, "rb") as file:
        data = file.read()
    try:
        return from_proto(parse_pbtxt(decode_text(data)))
    except ValueError as error:
        raise _text_format.ParseError(f"{spec_path}: {error}") from None
