"""What the other packages of tfspecs may import from `specs`, besides its public names."""

from tfspecs.specs._algebra import (
    as_rank,
    clipped,
    fixed_bytes,
    with_other_dtype,
    with_outer_dims,
    without_outer_dims,
)
from tfspecs.specs._allowed import is_allowed, place_assertion, show_place
from tfspecs.specs._any_spec import (
    as_array_spec,
    as_type_spec,
    bounds_of,
    choices_of,
    holds_text,
    is_spec,
    make_array_spec,
    make_tensor_spec,
    make_text_tensor_spec,
    map_specs,
    not_a_spec,
    own_choices,
    text_limits,
    with_choices,
)
from tfspecs.specs._array_spec import TextArraySpec, TextLimits
from tfspecs.specs._choices import Choices, are_same_choices
from tfspecs.specs._dense_math import assertion, broadcast, cast, first_false, leading_sizes
from tfspecs.specs._describe import (
    ANYTHING,
    DENSE,
    RAGGED,
    SPARSE,
    UNEVEN,
    Leaf,
    describe,
    show_shape,
)
from tfspecs.specs._dtypes import (
    FLOAT32,
    FLOAT64,
    INT64,
    STRING,
    UINT64,
    DType,
    as_dtype,
    dtype_of,
    is_real,
)
from tfspecs.specs._fill import sample_tensor, zero_tensor
from tfspecs.specs._masks import has_symbolic_part, masks_by_path, read_mask, with_mask
from tfspecs.specs._one_hot import discrete_spec, is_categorical, one_hot_spec
from tfspecs.specs._outer_axes import (
    add_axis,
    expand_sparse,
    rearrange,
    reshape,
    size_vector,
    sizes_of,
    sparse_tensor,
)
from tfspecs.specs._outer_dims import OuterDims, as_int64
from tfspecs.specs._random import RandomStream
from tfspecs.specs._replicas import per_replica
from tfspecs.specs._uniform import inclusive_bounds
from tfspecs.specs._values import (
    NUMPY,
    SCALARS,
    as_array,
    as_plain,
    is_placeholder,
    is_python_scalar,
    is_symbolic,
)
from tfspecs.specs._algebra import without_datasets
from tfspecs.specs._datasets import is_dataset

__all__ = [
    "is_dataset",

    "without_datasets",

    "ANYTHING",
    "DENSE",
    "FLOAT32",
    "FLOAT64",
    "INT64",
    "NUMPY",
    "RAGGED",
    "SCALARS",
    "SPARSE",
    "STRING",
    "UINT64",
    "UNEVEN",
    "Choices",
    "DType",
    "Leaf",
    "OuterDims",
    "RandomStream",
    "TextArraySpec",
    "TextLimits",
    "add_axis",
    "are_same_choices",
    "as_array",
    "as_array_spec",
    "as_dtype",
    "as_int64",
    "as_plain",
    "as_rank",
    "as_type_spec",
    "assertion",
    "bounds_of",
    "broadcast",
    "cast",
    "choices_of",
    "clipped",
    "describe",
    "discrete_spec",
    "dtype_of",
    "expand_sparse",
    "first_false",
    "fixed_bytes",
    "has_symbolic_part",
    "holds_text",
    "inclusive_bounds",
    "is_allowed",
    "is_categorical",
    "is_placeholder",
    "is_python_scalar",
    "is_real",
    "is_spec",
    "is_symbolic",
    "leading_sizes",
    "make_array_spec",
    "make_tensor_spec",
    "make_text_tensor_spec",
    "map_specs",
    "masks_by_path",
    "not_a_spec",
    "one_hot_spec",
    "own_choices",
    "per_replica",
    "place_assertion",
    "read_mask",
    "rearrange",
    "reshape",
    "sample_tensor",
    "show_place",
    "show_shape",
    "size_vector",
    "sizes_of",
    "sparse_tensor",
    "text_limits",
    "with_choices",
    "with_mask",
    "with_other_dtype",
    "with_outer_dims",
    "without_outer_dims",
    "zero_tensor",
]
