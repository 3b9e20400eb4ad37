"""What the files under tests/data/specs hold. Files of a released version are never rewritten."""

import collections
import dataclasses
import types

import numpy as np
import tensorflow as tf

import tfspecs
from tests.support import Attrs, B, Flattenable, MyList, Point, S, Step, tracked
from tfspecs import ArraySpec, BoundedArraySpec, Composite, LazyStack
from tfspecs.specs._text_spec import TextLimits, TextSpec

TimeStep = collections.namedtuple("TimeStep", "step_type reward discount observation")


@tfspecs.register_node
@dataclasses.dataclass
class Pose:
    position: object
    angle: object


class Labelled:
    def __init__(self, label, value):
        self.label, self.value = label, value


tfspecs.register_node(
    Labelled,
    lambda node: ([node.value], node.label),
    lambda label, children: Labelled(label, *children),
    to_text=str,
    from_text=str,
)

TEXT = TextSpec([], tf.string, "text", TextLimits(1, 5, "aéz"))
IN_BOTH_FORMATS = {
    "bounded": [
        B([2], tf.float32, [-np.inf, 0.1], np.finfo(np.float32).max, "position"),
        B([], tf.uint64, 1, 2**64 - 1),
        B([2], tf.int64, [-(2**63), 2**53 + 1], 2**63 - 1),
        B([1, 2], tf.bfloat16, [[-1.5, 0]], np.inf),
        B([2], tf.bool, [False, True], True),
    ],
    "empty": ({}, [], ()),
    "plain": (S([None, 2], tf.float16, 'a "name"\n'), S(None, tf.string), S([], tf.complex64)),
    "ragged": tf.RaggedTensorSpec([2, None], tf.float64, 1, tf.int32),
    "sparse": tf.SparseTensorSpec([None, 3], tf.int8),
    "step": TimeStep(S([], tf.int32), S([]), B([], tf.float32, 0, 1), Step(S([1]), S([2]))),
    "é/": S([]),
}
IN_JSON = {
    "ordered": collections.OrderedDict(z=S([]), a=Composite(y=TEXT, b={})),
    1: LazyStack([{"a": S([1])}, {"a": S([2])}]),
    False: B([0, 2], tf.int32, np.zeros((0, 2)), 1),
    None: B([], tf.float64, np.nan, np.inf),
    **IN_BOTH_FORMATS,
}
FLAT_VALUES = tf.RaggedTensorSpec([2, None, 3], tf.float32, 1, tf.int32, S([None, 3]))
IN_VERSION_2 = {**IN_JSON, "flat": FLAT_VALUES, "str": TextSpec([2], tf.string)}

NESTS = {
    "leaf": 0,
    "dict": {"b": 0, "a": [0, (0, ())]},
    "keys": {"x y": 0, "é": 0, 3: 0, None: 0, 1.5: 0, b"\xff": 0, (1, "a"): 0, False: 0},
    "ordered": collections.OrderedDict(z=0, a=0),
    "defaultdict": collections.defaultdict(list, a=0),
    "counter": collections.Counter(a=0),
    "chain": collections.ChainMap({"a": 0}),
    "user_dict": collections.UserDict(a=0),
    "proxy": types.MappingProxyType({"a": 0}),
    "deque": collections.deque([0, 0]),
    "list_subclass": MyList([0]),
    "range": range(2),
    "view": {"a": 0}.values(),
    "namedtuple": Point(0, Step(0, 0)),
    "look_alike": tfspecs.Structure.parse("N(Unknown(z, a),*,*)").pack([0, 0]),
    "attrs": Attrs(0, [0]),
    "protocol": Flattenable(None, 0),
    "dataclass": Pose(0, 0),
    "registered": Labelled("left", 0),
    "composite": Composite(z={"b": 0}, a=0),
    "lazy_stack": LazyStack([{"a": 0}, {"b": 0}]),
    "tracked": tracked({"k": (0, [0]), "b": 0}),
}
VALUES = {
    "look_alike": NESTS["look_alike"]._make([1, "two"]),
    "composite": Composite(z={"b": S([2])}, a=1),
    "lazy_stack": LazyStack([{"a": S([1])}, {"a": S([2]), "b": 3}]),
    "text": TEXT,
    "array": ArraySpec((2,), np.dtype("int32"), "counts"),
    "bounded_array": BoundedArraySpec((2,), np.dtype("float32"), 0.0, 1.5, "speed"),
}
