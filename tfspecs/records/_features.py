"""Which features of a `tf.train.Example` hold a leaf.

A file of records is a TFRecord file with one `tf.train.Example` for each item. `PATH.spec` is a
spec file with one more field, `"records": {"version": 1, "count": N}`. The count is `null` while a
writer has the file open, and stays so if it is killed. A container or key that a spec file cannot
hold is recorded as a dict with the same paths; pass `specs` to get your own back.

A leaf's feature is named by its path, as `observation/pos`:

- float32, int64, string: a `float_list`, `int64_list` or `bytes_list` of the elements in C order.
- any other dtype: a `bytes_list` with one string, the elements' little-endian bytes, as in
  TF-Agents.
- several `None` dims, or one beside a dim of 0: also `NAME:shape`, an `int64_list`.
- ragged: also `NAME:lengthsK` for each `None` axis K, with the lengths of its rows.
- a name that another leaf has too: `NAME#2`, `NAME#3` and so on, in the order of the paths'
  `ascii()`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

from tfspecs._types import Nest
from tfspecs.convert._inbound import as_specs
from tfspecs.nest._errors import with_path
from tfspecs.nest._paths import join_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.replay._ragged import open_axes
from tfspecs.replay._settings import LeafLayout, layouts_of
from tfspecs.replay._step_spec import StepSpec
from tfspecs.specs._algebra import without_datasets
from tfspecs.specs._describe import SPARSE, describe

#: How a leaf's elements are held.
FLOATS: Final = "float_list"
INTEGERS: Final = "int64_list"
STRINGS: Final = "bytes_list"
RAW: Final = "raw"  # One string with the bytes of all the elements.
JPEG: Final = "jpeg"  # Only TF-Agents writes this.
JPEG_START: Final = b"\xff\xd8\xff"

_ENCODINGS = {"float32": FLOATS, "int64": INTEGERS, "string": STRINGS}
_RAW_DTYPES = {"bool", "int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64"}
_RAW_DTYPES |= {"float16", "bfloat16", "float64", "complex64", "complex128"}


class Feature(NamedTuple):
    """`size_names` are the int64 features that give a variable leaf its shape.

    A leaf with uneven rows has one for each None dim, with the lengths of its rows. Any other has
    one with its shape, unless the number of its elements tells that.
    """

    leaf: LeafLayout
    name: str
    encoding: str
    size_names: tuple[str, ...]


class Schema(NamedTuple):
    """The specs of one record. `arrays` has an `ArraySpec` for every leaf, also a ragged one."""

    specs: Nest
    arrays: Nest
    leaves: tuple[LeafLayout, ...]

    @classmethod
    def of(cls, specs: Nest) -> Schema:
        specs = without_datasets(as_specs(specs))
        structure, flat = flatten_with_structure(specs)
        for path, spec in zip(structure.paths, flat):
            leaf = describe(spec)
            if leaf.form == SPARSE:
                message = "a record cannot hold a sparse leaf: give its indices and values a leaf"
                raise with_path(path, TypeError(f"{message} each"))
            if leaf.dtype and leaf.dtype not in _ENCODINGS and leaf.dtype not in _RAW_DTYPES:
                raise with_path(path, TypeError(f"a record cannot hold {leaf.dtype}"))
        step = StepSpec.of(specs)
        return cls(specs, step.arrays, layouts_of(step, None))


def features_of(leaves: Sequence[LeafLayout]) -> list[Feature]:
    """A name is the leaf's path. It does not depend on the order of the leaves."""
    taken: set[str] = set()

    def unique(wanted: str) -> str:
        name = wanted = wanted.encode(errors="backslashreplace").decode()
        number = 1
        while name in taken:
            number += 1
            name = f"{wanted}#{number}"
        taken.add(name)
        return name

    ordered = sorted(leaves, key=lambda leaf: ascii(leaf.path))
    names = {leaf.path: unique(join_path(leaf.path)) for leaf in ordered}
    sizes = {
        leaf.path: tuple(unique(names[leaf.path] + suffix) for suffix in _size_suffixes(leaf))
        for leaf in ordered
    }
    return [
        Feature(leaf, names[leaf.path], _ENCODINGS.get(leaf.dtype, RAW), sizes[leaf.path])
        for leaf in leaves
    ]


def _size_suffixes(leaf: LeafLayout) -> list[str]:
    axes = open_axes(leaf.shape)
    if leaf.has_uneven_rows:
        return [f":lengths{axis}" for axis in axes]
    return [":shape"] if len(axes) > 1 or (axes and 0 in leaf.shape) else []
