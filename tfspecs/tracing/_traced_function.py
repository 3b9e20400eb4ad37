"""A function of nests, traced as a function of their leaves."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tfspecs._tensorflow import DirectCall, classes, is_plain_eager, tf, to_tensor, unconverted
from tfspecs._types import Nest, Operand, Shape, Spec
from tfspecs.nest import Structure
from tfspecs.nest._structure import flatten_with_structure, without_wrappers
from tfspecs.nest._tf_nest import components
from tfspecs.specs._algebra import with_outer_dims
from tfspecs.specs._any_spec import as_type_spec
from tfspecs.specs._values import NUMPY, SCALARS
from tfspecs.tracing._new_variables import keeping_new_variables


def signature_spec(spec: Spec, outer: Shape) -> Spec:
    """Any library's spec for an `input_signature`: with outer dims, and no name or bounds."""
    spec = with_outer_dims(as_type_spec(spec), outer)
    return tf.TensorSpec(spec.shape, spec.dtype) if isinstance(spec, tf.TensorSpec) else spec


def as_input(leaf: Any, spec: Any) -> Operand:
    """Converts a leaf that passed its check to the class of tensor that `spec` describes."""
    if type(spec) is tf.TensorSpec:
        if type(leaf) is classes.EagerTensor:
            return leaf
        if isinstance(leaf, NUMPY):
            return to_tensor(leaf)
        tensor = tf.convert_to_tensor(leaf, spec.dtype)
        is_known = isinstance(leaf, SCALARS) or tensor.shape.is_subtype_of(spec.shape)
        return tensor if is_known else tf.ensure_shape(tensor, spec.shape)
    if isinstance(spec, tf.RaggedTensorSpec) and spec.ragged_rank:
        if not isinstance(leaf, tf.RaggedTensor):
            leaf = tf.RaggedTensor.from_tensor(leaf)
        leaf = leaf.with_row_splits_dtype(spec.row_splits_dtype)
    elif isinstance(spec, tf.RaggedTensorSpec):
        return tf.convert_to_tensor(leaf)
    # Rebuilding it by the spec gives it the spec's static shape.
    return tf.nest.pack_sequence_as(spec, components([leaf]), expand_composites=True)


@unconverted
class TracedFunction:
    """A function of one nest. It is traced once, and is called with that nest's leaves.

    It does not check them, so the caller must. That lets a plain eager call be a `DirectCall`.
    The first call is always the public one, because it may make variables from its inputs.

    Attributes:
        inputs: the structure of the argument.
        specs: the `signature_spec` of each leaf of the argument.
        outputs: the structure of the result, known after the first call.
        has_traced: whether the function's Python code has run to its end.
    """

    def __init__(
        self,
        function: Callable[[Nest], Nest],
        inputs: Structure,
        specs: list[Spec],
        jit_compile: bool,
        name: str = "flat",
    ) -> None:
        self.inputs, self.specs = without_wrappers(inputs), specs
        self.outputs = self.inputs
        self.has_traced = False
        self._function = function
        self._has_run = False
        body = keeping_new_variables(self._trace)

        @unconverted
        def flat(*tensors: Operand) -> list[Operand]:
            return body(list(tensors))

        flat.__name__ = name
        # TensorFlow counts the traces of equal code together, and would warn of retracing.
        flat.__code__ = flat.__code__.replace(co_consts=(*flat.__code__.co_consts, object()))
        self._public = tf.function(
            flat, input_signature=specs, autograph=False, jit_compile=jit_compile or None
        )

    def _trace(self, tensors: list[Operand]) -> list[Operand]:
        structure, leaves = flatten_with_structure(self._function(self.inputs.pack(tensors)))
        self.outputs = without_wrappers(structure)
        self.has_traced = True
        return leaves

    def __call__(self, leaves: Sequence[object]) -> list[Operand]:
        tensors = list(map(as_input, leaves, self.specs))
        if self._has_run and is_plain_eager() and (direct := self._direct) is not None:
            return direct(tensors)
        results = self._public(*tensors)
        if tf.executing_eagerly() and not tf.config.functions_run_eagerly():
            self._has_run = True
        return results

    @functools.cached_property
    def _direct(self) -> Callable[[list[Any]], list[Any]] | None:
        """None unless each leaf, in and out, is one tensor of the graph."""
        concrete = self.concrete()
        is_dense = all(isinstance(spec, tf.TensorSpec) for spec in self.specs) and all(
            isinstance(output, tf.Tensor) for output in concrete.structured_outputs
        )
        return DirectCall.of(concrete) if is_dense else None

    def concrete(self) -> Any:
        """The concrete function, from the leaves to a list of leaves."""
        return self._public.get_concrete_function()
