"""Spaces whose values are not plain arrays, for the tests with and without TensorFlow."""

import copy

import numpy as np
import pytest

import tfspecs

spaces = pytest.importorskip("gymnasium.spaces")


class Choice(spaces.Space):
    def __init__(self, *options):
        super().__init__()
        self.options = options

    def sample(self, mask=None):
        return self.options[self.np_random.integers(len(self.options))]

    def contains(self, value):
        return value in self.options


class Bag(Choice):
    """Any set of the options."""

    def sample(self, mask=None):
        return {option for option in self.options if self.np_random.random() < 0.5}

    def contains(self, value):
        return value <= set(self.options)


tfspecs.register_space(
    Choice,
    lambda space: tfspecs.BoundedArraySpec([], np.int32, 0, len(space.options) - 1),
    lambda value, space: space.options.index(value),
    lambda index, space: space.options[index],
)
tfspecs.register_space(
    Bag,
    lambda space: {"size": spaces.Discrete(9), "items": spaces.Sequence(Choice(*space.options))},
    lambda value, space: {"size": len(value), "items": tuple(value)},
    lambda encoded, space: set(encoded["items"]),
)

POINT = spaces.Box(np.float32([0, -1]), np.float32([1, 5]))
KIND = spaces.Discrete(3, start=1)
# Up to Gymnasium 1.3, a Graph samples a Discrete as if it started at 0.
LABEL = spaces.Discrete(3)
ITEMS = [
    POINT,
    KIND,
    spaces.Box(0, 1, ()),
    spaces.MultiBinary(2),
    spaces.MultiDiscrete([2, 9]),
    spaces.Text(3),
    Choice("a", "b"),
    spaces.Tuple([KIND, KIND]),
    spaces.Dict(z=POINT, a=spaces.Tuple([KIND, spaces.Text(2), Choice(2, 1, 0)])),
]
VARIABLE = [
    *(spaces.Sequence(item, stack=stack) for item in ITEMS for stack in (False, True)),
    spaces.Graph(POINT, LABEL),
    spaces.Graph(LABEL, POINT),
    spaces.Graph(POINT, None),
    spaces.Sequence(spaces.Sequence(spaces.Sequence(POINT, stack=True))),
    spaces.Sequence(spaces.Dict(kind=KIND, path=spaces.Sequence(POINT))),
    spaces.Sequence(spaces.Graph(POINT, LABEL)),
    spaces.Dict(b=Bag("x", "y", "z"), a=POINT, c=Choice(2, 1, 0)),
]


def samples(space, count):
    space = copy.deepcopy(space)
    space.seed(0)
    return [space.sample() for _ in range(count)]


def assert_same(found, wanted):
    assert type(found) is type(wanted)
    if isinstance(wanted, dict):
        assert list(found) == list(wanted)
        found, wanted = tuple(found.values()), tuple(wanted.values())
    if isinstance(wanted, tuple):
        assert len(found) == len(wanted)
        for pair in zip(found, wanted):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(found, wanted, strict=True)
