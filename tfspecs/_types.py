"""The types that recur in annotations.

TensorFlow ships no type information, so its classes are described here by the attributes that
this project uses.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Optional, Protocol, Union

import numpy as np

#: Containers of any class, or one leaf. No static type can describe that.
Nest = Any
#: A mapping's key, a field's name or an index.
Key = Hashable
#: The keys from the root of a nest to one of its parts.
Path = tuple[Key, ...]
#: None is a size that is not known.
Shape = tuple[Optional[int], ...]
PythonScalar = Union[bool, int, float, complex, str, bytes]

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:
    Array = np.ndarray

#: A spec's minimum and maximum.
Bounds = tuple[Array, Array]


class Shaped(Protocol):
    """An array, a tensor or a spec. Its library decides the types of its shape and dtype."""

    @property
    def shape(self) -> Any: ...
    @property
    def dtype(self) -> Any: ...


class Spec(Shaped, Protocol):
    """A dense, sparse or ragged spec of TensorFlow, or any library's array spec."""


class Tensor(Shaped, Protocol):
    """A dense tensor or a variable."""

    def numpy(self) -> Array: ...
    def set_shape(self, shape: object) -> None: ...
    def __getitem__(self, index: object) -> Tensor: ...
    def __add__(self, other: object) -> Tensor: ...
    def __radd__(self, other: object) -> Tensor: ...
    def __sub__(self, other: object) -> Tensor: ...
    def __rsub__(self, other: object) -> Tensor: ...
    def __mul__(self, other: object) -> Tensor: ...
    def __rmul__(self, other: object) -> Tensor: ...
    def __floordiv__(self, other: object) -> Tensor: ...
    def __rfloordiv__(self, other: object) -> Tensor: ...
    def __mod__(self, other: object) -> Tensor: ...
    def __neg__(self) -> Tensor: ...
    def __invert__(self) -> Tensor: ...
    def __and__(self, other: object) -> Tensor: ...
    def __or__(self, other: object) -> Tensor: ...
    def __lt__(self, other: object) -> Tensor: ...
    def __le__(self, other: object) -> Tensor: ...
    def __gt__(self, other: object) -> Tensor: ...
    def __ge__(self, other: object) -> Tensor: ...


class SparseTensor(Shaped, Protocol):
    indices: Tensor
    values: Tensor
    dense_shape: Tensor

    def with_values(self, values: Tensor) -> SparseTensor: ...
    def set_shape(self, shape: object) -> None: ...


class RaggedTensor(Shaped, Protocol):
    flat_values: Tensor
    row_splits: Tensor
    nested_row_splits: tuple[Tensor, ...]
    ragged_rank: int

    def nrows(self, out_type: object = None) -> Tensor: ...
    def nested_row_lengths(self) -> tuple[Tensor, ...]: ...
    def bounding_shape(self, out_type: object = None) -> Tensor: ...
    def merge_dims(self, outer_axis: int, inner_axis: int) -> RaggedTensor | Tensor: ...
    def with_flat_values(self, values: Tensor) -> RaggedTensor: ...
    def with_row_splits_dtype(self, dtype: object) -> RaggedTensor: ...


#: A dense leaf.
Dense = Union[Array, np.generic, Tensor]
#: A leaf that batch operations take: dense, sparse or ragged.
Operand = Union[Dense, SparseTensor, RaggedTensor]
#: The size of a dim: an int, or an int64 scalar tensor if the trace does not know it.
Size = Union[int, Tensor]
