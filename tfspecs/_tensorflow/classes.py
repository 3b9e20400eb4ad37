"""TensorFlow's classes, for `isinstance` and `type(x) is` in code that must not import it.

Until TensorFlow is imported, each name is a class that has no instances. So write
`classes.Tensor` at the place of use, and never import a name from this module.
"""

from __future__ import annotations

from types import ModuleType
from typing import Any

from tfspecs import _types
from tfspecs._import_hooks import when_imported
from tfspecs._tensorflow import private
from tfspecs._tensorflow._loading import tf, when_loaded


class _NotLoaded(Exception):
    """It is an exception so that it can stand in an `except` clause too."""


_absent: Any = _NotLoaded

Tensor: type[_types.Tensor] = _absent
EagerTensor: type[_types.Tensor] = _absent
Variable: type[_types.Tensor] = _absent
SparseTensor: type[_types.SparseTensor] = _absent
RaggedTensor: type[_types.RaggedTensor] = _absent
SPARSE_OR_RAGGED: tuple[type[_types.SparseTensor], type[_types.RaggedTensor]] = (_absent, _absent)
CompositeTensor = DistributedValues = Trackable = _absent
TypeSpec = TensorSpec = BoundedTensorSpec = SparseTensorSpec = RaggedTensorSpec = _absent
TensorShape = Dimension = DType = InvalidArgumentError = _absent
#: The base class of the wrappers that `tf.Module` puts around dicts and tuples. It is wrapt's.
Proxy = _absent


def _bind() -> None:
    public = ["Tensor", "Variable", "SparseTensor", "RaggedTensor", "TensorShape", "DType"]
    public += ["TypeSpec", "TensorSpec", "SparseTensorSpec", "RaggedTensorSpec"]
    globals().update(
        {name: getattr(tf, name) for name in public},
        EagerTensor=private.EagerTensor or _NotLoaded,
        SPARSE_OR_RAGGED=(tf.SparseTensor, tf.RaggedTensor),
        CompositeTensor=private.CompositeTensor,
        DistributedValues=tf.distribute.DistributedValues,
        Trackable=private.Trackable,
        BoundedTensorSpec=private.BoundedTensorSpec,
        Dimension=tf.compat.v1.Dimension,
        InvalidArgumentError=tf.errors.InvalidArgumentError,
    )


def _bind_proxy(wrapt: ModuleType) -> None:
    globals()["Proxy"] = getattr(wrapt, "BaseObjectProxy", None) or wrapt.ObjectProxy


when_loaded(_bind)
when_imported("wrapt", _bind_proxy)
