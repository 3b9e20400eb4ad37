"""TorchRL's specs."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np

from tfspecs import _imports
from tfspecs._types import Array, Key, Nest, Spec
from tfspecs.convert._space_spec import SpaceSpec
from tfspecs.convert._writing import dense_shape, to_library_containers
from tfspecs.nest._errors import map_flat
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs import ArraySpec, BoundedArraySpec
from tfspecs.specs._any_spec import bounds_of, own_choices, with_choices
from tfspecs.specs._choices import Choices
from tfspecs.specs._dtypes import INT64, DType, as_dtype
from tfspecs.specs._masks import masks_by_path, with_mask

_ADVICE = "Install it: pip install torchrl"


def read(spec: Any, package: str) -> object:
    """An array spec, or a dict of the TorchRL specs inside a Composite."""
    data = _imports.require(f"{package}.data", _ADVICE)
    name = type(spec).__name__
    if isinstance(spec, data.Composite) and not isinstance(spec, data.StackedComposite):
        return {key: () if child is None else child for key, child in spec.items()}
    if not isinstance(spec, (data.Bounded, data.Unbounded, data.Categorical, data.OneHot)):
        raise TypeError(f"a TorchRL {name} has no equivalent spec")
    shape = [None if size < 0 else size for size in spec.shape]
    dtype = _dtype(str(spec.dtype).removeprefix("torch."))
    if isinstance(spec, data.Unbounded):
        return ArraySpec(shape, dtype)
    if isinstance(spec, data.Bounded):
        return SpaceSpec(shape, dtype, _array(spec.space.low), _array(spec.space.high))
    counts = spec.nvec if hasattr(spec, "nvec") else spec.space.n
    counts = _array(counts) if hasattr(counts, "detach") else np.asarray(counts)
    if np.any(counts < 1):
        raise ValueError(f"a TorchRL {name} with an open size has no equivalent spec")
    is_one_hot = isinstance(spec, data.OneHot)
    if is_one_hot:
        return _with_choices(BoundedArraySpec(shape, dtype, 0, 1), spec, counts, is_one_hot)
    if spec.mask is None:
        return SpaceSpec(shape, dtype, 0, counts - 1)
    rows = counts.reshape(-1, counts.shape[-1]) if counts.ndim > 1 else counts[None]
    if np.any(rows != rows[0]):
        raise ValueError(f"a TorchRL {name} with a mask needs the same nvec in every row")
    return _with_choices(SpaceSpec(shape, dtype, 0, rows[0] - 1), spec, rows[0], is_one_hot)


def _with_choices(plain: Spec, theirs: Any, counts: Array, is_one_hot: bool) -> Spec:
    dtype = INT64 if is_one_hot else as_dtype(plain.dtype)
    if not (dtype.is_integer or dtype.is_bool):
        raise TypeError(f"a spec with a mask holds integers or bools, not {dtype.name}")
    discrete = SpaceSpec(counts.shape, dtype, 0, counts - 1)
    choices = Choices(counts.shape, dtype, (discrete.minimum, discrete.maximum))
    mask = None if theirs.mask is None else _array(theirs.mask)
    if mask is not None and mask.shape[-1] != choices.size:
        raise ValueError(f"its mask has {mask.shape[-1]} entries for {choices.size} values")
    return with_choices(plain, choices.changed(is_one_hot=is_one_hot, mask=mask))


def _dtype(name: str) -> DType:
    ml_dtypes = _imports.optional("ml_dtypes") if name == "bfloat16" else None
    return as_dtype(ml_dtypes.bfloat16 if ml_dtypes else name)


def _array(tensor: Any) -> Array:
    tensor = tensor.detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


def write(specs: Nest, mask: Nest = None) -> object:
    """TorchRL's spec for a nest of any library's specs."""
    data, torch = _imports.require("torchrl.data", _ADVICE), _imports.require("torch", _ADVICE)

    def leaf(spec: Spec) -> object:
        bounds, own, choices = bounds_of(spec), as_dtype(spec.dtype), own_choices(spec)
        if bounds and own.is_floating and np.all((bounds[0] == -np.inf) & (bounds[1] == np.inf)):
            bounds = None
        shape = dense_shape(
            spec, "TorchRL", allow_unknown=bounds is None or bool(choices), allow_mask=True
        )
        dtype = getattr(torch, own.name, None)
        if not own.is_real or dtype is None:
            raise TypeError(f"TorchRL has no spec for {own.name}")
        size = torch.Size([-1 if dim is None else dim for dim in shape])
        if choices is not None:
            return _write_choices(data, torch, choices, size, dtype)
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

    return to_library_containers(_with_masks(specs, mask), leaf, mapping, sequence)


def _with_masks(specs: Nest, mask: Nest) -> Nest:
    masks = masks_by_path(mask, specs)
    structure, leaves = flatten_with_structure(specs)

    def masked(spec: Spec, own: object) -> Spec:
        return spec if own is None else with_mask(spec, own)

    return structure.pack(map_flat(structure, masked, leaves, map(masks.get, structure.paths)))


def _write_choices(
    data: ModuleType, torch: ModuleType, choices: Choices, size: object, dtype: object
) -> object:
    counts, mask = choices.counts.reshape(-1).tolist(), choices.mask
    if choices.is_one_hot:
        cls, n = (data.MultiOneHot, counts) if choices.shape else (data.OneHot, choices.size)
    elif np.any(choices.low):
        raise ValueError("TorchRL's masks are for integers whose minimum is 0")
    elif len(choices.shape) == 1:
        cls, n = data.MultiCategorical, counts
    elif choices.is_even and mask is not None:
        cls, n = data.Categorical, choices.widest
        mask = mask.reshape((*mask.shape[:-1], *choices.shape, choices.widest))
    else:
        raise ValueError("TorchRL has no mask for a matrix of integers whose bounds differ")
    return cls(n, size, dtype=dtype, mask=None if mask is None else torch.tensor(mask))
