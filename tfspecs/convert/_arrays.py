"""Specs for NumPy arrays: TF-Agents' and dm_env's."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tfspecs import _imports
from tfspecs._tensorflow import unconverted
from tfspecs.convert._helpers import dense_shape
from tfspecs.convert._inbound import as_specs, to_tensor_spec
from tfspecs.specs import ArraySpec, BoundedArraySpec
from tfspecs.specs._interface import STRING, TextSpec, bounds_of, dtype_of, map_specs


# Pickles of an earlier release look for `ArraySpec` and `BoundedArraySpec` in this module.
@functools.cache
def _array_spec_classes() -> tuple[Any, Any]:
    module = _imports.optional("tf_agents.specs.array_spec")
    return (module.ArraySpec, module.BoundedArraySpec) if module else (ArraySpec, BoundedArraySpec)


@unconverted
def to_array_spec(specs: Any) -> Any:
    """TF-Agents' `ArraySpec` or `BoundedArraySpec` for each spec, with its name and bounds.

    Without TF-Agents, the results are of classes with the same attributes.

    >>> to_array_spec(tf.TensorSpec([3], tf.int32)).dtype
    dtype('int32')
    """
    return map_specs(array_spec_of, as_specs(specs))


@functools.lru_cache(maxsize=64)
def _numpy_dtype(dtype: Any) -> Any:
    return np.dtype(dtype_of(dtype).as_numpy_dtype)


def array_spec_of(spec: Any) -> Any:
    plain, bounded = _array_spec_classes()
    if isinstance(spec, plain):
        return spec
    bounds = bounds_of(spec)
    shape = dense_shape(spec, "an array spec", allow_unknown=bounds is None)
    dtype = _numpy_dtype(spec.dtype)
    if bounds is not None and dtype.kind == "b" and bounded is not BoundedArraySpec:
        if np.any(bounds[0]) or not np.all(bounds[1]):
            raise ValueError("TF-Agents' array specs cannot bound a bool")
        bounds = None
    if bounds is None:
        return plain(shape, dtype, spec.name)
    is_uneven = max(bound.size for bound in bounds) > 1 and bounds[0].shape != bounds[1].shape
    if is_uneven and dtype.kind in "iu":
        # TF-Agents' sampler of integers fails on a scalar bound beside an array.
        bounds = (np.broadcast_to(bounds[0], shape), np.broadcast_to(bounds[1], shape))
    return bounded(shape, dtype, minimum=bounds[0], maximum=bounds[1], name=spec.name)


@unconverted
def to_dm_env_spec(specs: Any) -> Any:
    """dm_env's spec for each spec. A scalar integer from 0 becomes a `DiscreteArray`.

    A string spec takes `str` if it came from a spec or a space that does, and else `bytes`,
    which is what a tensor holds.
    """
    module = _imports.require("dm_env.specs", "Install it: pip install dm-env")

    def one(given: Any) -> Any:
        if isinstance(given, module.Array) and given.dtype.kind in "OSU":
            return given  # TensorFlow's one string dtype cannot tell these apart.
        spec = to_tensor_spec(given)
        shape, bounds = dense_shape(spec, "dm_env"), bounds_of(spec)
        dtype = spec.dtype.as_numpy_dtype
        if spec.dtype == STRING:
            return module.StringArray(
                shape, str if isinstance(spec, TextSpec) else bytes, spec.name
            )
        if bounds is None:
            return module.Array(shape, dtype, spec.name)
        if spec.dtype.is_integer and not shape and bounds[0] == 0 and bounds[1] < spec.dtype.max:
            return module.DiscreteArray(int(bounds[1]) + 1, dtype, spec.name)
        return module.BoundedArray(shape, dtype, *bounds, spec.name)

    return map_specs(one, as_specs(specs))
