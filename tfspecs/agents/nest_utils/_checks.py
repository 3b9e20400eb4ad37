"""The functions that compare tensors with specs."""

from __future__ import annotations

import logging
from collections.abc import Container
from typing import Any

import numpy as np

from tfspecs import checks
from tfspecs._tensorflow import private, tf, to_tensor, unconverted
from tfspecs.checks._interface import (
    DTYPE,
    FORM,
    LENIENT,
    RANK,
    SHAPE,
    SIZE,
    STRUCTURES,
    SpecChecker,
    checker_for,
    examine_leaves,
    flatten_like,
    outer_dims_of,
    report_error,
)
from tfspecs.nest import Structure, flatten, map_structure
from tfspecs.nest._interface import map_leaves
from tfspecs.specs import spec_of
from tfspecs.specs._interface import NUMPY, SCALARS, describe

SHAPES_ONLY = (DTYPE, *LENIENT)


def _require(
    checker: SpecChecker, leaves: list[Any], outer: int | None, ignore: Container[str], lead: str
) -> None:
    if any(problem not in ignore for _, problem in checker.verdict(leaves, outer).problems):
        raise report_error(examine_leaves(checker, leaves, outer).report(len(leaves), ignore), lead)


@unconverted
def assert_tensors_matching_dtypes_and_shapes(
    tensors_1: Any, tensors_2: Any, caller: Any, tensors_1_name: str, tensors_2_name: str
) -> None:
    """Raises unless two nests of tensors have the same dtypes and shapes."""
    first, second = (map_structure(_typed, tensors) for tensors in (tensors_1, tensors_2))
    names = f"{tensors_1_name} and {tensors_2_name}"
    checker = checker_for(second, allow_values=True)
    leaves = flatten_like(
        first, checker, lead=f"{caller}: {names} do not have matching structures"
    )[1]
    _require(
        checker, leaves, 0, (FORM,), f"{caller}: Inconsistent dtypes or shapes between {names}"
    )


def _typed(leaf: Any) -> Any:
    return spec_of(leaf) if isinstance(leaf, (*SCALARS, tf.RaggedTensor)) else leaf


@unconverted
def assert_matching_dtypes_and_inner_shapes(
    tensors_or_specs: Any,
    specs: Any,
    caller: Any,
    tensors_name: str,
    specs_name: str,
    allow_extra_fields: bool = False,
) -> None:
    """Raises unless each leaf has its spec's dtype and ends in its shape.

    As in TF-Agents, a NumPy array passes if TensorFlow would convert it to the dtype.
    """
    checker = checker_for(specs, allow_values=True)
    try:
        leaves = flatten_like(tensors_or_specs, checker, allow_extra_fields, "")[1]
    except (TypeError, ValueError) as error:  # Printing `caller` can be slow, so it waits.
        lead = f"{caller}: {tensors_name} and {specs_name} do not have matching structures"
        error.args = (f"{lead}: {error}",)
        raise
    problems = checker.verdict(leaves, None).problems
    for index, problem in problems:
        if problem == DTYPE and isinstance(leaves[index], NUMPY + SCALARS):
            hint = checker.described[index].dtype
            leaves[index] = tf.convert_to_tensor(leaves[index], dtype_hint=hint)
    wrong = [index for index, problem in problems if problem in (DTYPE, SHAPE)]
    if wrong:
        lead = f"{caller}: Inconsistent dtypes or shapes between {tensors_name} and {specs_name}"
        if (wrong[0], SHAPE) in problems:  # TF-Agents' tests look for the shape as a tuple.
            lead += f", saw {describe(leaves[wrong[0]]).shape}"
        _require(checker, leaves, None, (FORM, RANK, SIZE), lead)


@unconverted
def is_batched_nested_tensors(
    tensors: Any,
    specs: Any,
    num_outer_dims: int = 1,
    allow_extra_fields: bool = False,
    check_dtypes: bool = True,
) -> bool:
    """`tfspecs.is_batched_nested_tensors`."""
    return checks.is_batched_nested_tensors(
        tensors, specs, num_outer_dims, allow_extra_fields, check_dtypes
    )


@unconverted
def spec_shape(t: Any) -> Any:
    """The static shape. For a SparseTensor, only its rank."""
    if type(t) is tf.TensorSpec or not isinstance(t, tf.SparseTensor):
        return t.shape
    return tf.TensorShape([None] * t.shape.rank)


def with_ranks(
    tensors: Any, specs: Any, allowed: tuple[int, ...], lead: str = STRUCTURES
) -> tuple[Structure, list[Any], list[int]]:
    """The leaves, which must end in their specs' shapes, and how many outer dims each has."""
    checker = checker_for(specs, allow_values=True)
    structure, leaves = flatten_like(tensors, checker, lead=lead)
    verdict = checker.verdict(leaves, None)
    if verdict.is_settled and checker.has_ranks and len(verdict.outer or ()) in allowed:
        return structure, leaves, [len(verdict.outer or ())] * len(leaves)
    lead = "Tensor does not have the correct dimensions" if lead == STRUCTURES else lead
    _require(checker, leaves, allowed[-1], (RANK, *SHAPES_ONLY), lead)
    shapes = [(describe(leaf).shape, spec.shape) for leaf, spec in zip(leaves, checker.described)]
    ranks = [0 if None in pair else len(pair[0] or ()) - len(pair[1] or ()) for pair in shapes]
    if not set(ranks) <= set(allowed):
        examination = examine_leaves(checker, leaves, allowed[-1])
        raise report_error(examination.report(len(leaves), SHAPES_ONLY), lead)
    return structure, leaves, ranks


@unconverted
def flatten_and_check_shape_nested_specs(
    specs: Any, reference_specs: Any
) -> tuple[list[Any], list[Any]]:
    """The leaves of `specs`, and the shapes of `reference_specs`, which they must have."""
    leaves = with_ranks(
        specs, reference_specs, (0,), "specs must be compatible with reference_specs"
    )[1]
    return leaves, list(map(spec_shape, flatten(reference_specs)))


@unconverted
def get_outer_shape(nested_tensor: Any, spec: Any) -> Any:
    """The outer dims as an int32 tensor. Sizes are not compared: they are the first leaf's."""
    checker = checker_for(spec, allow_values=True)
    leaves = flatten_like(nested_tensor, checker)[1]
    rank = len(outer_dims_of(checker, leaves, SHAPES_ONLY))
    sizes = (describe(leaves[0]).shape or ())[:rank] if rank else ()
    if None in sizes:
        first = leaves[0]
        is_ragged = isinstance(first, tf.RaggedTensor)
        return (first.bounding_shape(out_type=tf.int32) if is_ragged else tf.shape(first))[:rank]
    return to_tensor(np.array(sizes, np.int32))


@unconverted
def get_outer_rank(tensors: Any, specs: Any) -> int:
    """How many outer dims every leaf has."""
    checker = checker_for(specs, allow_values=True)
    return len(outer_dims_of(checker, flatten_like(tensors, checker)[1], SHAPES_ONLY))


@unconverted
def get_outer_array_shape(nested_array: Any, spec: Any) -> tuple[int, ...]:
    """The outer dims of the first leaf. Nothing is checked."""
    arrays = flatten(nested_array)
    if not arrays:
        return ()
    shape = arrays[0].shape
    return shape[: len(shape) - len(flatten(spec)[0].shape)]


@unconverted
def remove_singleton_batch_spec_dim(spec: Any, outer_ndim: int) -> Any:
    """`spec` less up to `outer_ndim` first dims of size 1. It logs an error for any other."""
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
def assert_value_spec(output_spec: Any, network_name: str) -> None:
    """Raises unless each of a value network's outputs is one float."""

    def one(spec: Any) -> Any:
        if not isinstance(spec, tf.TensorSpec):
            problem = "outputs that are not tensors"
        elif spec.shape.rank is None or spec.shape.as_list() not in ([], [1]):
            problem = "multiple values"
        elif not spec.dtype.is_floating:
            problem = "outputs that are not real numbers"
        else:
            return spec
        raise ValueError(f"{network_name} emits {problem}; spec: {spec}")

    map_leaves(one, output_spec)
