"""What `Encode` computes, and its form in a file. Keras does not look inside this object.

Leaves pair by path alone, since Keras turns lists and namedtuples into tuples and back.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf, to_tensor
from tfspecs._types import Nest, Path, Shape, Spec, Tensor
from tfspecs.checks import Fault
from tfspecs.checks._assertions import after_assertions
from tfspecs.checks._container_hints import in_words
from tfspecs.checks._examination import Examination
from tfspecs.checks._fit import DTYPE
from tfspecs.checks._pairing import Pair
from tfspecs.checks._report import plain_path, report_error
from tfspecs.formats._file_formats import specs_from_json, specs_to_json
from tfspecs.keras._features import Feature
from tfspecs.nest._errors import with_path
from tfspecs.nest._paths import join_path, nearest, show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs._describe import DENSE, describe
from tfspecs.specs._dtypes import DType, is_real
from tfspecs.specs._values import NUMPY, SCALARS, as_plain

_VERSION = 1


class Encoder:
    """The specs in flatten order. `size` is the length of the vector."""

    def __init__(self, paths: Sequence[Path], specs: Sequence[Spec]) -> None:
        if not specs:
            raise ValueError("the spec has no leaf, so there is nothing to encode")
        self._specs: dict[Path, Spec] = {}
        self._features = []
        for path, spec in zip(map(_plain, paths), specs):
            if path in self._specs:
                raise ValueError(
                    f"two leaves have keys that print as {show_path(path)}: rename one"
                )
            self._specs[path] = spec
            try:
                self._features.append(Feature(spec, path))
            except (TypeError, ValueError) as error:
                raise with_path(path, error) from None
        self.size = sum(feature.size for feature in self._features)

    def to_config(self) -> dict[str, object]:
        """As text, which Keras leaves as it is whatever the keys are."""
        specs = specs_to_json([feature.saved_spec() for feature in self._features])
        return {"version": _VERSION, "paths": json.dumps(list(self._specs)), "specs": specs}

    @classmethod
    def from_config(cls, config: Nest) -> Encoder:
        try:
            if config["version"] != _VERSION:
                raise ValueError(
                    f"this Encode has format version {config['version']!r:.20}, and this tfspecs"
                    f" reads version {_VERSION}: upgrade tfspecs"
                )
            paths, specs = json.loads(config["paths"]), specs_from_json(config["specs"])
            if not isinstance(specs, list) or len(paths) != len(specs):
                raise TypeError("it needs one path for each spec")
            return cls(paths, specs)
        except (KeyError, TypeError, json.JSONDecodeError) as error:
            raise ValueError(f"the config of this Encode is damaged ({error})") from None

    def leaves(self, values: Nest) -> list[Tensor]:
        """The leaves in the specs' order, with arrays as tensors, or a SpecError."""
        structure, leaves = flatten_with_structure(values)
        given = dict(zip(map(_plain, structure.paths), leaves))
        extra = [path for path in given if path not in self._specs]
        items: list[Pair | Fault] = []
        for path, spec in self._specs.items():
            if path in given:
                items.append(_paired(path, given[path], spec))
            else:
                items.append(Fault(path, "missing", in_words(spec), "nothing", _hint(path, extra)))
        hint = "the spec has no such leaf: drop it with tfspecs.conform"
        items += [Fault(path, "extra", "nothing", in_words(given[path]), hint) for path in extra]
        return [_as_tensor(pair.value) for pair in self._examined(items).pairs]

    def checks_values(self, dtype: DType) -> bool:
        """Whether some value of the specs' dtypes has no encoding in `dtype`."""
        return any(feature.checks_values(dtype) for feature in self._features)

    def outer_dims(self, leaves: Sequence[object]) -> Shape:
        return self._examined_leaves(leaves).verdict.outer or ()

    def encode(self, leaves: list[Tensor], dtype: DType) -> Tensor:
        leaves = after_assertions(self._examined_leaves(leaves).assertions(), leaves)
        parts = [feature.encode(leaf, dtype) for feature, leaf in zip(self._features, leaves)]
        return tf.concat(parts, -1)

    def _examined_leaves(self, leaves: Sequence[object]) -> Examination:
        return self._examined(list(map(_paired, self._specs, leaves, self._specs.values())))

    def _examined(self, items: list[Pair | Fault]) -> Examination:
        """Any real dtype will do, since Keras casts what it is given."""
        examination = Examination(items, None)
        report = examination.report(len(self._specs), ignore={DTYPE})
        if not report.ok:
            raise report_error(report, "Encode")
        return examination


def _plain(path: Path) -> Path:
    return tuple(plain_path(path))


def _paired(path: Path, value: object, spec: Spec) -> Pair | Fault:
    value = np.asarray(value) if isinstance(value, SCALARS) else value
    leaf = describe(value)
    if leaf.form is None or not is_real(leaf.dtype):
        return Fault(path, "dtype", in_words(spec), in_words(value), "give numbers or bools")
    if leaf.form == DENSE and leaf.shape is None:
        return Fault(path, "shape", in_words(spec), "unknown rank", "set it with tf.ensure_shape")
    return Pair(path, value, spec)


def _as_tensor(value: object) -> Tensor:
    plain: Any = as_plain(value)
    return to_tensor(plain) if isinstance(plain, NUMPY) else plain


def _hint(path: Path, extra: list[Path]) -> str:
    if any(other[: len(path)] == path for other in extra):
        return "the value has a container here: make an array of it"
    others = nearest(join_path(path), map(join_path, extra), 0.6)
    return "the value lacks this leaf" + "".join(f"; is it {other}?" for other in others)
