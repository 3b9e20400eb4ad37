"""SavedModel signatures, whose inputs and outputs are dense tensors named by path."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Path, Tensor
from tfspecs.nest import flatten_with_tuple_paths
from tfspecs.nest._paths import join_path
from tfspecs.nest._structure import flatten_with_structure


def named_signature(call: Callable[[Nest], Nest], specs: Nest) -> Callable[..., dict[str, Tensor]]:
    """A concrete function for `call`, which takes a nest like `specs` and has its variables."""
    structure, flat_specs = flatten_with_structure(specs)
    named = _by_name(specs, "input")

    def signature(*tensors: Tensor) -> dict[str, Tensor]:
        leaves = tf.nest.pack_sequence_as(flat_specs, tensors, expand_composites=True)
        return _by_name(call(structure.pack(leaves)), "output")

    return tf.function(signature, autograph=False).get_concrete_function(
        *[tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in named.items()]
    )


def _by_name(nest: Nest, default: str) -> dict[str, Tensor]:
    """Each component by its path, spelt as a SavedModel allows, in flatten order."""
    named: dict[str, Tensor] = {}
    taken: set[str] = set()
    for path, leaf in _components(nest):
        name = _signature_name(path) or default
        # TensorFlow confuses names that differ only in case or punctuation.
        while (folded := re.sub(r"\W", "_", name).lower()) in taken:
            name += "_"
        taken.add(folded)
        if leaf is not None:
            named[name] = leaf
    return named


def _components(nest: Nest) -> Iterator[tuple[Path, Tensor]]:
    """It takes one leaf at a time, so that the nest's keys need not be sortable."""
    structure, leaves = flatten_with_structure(nest)
    for path, leaf in zip(structure.paths, leaves):
        for inner, component in flatten_with_tuple_paths(leaf, expand_composites=True):
            yield (*path, *inner), component


def _signature_name(path: Path) -> str:
    name = re.sub(r"[^A-Za-z0-9_./-]", "_", join_path(path))
    name += "_" * name.endswith("/")  # TensorFlow would take it for a name scope.
    return f"x{name}" if name[:1] in ("_", "/", "-") else name
