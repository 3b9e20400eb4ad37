import collections
import pickle
import random
import sys

import pytest
import tensorflow as tf

from tests.support import Attrs, Flattenable, Point, deep, random_nest
from tfspecs import Composite, LazyStack, Structure, structure


@pytest.mark.parametrize(
    ("tree", "text"),
    [
        (0, "*"),
        ([], "L()"),
        ((), "T()"),
        ({}, "D()"),
        ([0, 0], "L(*,*)"),
        ((0, 0, 0), "T(*,*,*)"),
        ({"c": 0, "a": 0, "b": 0}, "D(c:*,a:*,b:*)"),
        (collections.OrderedDict(a=0, b=0), "O(a:*,b:*)"),
        (Point(0, 0), "N(Point(x, y),*,*)"),
        (collections.namedtuple("Empty", "")(), "N(Empty())"),
        ([[], {"a": ()}], "L(L(),D(a:T()))"),
        ({1: 0, "1": 0}, 'D(1:*,"1":*)'),
        ({None: 0, "None": 0, b"\xff": 0, -1.5: 0}, 'D(None:*,"None":*,b"\\u00ff":*,-1.5:*)'),
        ({(1, "a"): 0}, "D((1,a):*)"),
        (LazyStack([Composite(a=0)]), "S(C(a:*))"),
        (Attrs(0, []), 'X("tests.support:Attrs",*,L())'),
        (collections.Counter(a=1), 'M("collections:Counter",a:*)'),
    ],
)
def test_the_table(tree, text):
    assert str(structure(tree)) == text
    assert Structure.parse(text) == structure(tree)
    assert str(Structure.parse(text)) == text


@pytest.mark.parametrize("seed", range(100))
def test_inverses(seed):
    rng = random.Random(seed)
    keys = ["".join(rng.choices(",():*\"'\\ \n\tab1é\ud800", k=rng.randrange(5))) for _ in range(4)]
    tree = {**dict.fromkeys(keys, 0), "rest": random_nest(seed)}
    found = structure(tree)
    parsed = Structure.parse(str(found))
    assert (parsed, hash(parsed), parsed.paths) == (found, hash(found), found.paths)
    tf.nest.assert_same_structure(parsed.pack(found.flatten(tree)), tree)


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ("", 0),
        ("L(", 2),
        ("L(*,,*)", 4),
        ("L(*,)", 4),
        ("L(*))", 4),
        ("Q()", 0),
        ("D(*)", 2),
        ("D(a:*,a:*)", 6),
        ('D("a:*)', 2),
        ("N(P(x, y),*)", 0),
        ("N(P(x, x),*,*)", 0),
        ("N(P(__class__),*)", 0),
        ('X("os:system",*)', 0),
        ('X("builtins:dict",*)', 0),
        ("L(" * 100_000, 512),
    ],
    ids=lambda value: str(value)[:20],
)
def test_malformed(text, position):
    with pytest.raises(ValueError, match=f"position {position}:"):
        Structure.parse(text)


@pytest.mark.parametrize("seed", range(20))
def test_fuzz(seed):
    rng = random.Random(seed)
    for _ in range(100):
        text = list(str(structure(random_nest(rng.random()))))
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(text) + 1)
            text[place : place + rng.randrange(2)] = rng.choices(
                'LTDONXMRC()*,:" b1-\\', k=seed % 3
            )
        try:
            parsed = Structure.parse("".join(text))
        except ValueError as error:
            assert "position" in str(error)
        else:
            assert Structure.parse(str(parsed)) == parsed


def test_parsing_imports_nothing():
    with pytest.raises(ValueError, match="import or register it first"):
        Structure.parse('X("wave:Wave_read",*)')
    assert "wave" not in sys.modules


def test_a_parsed_namedtuple_works_as_one():
    point = Structure.parse("N(Point(x, y),*,*)").pack([1, 2])
    assert (point.x, point._replace(y=3), point._asdict()) == (1, (1, 3), {"x": 1, "y": 2})
    assert repr(pickle.loads(pickle.dumps(point))) == "Point(x=1, y=2)"
    assert int(tf.function(lambda p: p._replace(x=p.y + 1))(point).x) == 3


def test_the_deepest_structure():
    found = structure(deep(256, lambda inner: {"k": inner}))
    assert Structure.parse(str(found)) == found


def test_what_has_no_text_says_so():
    for tree, name in ((Flattenable("tag", 0), "Flattenable"), ({object(): 0}, "object")):
        with pytest.raises(NotImplementedError, match=name):
            str(structure(tree))
        assert repr(structure(tree)) == "<Structure of 1 leaves>"
