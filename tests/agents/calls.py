"""Seeded calls of the functions that `install` swaps, whose leaves and containers vary."""

import collections
import random

import numpy as np
import tensorflow as tf
from tf_agents.specs import array_spec

from tests.support import Attrs, B, Point, S, tracked

DTYPES = ["float32", "float32", "float64", "int32", "int64", "uint8", "bool", "float16"]
CONTAINERS = [
    lambda x, y: x(),
    lambda x, y: x(),
    lambda x, y: {"b": x(), "a": y()},
    lambda x, y: collections.OrderedDict(b=x(), a=(y(), ())),
    lambda x, y: [x(), {}, y()],
    lambda x, y: Point(x(), {1: y()}),
    lambda x, y: Attrs(x(), y()),
    lambda x, y: tracked({"k": [x()]}),
    lambda x, y: {"a": ()},
]


def aligned(array):
    """A copy that starts at a multiple of 64 bytes, on which TensorFlow can build a tensor."""
    memory = np.zeros(array.nbytes + 64, np.uint8)
    start = -memory.ctypes.data % 64
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


FORMS = {
    "tensor": tf.constant,
    "array": aligned,
    "strided": lambda x: np.stack([x, x], -1)[..., 0],
    "scalar": lambda x: x[()] if x.ndim == 0 else x,
    "python": lambda x: x.item() if x.ndim == 0 else x,
    "variable": tf.Variable,
    "sparse": lambda x: tf.sparse.from_dense(x) if x.ndim and x.any() else tf.constant(x),
    "ragged": lambda x: tf.RaggedTensor.from_tensor(x) if x.ndim > 1 else tf.constant(x),
}
#: Forms that only the functions on arrays take.
NUMPY_FORMS = {
    "text": lambda x: x.astype(str),
    "objects": lambda x: np.full(x.shape, None),
    "none": lambda x: np.full(x.shape, None)[()],
    "dates": lambda x: x.astype(np.int64).astype("datetime64[s]"),
    "records": lambda x: np.zeros(x.shape, "i4,f4"),
    "masked": lambda x: np.ma.array(x, mask=x > 1),
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
}


class Generator:
    """Makes nests that share their containers, and each leaf's dtype and inner shape."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.forms, self.dtypes = FORMS, DTYPES
        self.pick = self.random.choice
        self.container = self.pick(CONTAINERS)
        shapes = [(), (), (1,), (3,), (2, 3), (0,)]
        self.leaves = [(self.pick(shapes), self.pick(DTYPES)) for _ in range(2)]

    def nest(self, make):
        return self.container(*(lambda leaf=leaf: make(*leaf) for leaf in self.leaves))

    def leaf(self, shape, dtype, forms=FORMS):
        numbers = [self.random.randrange(4) for _ in range(int(np.prod(shape)))]
        return forms[self.pick(list(forms))](np.array(numbers).astype(dtype).reshape(shape))

    def values(self, *outer, forms=None):
        forms = forms or self.forms
        return self.nest(lambda shape, dtype: self.leaf((*outer, *shape), dtype, forms))

    def without(self, *names):
        """This generator, which from now on avoids these forms, dtypes, shapes or classes."""
        self.forms = {name: form for name, form in self.forms.items() if name not in names}
        self.dtypes = [dtype for dtype in DTYPES if dtype not in names]
        self.leaves = [
            ((2,) if shape in names else shape, "int32" if dtype in names else dtype)
            for shape, dtype in self.leaves
        ]
        if isinstance(self.container(int, int), tuple(n for n in names if isinstance(n, type))):
            self.container = CONTAINERS[2]
        return self

    def arrays(self, *outer):
        return self.values(*outer, forms={**FORMS, **NUMPY_FORMS})

    def specs(self, *outer):
        makers = [
            S,
            lambda shape, dtype: S(shape, dtype, "name"),
            lambda shape, dtype: S([None] * len(shape), dtype),
            lambda shape, dtype: B(shape, dtype, 0, 1),
            lambda shape, dtype: B(shape, dtype, np.zeros(shape[len(outer) :], dtype), 1, "name"),
            array_spec.ArraySpec,
            lambda shape, dtype: array_spec.BoundedArraySpec(shape, dtype, 0, 1),
            tf.zeros,
            np.zeros,
        ]
        return self.nest(lambda shape, dtype: self.pick(makers)((*outer, *shape), dtype))

    def outer(self):
        return self.pick([(), (1,), (2,), (2, 4), (0,)])

    def integer(self, *numbers):
        kinds = [int, int, np.int32, np.int64, tf.constant, lambda n: tf.constant(n, tf.int64)]
        return self.pick(kinds)(self.pick(numbers))

    def sizes(self, sizes):
        kinds = [
            list,
            tuple,
            tf.TensorShape,
            lambda sizes: np.array(sizes, np.int64),
            lambda sizes: tf.constant(sizes, tf.int32),
            lambda sizes: [self.integer(size) for size in sizes],
        ]
        return self.pick(kinds)(sizes)

    def tensor(self, *shape):
        """One operand of a function in `composite`, which may also be a Python list."""
        return self.leaf(shape, self.pick(DTYPES), {**FORMS, "list": np.ndarray.tolist})

    def to_stack(self, forms=None):
        """Like nests, whose dtypes may differ."""
        nests = []
        for _ in range(self.pick([1, 2, 3])):
            if self.random.random() < 0.2:
                self.leaves = [(shape, self.pick(self.dtypes)) for shape, _ in self.leaves]
            nests.append(self.values(forms=forms))
        return self.pick([list, tuple, collections.deque])(nests)

    def condition(self):
        forms = {**ARRAY_FORMS, "variable": tf.Variable, "list": np.ndarray.tolist}
        outer = self.pick([(), (2,), (2, 4)])
        return self.leaf(outer, "bool", forms), self.values(*outer), self.values(*outer)


NAMES = ("caller", "first", "second")
ARRAY_FORMS = {name: FORMS[name] for name in ("tensor", "array", "strided", "scalar", "python")}

#: For each module and function, its arguments from a `Generator`.
CALLS = {
    "nest_utils": {
        "assert_same_structure": lambda g: (g.arrays(), g.specs(), g.pick([True, False])),
        "flatten_with_joined_paths": lambda g: (g.arrays(2), g.pick([True, False])),
        "fast_map_structure": lambda g: (lambda x, y: y, g.specs(), g.arrays()),
        "has_tensors": lambda g: (g.arrays(2), g.specs()),
        "prune_extra_keys": lambda g: (
            {"a": g.without(Attrs).specs()}, {"a": g.values(), "b": None}
        ),
        "assert_tensors_matching_dtypes_and_shapes": lambda g: (
            g.values(*(outer := g.outer())), g.values(*outer), *NAMES
        ),
        "assert_matching_dtypes_and_inner_shapes": lambda g: (
            g.pick([g.values, g.specs])(*g.outer()), g.specs(), *NAMES
        ),
        "is_batched_nested_tensors": lambda g: (g.values(*g.outer()), g.specs(), g.pick([0, 1, 2])),
        "spec_shape": lambda g: (g.tensor(2, 3),),
        "batch_nested_tensors": lambda g: (g.values(*g.outer()), g.pick([None, g.specs()])),
        "unbatch_nested_tensors": lambda g: (
            g.values(*g.pick([(), (1,)])), g.pick([None, g.specs()])
        ),
        "flatten_and_check_shape_nested_specs": lambda g: (g.specs(), g.specs()),
        "split_nested_tensors": lambda g: (
            g.values(4), g.specs(), g.pick([g.integer(1, 2), g.sizes([1, 3]), [-1, 1]])
        ),
        "unstack_nested_tensors": lambda g: (g.values(g.pick([0, 1, 2])), g.specs()),
        "stack_nested_tensors": lambda g: (
            g.without("uint8", "int64", "bool", "float16", (0,)).to_stack(), g.pick([0, 0, -1])
        ),
        "flatten_multi_batched_nested_tensors": lambda g: (
            g.without("ragged").values(*g.outer()), g.specs()
        ),
        "get_outer_shape": lambda g: (g.without("ragged").values(*g.outer()), g.specs()),
        "get_outer_rank": lambda g: (g.values(*g.outer()), g.specs()),
        "batch_nested_array": lambda g: (g.arrays(),),
        "unbatch_nested_array": lambda g: (g.arrays(1),),
        "unbatch_nested_tensors_to_arrays": lambda g: (g.values(1),),
        "unstack_nested_arrays": lambda g: (g.arrays(g.pick([0, 1, 2])),),
        "unstack_nested_arrays_into_flat_items": lambda g: (g.arrays(2),),
        "stack_nested_arrays": lambda g: (
            g.to_stack(g.pick([ARRAY_FORMS, *({name: f} for name, f in NUMPY_FORMS.items())])),
        ),
        "get_outer_array_shape": lambda g: (g.arrays(*g.outer()), g.specs()),
        "where": Generator.condition,
        "remove_singleton_batch_spec_dim": lambda g: (
            g.pick([S, tf.SparseTensorSpec, tf.RaggedTensorSpec])(
                g.pick([[1, 1, 2], [1, None], [2], None])
            ),
            g.pick([0, 1, 2]),
        ),
        "tile_batch": lambda g: (g.values(g.pick([0, 2])), g.integer(0, 1, 2)),
        "assert_value_spec": lambda g: (g.specs(), "network"),
    },
    "tensor_spec": {
        **dict.fromkeys(
            ["is_discrete", "is_continuous", "from_spec", "to_array_spec", "to_proto"],
            lambda g: (g.specs(),),
        ),
        "zero_spec_nest": lambda g: (g.specs(), g.pick([None, g.sizes(g.outer())])),
        "sample_spec_nest": lambda g: (
            g.without("float16").specs(), g.pick([None, 1]), g.sizes(g.outer())
        ),
        "sample_bounded_spec": lambda g: (
            B(*g.leaves[0], 0, g.pick([1, 100, 200])), g.pick([None, 1]), g.sizes(g.outer())
        ),
        "add_outer_dims_nest": lambda g: (g.specs(), g.pick([g.sizes(g.outer()), [None]])),
        "add_outer_dim": lambda g: (g.specs(), g.pick([None, g.integer(2)])),
        "with_dtype": lambda g: (g.specs(), g.pick([tf.as_dtype, np.dtype, str])(g.pick(DTYPES))),
        "remove_outer_dims_nest": lambda g: (g.specs(2), g.integer(0, 1)),
    },
    "composite": {
        "shape": lambda g: (g.tensor(*g.outer()),),
        "reshape": lambda g: (g.tensor(2, 3), g.pick([g.sizes([3, 2]), [-1], 6])),
        "squeeze": lambda g: (g.tensor(1, 1, 3), g.integer(0, 1)),
        "expand_dims": lambda g: (g.tensor(*g.outer()), g.integer(0, -1)),
        "slice_from": lambda g: (g.tensor(2, 3), g.integer(0, 1), g.pick([-1, g.integer(0, 2)])),
        "slice_to": lambda g: (g.tensor(2, 3), g.integer(0, 1), g.pick([-1, g.integer(0, 2)])),
    },
}  # fmt: skip
