"""Specs for NumPy arrays: TF-Agents' and dm_env's."""

from __future__ import annotations

import functools
from types import ModuleType

import numpy as np

from tfspecs import _imports
from tfspecs import specs as public
from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest, Spec
from tfspecs.convert._inbound import as_specs
from tfspecs.convert._writing import array_dtype, dense_shape
from tfspecs.specs._any_spec import (
    as_array_spec,
    bounds_of,
    holds_text,
    map_specs,
    own_choices,
    text_limits,
)


# Stored pickles look for these two classes in this module.
class ArraySpec(public.ArraySpec):
    """Takes the place of TF-Agents' class where TF-Agents is not installed."""

    _stands_in_for_tf_agents = True


class BoundedArraySpec(public.BoundedArraySpec, ArraySpec):
    """The same, with bounds."""


@functools.cache
def _agents_module() -> ModuleType | None:
    return _imports.optional("tf_agents.specs.array_spec")


def _array_spec_classes() -> tuple[type, type]:
    if module := _agents_module():
        return module.ArraySpec, module.BoundedArraySpec
    return ArraySpec, BoundedArraySpec


@unconverted
def to_array_spec(specs: Nest) -> Nest:
    """An `ArraySpec` or a `BoundedArraySpec` for each spec, with its name and bounds.

    The classes are TF-Agents' where it is installed, and this then imports it and TensorFlow.
    Elsewhere they are subclasses of `tfspecs.ArraySpec` and `tfspecs.BoundedArraySpec`.

    Args:
        specs: any nest of specs or spaces that `to_tensor_spec` takes. A sparse or ragged spec
            is an error that names its path.

    >>> to_array_spec(tf.TensorSpec([3], tf.int32)).dtype
    dtype('int32')
    """
    return map_specs(array_spec_of, as_specs(specs))


def array_spec_of(spec: Spec, *, may_broadcast: bool = True) -> Spec:
    """`to_array_spec` for one spec. Unless it `may_broadcast`, each bound keeps its shape."""
    plain, bounded = _array_spec_classes()
    if (
        isinstance(spec, plain if _agents_module() else public.ArraySpec)
        and text_limits(spec) is None
    ):
        return spec
    if own_choices(spec) and not _agents_module():
        return as_array_spec(spec)
    bounds, name = bounds_of(spec), getattr(spec, "name", None)
    shape = dense_shape(spec, "an array spec", allow_unknown=True)
    dtype = array_dtype(spec).numpy
    if bounds is not None and dtype.kind == "b" and _agents_module():
        if np.any(bounds[0]) or not np.all(bounds[1]):
            raise ValueError("TF-Agents' array specs cannot bound a bool")
        bounds = None
    if bounds is None:
        return plain(shape, dtype, name)
    low, high = bounds
    is_uneven = low.shape != high.shape and max(low.size, high.size) > 1
    if may_broadcast and is_uneven and dtype.kind in "iu":
        # TF-Agents' sampler of integers fails on a scalar bound beside an array.
        sizes = [1 if size is None else size for size in shape]
        low, high = np.broadcast_to(low, sizes), np.broadcast_to(high, sizes)
    if None in shape and _agents_module():
        from tfspecs.convert import _open_array_specs  # That module imports TF-Agents.

        bounded = _open_array_specs.BoundedArraySpec
    return bounded(shape, dtype, minimum=low, maximum=high, name=name)


@unconverted
def to_dm_env_spec(specs: Nest) -> Nest:
    """dm_env's spec for each spec. It needs no TensorFlow.

    A scalar integer whose minimum is 0 becomes a `DiscreteArray`. A string spec takes `str` if
    it came from a spec or a space that does, and else `bytes`, which is what a tensor holds.

    Args:
        specs: any nest of specs or spaces that `to_tensor_spec` takes. A sparse or ragged spec,
            or an unknown dim, is an error that names its path.

    >>> to_dm_env_spec(tfspecs.BoundedArraySpec([], np.int32, 0, 3)).num_values
    4
    """
    module = _imports.require("dm_env.specs", "Install it: pip install dm-env")

    def convert(spec: Spec) -> object:
        dtype, name = array_dtype(spec), getattr(spec, "name", None)
        if isinstance(spec, module.Array) and dtype.is_string:
            return spec  # This keeps NumPy's kinds of string apart.
        shape, bounds = dense_shape(spec, "dm_env"), bounds_of(spec)
        if dtype.is_string:
            return module.StringArray(shape, str if holds_text(spec) else bytes, name)
        if bounds is None:
            return module.Array(shape, dtype.numpy, name)
        if dtype.is_integer and not shape and bounds[0] == 0 and bounds[1] < dtype.limits[1]:
            return module.DiscreteArray(int(bounds[1]) + 1, dtype.numpy, name)
        return module.BoundedArray(shape, dtype.numpy, *bounds, name)

    return map_specs(convert, as_specs(specs))
