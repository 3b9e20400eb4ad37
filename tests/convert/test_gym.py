import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import B, Point, S


@pytest.fixture(params=["gymnasium", "gym"])
def library(request):
    spaces = pytest.importorskip(f"{request.param}.spaces")
    return spaces, getattr(tfspecs, f"to_{request.param}_space")


def every_space(spaces):
    entries = {
        "z": spaces.Box(np.float32([0, -np.inf]), np.float32([1, np.inf])),
        "pixels": spaces.Box(0, 255, (2, 3), np.uint8),
        "choice": spaces.Discrete(3, start=-1),
        "pair": spaces.Tuple((spaces.MultiDiscrete([2, 5]), spaces.MultiBinary(3))),
    }
    if hasattr(spaces, "Text"):
        entries["text"] = spaces.Text(6, min_length=3, charset="aéz")
    return spaces.Dict(list(entries.items()))


def native(leaf):
    value = leaf.numpy()
    return value.decode() if isinstance(value, bytes) else value


def test_both_ways(library):
    spaces, back = library
    space = every_space(spaces)
    specs = tfspecs.to_tensor_spec(space)
    assert list(specs) == list(space.spaces) == list(back(specs).spaces)
    assert specs["choice"] == B([], tf.int64, -1, 1)
    assert specs["pair"] == (B([2], tf.int64, 0, [1, 4]), B([3], tf.int8, 0, 1))
    assert back(specs) == space
    space.seed(0)
    for seed in range(20):
        assert tfspecs.contains(space.sample(), specs)
        assert space.contains(tf.nest.map_structure(native, tfspecs.sample(specs, seed=seed)))


def test_specs_that_no_space_made(library):
    specs = Point(
        [S([2]), S([], tf.int16), S([2], tf.bool)], [B([], tf.int32, 1, 3), B([2], tf.int64, -3, 1)]
    )
    space = library[1](specs)
    again = tfspecs.to_tensor_spec(space)
    assert [leaf.dtype for leaf in tf.nest.flatten(again)] == [
        leaf.dtype for leaf in tf.nest.flatten(specs)
    ]
    assert again["y"] == tuple(specs.y)
    assert tfspecs.contains(space.sample()["y"], tuple(specs.y))


@pytest.mark.parametrize(
    "spec", [S([2, None]), tf.SparseTensorSpec([1]), S([2], tf.string), S([], tf.bfloat16)]
)
def test_what_no_space_expresses_is_refused_by_path(library, spec):
    with pytest.raises((TypeError, ValueError), match="a/0: "):
        library[1]({"a": [spec]})


def test_what_no_spec_expresses_is_refused_by_path():
    spaces = pytest.importorskip("gymnasium.spaces")
    with pytest.raises(TypeError, match="a/0: a OneOf space"):
        tfspecs.to_tensor_spec(spaces.Dict(a=spaces.Tuple([spaces.OneOf([spaces.Discrete(2)])])))


def test_a_text_space_survives_a_json_file(tmp_path):
    space = pytest.importorskip("gymnasium.spaces").Text(4, min_length=2, charset="ab")
    spec = tfspecs.to_tensor_spec(space)
    assert spec == S([], tf.string) == spec
    assert tf.function(lambda x: x, input_signature=[spec])("ab") == b"ab"
    tfspecs.save(spec, tmp_path / "a.json")
    assert tfspecs.to_gymnasium_space(tfspecs.load(tmp_path / "a.json")) == space


def test_bounds_in_the_wrong_order_reach_the_tensor_spec(library):
    box = library[0].Box(0, 1, (2,), np.float32)
    box.low[:] = 2
    assert tfspecs.to_tensor_spec(box) == B([2], tf.float32, 2, 1)
