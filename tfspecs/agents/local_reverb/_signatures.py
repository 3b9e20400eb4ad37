"""Comparing the columns of an item with a table's signature, or with a dataset's specs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import tree

from tfspecs._tensorflow import tf
from tfspecs._types import Array, Nest
from tfspecs.agents.local_reverb._leaves import Leaf
from tfspecs.nest._paths import join_path


def name_of(path: Sequence[object]) -> str:
    return repr(join_path(tuple(path))) if path else "the root"


class Signature:
    """A nest of `tf.TensorSpec`. As in Reverb, columns are matched by their position in it."""

    def __init__(self, specs: Nest, owner: str) -> None:
        self._owner = owner
        self._paths, self._dtypes, self._shapes = [], [], []
        for path, spec in tree.flatten_with_path(specs):
            if not isinstance(spec, tf.TensorSpec):
                raise ValueError(
                    f"Unsupported signature spec: {owner} has {spec!r} at {name_of(path)}, "
                    "which is not a tf.TensorSpec"
                )
            self._paths.append(path)
            self._dtypes.append(np.dtype(spec.dtype.as_numpy_dtype))
            self._shapes.append(None if spec.shape.rank is None else spec.shape.as_list())

    def check(self, leaves: Sequence[Leaf]) -> None:
        if len(leaves) != len(self._paths):
            raise ValueError(
                f"{self._owner} has {len(self._paths)} leaves "
                f"({', '.join(map(name_of, self._paths))}), but the item has {len(leaves)} "
                f"({', '.join(map(str, leaves))})"
            )
        for path, dtype, shape, leaf in zip(self._paths, self._dtypes, self._shapes, leaves):
            if dtype != leaf.dtype or not _fits(leaf.shape, shape):
                raise ValueError(
                    f"{self._owner} has {Leaf(dtype, (...,) if shape is None else shape)} "  # type: ignore[arg-type]
                    f"at {name_of(path)}, but the item has {leaf}"
                )

    def empty_batch(self) -> list[Array]:
        return [
            np.zeros([0, *(size or 0 for size in shape or ())], dtype)
            for dtype, shape in zip(self._dtypes, self._shapes)
        ]


def _fits(shape: tuple[int, ...], wanted: list[int | None] | None) -> bool:
    if wanted is None:
        return True
    return len(shape) == len(wanted) and all(b is None or a == b for a, b in zip(shape, wanted))
