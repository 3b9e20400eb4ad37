"""The check of a leaf that a mask restricts, or that must be one-hot."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np

from tfspecs._tensorflow import is_tensor, tf
from tfspecs._types import Array, Dense
from tfspecs.checks import _elements
from tfspecs.checks._pairing import Pair
from tfspecs.checks._report import Fault
from tfspecs.nest._errors import with_path
from tfspecs.nest._paths import listing, shorten, show_path
from tfspecs.specs._allowed import is_allowed, place_assertion, show_place
from tfspecs.specs._any_spec import choices_of
from tfspecs.specs._dense_math import first_false, leading_sizes
from tfspecs.specs._masks import has_symbolic_part, read_mask


class RestrictedLeaf:
    """A leaf of the right shape and dtype, with the mask that the caller gave for it, if any.

    Attributes:
        is_known: whether the check needs no run of a graph.
    """

    def __init__(self, pair: Pair, mask: object) -> None:
        self._path, self._given = pair.path, mask
        self._array = _elements.elements(pair.value)
        self.is_known = not is_tensor(self._array) and not has_symbolic_part(mask)
        with self._naming_the_leaf():
            self._choices = choices_of(pair.spec)

    @contextlib.contextmanager
    def _naming_the_leaf(self) -> Iterator[None]:
        try:
            yield
        except (TypeError, ValueError) as error:
            raise with_path(self._path, error) from None

    def _mask(self, array: Dense) -> Dense | None:
        with self._naming_the_leaf():
            rows = leading_sizes(array, self._choices.leaf_rank)
            return read_mask(self._given, self._choices, rows, self._path)

    def fault(self) -> Fault | None:
        """The fault that names the first wrong element. Call this only if `is_known`."""
        choices, values = self._choices, np.asarray(self._array)
        mask = self._mask(values)
        if choices.is_one_hot:
            is_valid = np.asarray(choices.is_valid(values))
            if not is_valid.all():
                return self._one_hot_fault(values, first_false(is_valid))
            values = np.asarray(choices.decode(values))
        if mask is None:
            return None
        passes = np.asarray(is_allowed(values, choices, mask))
        return None if passes.all() else self._mask_fault(values, np.asarray(mask), passes)

    def _entries(self, vectors: Array, index: tuple[int, ...]) -> Array:
        """The entries of one element of one row."""
        split = len(index) - len(self._choices.shape)
        start = self._choices.offsets[index[split:]]
        return vectors[index[:split]][start : start + self._choices.counts[index[split:]]]

    def _one_hot_fault(self, vectors: Array, index: tuple[int, ...]) -> Fault:
        entries = np.array2string(self._entries(vectors, index), threshold=8)
        found = shorten(" ".join(entries.split()), 30) + show_place(index, self._choices)
        hint = "exactly one entry must be 1 and the others 0: for scores, take their argmax"
        return Fault(self._path, "bounds", "a one-hot vector", found, hint)

    def _mask_fault(self, values: Array, mask: Array, passes: Array) -> Fault:
        choices, index = self._choices, first_false(passes)
        split = len(index) - len(choices.shape)
        entries = self._entries(np.broadcast_to(mask, (*values.shape[:split], choices.size)), index)
        allowed = np.flatnonzero(entries) + choices.low[index[split:]].astype(np.int64)
        hint = (
            f"the mask forbids {passes.size - np.count_nonzero(passes)} of {passes.size} elements"
        )
        if allowed.size:
            expected = f"one of {listing(map(str, allowed.astype(choices.dtype.numpy)), 6)}"
            hint += ": choose among the allowed values, with the mask of the same step"
        else:
            expected = "a value that the mask allows"
            hint += ", and allows no value at all there"
        found = f"{values[index]!s}{show_place(index, choices)}"
        return Fault(self._path, "mask", expected, found, hint)

    def _tests(self) -> Iterator[tuple[Dense, str]]:
        """In a graph, which elements pass each test, and what to say of one that does not."""
        choices, values = self._choices, tf.convert_to_tensor(self._array)
        mask = self._mask(values)
        if choices.is_one_hot:
            yield choices.is_valid(values), "is not one-hot"
            values = choices.decode(values)
        if mask is not None:
            passes = is_allowed(values, choices, tf.convert_to_tensor(mask))
            yield passes, "has a value that the mask does not allow"

    def conditions(self) -> list[Dense]:
        return [tf.reduce_all(passes) for passes, _ in self._tests()]

    def assertions(self) -> list[object]:
        assertions: list[object] = []
        for passes, words in self._tests():
            with tf.control_dependencies(assertions):
                message = f"{show_path(self._path)} {words}"
                assertions.append(place_assertion(passes, self._choices, message))
        return assertions
