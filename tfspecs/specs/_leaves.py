"""What is known of one leaf, be it a value or a spec: its form, dtype and shape."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Optional

import numpy as np

from tfspecs import _tf
from tfspecs._tf import BoundedTensorSpec, is_tensor, tf
from tfspecs.nest._paths import Path, show
from tfspecs.nest._structure import scan
from tfspecs.specs._replicas import divert_per_replica
from tfspecs.specs._text_spec import TextSpec

Shape = tuple[Optional[int], ...]

DENSE, SPARSE, RAGGED = "dense", "sparse", "ragged"
#: The size of a ragged dim whose rows are known to differ in length.
UNEVEN = -2
NUMPY: tuple[Any, ...] = (np.ndarray, np.generic)
SCALARS = (bool, int, float, complex, str, bytes)
COMPOSITES = (tf.SparseTensor, tf.RaggedTensor)

_DENSE_SPECS = (tf.TensorSpec, BoundedTensorSpec)
_FORMS = (
    (SPARSE, (tf.SparseTensor, tf.SparseTensorSpec)),
    (RAGGED, (tf.RaggedTensor, tf.RaggedTensorSpec)),
)


class Leaf(NamedTuple):
    """A form of None is "not an array at all" in a value, and "anything" in a spec."""

    form: str | None
    dtype: Any  # A tf.DType, or None if TensorFlow has none for it.
    shape: Shape | None
    scalar: Any = None  # A Python scalar, which takes any dtype that holds it.
    ragged_rank: int = 0
    splits: Any = None  # The dtype of a ragged leaf's row splits.


ANYTHING = Leaf(None, None, None)
_leaf = functools.partial(tuple.__new__, Leaf)  # Twice as fast as calling the class.


def describe(value: Any) -> Leaf:
    """Describes a value or a spec. Runs no op in a graph."""
    if type(value) is _tf.EagerTensor:
        return _leaf((DENSE, value.dtype, _tf.eager_shape(value), None, 0, None))
    if type(value) in _DENSE_SPECS:
        shape = value.shape
        return _leaf(
            (DENSE, value.dtype, None if shape.rank is None else dims(shape), None, 0, None)
        )
    if isinstance(value, NUMPY):
        return Leaf(DENSE, dtype_of(value.dtype), value.shape)
    if isinstance(value, SCALARS):
        return Leaf(DENSE, _scalar_dtype(value), (), value)
    if not hasattr(value, "shape") or not hasattr(value, "dtype"):
        divert_per_replica(value)
        return ANYTHING
    if is_placeholder(value):
        return _describe_placeholder(value)
    shape = value.shape
    if type(shape) is tuple:  # An array spec, or another library's array.
        return Leaf(DENSE, dtype_of(value.dtype), shape)
    form = next((form for form, classes in _FORMS if isinstance(value, classes)), DENSE)
    if shape is not None:
        shape = None if getattr(shape, "rank", 0) is None else dims(shape)
    if form != RAGGED:
        return Leaf(form, dtype_of(value.dtype), shape)
    if isinstance(value, tf.RaggedTensor) and shape is not None and not is_symbolic(value):
        shape = _measured(value, shape)
    splits = (
        value.row_splits.dtype if isinstance(value, tf.RaggedTensor) else value.row_splits_dtype
    )
    return Leaf(form, value.dtype, shape, None, value.ragged_rank, splits)


def is_placeholder(value: Any) -> bool:
    """Whether this is a symbolic tensor of Keras, which has a shape and never any elements."""
    return type(value).__name__.endswith("KerasTensor")


def _describe_placeholder(value: Any) -> Leaf:
    if hasattr(value, "type_spec"):  # Keras 2.
        return describe(value.type_spec)
    dtype, shape = dtype_of(value.dtype), tuple(value.shape)
    if not getattr(value, "ragged", False):
        return Leaf(SPARSE if value.sparse else DENSE, dtype, shape)
    last_unknown = max((axis for axis, size in enumerate(shape) if size is None), default=0)
    ragged_rank = getattr(value, "ragged_rank", None) or max(last_unknown, 1)
    splits = dtype_of(getattr(value, "row_splits_dtype", None) or "int64")
    return Leaf(RAGGED, dtype, shape, None, ragged_rank, splits)


def dims(shape: Any) -> Shape:
    return tuple(shape.as_list() if isinstance(shape, tf.TensorShape) else shape)


def _measured(ragged: Any, shape: Shape) -> Shape:
    sizes = list(shape)
    for axis, splits in enumerate(ragged.nested_row_splits, 1):
        lengths = np.unique(np.diff(splits.numpy()))
        if lengths.size:
            sizes[axis] = int(lengths[0]) if lengths.size == 1 else UNEVEN
    return tuple(sizes)


def dtype_of(dtype: Any) -> Any:
    if isinstance(dtype, (np.dtype, type, str)):  # Keras 3 gives the name.
        return _from_numpy(dtype)
    return dtype.base_dtype if isinstance(dtype, tf.DType) else None


@functools.lru_cache(maxsize=128)
def _from_numpy(dtype: Any) -> Any:
    try:
        if isinstance(dtype, str):
            return tf.as_dtype(dtype)
        dtype = np.dtype(dtype)
        return tf.string if dtype.kind in "OSUT" else tf.as_dtype(dtype.newbyteorder("="))
    except TypeError:
        return None


def _scalar_dtype(scalar: Any) -> Any:
    """The dtype that `tf.convert_to_tensor` would choose."""
    if isinstance(scalar, bool):
        return tf.bool
    if isinstance(scalar, int):
        if -(2**31) <= scalar < 2**31:
            return tf.int32
        return tf.uint64 if 2**63 <= scalar < 2**64 else tf.int64
    if isinstance(scalar, float):
        return tf.float32
    return tf.complex128 if isinstance(scalar, complex) else tf.string


def is_python_scalar(leaf: Any) -> bool:
    """NumPy's float64, complex128 and strings inherit from Python's, and have a dtype."""
    return isinstance(leaf, SCALARS) and not isinstance(leaf, np.generic)


def as_array(leaf: Any) -> Any:
    """A Python scalar or an array as an array. NumPy's own strings drop trailing NULs."""
    return np.array(leaf, object) if type(leaf) in (bytes, str) else np.asanyarray(leaf)


def as_operand_type(leaf: Any) -> Any:
    """A checked leaf as the plain type that was checked, which NumPy and TensorFlow read alike.

    An array is in native byte order and is no `np.matrix`, and a variable of Keras 3 is a tensor.
    """
    if isinstance(leaf, np.ndarray):
        array = np.asarray(leaf) if isinstance(leaf, np.matrix) else leaf
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    if isinstance(getattr(leaf, "dtype", None), str) and is_tensor(leaf):
        return tf.convert_to_tensor(leaf)
    return leaf


def is_symbolic(value: Any) -> bool:
    """Whether `value`'s elements are known only when a graph runs."""
    if type(value) is _tf.EagerTensor or not is_tensor(value) or is_placeholder(value):
        return False
    if isinstance(value, COMPOSITES):
        return any(map(is_symbolic, tf.nest.flatten(value, expand_composites=True)))
    return tf.is_symbolic_tensor(value) or not tf.executing_eagerly()


@functools.lru_cache(maxsize=128)
def is_real(dtype: Any) -> bool:
    """Whether the dtype's values have an order, and so can have bounds."""
    return dtype is not None and (dtype.is_floating or dtype.is_integer or dtype.is_bool)


def is_spec(candidate: Any) -> bool:
    """Whether this is a dense, sparse or ragged spec, or any library's array spec."""
    if type(candidate) in _DENSE_SPECS or type(candidate) is _tf.EagerTensor:
        return type(candidate) in _DENSE_SPECS
    if isinstance(candidate, tf.TypeSpec):
        return isinstance(candidate, (tf.TensorSpec, tf.SparseTensorSpec, tf.RaggedTensorSpec))
    return (
        all(hasattr(candidate, name) for name in ("shape", "dtype", "name"))
        and not hasattr(candidate, "__array__")
        and (type(candidate.shape) is tuple or not is_tensor(candidate))
    )


def not_a_spec(path: Path, candidate: Any) -> TypeError:
    advice = "convert other libraries' specs with tfspecs.to_tensor_spec"
    if isinstance(candidate, NUMPY + SCALARS) or is_tensor(candidate) or is_placeholder(candidate):
        advice = "values come before specs in a call, and tfspecs.spec_of makes specs from them"
    elif isinstance(candidate, tf.TypeSpec):
        advice = "only dense, sparse and ragged specs describe arrays"
        if hasattr(candidate, "element_spec"):
            advice += ": use its element_spec for one element"
    elif candidate is None:
        advice = "() stands for an entry that holds nothing"
    return TypeError(f"{show(path)}: expected a spec, found {type(candidate).__name__}; {advice}")


def bounds_of(spec: Any) -> tuple[Any, Any] | None:
    """The minimum and maximum as arrays, if `spec` has them."""
    if hasattr(spec, "minimum") and hasattr(spec, "maximum"):
        return np.asarray(spec.minimum), np.asarray(spec.maximum)
    return None


def dense_spec(shape: Any, dtype: Any, bounds: tuple[Any, Any] | None, name: Any = None) -> Any:
    if bounds is None:
        return tf.TensorSpec(shape, dtype, name)
    return BoundedTensorSpec(shape, dtype, *bounds, name)


def as_type_spec(spec: Any) -> Any:
    """One spec for which `is_spec` holds, as TensorFlow's own kind."""
    if isinstance(spec, tf.TypeSpec):
        return spec
    leaf = describe(spec)
    if leaf.dtype is None:
        raise TypeError(f"TensorFlow has no dtype for {spec.dtype}")
    if getattr(spec, "string_type", None) is str:  # dm_env tells `str` from `bytes`.
        return TextSpec(leaf.shape, leaf.dtype, spec.name)
    return dense_spec(leaf.shape, leaf.dtype, bounds_of(spec), spec.name)


def map_leaves(function: Callable[[Any], Any], nest: Any, *, of_specs: bool = False) -> Any:
    """`map_structure` whose errors start with the path of the leaf."""
    found, leaves = scan(nest)
    results: list[Any] = []
    for leaf in leaves:
        if of_specs and not is_spec(leaf):
            raise not_a_spec(found.paths[len(results)], leaf)
        try:
            results.append(function(leaf))
        except (TypeError, ValueError, NotImplementedError) as error:
            raise at_path(found.paths[len(results)], error) from error.__cause__
    return found.pack(results)


def at_path(path: Path, error: Exception) -> Exception:
    """`error` as its built-in class, with `path` in front of its message."""
    cls: Any = next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")
    cls = ValueError if issubclass(cls, UnicodeError) else cls
    return cls(f"{show(path)}: {error}").with_traceback(error.__traceback__)


def show_shape(shape: Any) -> str:
    if shape is None:
        return "unknown rank"
    return f"[{', '.join('ragged' if size == UNEVEN else str(size) for size in shape)}]"
