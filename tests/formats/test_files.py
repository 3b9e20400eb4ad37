import collections
import os
import pathlib
import random
import re

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import (
    SHARED,
    Attrs,
    B,
    Point,
    S,
    deep,
    needs_agents,
    needs_shared,
    python_output,
)
from tfspecs import Composite, LazyStack, load, save

LEAVES = {
    "named": S([None, 2], tf.float16, 'a "name"\n'),
    "any rank": S(None, tf.string),
    "é/": B([2], tf.float32, [-np.inf, 0.1], np.finfo(np.float32).max),
    "": B([], tf.uint64, 1, 2**64 - 1),
    "half": B([1, 2], tf.bfloat16, [[-1.5, 0]], np.inf),
    "bool": B([2], tf.bool, [False, True], True),
    "sparse": tf.SparseTensorSpec([None, 3], tf.int8),
    "ragged": tf.RaggedTensorSpec([2, None], tf.float64, 1, tf.int32),
}
SPECS = dict(sorted({**LEAVES, "containers": Point([(), {}, []], (S([]),))}.items()))
JSON_ONLY = {
    "ordered": collections.OrderedDict(z=S([]), a=Composite(b={})),
    1: LazyStack([{"a": S([1])}, {"a": S([2])}]),
    "1": B([0, 2], tf.int32, np.zeros((0, 2)), 1),
    None: B([], tf.float64, 0.1, 1.7976931348623157e308),
}


def exact(specs):
    """Everything about a nest of specs; their own `==` is approximate and ignores names."""
    found = tfspecs.structure(specs)
    return str(found), [
        (
            type(leaf),
            repr(leaf),
            [np.asarray(getattr(leaf, b, 0)).tobytes() for b in ("minimum", "maximum")],
        )
        for leaf in found.flatten(specs)
    ]


@pytest.mark.parametrize(
    ("name", "specs"), [("a.json", SPECS), ("a.PBTXT", SPECS), ("a.json", JSON_ONLY)]
)
def test_round_trip(tmp_path, name, specs):
    save(specs, tmp_path / name)
    assert exact(load(str(tmp_path / name))) == exact(specs)
    assert os.listdir(tmp_path) == [name]


def test_a_limit_typed_as_it_prints(tmp_path):
    leaf = '{"dtype": "float32", "shape": [], "minimum": 0, "maximum": 3.4028235e38}'
    (tmp_path / "a").write_text(in_json(f'{{"tensor": {leaf}}}'))
    assert load(tmp_path / "a")["a"].maximum == tf.float32.max


def test_a_version_1_file_keeps_opening():
    assert exact(load(pathlib.Path(__file__).with_name("version1.json"))) == exact(
        [SPECS, JSON_ONLY]
    )


@pytest.mark.parametrize(
    ("name", "specs", "message"),
    [
        ("a.pbtxt", {"a": {1: S([])}}, "at a: pbtxt holds only string keys"),
        ("a.pbtxt", {"a": LazyStack([])}, "at a: pbtxt cannot hold a LazyStack"),
        ("a.json", {"a": [Attrs(S([]), ())]}, "at a/0: .*cannot hold a Attrs"),
        ("a.json", deep(101, leaf=S([])), "depth limit is 100"),
        ("a.pbtxt", deep(31, leaf=S([])), "depth limit is 30"),
        ("a.json", {"a": 1.0}, "a: expected a spec"),
        ("a.yaml", S([]), "extension"),
    ],
)
def test_a_refused_save_leaves_the_old_file(tmp_path, name, specs, message):
    (tmp_path / name).write_text("old")
    with pytest.raises((ValueError, TypeError), match=message):
        save(specs, tmp_path / name)
    assert (tmp_path / name).read_text() == "old" and os.listdir(tmp_path) == [name]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a.json").write_text("old")
    output = python_output("-c", """
import resource, signal, tensorflow as tf, tfspecs
save = tfspecs.save
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
try:
    save([tf.TensorSpec([])] * 100, "a.json")
except OSError:
    print("refused")
""", cwd=tmp_path)  # fmt: skip
    assert (output, os.listdir(tmp_path), (tmp_path / "a.json").read_text()) == (
        "refused\n",
        ["a.json"],
        "old",
    )


@pytest.mark.parametrize(("name", "levels", "key"), [("a.json", 100, 0), ("a.pbtxt", 30, "k")])
def test_the_deepest_file(tmp_path, name, levels, key):
    specs = deep(levels, lambda inner: {key: inner}, LEAVES["ragged"])
    save(specs, tmp_path / name)
    assert load(tmp_path / name) == specs


@pytest.mark.parametrize("name", ["a.json", "a.pbtxt"])
def test_cut_and_damaged_files(tmp_path, name):
    file, rng = tmp_path / name, random.Random(0)
    save(SPECS, file)
    text = file.read_text().rstrip()
    for size in rng.sample(range(len(text)), 150):
        file.write_text(text[:size])
        with pytest.raises(ValueError, match=re.escape(str(file)) + r": line \d+"):
            load(file)
    for place in rng.sample(range(len(text)), 300):
        file.write_text(text[:place] + rng.choice('{}[]"-9x\\ ') + text[place + 1 :])
        try:
            load(file)
        except ValueError as error:
            assert str(file) in str(error)


def in_json(specs):
    return f'{{"format": "tfspecs", "version": 1, "specs": {{"dict": {{"a": {specs}}}}}}}'


HUGE_BOUND = "dtype: DT_FLOAT tensor_shape { dim { size: 99999999999 } } float_val: 0"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": "tfspecs", "version": 3, "specs": 0}', "version is 3"),
        ('{"a": 1}', "not a spec file"),
        (in_json('{"tensor": {"dtype": "floaty", "shape": []}}'), "at a: 'floaty'"),
        (in_json('{"tensor": {"dtype": "int8", "shape": [-1]}}'), "at a: -1"),
        (in_json('{"tensor": {"dtype": "int8", "shape": [], "max": 1}}'), "'max' is not a known"),
        (
            in_json('{"tensor": {"dtype": "int8", "shape": [], "minimum": 0, "maximum": 300}}'),
            "300",
        ),
        (
            in_json('{"dict": {"b": {"list": []}, "b": {"list": []}}}'),
            "at a: the key 'b' is repeated",
        ),
        (in_json('{"namedtuple": "A", "fields": {"x=print(1)": {"list": []}}}'), "cannot name"),
        ("[" * 200_000, "depth limit"),
        ("list_value { values { " * 200_000, "depth limit"),
        (f"bounded_tensor_spec_value {{ dtype: DT_FLOAT minimum {{ {HUGE_BOUND} }} }}", "limit"),
        (
            'type_spec_value { type_spec_class: 12 type_spec_class_name: "os.system" }',
            "not a dense",
        ),
        ('list_value { values { string_value: "x" } }', "at 0: a string_value is not a spec"),
        (" " * (64 * 2**20 + 1), "size limit"),
    ],
    ids=range(14),
)
def test_bad_files(tmp_path, text, message):
    (tmp_path / "bad").write_text(text)
    with pytest.raises(ValueError, match=f"bad: .*{message}"):
        load(tmp_path / "bad")


@needs_shared
@pytest.mark.parametrize("name", ["cartpole", "dice", "rt1"])
def test_real_files(tmp_path, name):
    source = SHARED / "policy_specs" / f"{name}.pbtxt"
    specs = load(source)
    assert specs["collect_data_spec"].discount == B([], tf.float32, 0, 1, "discount")
    for encoding in ("utf-8-sig", "utf-16"):
        text = source.read_text().replace("\n", "\r\n")
        (tmp_path / "policy_specs.pbtxt").write_bytes(text.encode(encoding))
        assert exact(load(tmp_path)) == exact(specs)


def test_load_without_tf_agents(tmp_path):
    step = collections.namedtuple("PolicyStep", "action state info")(S([]), (), ())
    save([step], tmp_path / "a.pbtxt")
    code = "import sys, tfspecs; sys.modules['tf_agents'] = None; print(tfspecs.load('a.pbtxt'))"
    assert python_output("-c", code, cwd=tmp_path).startswith("[PolicyStep(action=TensorSpec(")


@needs_agents
def test_tf_agents_reads_ours_and_we_read_its(tmp_path):
    from tf_agents.specs import tensor_spec
    from tf_agents.trajectories import time_step

    specs, file = time_step.time_step_spec(SPECS), str(tmp_path / "a.pbtxt")
    tensor_spec.to_pbtxt_file(file, specs)
    assert exact(load(file)) == exact(specs) and type(load(file)) is time_step.TimeStep
    save(specs, file)
    assert exact(tf.nest.flatten(tensor_spec.from_pbtxt_file(file))) == exact(
        tf.nest.flatten(specs)
    )


@pytest.mark.parametrize("name", ["a.json", "a.pbtxt"])
def test_array_specs_make_the_same_file_as_tensor_specs(tmp_path, name):
    file = tmp_path / name
    dense = {key: leaf for key, leaf in LEAVES.items() if key not in ("sparse", "ragged")}
    save(dense, file)
    text, arrays = file.read_text(), load(file, array_specs=True)
    assert all(isinstance(leaf, tfspecs.ArraySpec) for leaf in arrays.values())
    save(arrays, file)
    assert file.read_text() == text
    save(LEAVES, file)
    with pytest.raises(ValueError, match="at (sparse|ragged): .* needs TensorFlow"):
        load(file, array_specs=True)


def test_bounds_that_only_tensorflow_takes_are_kept(tmp_path):
    specs = [B([], tf.float32, np.nan, 1), B([], tf.int32, 2, 1), B([1], tf.int32, [0, 1], 2)]
    save(specs, tmp_path / "a.json")
    assert exact(load(tmp_path / "a.json")) == exact(specs)


@needs_agents
def test_array_specs_come_in_tf_agents_classes_once_it_is_imported(tmp_path):
    from tf_agents.trajectories import time_step

    save(time_step.time_step_spec(S([1])), tmp_path / "a.json")
    assert type(load(tmp_path / "a.json", array_specs=True)) is time_step.TimeStep
