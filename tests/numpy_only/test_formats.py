import collections
import importlib.util
import json

import numpy as np
import pytest

from tfspecs import ArraySpec, BoundedArraySpec, Composite, load, save
from tfspecs.formats._file_formats import specs_from_json, specs_to_json

without_tensorflow = pytest.mark.skipif(
    bool(importlib.util.find_spec("tensorflow")), reason="TensorFlow is installed"
)
PolicyStep = collections.namedtuple("PolicyStep", "action state info")
SPECS = {
    "step": PolicyStep(BoundedArraySpec([], np.uint64, 1, 2**64 - 1, "action"), (), []),
    "pos": BoundedArraySpec([None, 2], np.float32, [-np.inf, 0.1], 7),
    1: Composite(flag=BoundedArraySpec([2], bool, [False, True], True)),
    None: [ArraySpec(None, object), ArraySpec([0], np.complex64)],
}


def with_leaf(leaf):
    return json.dumps({"format": "tfspecs", "version": 2, "specs": {"dict": [["a", leaf]]}})


def test_a_file_and_a_string_hold_the_same_text(tmp_path):
    save(SPECS, tmp_path / "a.json")
    text = specs_to_json(SPECS)
    assert (tmp_path / "a.json").read_text() == text
    assert repr(load(tmp_path / "a.json", array_specs=True)) == repr(SPECS)
    assert repr(specs_from_json(text)) == repr(SPECS)


def test_dm_env_specs_keep_their_bounds_and_their_kind_of_string():
    specs = pytest.importorskip("dm_env.specs")
    text = specs_to_json([specs.DiscreteArray(3), specs.StringArray([2], str)])
    choice, words = specs_from_json(text)
    assert choice == BoundedArraySpec([], np.int32, 0, 2) and words.string_type is str
    assert specs_to_json([choice, words]) == text


@pytest.mark.parametrize(
    ("leaf", "message"),
    [
        ({"sparse": {"dtype": "int8", "shape": [1]}}, "a sparse spec needs TensorFlow"),
        ({"ragged": {"dtype": "int8", "shape": [1, None], "ragged_rank": 1}}, "a ragged spec"),
        *(
            ({"tensor": {"dtype": name, "shape": []}}, f"'{name}' is not the name of a dtype")
            for name in ("floaty", "variant", "qint8", "half", "object", "datetime64", "void")
        ),
        ({"tensor": {"dtype": "int8", "shape": [], "minimum": 1, "maximum": 0}}, "the minimum 1"),
    ],
)
def test_what_no_array_spec_describes_is_refused_by_path(tmp_path, leaf, message):
    (tmp_path / "a.json").write_text(with_leaf(leaf))
    with pytest.raises(ValueError, match=f"a.json: at a: {message}"):
        load(tmp_path / "a.json", array_specs=True)


@pytest.mark.parametrize(
    ("text", "message"), [("", "line 1"), ("[" * 200_000, "depth")], ids=["empty", "deep"]
)
def test_bad_text(text, message):
    with pytest.raises(ValueError, match=message):
        specs_from_json(text)


def test_a_key_that_json_cannot_hold_is_refused_by_path():
    with pytest.raises(ValueError, match="at a: .*not 1.5"):
        specs_to_json({"a": {1.5: ArraySpec([], bool)}})


@without_tensorflow
def test_load_gives_array_specs_by_default(tmp_path):
    save(SPECS, tmp_path / "a.json")
    assert repr(load(tmp_path / "a.json")) == repr(SPECS)


@without_tensorflow
def test_pbtxt_says_that_it_needs_tensorflow(tmp_path):
    with pytest.raises(ImportError, match="pbtxt.* needs TensorFlow"):
        save(ArraySpec([], bool), tmp_path / "a.pbtxt")
    assert not list(tmp_path.iterdir())
    (tmp_path / "a.pbtxt").write_text("tuple_value {}")
    with pytest.raises(ImportError, match="pbtxt.* needs TensorFlow"):
        load(tmp_path / "a.pbtxt")


@pytest.mark.parametrize("start", ["// Arm\n", "/* Arm */ ", "# Arm\n", "spec = ", "```json\n"])
def test_text_before_json_is_refused_by_its_line(tmp_path, start):
    (tmp_path / "a.json").write_text("\n" + start + specs_to_json(ArraySpec([], bool)))
    with pytest.raises(ValueError, match="a.json: line 2: this is neither JSON"):
        load(tmp_path / "a.json", array_specs=True)
