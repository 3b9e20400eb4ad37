"""What the converters share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._types import Path
from tfspecs.nest._interface import kind_of, with_path
from tfspecs.specs._interface import DENSE, describe, make_tensor_spec, show_shape


def bounded_spec(shape: Any, dtype: Any, low: Any, high: Any) -> Any:
    """A BoundedTensorSpec, whose bounds are scalars if all elements have the same ones.

    Otherwise both bounds are arrays: TF-Agents' samplers fail on a scalar beside an array.
    """
    low, high = np.broadcast_arrays(low, high)
    if low.size and np.all(low == low.flat[0]) and np.all(high == high.flat[0]):
        low, high = low.flat[0], high.flat[0]
    return make_tensor_spec(shape, dtype, (low, high))


def dense_shape(spec: Any, library: str, *, allow_unknown: bool = False) -> tuple[Any, ...]:
    """The shape of a spec that another library can express."""
    leaf = describe(spec)
    if leaf.form != DENSE:
        raise ValueError(f"{library} has nothing for a {type(spec).__name__}")
    if leaf.shape is None or (None in leaf.shape and not allow_unknown):
        raise ValueError(f"{library} needs every dim, and this has {show_shape(leaf.shape)}")
    return leaf.shape


def fold(
    specs: Any,
    leaf: Callable[[Any], Any],
    mapping: Callable[[dict[Any, Any]], Any],
    sequence: Callable[[list[Any]], Any],
    path: Path = (),
) -> Any:
    """Converts a nest into a library's own containers. Fields become a mapping's keys."""
    kind = kind_of(specs)
    keys, children, _ = kind.split(specs) if kind else ((), (), None)
    parts = [fold(child, leaf, mapping, sequence, (*path, k)) for k, child in zip(keys, children)]
    try:
        if kind is None:
            return leaf(specs)
        return sequence(parts) if isinstance(keys, range) else mapping(dict(zip(keys, parts)))
    except (TypeError, ValueError) as error:
        raise with_path(path, error) from None
    except (AssertionError, AttributeError, RuntimeError) as error:  # The library's own refusal.
        raise with_path(path, ValueError(error)) from None
