"""The functions that compare tensors with specs."""

from __future__ import annotations

import logging
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from tfspecs import checks
from tfspecs._tensorflow import private, tf, to_tensor, unconverted
from tfspecs._types import Nest, Operand, Shaped, Spec, Tensor
from tfspecs.checks._batched import LENIENT, STRUCTURES, examine_leaves, flatten_like, outer_dims_of
from tfspecs.checks._checker import SpecChecker, checker_for
from tfspecs.checks._fit import DTYPE, FORM, RANK, SHAPE, SIZE
from tfspecs.checks._report import report_error
from tfspecs.nest import Structure, flatten, map_structure
from tfspecs.nest._errors import map_leaves
from tfspecs.specs import spec_of
from tfspecs.specs._describe import describe
from tfspecs.specs._values import NUMPY, SCALARS

_ALL_BUT_SHAPES = (DTYPE, *LENIENT)


def _require_fit(
    checker: SpecChecker, leaves: list[object], outer: int | None, ignore: Container[str], lead: str
) -> None:
    if any(problem not in ignore for _, problem in checker.verdict(leaves, outer).problems):
        raise report_error(examine_leaves(checker, leaves, outer).report(len(leaves), ignore), lead)


@unconverted
def assert_tensors_matching_dtypes_and_shapes(
    tensors_1: Nest, tensors_2: Nest, caller: object, tensors_1_name: str, tensors_2_name: str
) -> None:
    """Raises unless two nests of tensors have the same dtypes and shapes.

    >>> x = {"a": tf.zeros([2, 3])}
    >>> assert_tensors_matching_dtypes_and_shapes(x, x, "f", "first", "second")
    """
    first, second = (map_structure(_as_comparable, tensors) for tensors in (tensors_1, tensors_2))
    names = f"{tensors_1_name} and {tensors_2_name}"
    checker = checker_for(second, allow_values=True)
    leaves = flatten_like(
        first, checker, lead=f"{caller}: {names} do not have matching structures"
    )[1]
    _require_fit(
        checker, leaves, 0, (FORM,), f"{caller}: Inconsistent dtypes or shapes between {names}"
    )


def _as_comparable(leaf: object) -> object:
    return spec_of(leaf) if isinstance(leaf, (*SCALARS, tf.RaggedTensor)) else leaf


@unconverted
def assert_matching_dtypes_and_inner_shapes(
    tensors_or_specs: Nest,
    specs: Nest,
    caller: object,
    tensors_name: str,
    specs_name: str,
    allow_extra_fields: bool = False,
) -> None:
    """Raises unless each leaf has its spec's dtype and ends in its shape.

    As in TF-Agents, a NumPy array passes if TensorFlow would convert it to the dtype.

    >>> specs = {"a": tf.TensorSpec([3])}
    >>> assert_matching_dtypes_and_inner_shapes({"a": tf.zeros([2, 3])}, specs, "f", "x", "specs")
    """
    checker = checker_for(specs, allow_values=True)
    try:
        leaves = flatten_like(tensors_or_specs, checker, allow_extra_fields, "")[1]
    except (
        TypeError,
        ValueError,
    ) as error:  # Printing `caller` can be slow, so only an error does.
        lead = f"{caller}: {tensors_name} and {specs_name} do not have matching structures"
        error.args = (f"{lead}: {error}",)
        raise
    problems = checker.verdict(leaves, None).problems
    for index, problem in problems:
        if problem == DTYPE and isinstance(leaves[index], NUMPY + SCALARS):
            dtype = checker.described[index].dtype
            hint = dtype and dtype.tensorflow
            leaves[index] = tf.convert_to_tensor(leaves[index], dtype_hint=hint)
    wrong = [index for index, problem in problems if problem in (DTYPE, SHAPE)]
    if wrong:
        lead = f"{caller}: Inconsistent dtypes or shapes between {tensors_name} and {specs_name}"
        if (wrong[0], SHAPE) in problems:  # TF-Agents' tests look for the shape as a tuple.
            lead += f", saw {describe(leaves[wrong[0]]).shape}"
        _require_fit(checker, leaves, None, (FORM, RANK, SIZE), lead)


@unconverted
def is_batched_nested_tensors(
    tensors: Nest,
    specs: Nest,
    num_outer_dims: int = 1,
    allow_extra_fields: bool = False,
    check_dtypes: bool = True,
) -> bool:
    """The same as `tfspecs.is_batched_nested_tensors`.

    >>> is_batched_nested_tensors({"a": tf.zeros([2, 3])}, {"a": tf.TensorSpec([3])})
    True
    """
    return checks.is_batched_nested_tensors(
        tensors, specs, num_outer_dims, allow_extra_fields, check_dtypes
    )


@unconverted
def spec_shape(t: Shaped) -> Any:
    """The static shape. For a SparseTensor, only its rank.

    >>> spec_shape(tf.TensorSpec([2, 3]))
    TensorShape([2, 3])
    """
    if type(t) is tf.TensorSpec or not isinstance(t, tf.SparseTensor):
        return t.shape
    return tf.TensorShape([None] * t.shape.rank)


def flatten_with_outer_ranks(
    tensors: Nest, specs: Nest, allowed: tuple[int, ...], lead: str = STRUCTURES
) -> tuple[Structure, list[Operand], list[int]]:
    """The leaves, which must end in their specs' shapes, and how many outer dims each has."""
    checker = checker_for(specs, allow_values=True)
    structure, leaves = flatten_like(tensors, checker, lead=lead)
    verdict = checker.verdict(leaves, None)
    if verdict.is_settled and checker.has_ranks and len(verdict.outer or ()) in allowed:
        return structure, leaves, [len(verdict.outer or ())] * len(leaves)
    lead = "Tensor does not have the correct dimensions" if lead == STRUCTURES else lead
    _require_fit(checker, leaves, allowed[-1], (RANK, *_ALL_BUT_SHAPES), lead)
    shapes = [(describe(leaf).shape, spec.shape) for leaf, spec in zip(leaves, checker.described)]
    ranks = [0 if None in pair else len(pair[0] or ()) - len(pair[1] or ()) for pair in shapes]
    if not set(ranks) <= set(allowed):
        examination = examine_leaves(checker, leaves, allowed[-1])
        raise report_error(examination.report(len(leaves), _ALL_BUT_SHAPES), lead)
    return structure, leaves, ranks


@unconverted
def flatten_and_check_shape_nested_specs(
    specs: Nest, reference_specs: Nest
) -> tuple[Sequence[Shaped], list[object]]:
    """The leaves of `specs`, and the shapes of `reference_specs`, which they must have.

    >>> specs = {"a": tf.TensorSpec([3])}
    >>> flatten_and_check_shape_nested_specs(specs, specs)
    ([TensorSpec(shape=(3,), dtype=tf.float32, name=None)], [TensorShape([3])])
    """
    leaves = flatten_with_outer_ranks(
        specs, reference_specs, (0,), "specs must be compatible with reference_specs"
    )[1]
    return leaves, list(map(spec_shape, flatten(reference_specs)))


@unconverted
def get_outer_shape(nested_tensor: Nest, spec: Nest) -> Tensor:
    """The outer dims as an int32 tensor. The sizes are the first leaf's, and are not compared.

    >>> get_outer_shape({"a": tf.zeros([2, 3])}, {"a": tf.TensorSpec([3])}).numpy().tolist()
    [2]
    """
    checker = checker_for(spec, allow_values=True)
    leaves = flatten_like(nested_tensor, checker)[1]
    rank = len(outer_dims_of(checker, leaves, _ALL_BUT_SHAPES))
    sizes = (describe(leaves[0]).shape or ())[:rank] if rank else ()
    if None in sizes:
        first = leaves[0]
        is_ragged = isinstance(first, tf.RaggedTensor)
        return (first.bounding_shape(out_type=tf.int32) if is_ragged else tf.shape(first))[:rank]
    return to_tensor(np.array(sizes, np.int32))


@unconverted
def get_outer_rank(tensors: Nest, specs: Nest) -> int:
    """How many outer dims every leaf has.

    >>> get_outer_rank({"a": tf.zeros([2, 3])}, {"a": tf.TensorSpec([3])})
    1
    """
    checker = checker_for(specs, allow_values=True)
    return len(outer_dims_of(checker, flatten_like(tensors, checker)[1], _ALL_BUT_SHAPES))


@unconverted
def get_outer_array_shape(nested_array: Nest, spec: Nest) -> tuple[int, ...]:
    """The outer dims of the first leaf. Nothing is checked.

    >>> get_outer_array_shape(np.zeros((2, 3)), tfspecs.ArraySpec([3], np.float64))
    (2,)
    """
    arrays = flatten(nested_array)
    if not arrays:
        return ()
    shape = arrays[0].shape
    return shape[: len(shape) - len(flatten(spec)[0].shape)]


@unconverted
def remove_singleton_batch_spec_dim(spec: Spec, outer_ndim: int) -> Spec:
    """`spec` less up to `outer_ndim` first dims of size 1. It logs an error for any other.

    >>> remove_singleton_batch_spec_dim(tf.TensorSpec([1, 3]), outer_ndim=1).shape
    TensorShape([3])
    """
    shape = private.type_spec_shape(spec)
    if shape is None:
        raise ValueError(
            f"Could not remove singleton batch dim: {type(spec).__name__} has no shape"
        )
    sizes = shape.as_list() if outer_ndim else []
    for axis in range(outer_ndim):
        if sizes[axis : axis + 1] != [1]:
            message = "Could not remove singleton batch dim %d from shape %s"
            logging.getLogger("tfspecs").error(message, axis, shape)
            break
        is_plain = type(spec) is tf.TensorSpec
        spec = (
            tf.TensorSpec(sizes[axis + 1 :], spec.dtype)
            if is_plain
            else private.unbatch_type_spec(spec)
        )
    return spec


@unconverted
def assert_value_spec(output_spec: Nest, network_name: str) -> None:
    """Raises unless each of a value network's outputs is one float.

    >>> assert_value_spec(tf.TensorSpec([]), "value_network")
    """

    def require_one_float(spec: Spec) -> Spec:
        if not isinstance(spec, tf.TensorSpec):
            problem = "outputs that are not tensors"
        elif spec.shape.rank is None or spec.shape.as_list() not in ([], [1]):
            problem = "multiple values"
        elif not spec.dtype.is_floating:
            problem = "outputs that are not real numbers"
        else:
            return spec
        raise ValueError(f"{network_name} emits {problem}; spec: {spec}")

    map_leaves(require_one_float, output_spec)
