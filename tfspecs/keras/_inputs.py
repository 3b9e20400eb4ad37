"""`inputs`, and names for them that Keras accepts."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Sequence

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest, Path, Spec
from tfspecs.checks._checker import checker_for
from tfspecs.keras._keras3 import keras
from tfspecs.nest._errors import map_flat
from tfspecs.nest._paths import join_path
from tfspecs.nest._structure import without_wrappers
from tfspecs.specs._describe import RAGGED, SPARSE, describe
from tfspecs.specs._dtypes import as_dtype


@unconverted
def inputs(specs: Nest) -> Nest:
    """A `keras.Input` for each spec, in the containers and under the keys of `specs`.

    Each has its spec's dtype, and a batch dim in front of its shape. Its name is its path with
    `_` between the keys, changed where Keras would refuse it or another layer could have it.

    Sparse and ragged specs give inputs of that form. Keras warns when a key of the outermost dict
    is not its input's name, as for `a/b`; the data is still matched by key. For two nests in one
    model, make one call: `inputs((spec, spec))`.

    Args:
        specs: a nest of tensor or array specs, each of known rank.

    >>> nest = inputs({"arm": {"x/y": tfspecs.ArraySpec([2], np.float32)}})
    >>> nest["arm"]["x/y"].name, nest["arm"]["x/y"].shape
    ('arm_x_y', (None, 2))
    """
    checker = checker_for(specs)
    structure = without_wrappers(checker.structure)
    return structure.pack(map_flat(structure, _input, checker.specs, _names(structure.paths)))


def _input(spec: Spec, name: str | None) -> object:
    leaf = describe(spec)
    if leaf.shape is None:
        raise ValueError("a Keras input needs a rank: write None for each unknown dim")
    # Early releases of Keras 3 do not take `ragged`.
    form = {leaf.form: True} if leaf.form in (SPARSE, RAGGED) else {}
    return keras.Input(leaf.shape, dtype=as_dtype(spec.dtype).name, name=name, **form)


def _names(paths: Sequence[Path]) -> list[str | None]:
    """Names that differ from each other. Keras names the input of a bare leaf."""
    plain = [_name(path) for path in paths]
    # Keras warns unless a key of the root is its input's name, so those keys have first choice.
    taken = {name for name, path in zip(plain, paths) if path == (name,)}
    counts: dict[str, int] = collections.Counter()
    names: list[str | None] = []
    for path, base in zip(paths, plain):
        name = base
        while name in taken and path != (name,):
            counts[base] += 1
            name = f"{base}_{counts[base]}"
        taken.add(name)
        names.append(name if path else None)
    return names


def _name(path: Path) -> str:
    name = join_path(path, "_").replace("/", "_") or "unnamed"
    stem = re.sub(r"_\d+$", "", name).replace("_", "")
    return f"{name}_input" if stem in _layer_names() else name


@functools.cache
def _layer_names() -> frozenset[str]:
    """The names that Keras gives to layers by itself, such as "dense", without `_`."""
    names = [*dir(keras.layers), "Encode", "Functional", "Sequential"]
    return frozenset(name.lower() for name in names if name[0].isupper())
