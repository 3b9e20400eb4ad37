"""Values whose rows differ in length, in NumPy: their elements, and the lengths of their rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfspecs._types import Array, Shape


class Ragged(NamedTuple):
    """One value of a leaf, or those of several steps, one after the other.

    Attributes:
        elements: all of them in C order, as a vector.
        lengths: for each None dim of the leaf's shape, an int64 for each row along that dim.
    """

    elements: Array
    lengths: list[Array]


def open_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size is None]


def even_lengths(sizes: Sequence[int], shape: Shape) -> list[Array]:
    """`Ragged.lengths` for an array of these sizes."""
    return [np.full(math.prod(sizes[:axis]), sizes[axis], np.int64) for axis in open_axes(shape)]


def joined(vectors: Sequence[Array], dtype: object) -> Array:
    return np.concatenate([np.zeros(0, dtype), *vectors])  # type: ignore[call-overload]


def _places(
    lengths: Sequence[Array], outer: tuple[int, ...], shape: Shape
) -> Iterator[tuple[Array, tuple[int, ...]]]:
    """The flat indexes that rows have in a padded array, and the shape of that array.

    It gives them for the rows along each None dim, and then for the items of the last such dim.
    """
    places, sizes, given = np.arange(math.prod(outer)), outer, iter(lengths)
    for size in shape[: open_axes(shape)[-1] + 1]:
        if size is None:
            yield places, sizes
            counts = next(given)
            size = int(counts.max(initial=0))
        else:
            counts = np.full(len(places), size)
        places = np.repeat(places * size - (counts.cumsum() - counts), counts)
        places += np.arange(len(places))
        sizes = (*sizes, size)
    yield places, sizes


def padded_lengths(lengths: Sequence[Array], outer: tuple[int, ...], shape: Shape) -> list[Array]:
    """For each None dim, its rows' lengths in an array that has the padded dims before it."""
    arrays = []
    for counts, (places, sizes) in zip(lengths, _places(lengths, outer, shape)):
        arrays.append(np.zeros(sizes, np.int64))
        arrays[-1].reshape(-1)[places] = counts
    return arrays


def padded(steps: Ragged, outer: tuple[int, ...], shape: Shape) -> Array:
    """The steps in one array, which has zeros or empty strings after the end of each row."""
    *_, (places, sizes) = _places(steps.lengths, outer, shape)
    elements, inner = steps.elements, [size or 0 for size in shape[len(sizes) - len(outer) :]]
    array = np.zeros((math.prod(sizes), *inner), elements.dtype)
    if elements.dtype == object:
        array[...] = "" if elements.size and isinstance(elements[0], str) else b""
    array[places] = elements.reshape(len(places), *inner)
    return array.reshape(*sizes, *inner)
