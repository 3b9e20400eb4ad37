"""What `save` writes, `load` reads back the same; or `save` refuses it by its path."""

import collections
import json
import random

import numpy as np
import pytest
import tensorflow as tf

from tests.formats.stored import FLAT_VALUES, TEXT
from tests.support import Attrs, B, Point, S, Step
from tfspecs import Composite, LazyStack, load, save

REAL = [tf.bool, tf.bfloat16, tf.float16, tf.float32, tf.float64]
REAL += [tf.as_dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
WORDS = ["z", "a", "B", "", "x y", "a/b", "é\u2028😀", '"\\\n\r\0', "format", "dict", "0", "#"]


def everything(node, is_pbtxt=False):
    """Every container, key, order and property, as something that `==` compares exactly."""
    if isinstance(node, dict):
        keys = sorted(node) if is_pbtxt else list(node)
        entries = [(repr(key), everything(node[key], is_pbtxt)) for key in keys]
        return dict if is_pbtxt else type(node), entries
    if isinstance(node, (list, tuple, LazyStack)):
        children = [everything(child, is_pbtxt) for child in node]
        return type(node).__name__, getattr(node, "_fields", None), children
    bounds = [getattr(node, name) for name in ("minimum", "maximum") if hasattr(node, name)]
    return (
        type(node),
        repr(node),
        [(bound.shape, bound.dtype, bound.tobytes()) for bound in bounds],
        getattr(node, "limits", None),
        repr(getattr(node, "flat_values_spec", None)),
    )


def with_sorted_keys(file, **options):
    file.write_text(json.dumps(json.loads(file.read_text(), **options), sort_keys=True))
    return file


def random_bounded(rng, dtypes=REAL, sizes=(0, 1, 2, 3)):
    dtype, shape = rng.choice(dtypes), [rng.choice(sizes) for _ in range(rng.randrange(3))]
    values = [False, True] if dtype.is_bool else [dtype.min, dtype.max, 0, 1, 7]
    if dtype.is_floating:
        values += [-np.inf, np.inf, 0.1, 1 / 3, 1e-7, 1e-40, 5e-324]
    elif dtype.is_integer:
        values += [dtype.max - 1, dtype.max // 3]
    bound_shape = shape[rng.randrange(len(shape) + 1) :]
    count = int(np.prod(bound_shape))
    pairs = [sorted(rng.choices(values, k=2), key=float) for _ in range(count)]
    low, high = np.sort(np.array(pairs, dtype.as_numpy_dtype).reshape(count, 2), axis=1).T
    name = rng.choice([None, *filter(None, WORDS)])
    return B(shape, dtype, low.reshape(bound_shape), high.reshape(bound_shape), name)


def random_leaf(rng, is_pbtxt):
    dtype = rng.choice([*REAL, tf.string, tf.complex64, tf.qint8, tf.variant])
    shape = rng.choice([None, [None, 2], [0, None, 2**40]])
    others = [
        S(shape, dtype, rng.choice([None, *filter(None, WORDS)])),
        tf.SparseTensorSpec(shape, dtype),
        tf.RaggedTensorSpec(shape, dtype, 1, rng.choice([tf.int32, tf.int64])),
        tf.RaggedTensorSpec(shape, dtype, 1, tf.int64, S(None, dtype, "flat")),
        S([]) if is_pbtxt else TEXT,
    ]
    return random_bounded(rng) if rng.random() < 0.6 else rng.choice(others)


def random_specs(rng, is_pbtxt, depth=3):
    if not depth or rng.random() < 0.15:
        return random_leaf(rng, is_pbtxt)
    classes = [dict, collections.OrderedDict, Composite, list, tuple, Point, Step]
    cls = rng.choice(classes if is_pbtxt else [*classes, LazyStack])
    size = 2 if cls in (Point, Step) else rng.randrange(5)
    children = [random_specs(rng, is_pbtxt, depth - 1) for _ in range(size)]
    if issubclass(cls, dict):
        keys = WORDS if is_pbtxt else [*WORDS, 0, -3, True, None]
        return cls(zip(rng.sample(keys, size), children))
    return cls(*children) if cls in (Point, Step) else cls(children)


@pytest.mark.parametrize("name", ["a.json", "a.pbtxt"])
def test_random_specs_read_back_the_same(tmp_path, name):
    file, is_pbtxt = tmp_path / name, name == "a.pbtxt"
    for seed in range(60):
        specs = random_specs(random.Random(seed), is_pbtxt)
        save(specs, file)
        loaded = load(file if is_pbtxt else with_sorted_keys(file))
        assert everything(loaded, is_pbtxt) == everything(specs, is_pbtxt), seed


def test_a_formatter_that_holds_numbers_as_doubles_changes_no_bound(tmp_path):
    specs = B([2], tf.int64, [-(2**63), 2**53 + 1], 2**63 - 1)
    save(specs, tmp_path / "a.json")
    with_sorted_keys(tmp_path / "a.json", parse_int=lambda text: int(float(text)))
    assert everything(load(tmp_path / "a.json")) == everything(specs)


Generic = type("Pair[int]", (Point,), {})
OF_DATASETS = tf.RaggedTensorSpec([1, None], tf.float32, 1)
OF_DATASETS._flat_values_spec = tf.data.DatasetSpec(S([]))


@pytest.mark.parametrize(
    ("name", "part"),
    [
        *((name, Generic(S([]), ())) for name in ("a.json", "a.pbtxt")),
        *((name, {"\ud83d\ude00": S([])}) for name in ("a.json", "a.pbtxt")),
        *(
            (name, tf.RaggedTensorSpec([2, None], tf.int8, 1, tf.int16))
            for name in ("a.json", "a.pbtxt")
        ),
        *((name, OF_DATASETS) for name in ("a.json", "a.pbtxt")),
        ("a.json", S([], tf.float32, 5)),
        ("a.json", B([], tf.complex64, 0, 1)),
    ],
)
def test_what_would_not_read_back_is_refused_by_path(tmp_path, name, part):
    with pytest.raises(ValueError, match="cannot save .*: at k/0: "):
        save({"k": [part]}, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("part", [LazyStack([{"a": FLAT_VALUES}]), {1: S([])}])
def test_the_advice_to_use_json_works(tmp_path, part):
    with pytest.raises(ValueError, match="at 0: .*use JSON"):
        save([part], tmp_path / "a.pbtxt")
    save([part], tmp_path / "a.json")
    assert everything(load(tmp_path / "a.json")) == everything([part])


@pytest.mark.parametrize("name", ["a.json", "a.pbtxt"])
@pytest.mark.parametrize(
    ("part", "advice", "repaired"),
    [
        (Attrs(S([]), ()), "a namedtuple", Point(S([]), ())),
        ({1.5: S([])}, "string", {"1.5": S([])}),
    ],
)
def test_the_advice_for_what_no_format_holds_works(tmp_path, name, part, advice, repaired):
    with pytest.raises(ValueError, match=advice) as refusal:
        save(part, tmp_path / name)
    assert "use JSON" not in str(refusal.value)
    save(repaired, tmp_path / name)
    assert load(tmp_path / name) == repaired


def test_version_2_takes_no_order_from_an_object(tmp_path):
    (tmp_path / "a").write_text('{"format": "tfspecs", "version": 2, "specs": {"dict": {}}}')
    with pytest.raises(ValueError, match=r"expected a list of \[key, node\] pairs"):
        load(tmp_path / "a")
