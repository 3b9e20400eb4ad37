"""Each hint is followed, by running the code that it gives or doing what it says."""

import collections
import itertools
import json
import re

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import Attrs, Point, S
from tfspecs import LazyStack, explain

BRACKETS = r"\((?:[^()]|\([^()]*\))*\)"
CODE = re.compile(rf"\b(?:(?:tf|np|x)\.[\w.]+|tuple|list|Point){BRACKETS}|\bx\[[^\]]*\]")
DECLARED_SHAPE = re.compile(
    r"declare (?:the spec|it) (?:with shape|as) (\[[\d, ]*\])|each item is (\[[\d, ]*\]): declare"
)
NAMES = {"np": np, "tf": tf, "ml_dtypes": ml_dtypes, "Point": Point}


def z(*shape):
    return np.zeros(shape, np.float32)


def follow_code(value, spec, rank):
    """Requires each piece of code in the hint to repair the value, and counts them."""
    (fault,) = explain(value, spec, rank).faults
    codes = CODE.findall(fault.hint)
    for code in codes:
        repaired = eval(code, {**NAMES, "x": value})
        assert explain(repaired, spec, rank).ok, (fault, code)
    return len(codes)


@pytest.mark.parametrize(("library", "convert"), [("np", np.asarray), ("tf", tf.constant)])
def test_hints_for_every_small_shape(library, convert):
    shapes = [shape for rank in range(4) for shape in itertools.product([1, 2, 3], repeat=rank)]
    followed = 0
    for shape, inner, rank in itertools.product(shapes, shapes[:13], range(3)):
        value = convert(z(*shape))
        for fault in explain(value, S(inner), rank).faults:
            own_rank = rank
            if "lacks the batch axis, and" in fault.hint:  # What follows is about one item.
                own_rank = 0
            for code in CODE.findall(fault.hint):
                repaired = eval(code, {library: NAMES[library], "x": value})
                assert explain(repaired, S(inner), own_rank).ok, (shape, inner, rank, fault.hint)
                followed += 1
            for texts in DECLARED_SHAPE.findall(fault.hint):
                declared = S(json.loads("".join(texts)))
                assert explain(value, declared, own_rank).ok, (shape, inner, rank, fault.hint)
                followed += 1
    assert followed > 1000


@pytest.mark.filterwarnings("ignore:Casting complex")
@pytest.mark.parametrize("convert", [np.asarray, tf.constant])
def test_hints_for_every_pair_of_dtypes(convert):
    names = [
        "bool",
        "uint8",
        "int32",
        "int64",
        "uint64",
        "bfloat16",
        "float16",
        "float32",
        "float64",
        "complex64",
    ]
    for found, wanted in itertools.permutations(map(tf.as_dtype, names), 2):
        value, spec = convert(np.ones(2, found.as_numpy_dtype)), S([2], wanted)
        hint = explain(value, spec, 0).faults[0].hint
        created = re.search(r"create it with dtype=([\w.]+)", hint)
        assert follow_code(value, spec, 0) or created
        if created:
            assert explain(np.ones(2, eval(created[1], dict(NAMES))), spec, 0).ok
        assert ("imaginary" in hint) == found.is_complex
        assert not (wanted.is_complex and "whole numbers" in hint)


@pytest.mark.parametrize(
    ("value", "spec", "rank"),
    [
        (z(2, 2), tf.SparseTensorSpec([2, 2]), 0),
        (z(2, 2), tf.RaggedTensorSpec([2, None]), 0),
        (z(4, 2, 2), tf.RaggedTensorSpec([2, None], row_splits_dtype=tf.int32), 1),
        (tf.sparse.eye(2), S([2, 2]), 0),
        (tf.sparse.eye(2), tf.RaggedTensorSpec([2, None]), 0),
        (tf.ragged.constant([[1.0], [2.0]]), S([2, 1]), 0),
        (tf.ragged.constant([[1.0], [2.0]]), tf.SparseTensorSpec([2, 1]), 0),
        ([1, 2], S([2]), 0),
        (["a"], S([1], tf.string), 0),
        ([1, 2], tf.SparseTensorSpec([2]), 0),
        ([[1], [2, 3]], tf.RaggedTensorSpec([2, None]), 0),
        ([z()], (S([]),), 0),
        ((z(),), [S([])], 0),
        ({"x": z(), "y": z()}, Point(S([]), S([])), 0),
        (Point(z(), z()), {"x": S([]), "y": S([])}, 0),
    ],
)
def test_the_code_for_a_wrong_container(value, spec, rank):
    assert follow_code(value, spec, rank) == 1


A, PAIR = {"a": S([])}, Point(S([]), S([]))
Other = collections.namedtuple("Other", "x z")
TEAM = LazyStack([{"a": S([])}, {"a": S([]), "b": S([])}])


# The words of the hint, the value, the spec, the outer rank, and both after following it.
@pytest.mark.parametrize(
    ("words", "x", "spec", "rank", "follow"),
    [
        ("tfspecs.conform", [1, 2], S([2]), 0, lambda x, s: (tfspecs.conform(x, s), s)),
        ("tfspecs.conform", {"x": 0, "y": 0}, PAIR, 0, lambda x, s: (tfspecs.conform(x, s), s)),
        ("tfspecs.batch", z(3), S([3]), 1, lambda x, s: (tfspecs.batch(x), s)),
        ("tfspecs.stack", [{"a": z()}] * 2, A, 1, lambda x, s: (tfspecs.stack(x), s)),
        ("pass the dict itself", [{"a": z()}], A, 0, lambda x, s: (x[0], s)),
        ("prune_extra_keys", {"a": z(), "b": 0}, A, 0,
         lambda x, s: (tfspecs.prune_extra_keys(s, x), s)),
        ("remove_empty_entries", {}, {"e": {"f": {}}}, 0,
         lambda x, s: (x, tfspecs.remove_empty_entries(s))),
        ("add it as ()", {}, {"e": ()}, 0, lambda x, s: ({"e": ()}, s)),
        ("add float32 [] under", {}, A, 0, lambda x, s: ({"a": z()}, s)),
        ("did you mean 'a'", {"b": z()}, A, 0, lambda x, s: (tfspecs.rename(x, "b", "a"), s)),
        ("keep the value's first 1", [z()] * 3, [S([])], 0, lambda x, s: (x[:1], s)),
        ("add the rest", [z()], [S([])] * 2, 0, lambda x, s: (x * 2, s)),
        ("or empty the spec", (), A, 0, lambda x, s: (x, ())),
        ("pass ()", {"a": z()}, (), 0, lambda x, s: ((), s)),
        ("pass that entry alone", {"a": z()}, S([]), 0, lambda x, s: (x["a"], s)),
        ("give each entry a spec", [{"a": z()}], S([1]), 0, lambda x, s: (x, [A])),
        ("one array in each", z(), A, 0, lambda x, s: ({"a": x}, s)),
        ("build the spec's class", Other(z(), z()), PAIR, 0, lambda x, s: (Point(*x), s)),
        ("build a Point", {"x": z()}, PAIR, 0, lambda x, s: (Point(z(), z()), s)),
        ("build a Point", Attrs(z(), z()), PAIR, 0, lambda x, s: (Point(x.x, x.y), s)),
        ("build a dict", [], {"e": {}}, 0, lambda x, s: ({"e": {}}, s)),
        ("one nest a member", {"a": z(2)}, TEAM, 0,
         lambda x, s: ([{"a": z()}, {"a": z(), "b": z()}], s)),
        ("() stands for", None, S([]), 0, lambda x, s: (z(), s)),
        ("pass one that does", 300, S([], tf.uint8), 0, lambda x, s: (30, s)),
        ("array of shape [3]", 0.5, S([3]), 0, lambda x, s: (z(3), s)),
        ("build it as float32", np.array([1.0], object), S([1]), 0,
         lambda x, s: (x.astype("f"), s)),
        ("convert it to int64", np.zeros(1, "M8[s]"), S([1], tf.int64), 0,
         lambda x, s: (x.astype("int64"), s)),
        ("change the spec's dtype", np.array(["a"]), S([1]), 0,
         lambda x, s: (x, S([1], tf.string))),
        ("reshape each item to [2, 3]", z(4, 6), S([2, 3]), 1,
         lambda x, s: (x.reshape(4, 2, 3), s)),
        ("were they swapped", [z(2), z(3)], [S([3]), S([2])], 0, lambda x, s: (x[::-1], s)),
        ("stack 4 items", [z(4), z(4), z()], [S([])] * 3, 1,
         lambda x, s: ([*x[:2], np.stack([x[2]] * 4)], s)),
        ("put them in that order", [z(4, 2), z(4, 2), z(2, 4)], [S([])] * 3, 2,
         lambda x, s: ([*x[:2], x[2].T], s)),
        ("ragged rank plus its outer dims", tf.ragged.constant([[[1.0]]]),
         tf.RaggedTensorSpec([None, 1], ragged_rank=0), 1,
         lambda x, s: (tf.ragged.constant(x.to_list(), ragged_rank=1), s)),
    ],
)  # fmt: skip
def test_advice_in_words(words, x, spec, rank, follow):
    assert words in " ".join(fault.hint for fault in explain(x, spec, rank).faults)
    assert explain(*follow(x, spec), rank).ok
