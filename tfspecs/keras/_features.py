"""One leaf as a part of the vector that `Encode` gives."""

from __future__ import annotations

import math

import numpy as np

from tfspecs._tensorflow import tf
from tfspecs._types import Path, Spec, Tensor
from tfspecs.checks import Fault
from tfspecs.checks._assertions import element_assertion
from tfspecs.checks._elements import show_bounds
from tfspecs.checks._report import single_fault
from tfspecs.nest._paths import show_path
from tfspecs.specs import ArraySpec, BoundedArraySpec
from tfspecs.specs._any_spec import choices_of, own_choices
from tfspecs.specs._dense_math import cast, first_false, leading_sizes
from tfspecs.specs._describe import DENSE, describe, show_shape
from tfspecs.specs._dtypes import DType, as_dtype
from tfspecs.specs._one_hot import is_categorical, one_hot_spec
from tfspecs.specs._outer_axes import reshape


class Feature:
    """How one leaf is encoded. `size` is the number of its entries."""

    def __init__(self, spec: Spec, path: Path) -> None:
        leaf, dtype = describe(spec), as_dtype(spec.dtype)
        advice = "leave it out with tfspecs.exclude, and give it a layer of its own"
        if leaf.form != DENSE or not dtype.is_real:
            found = dtype.name if leaf.form == DENSE else leaf.form
            raise TypeError(f"Encode takes dense bools, integers and floats, not {found}: {advice}")
        if leaf.shape is None or None in leaf.shape:
            raise ValueError(f"Encode needs a fixed shape, not {show_shape(leaf.shape)}: {advice}")
        self._spec, self._path, self._rank = spec, path, len(leaf.shape)
        self._choices = choices_of(spec) if is_categorical(spec) else None
        self.size = math.prod(one_hot_spec(spec, None).shape)

    def saved_spec(self) -> Spec:
        """A spec that is encoded in the same way, and that a file gives back as an array spec."""
        shape, dtype = describe(self._spec).shape, as_dtype(self._spec.dtype)
        if self._choices is None:
            return ArraySpec(shape, dtype.numpy if dtype.numpy.kind in "biuf" else np.float32)
        if own_choices(self._spec):
            return self._spec
        return BoundedArraySpec(shape, dtype.numpy, *self._choices.bounds)

    def checks_values(self, dtype: DType) -> bool:
        return self._choices is not None or as_dtype(self._spec.dtype).limits[1] > dtype.limits[1]

    def encode(self, value: Tensor, dtype: DType) -> Tensor:
        """`[..., size]` floats. `value` has the spec's shape after its outer dims."""
        choices, source = self._choices, as_dtype(value.dtype)
        outer = leading_sizes(value, self._rank)
        if choices is None:
            entries = cast(value, dtype)
            if source.limits[1] <= dtype.limits[1]:
                return reshape(entries, [*outer, self.size])
            is_valid = tf.math.is_finite(entries) | ~tf.math.is_finite(tf.cast(value, tf.float64))
            expected = f"numbers that {dtype.name} can hold"
        elif choices.is_one_hot:
            entries, expected = cast(value, dtype), "one-hot vectors"
            is_one_hot = reshape(
                choices.is_valid(value), [*leading_sizes(value, 1), choices.counts.size]
            )
            is_valid = tf.gather(is_one_hot, choices.elements, axis=-1)
        else:
            exact = cast(value, choices.dtype)
            entries = choices.encode(exact)
            is_valid = tf.equal(choices.sums(entries), 1) & _is_same(value, exact)
            entries = cast(entries, dtype)
            expected = f"whole numbers in {show_bounds(self._spec)}"
        with tf.control_dependencies(self._assertions(is_valid, value, expected)):
            # XLA drops assertions, so there a wrong row is made to stand out.
            is_row_valid = tf.reduce_all(is_valid, list(range(len(outer), len(is_valid.shape))))
            entries = reshape(entries, [*outer, self.size])
            return tf.where(is_row_valid[..., None], entries, tf.constant(np.nan, entries.dtype))

    def _assertions(self, is_valid: Tensor, value: Tensor, expected: str) -> list[object]:
        """An op that checks the elements. Where they are known already, an error or no op."""
        if not tf.executing_eagerly():
            message = f"{show_path(self._path)} cannot be encoded: expected {expected}"
            return [element_assertion(is_valid, value, message)]
        if is_valid.numpy().all():
            return []
        index = first_false(is_valid.numpy())
        found = f"{np.asarray(value.numpy())[index]} at index {show_shape(index)}"
        hint = "fix the value, or widen the spec"
        fault = Fault(self._path, "bounds", expected, found, hint)
        raise single_fault("a leaf cannot be encoded", fault)


def _is_same(value: Tensor, converted: Tensor) -> Tensor:
    """Which elements a cast has left as they were."""
    if value.dtype == converted.dtype:
        return tf.ones_like(value, tf.bool)
    # Going back shows a lost fraction or lost high bits, and float64 shows a changed sign.
    is_restored = tf.equal(tf.cast(converted, value.dtype), value)
    return is_restored & tf.equal(tf.cast(converted, tf.float64), tf.cast(value, tf.float64))
