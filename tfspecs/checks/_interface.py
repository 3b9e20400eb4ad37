"""What the other packages of tfspecs may import from `checks`, besides its public names."""

from tfspecs.checks._assertions import (
    ShapeTest,
    after_assertions,
    element_assertion,
    runtime_shape,
    shapes_agree,
)
from tfspecs.checks._batched import LENIENT, STRUCTURES, examine_leaves, flatten_like, outer_dims_of
from tfspecs.checks._cast import Caster, CastPolicy, changed_by_cast
from tfspecs.checks._checker import SpecChecker, Validated, checker_for
from tfspecs.checks._container_hints import in_words
from tfspecs.checks._elements import show_bounds
from tfspecs.checks._examination import Examination
from tfspecs.checks._fit import DTYPE, FORM, RANK, SHAPE, SIZE, Outer, dims_fit, dtype_fits
from tfspecs.checks._leaf_hints import form_name
from tfspecs.checks._migration import require_mappings
from tfspecs.checks._pairing import Pair, pair_up
from tfspecs.checks._report import plain_path, report_error, single_fault
from tfspecs.checks._stored_leaves import (
    Matching,
    StoredLeaf,
    match_leaves,
    stored_leaves,
)
from tfspecs.specs._interface import assertion, first_false

__all__ = [
    "DTYPE",
    "FORM",
    "LENIENT",
    "RANK",
    "SHAPE",
    "SIZE",
    "STRUCTURES",
    "CastPolicy",
    "Caster",
    "Examination",
    "Matching",
    "Outer",
    "Pair",
    "ShapeTest",
    "SpecChecker",
    "StoredLeaf",
    "Validated",
    "after_assertions",
    "assertion",
    "changed_by_cast",
    "checker_for",
    "dims_fit",
    "dtype_fits",
    "element_assertion",
    "examine_leaves",
    "first_false",
    "flatten_like",
    "form_name",
    "in_words",
    "match_leaves",
    "outer_dims_of",
    "pair_up",
    "plain_path",
    "report_error",
    "require_mappings",
    "runtime_shape",
    "shapes_agree",
    "show_bounds",
    "single_fault",
    "stored_leaves",
]
