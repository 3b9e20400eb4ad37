"""The corpus of nests, and helpers that several test files use."""

import collections
import dataclasses
import importlib.metadata
import importlib.util
import os
import pathlib
import random
import subprocess
import sys

import attrs
import numpy as np
import pytest
import tensorflow as tf

import tfspecs

ROOT = pathlib.Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
#: More calls than it takes for a structure to get generated code.
WARM = 40

HAS_AGENTS = importlib.util.find_spec("tf_agents") is not None
HAS_KERAS_3 = int(importlib.metadata.version("keras").partition(".")[0]) >= 3
needs_agents = pytest.mark.skipif(not HAS_AGENTS, reason="needs TF-Agents")
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared folder")

S = tf.TensorSpec
B = tfspecs.BoundedTensorSpec
Point = collections.namedtuple("Point", "x y")


class Step(collections.namedtuple("Step", "reward observation")):
    __slots__ = ()


class MyList(list):
    pass


@attrs.define
class Attrs:
    x: object
    y: object


@dataclasses.dataclass
class Flattenable:
    tag: object
    value: object

    def __tf_flatten__(self):
        return self.tag, (self.value,)

    @classmethod
    def __tf_unflatten__(cls, tag, children):
        return cls(tag, *children)


def tracked(nest):
    """`nest` inside the wrappers of a tf.Module."""
    module = tf.Module()
    module.nest = nest
    return module.nest


def _sequence(make):
    return lambda rng, children: make([children() for _ in range(rng.randrange(4))])


def _mapping(make):
    def build(rng, child):
        keys = rng.sample(["a", "b", "zz", "A", "", "x y", "é", "0"], 8)
        if rng.random() < 0.15:
            keys = rng.sample(range(-4, 4), 8)
        return make({key: child() for key in keys[: rng.randrange(4)]})

    return build


PLAIN = [
    _mapping(dict),
    _mapping(dict),
    _mapping(collections.OrderedDict),
    _sequence(list),
    _sequence(tuple),
    lambda rng, child: Point(child(), child()),
    lambda rng, child: Step(child(), child()),
]
EXOTIC = [
    *PLAIN,
    _mapping(lambda d: collections.defaultdict(list, d)),
    _mapping(collections.Counter),
    _mapping(collections.ChainMap),
    _mapping(collections.UserDict),
    _sequence(MyList),
    _sequence(collections.deque),
    lambda rng, child: Attrs(child(), child()),
    lambda rng, child: Flattenable(None, child()),
    lambda rng, child: tracked({"k": child(), "b": (child(), [child()])}),
]


def random_nest(seed, makers=EXOTIC, leaf=None, depth=3):
    rng = random.Random(seed)
    leaf = leaf or (lambda rng: rng.choice([rng.randrange(1000), "text", None, 1.5, b"b"]))

    def make(levels):
        if not levels or (levels < depth and rng.random() < 0.35):
            return leaf(rng)
        return rng.choice(makers)(rng, lambda: make(levels - 1))

    return make(depth)


def anatomy(nest):
    """Every type, key and leaf of a nest, in order, as something that `==` can compare."""
    if not tf.nest.is_nested(nest):
        return nest if not hasattr(nest, "shape") else id(nest)
    if isinstance(nest, collections.abc.Mapping):
        return type(nest), [(type(key), key, anatomy(nest[key])) for key in nest]
    if isinstance(nest, (Attrs, Flattenable)):
        return type(nest), [anatomy(getattr(nest, name)) for name in type(nest).__annotations__]
    return type(nest), [anatomy(child) for child in nest]


def outcome(function, *args, **kwargs):
    """What a call gives, or the built-in class of what it raises."""
    try:
        return anatomy(function(*args, **kwargs))
    except (TypeError, ValueError, KeyError) as error:
        return next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")


def deep(levels, wrap=lambda inner: [inner], leaf=0):
    for _ in range(levels):
        leaf = wrap(leaf)
    return leaf


def dense(leaf):
    """Any leaf as nested Python lists."""
    if isinstance(leaf, tf.SparseTensor):
        leaf = tf.sparse.to_dense(leaf)
    return leaf.to_list() if isinstance(leaf, tf.RaggedTensor) else np.asarray(leaf).tolist()


def assert_same(actual, expected):
    """Requires like nests with equal shapes and elements."""
    tf.nest.assert_same_structure(actual, expected)
    for found, wanted in zip(tf.nest.flatten(actual), tf.nest.flatten(expected)):
        assert dense(found) == dense(wanted)
        if isinstance(wanted, np.ndarray):
            assert tuple(found.shape) == wanted.shape


def run_python(*args, cwd=ROOT, env=None, **options):
    """Runs Python in a new process, where tfspecs is the one under test."""
    env = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env, **options)


def python_output(*args, **options):
    result = run_python(*args, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def aligned(values, dtype=np.float32):
    """An array on which TensorFlow would build a tensor without copying it."""
    values = np.asarray(values, dtype)
    block = np.zeros(values.nbytes + 64, np.uint8)
    start = -block.ctypes.data % 64
    array = block[start : start + values.nbytes].view(dtype).reshape(values.shape)
    array[...] = values
    return array
