"""Which specs a buffer can store, and the irregular batches that TF-Agents' buffers accept."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from tfspecs._tensorflow import tf
from tfspecs._types import Array, Nest, Path
from tfspecs.agents._buffers._ring import LeafSpec
from tfspecs.checks import Fault
from tfspecs.checks._fit import dtype_fits
from tfspecs.checks._report import single_fault
from tfspecs.nest import flatten_with_tuple_paths
from tfspecs.nest._paths import show_path
from tfspecs.replay._item_validator import ItemValidator
from tfspecs.specs._any_spec import is_spec
from tfspecs.specs._describe import DENSE, describe, show_shape


def require_fixed_shapes(data_spec: object) -> None:
    """Raises a ValueError that names the first leaf that is not dense, or has no fixed shape."""
    for path, spec in flatten_with_tuple_paths(data_spec):
        if not is_spec(spec):
            continue
        leaf = describe(spec)
        if leaf.form != DENSE or leaf.shape is None or None in leaf.shape:
            raise ValueError(
                f"{show_path(path)}: a replay buffer stores dense leaves of one fixed shape, but"
                f" this one is {leaf.form} with shape {show_shape(leaf.shape)}. Pad it to a fixed"
                " shape, and store its length in another leaf."
            )


def normalized_batch(items: object, validator: ItemValidator, drop_extra_keys: bool) -> Nest:
    """A batch in the spec's containers and shapes, or None if that would need a guess.

    TF-Agents' Python buffer takes any containers, and in a batch of one, leaves with more
    or fewer leading dims of size 1. Its `transition` leaves the discount of a batch a scalar.
    """
    by_path = dict(flatten_with_tuple_paths(items))
    paths, specs = validator.structure.paths, validator.checker.specs
    leaves = []
    for path in paths:
        if path in by_path:
            leaves.append(by_path.pop(path))
        elif (
            (*path, 0) in by_path and (*path, 1) not in by_path and not np.ndim(by_path[(*path, 0)])
        ):
            leaves.append(by_path.pop((*path, 0)))  # A list of one number.
        else:
            return None
    shapes = [describe(leaf).shape for leaf in leaves]
    sizes = {x[0] for x, spec in zip(shapes, specs) if x and len(x) == len(spec.shape) + 1}
    if len(sizes) != 1 or (by_path and not drop_extra_keys):
        return None
    (rows,) = sizes
    for index, (path, shape, spec) in enumerate(zip(paths, shapes, specs)):
        leaf, wanted = leaves[index], (int(rows or 0), *map(int, spec.shape))
        if shape is None or shape == wanted:
            continue
        given, dtype = describe(leaf), describe(spec).dtype
        if given.scalar is not None and dtype is not None and dtype_fits(given, dtype):
            leaf = np.array(leaf, dtype.as_numpy_dtype)
        if (
            rows == 1
            and shape[:1] in ((), (1,))
            and _without_leading_ones(shape) == _without_leading_ones(wanted)
        ):
            leaves[index] = np.reshape(leaf, wanted)
        elif path[-1:] == ("discount",) and not shape and not spec.shape:
            leaves[index] = np.broadcast_to(leaf, wanted)
    return validator.structure.pack(leaves)


def _without_leading_ones(shape: Sequence[int | None]) -> list[int | None]:
    return list(itertools.dropwhile(lambda size: size == 1, shape))


def storable_text(path: Path, array: Array, spec: LeafSpec) -> Array:
    """Text in the spec's string dtype. Text that NumPy would truncate is a SpecError."""
    kind = spec.dtype.kind
    if kind not in "SU":
        return array
    convert = tf.compat.as_bytes if kind == "S" else tf.compat.as_text
    try:
        texts = [convert(text) for text in array.ravel().tolist()]
    except (TypeError, UnicodeError) as error:
        found = type(error).__name__
    else:
        stored = np.array(texts, spec.dtype if spec.dtype.itemsize else kind)
        if stored.tolist() == texts:
            return stored.reshape(array.shape)
        found = "a text that is longer, or ends in NUL"
    hint = "NumPy cannot store it whole: declare a wider dtype, or dtype=object"
    raise single_fault(
        "The item cannot be stored", Fault(path, "dtype", str(spec.dtype), found, hint)
    )
