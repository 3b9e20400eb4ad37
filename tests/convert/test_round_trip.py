"""Each conversion and its way back keep order, dtype and bounds."""

import random

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.formats.test_round_trip import REAL, random_bounded
from tests.support import HAS_AGENTS, B, S

#: For each conversion: the library it needs, and whether one of its specs takes an array.
CONVERSIONS = {
    "to_array_spec": ("numpy", lambda spec, array: tfspecs.contains(array, spec)),
    "to_dm_env_spec": ("dm_env", lambda spec, array: spec.validate(array) is not None),
    "to_gym_space": ("gym", lambda space, array: space.contains(array)),
    "to_gymnasium_space": ("gymnasium", lambda space, array: space.contains(array)),
    "to_torchrl_spec": (
        "torchrl",
        lambda spec, array: spec.is_in(pytest.importorskip("torch").tensor(array)),
    ),
}


def extremes(spec):
    """The least and the greatest array that `spec` allows."""
    widest = (-np.inf, np.inf) if spec.dtype.is_floating else (False, True)
    bounds = (spec.minimum, spec.maximum) if isinstance(spec, B) else widest
    return [np.full(spec.shape, bound, spec.dtype.as_numpy_dtype) for bound in bounds]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CONVERSIONS)
def test_random_specs_come_back_the_same(name):
    library, takes = CONVERSIONS[name]
    pytest.importorskip(library)
    dtypes, kept = [dtype for dtype in REAL if dtype != tf.bfloat16], 0
    if library == "torchrl":  # PyTorch cannot compare the wider unsigned integers.
        dtypes = [dtype for dtype in dtypes if not (dtype.is_unsigned and dtype.size > 1)]
    for seed in range(300):
        rng = random.Random(seed)
        spec, keys = random_bounded(rng, dtypes, sizes=(1, 2, 3)), rng.sample("abcz", 3)
        specs = {key: {"y": spec, "x": spec} for key in keys}
        try:
            theirs = getattr(tfspecs, name)(specs)
        except (TypeError, ValueError) as error:
            assert str(error).split(": ")[0].endswith(("/x", "/y")), (seed, spec)
            continue
        kept += 1
        back = tfspecs.to_tensor_spec(theirs)
        assert list(tfspecs.to_flat_dict(back)) == list(tfspecs.to_flat_dict(specs))
        leaf = back[keys[0]]["x"]
        assert (leaf.dtype, leaf.shape) == (spec.dtype, spec.shape), (seed, spec)
        for found, expected in zip(extremes(leaf), extremes(spec)):
            if name == "to_array_spec" and HAS_AGENTS and spec.dtype.is_floating:
                expected = np.nan_to_num(expected)  # TF-Agents' class keeps no infinity.
            assert found.tolist() == expected.tolist(), (seed, spec)
            assert takes(theirs[keys[0]]["x"], np.asarray(expected)), (seed, spec)
    assert kept > 200


@pytest.mark.parametrize("value", ["é", b"\xff"])
def test_a_string_array_keeps_its_string_type(value):
    specs = pytest.importorskip("dm_env.specs")
    original = specs.StringArray((2,), type(value), "words")
    as_tensor_spec = tfspecs.to_tensor_spec(original)
    assert as_tensor_spec == S([2], tf.string, "words")
    for given in (original, as_tensor_spec, tfspecs.to_tensor_spec(as_tensor_spec)):
        back = tfspecs.to_dm_env_spec(given)
        assert repr(back) == repr(original)
        assert back.validate([value, value]).tolist() == [value, value]
    assert tfspecs.contains(tfspecs.sample(as_tensor_spec), as_tensor_spec)


def test_a_text_space_becomes_a_string_array_of_str():
    pytest.importorskip("dm_env")
    space = pytest.importorskip("gymnasium.spaces").Text(3)
    assert tfspecs.to_dm_env_spec(space).validate("abc") == "abc"


def test_the_advice_for_a_value_works():
    values = {"a": np.zeros(2, np.float32)}
    with pytest.raises(TypeError, match="tfspecs.spec_of"):
        tfspecs.to_tensor_spec(values)
    assert tfspecs.to_tensor_spec(tfspecs.spec_of(values)) == {"a": S([2])}
