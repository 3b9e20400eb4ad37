"""One description of a dtype, for NumPy's and TensorFlow's alike."""

from __future__ import annotations

import functools
import re
from typing import Any

import numpy as np

from tfspecs._imports import optional
from tfspecs._tensorflow import classes, is_available, is_loaded, tf


class DType(str):
    """A dtype, with the name and the attributes that TensorFlow gives it.

    It is a string because TensorFlow takes a dtype's name wherever it takes a dtype, and
    compares its dtypes equal to their names. There is one object for each dtype.

    Attributes:
        is_real: its values have an order, so a spec can bound them.
        limits: for a real dtype, its least and its greatest finite value as Python numbers.
    """

    name: str
    as_numpy_dtype: Any
    size: int
    limits: tuple[float, float]
    is_bool: bool
    is_integer: bool
    is_unsigned: bool
    is_floating: bool
    is_complex: bool
    is_real: bool
    is_string: bool

    @property
    def real_dtype(self) -> DType:
        """The dtype of the two parts of a complex number. Any other dtype gives itself."""
        return {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}.get(self, self)

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        return np.dtype(self.as_numpy_dtype)

    @functools.cached_property
    def tensorflow(self) -> Any:
        dtype = tf.as_dtype(self.name)
        _by_tensorflow_id[id(dtype)] = self
        return dtype

    def __reduce__(self) -> tuple[object, ...]:
        return dtype_of, (self.name,)


_by_name: dict[str, DType] = {}
#: Hashing one of TensorFlow's dtypes is slow. Each of these is kept alive by its `DType`.
_by_tensorflow_id: dict[int, DType] = {}


def _define(
    name: str, scalar_type: object, kind: str, size: int, limits: tuple[float, float] = (0, 0)
) -> DType:
    """`kind` is NumPy's letter for a number, "O" for a string, and "V" for anything else."""
    dtype = DType(name)
    dtype.name, dtype.as_numpy_dtype, dtype.size, dtype.limits = name, scalar_type, size, limits
    dtype.is_bool, dtype.is_integer, dtype.is_unsigned = kind == "b", kind in "iu", kind == "u"
    dtype.is_floating, dtype.is_complex, dtype.is_string = kind == "f", kind == "c", kind == "O"
    dtype.is_real = kind in "biuf"
    return _by_name.setdefault(name, dtype)


def _define_number(name: str) -> DType:
    own = np.dtype(name)
    limits: tuple[float, float] = (0, 1)
    if own.kind in "iu":
        limits = int(np.iinfo(own).min), int(np.iinfo(own).max)
    elif own.kind == "f":
        limits = float(np.finfo(own).min), float(np.finfo(own).max)
    return _define(name, own.type, own.kind, own.itemsize, limits)


BOOL = _define_number("bool")
INT8, INT16, INT32, INT64 = (_define_number(f"int{bits}") for bits in (8, 16, 32, 64))
UINT8, UINT16, UINT32, UINT64 = (_define_number(f"uint{bits}") for bits in (8, 16, 32, 64))
FLOAT16, FLOAT32, FLOAT64 = (_define_number(f"float{bits}") for bits in (16, 32, 64))
COMPLEX64, COMPLEX128 = _define_number("complex64"), _define_number("complex128")
STRING = _define("string", np.object_, "O", 0)
_BFLOAT16_MAX = float.fromhex("0x1.FEp127")
_ALIASES = {"half": FLOAT16, "float": FLOAT32, "double": FLOAT64}  # As TensorFlow reads them.
#: The names that are worth importing TensorFlow for.
_TENSORFLOW_ONLY = re.compile(r"qu?int\d+|u?int[24]|float[48]_\w+|resource|variant|\w+_ref")


def dtype_of(dtype: object) -> DType | None:
    """Describes a dtype of NumPy or TensorFlow, or its name. None if no spec can have it."""
    if type(dtype) is DType:
        return dtype
    known = _by_tensorflow_id.get(id(dtype))
    if known is not None:
        return known
    if isinstance(dtype, (np.dtype, type)):
        return _from_numpy(dtype)
    if isinstance(dtype, str):  # Keras 3 gives the name.
        return _by_name.get(dtype) or _from_other_name(dtype)
    return _from_tensorflow(dtype) if isinstance(dtype, classes.DType) else None


def as_dtype(dtype: object) -> DType:
    """Reads an argument as `tf.as_dtype` would, so `float` is float32. Else it is a TypeError."""
    described = FLOAT32 if dtype is float else dtype_of(dtype) or _ask_tensorflow(dtype)
    if described is None:
        raise TypeError(f"{dtype!r:.60} is not a dtype that a spec can have")
    return described


def _from_other_name(name: str) -> DType | None:
    if name == "bfloat16" and (ml_dtypes := optional("ml_dtypes")):
        return _from_numpy(ml_dtypes.bfloat16)
    return _ALIASES.get(name) or _ask_tensorflow(name, name)


@functools.lru_cache(maxsize=128)
def _from_numpy(given: np.dtype[Any] | type) -> DType | None:
    try:
        dtype = np.dtype(given)
    except TypeError:
        return None
    if dtype.kind == "O" and isinstance(given, type) and given not in (object, np.object_):
        return None  # NumPy reads every class that it does not know, such as `list`, as `object`.
    if dtype.kind in "OSUT":
        return STRING
    if dtype.name == "bfloat16":
        return _define("bfloat16", dtype.type, "f", 2, (-_BFLOAT16_MAX, _BFLOAT16_MAX))
    if dtype.type.__module__ == "numpy" and dtype.names is None:
        return _by_name.get(dtype.name)
    return _ask_tensorflow(dtype.newbyteorder("="), dtype.names[0] if dtype.names else dtype.name)


def _ask_tensorflow(dtype: object, name: str = "") -> DType | None:
    """For the dtypes that NumPy lacks, such as the quantized and the 8-bit float ones."""
    if not (is_loaded() or (_TENSORFLOW_ONLY.fullmatch(name) and is_available())):
        return None
    try:
        return _from_tensorflow(tf.as_dtype(dtype))
    except TypeError:
        return None


def _from_tensorflow(given: Any) -> DType:
    own = given.base_dtype
    dtype = _by_name.get(own.name)
    if dtype is None:
        kind, limits = "V", (0.0, 0.0)
        if own.is_floating:
            kind, limits = "f", (float(own.min), float(own.max))
        elif own.is_integer:
            kind, limits = "u" if own.is_unsigned else "i", (int(own.min), int(own.max))
        scalar_type = own.as_numpy_dtype if own.is_numpy_compatible else np.object_
        dtype = _define(own.name, scalar_type, kind, own.size, limits)
    return _by_tensorflow_id[id(dtype.tensorflow)]


def scalar_dtype(scalar: object) -> DType:
    """The dtype that `tf.convert_to_tensor` would choose for a Python scalar."""
    if isinstance(scalar, bool):
        return BOOL
    if isinstance(scalar, int):
        if -(2**31) <= scalar < 2**31:
            return INT32
        return UINT64 if 2**63 <= scalar < 2**64 else INT64
    if isinstance(scalar, float):
        return FLOAT32
    return COMPLEX128 if isinstance(scalar, complex) else STRING


def is_real(dtype: object) -> bool:
    """Whether the values of any library's dtype have an order, and so can have bounds."""
    described = dtype if isinstance(dtype, DType) else dtype_of(dtype)
    return described is not None and described.is_real
