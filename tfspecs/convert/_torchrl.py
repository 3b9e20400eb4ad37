"""TorchRL's specs."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs import _imports
from tfspecs._tensorflow import tf
from tfspecs.convert._helpers import bounded_spec, dense_shape, fold
from tfspecs.specs._interface import bounds_of, is_real

_ADVICE = "Install it: pip install torchrl"


def read(spec: Any, package: str) -> Any:
    data = _imports.require(f"{package}.data", _ADVICE)
    name = type(spec).__name__
    if isinstance(spec, data.Composite) and not isinstance(spec, data.StackedComposite):
        return {key: () if child is None else child for key, child in spec.items()}
    if not isinstance(spec, (data.Bounded, data.Unbounded, data.Categorical)):
        raise TypeError(f"a TorchRL {name} has no TensorSpec that allows the same values")
    shape = [None if size < 0 else size for size in spec.shape]
    dtype = tf.as_dtype(str(spec.dtype).removeprefix("torch."))
    if isinstance(spec, data.Unbounded):
        return tf.TensorSpec(shape, dtype)
    if isinstance(spec, data.Bounded):
        return bounded_spec(shape, dtype, _array(spec.space.low), _array(spec.space.high))
    counts = _array(spec.nvec) if isinstance(spec, data.MultiCategorical) else spec.space.n
    if getattr(spec, "mask", None) is not None or np.any(counts < 1):
        raise ValueError(f"a TorchRL {name} with a mask or an open size has no TensorSpec")
    return bounded_spec(shape, dtype, 0, counts - 1)


def _array(tensor: Any) -> Any:
    tensor = tensor.detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


def write(specs: Any) -> Any:
    data, torch = _imports.require("torchrl.data", _ADVICE), _imports.require("torch", _ADVICE)

    def leaf(spec: Any) -> Any:
        bounds, dtype = bounds_of(spec), getattr(torch, spec.dtype.name, None)
        if (
            bounds
            and spec.dtype.is_floating
            and np.all((bounds[0] == -np.inf) & (bounds[1] == np.inf))
        ):
            bounds = None
        shape = dense_shape(spec, "TorchRL", allow_unknown=bounds is None)
        if not is_real(spec.dtype) or dtype is None:
            raise TypeError(f"TorchRL has no spec for {spec.dtype.name}")
        size = torch.Size([-1 if dim is None else dim for dim in shape])
        if spec.dtype.is_bool:
            if bounds and (np.any(bounds[0]) or not np.all(bounds[1])):
                raise ValueError("TorchRL cannot bound a bool")
            return data.Categorical(2, size, dtype=dtype)
        if bounds is None:
            return data.Unbounded(size, dtype=dtype)
        low, high = bounds
        is_choice = not np.any(low) and high.ndim == 0 and high < spec.dtype.max
        if spec.dtype.is_integer and is_choice:
            return data.Categorical(int(high) + 1, size, dtype=dtype)
        low, high = (
            torch.tensor(bound.tolist(), dtype=dtype).expand(size).clone() for bound in bounds
        )
        return data.Bounded(low, high, size, dtype=dtype)

    def mapping(entries: dict[Any, Any]) -> Any:
        if not all(isinstance(key, str) for key in entries):
            raise TypeError("a TorchRL Composite takes string keys only")
        composite = data.Composite()
        for key, child in entries.items():
            composite[key] = child
        return composite

    def sequence(items: list[Any]) -> None:
        if items:
            raise TypeError("TorchRL has no spec for a list or a tuple: use a dict")

    return fold(specs, leaf, mapping, sequence)
