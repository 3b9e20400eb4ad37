"""TorchRL's specs."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs import _imports
from tfspecs._types import Array, Key, Nest, Spec
from tfspecs.convert._space_spec import SpaceSpec
from tfspecs.convert._writing import dense_shape, to_library_containers
from tfspecs.specs import ArraySpec
from tfspecs.specs._interface import DType, as_dtype, bounds_of

_ADVICE = "Install it: pip install torchrl"


def read(spec: Any, package: str) -> object:
    """An array spec, or a dict of the TorchRL specs inside a Composite."""
    data = _imports.require(f"{package}.data", _ADVICE)
    name = type(spec).__name__
    if isinstance(spec, data.Composite) and not isinstance(spec, data.StackedComposite):
        return {key: () if child is None else child for key, child in spec.items()}
    if not isinstance(spec, (data.Bounded, data.Unbounded, data.Categorical)):
        raise TypeError(f"a TorchRL {name} has no equivalent spec")
    shape = [None if size < 0 else size for size in spec.shape]
    dtype = _dtype(str(spec.dtype).removeprefix("torch."))
    if isinstance(spec, data.Unbounded):
        return ArraySpec(shape, dtype)
    if isinstance(spec, data.Bounded):
        return SpaceSpec(shape, dtype, _array(spec.space.low), _array(spec.space.high))
    counts = _array(spec.nvec) if isinstance(spec, data.MultiCategorical) else spec.space.n
    if getattr(spec, "mask", None) is not None or np.any(counts < 1):
        raise ValueError(f"a TorchRL {name} with a mask or an open size has no equivalent spec")
    return SpaceSpec(shape, dtype, 0, counts - 1)


def _dtype(name: str) -> DType:
    ml_dtypes = _imports.optional("ml_dtypes") if name == "bfloat16" else None
    return as_dtype(ml_dtypes.bfloat16 if ml_dtypes else name)


def _array(tensor: Any) -> Array:
    tensor = tensor.detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


def write(specs: Nest) -> object:
    """TorchRL's spec for a nest of any library's specs."""
    data, torch = _imports.require("torchrl.data", _ADVICE), _imports.require("torch", _ADVICE)

    def leaf(spec: Spec) -> object:
        bounds, own = bounds_of(spec), as_dtype(spec.dtype)
        if bounds and own.is_floating and np.all((bounds[0] == -np.inf) & (bounds[1] == np.inf)):
            bounds = None
        shape = dense_shape(spec, "TorchRL", allow_unknown=bounds is None)
        dtype = getattr(torch, own.name, None)
        if not own.is_real or dtype is None:
            raise TypeError(f"TorchRL has no spec for {own.name}")
        size = torch.Size([-1 if dim is None else dim for dim in shape])
        if own.is_bool:
            if bounds and (np.any(bounds[0]) or not np.all(bounds[1])):
                raise ValueError("TorchRL cannot bound a bool")
            return data.Categorical(2, size, dtype=dtype)
        if bounds is None:
            return data.Unbounded(size, dtype=dtype)
        low, high = bounds
        is_choice = not np.any(low) and high.ndim == 0 and high < own.limits[1]
        if own.is_integer and is_choice:
            return data.Categorical(int(high) + 1, size, dtype=dtype)
        low, high = (
            torch.tensor(bound.tolist(), dtype=dtype).expand(size).clone() for bound in bounds
        )
        return data.Bounded(low, high, size, dtype=dtype)

    def mapping(entries: dict[Key, object]) -> object:
        if not all(isinstance(key, str) for key in entries):
            raise TypeError("a TorchRL Composite takes string keys only")
        composite = data.Composite()
        for key, child in entries.items():
            composite[key] = child
        return composite

    def sequence(items: list[object]) -> None:
        if items:
            raise TypeError("TorchRL has no spec for a list or a tuple: use a dict")

    return to_library_containers(specs, leaf, mapping, sequence)
