"""A function of nests, traced as a function of their leaves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tfspecs._tensorflow import FlatFunction, classes, is_tensor, tf, to_tensor, unconverted
from tfspecs._types import Nest, Operand, Shape, Spec
from tfspecs.nest import Structure
from tfspecs.nest._interface import components, flatten_with_structure, without_wrappers
from tfspecs.specs._interface import NUMPY, SCALARS, as_type_spec, with_outer_dims
from tfspecs.tracing._batch_axis import first_dims_are_batch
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

    It does not check them, so the caller must.

    Attributes:
        inputs: the structure of the argument.
        specs: the `signature_spec` of each leaf of the argument.
        outputs: the structure of the result, known after the first call.
        has_traced: whether the function's Python code has run to its end.
        known_batch_axes: if it is set, the answer of `first_dims_are_batch`.
        needed_scalars: the leaves that the body was found to need without a batch axis.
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
        self.known_batch_axes: list[bool | None] | None = None
        self.needed_scalars: tuple[int, ...] = ()
        # For each leaf of the result, whether its static first dim is that of the inputs.
        self._may_be_batched: list[bool] = []
        self._is_batched: dict[bool, list[bool | None]] = {}  # By whether functions run eagerly.
        self._function = function
        self._flat = FlatFunction(keeping_new_variables(self._trace), specs, jit_compile, name)

    def _trace(self, tensors: list[Operand]) -> list[Operand]:
        structure, leaves = flatten_with_structure(self._function(self.inputs.pack(tensors)))
        self.outputs = without_wrappers(structure)
        # The size is None, unless `tf.config.run_functions_eagerly` is on.
        shapes = [tf.TensorShape(tensor.shape) for tensor in tensors]
        size = next((shape[:1].num_elements() for shape in shapes if shape.rank != 0), None)
        self._may_be_batched = [
            is_tensor(leaf) and leaf.shape.rank != 0 and leaf.shape[:1].num_elements() == size
            for leaf in leaves
        ]
        self.has_traced = True
        return leaves

    def __call__(self, leaves: Sequence[object]) -> list[Operand]:
        return self._flat(list(map(as_input, leaves, self.specs)))

    def first_dims_are_batch(self) -> list[bool | None]:
        """After a call, whether each result leaf has the batch axis. None means "not known".

        The caller may fill in the Nones: it gets the same list each time.
        """
        if self.known_batch_axes is not None:
            return self.known_batch_axes
        is_eager = tf.config.functions_run_eagerly()
        known = self._is_batched.get(is_eager)
        if known is None or len(known) != len(self._may_be_batched):
            known = [None if may_be else False for may_be in self._may_be_batched]
            if None in known and not is_eager:
                answers = first_dims_are_batch(self.concrete(), self.specs)
                known = [answer if own is None else own for own, answer in zip(known, answers)]
            self._is_batched[is_eager] = known
        return known

    def concrete(self) -> Any:
        """The concrete function, from the leaves to a list of leaves."""
        return self._flat.traced.get_concrete_function()
