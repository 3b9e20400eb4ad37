"""`to_one_hot` and `from_one_hot`. `specs/_choices.py` has the rule for the entries."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tfspecs._tensorflow import is_compiling, is_tensor, tf, to_tensor
from tfspecs._types import Dense, Nest, Spec
from tfspecs.checks._checker import SpecChecker, checker_for
from tfspecs.checks._pairing import Pair, pair_up
from tfspecs.nest._errors import map_flat
from tfspecs.nest._structure import are_alike, flatten_with_structure
from tfspecs.specs._any_spec import choices_of, is_spec, map_specs
from tfspecs.specs._dense_math import cast
from tfspecs.specs._describe import describe
from tfspecs.specs._dtypes import DType, as_dtype, is_real
from tfspecs.specs._one_hot import discrete_spec, is_categorical, one_hot_spec
from tfspecs.specs._replicas import per_replica
from tfspecs.specs._values import is_placeholder, is_symbolic


@per_replica
def to_one_hot(values: Nest, specs: Nest = None, *, dtype: object = None) -> Nest:
    """The values with each bounded integer leaf as one-hot vectors. Given only specs, their specs.

    As in Gymnasium's `flatten`, a leaf becomes one vector that has, element after element, an
    entry for each value from the minimum to the maximum. Outer dims are kept. So are all other
    leaves, arrays of pixels (uint8, 0 to 255) and arrays of flags (int8, 0 to 1).

    - Every known dim of a spec goes into the vector. To keep a batch dim, convert the spec of one
      item.
    - A one-hot spec remembers what it stands for, and a spec from TorchRL remembers its mask.
      `sample` and checks of bounds keep to both, and JSON spec files keep both.
    - Specs differ if their masks do, or if they are one-hot for different values. A one-hot spec
      equals the plain spec of its vectors, which is what it becomes as a space, or as an array spec
      of dm_env or TF-Agents. Those refuse a mask.

    Args:
        values: a nest of arrays, tensors or Python scalars. Without `specs`, a nest of specs.
        specs: the specs of `values`, or the one-hot form of those specs.
        dtype: that of the vectors. None is float32, or the dtype of a one-hot spec.

    Raises:
        SpecError: if the values do not match the specs, bounds included.

    >>> spec = tfspecs.BoundedArraySpec([], np.int64, 1, 3)
    >>> to_one_hot(np.int64([3, 1]), spec)
    array([[0., 0., 1.],
           [1., 0., 0.]], dtype=float32)
    >>> to_one_hot(spec).shape
    (3,)
    """
    wanted = None if dtype is None else as_dtype(dtype)
    if wanted is not None and not wanted.is_real:
        raise TypeError(f"one-hot vectors hold bools, integers or floats, not {wanted.name}")
    if specs is None:
        return map_specs(lambda spec: one_hot_spec(spec, wanted), values)

    def encode(value: Dense, spec: Spec) -> Dense:
        target = one_hot_spec(spec, wanted)
        choices, own = choices_of(target), as_dtype(target.dtype)
        vectors = choices.encode(value)
        if not (is_tensor(value) and is_compiling()):
            return cast(vectors, own)
        # XLA drops the assertion on the bounds, so a wrong row is made to stand out.
        is_whole = tf.reduce_sum(tf.cast(vectors, tf.int32), -1, True) == choices.counts.size
        return tf.where(is_whole, cast(vectors, own), _marker(own))

    checker = checker_for(specs)
    sources = map_flat(checker.structure, discrete_spec, checker.specs)
    return _converted(values, checker, sources, encode)


def _marker(dtype: DType) -> Dense:
    return np.array(np.nan if dtype.is_floating else 1, dtype.numpy)


@per_replica
def from_one_hot(values: Nest, specs: Nest = None) -> Nest:
    """The inverse of `to_one_hot`, for values or for specs.

    Args:
        values: a nest whose one-hot vectors are bools, integers or floats. Without `specs`, a
            nest of specs from `to_one_hot` or from TorchRL; other specs are kept as they are.
        specs: the specs of the result, or the one-hot form of those specs.

    Raises:
        SpecError: if the values do not match the specs, or a vector is not one-hot.

    >>> spec = tfspecs.BoundedArraySpec([2], np.int64, 0, [1, 2])
    >>> from_one_hot(np.float32([0, 1, 0, 0, 1]), spec)
    array([1, 2])
    >>> from_one_hot(to_one_hot(spec)) == spec
    True
    """
    if specs is None:
        return map_specs(discrete_spec, values)
    checker = checker_for(specs)
    pairs = (item for item in pair_up(values, checker.nest, False) if isinstance(item, Pair))
    found = {pair.path: describe(pair.value).dtype for pair in pairs}
    dtypes = [
        found.get(path) if is_real(found.get(path)) else None for path in checker.structure.paths
    ]
    sources = map_flat(checker.structure, one_hot_spec, checker.specs, dtypes)
    return _converted(values, checker, sources, lambda value, spec: choices_of(spec).decode(value))


def _converted(
    values: Nest,
    checker: SpecChecker,
    sources: list[Spec],
    convert: Callable[[Dense, Spec], Dense],
) -> Nest:
    """Checks `values` against `sources`, and converts those whose specs are categorical."""

    def convert_leaf(value: Dense, spec: Spec) -> Dense:
        if not is_categorical(spec):
            return value
        if is_spec(value) or is_placeholder(value):
            raise TypeError("this leaf has no elements: to convert specs, pass only the specs")
        if is_symbolic(value):
            return convert(tf.convert_to_tensor(value), spec)
        result = np.asarray(convert(np.asarray(value), spec))
        return to_tensor(result) if is_tensor(value) else result

    leaves = SpecChecker(checker.structure, sources).validate(values, None, bounds=True).leaves
    leaves = map_flat(checker.structure, convert_leaf, leaves, checker.specs)
    given = flatten_with_structure(values)[0]
    return (given if are_alike(given, checker.structure) else checker.structure).pack(leaves)
