"""`export` and `load_function`."""

import collections
import dataclasses
import enum
import json
import math
import os
import pathlib
import shutil
from typing import Literal, Optional

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import ROOT, B, Point, S, assert_same, python_output
from tfspecs import SpecError
from tfspecs.cli._main import main
from tfspecs.formats import _directories

EXPORTS = ROOT / "tests" / "data" / "exports"
VERSION1 = EXPORTS / "version1"
SPEC = {"a/b c": Point(B([2], tf.float32, -9, 9), S([], tf.string)), 1: S([]), "none": ()}


def item(*outer):
    point = Point(np.ones((*outer, 2), np.float32), np.full(outer, "b"))
    return {"a/b c": point, 1: np.full(outer, 2, np.float32), "none": ()}


def make():
    layer, bias = tf.keras.layers.Dense(2), tf.Variable([1.0, 2.0])
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["b"], [5]), 0)

    @tfspecs.function(SPEC)
    def act(x, greedy=False, *, scale=1.0):
        q = scale * layer(x["a/b c"].x) + bias + x[1][:, None]
        action = tf.argmax(q, 1) if greedy else q
        return {"out": Point(action, table.lookup(x["a/b c"].y)), 2: [None, q[q > -99], bias + 0]}

    return act


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    act, path = make(), tmp_path_factory.mktemp("export") / "new" / "policy"
    tfspecs.export(act, path)
    return act, path, tfspecs.load_function(path)


def assert_same_results(found, expected):
    assert tfspecs.structure(found) == tfspecs.structure(expected)
    for ours, theirs in zip(*map(tfspecs.structure(found).flatten, (found, expected))):
        assert ours is theirs or (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert ours is theirs or np.allclose(ours, theirs)


@pytest.mark.parametrize("outer", [(), (1,), (2,), (2, 2)])
def test_it_prunes_and_batches_as_the_original(exported, outer):
    act, _, loaded = exported
    x = {**item(*outer), "extra": object()}
    for others in ({}, {"greedy": True}, {"scale": 0.5}, {"greedy": True, "scale": 3}):
        assert_same_results(loaded(x, **others), act(x, **others))


def test_it_checks_as_the_original(exported):
    act, _, loaded = exported
    messages = []
    for call in (act, loaded):
        with pytest.raises(SpecError) as caught:
            call({**item(2), 1: np.ones(3)})
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
    with pytest.raises(ValueError, match="not exported .* greedy='yes'.* has: .*greedy=True"):
        loaded(item(), "yes")


def test_load_and_show_give_the_specs(exported, capsys):
    assert tfspecs.load(exported[1]) == SPEC
    assert main(["show", str(exported[1])]) == 0
    assert "[-9" in capsys.readouterr().out


def test_it_runs_without_tfspecs(exported):
    act, path, _ = exported
    output = python_output("-c", """
import collections, json, sys
sys.modules["tfspecs"] = None
import tensorflow as tf
model, Point = tf.saved_model.load("policy"), collections.namedtuple("Point", "x y")
pos, word, two = tf.ones([1, 2]), tf.constant(["b"]), tf.constant([2.0])
x = {"a/b c": Point(pos, word), "1": two, "none": ()}
named = {"a/b_c/x": pos, "a/b_c/y": word, "1": two}
results = [model(x)["out"].x, model(x, True)["out"].x, model(x, scale=0.5)["out"].x]
results += [model.signatures[key](**named)["out/x"] for key in ("serving_default", "greedy_True")]
print(json.dumps([result.numpy().tolist() for result in results]))
""", cwd=path.parent)  # fmt: skip
    calls = ({}, {"greedy": True}, {"scale": 0.5}, {}, {"greedy": True})
    for found, others in zip(json.loads(output), calls):
        np.testing.assert_allclose(found, act(item(1), **others)["out"].x, rtol=1e-5)


class Mode(enum.Enum):
    ADD, SUBTRACT = 1, -1


class Policy(tf.Module):
    def __init__(self):
        self.calls = tf.Variable(0.0)

    @tfspecs.function(S([2]), S([]), jit_compile=True)
    def __call__(self, x, gain=2.0, mode=Mode.ADD):
        self.calls.assign_add(1.0)
        return mode.value * x * gain + self.calls


def test_a_method_with_state_and_a_scalar_argument(tmp_path):
    policy, x = Policy(), np.float32([[1, 2], [3, 4], [5, 6]])
    policy(x)
    tfspecs.export(policy, tmp_path)
    loaded = tfspecs.load_function(str(tmp_path))
    for args in ((x,), (x[0], 3.0), (x[None], 3.0, Mode.SUBTRACT), (x, 1.0, Mode.ADD)):
        assert_same(loaded(*args), policy(*args))
    assert list(tfspecs.load(tmp_path)) == ["x", "gain"]
    plain = tf.saved_model.load(str(tmp_path))
    assert_same(plain(x, 3.0), 3 * x + 2)
    assert_same(plain.signatures["scalar_gain"](x=x, gain=tf.constant(3.0))["output"], 3 * x + 3)


def test_a_signature_for_each_call_that_the_body_takes(tmp_path):
    @tfspecs.function(S([2]), S([]), S([]), S([]), shared=["gain"])
    def act(x, gain, offset, t):
        return tf.concat([x * gain, offset[:, None]], 1) + tf.reshape(t, [-1, 1])

    tfspecs.export(act, tmp_path)
    signatures = tf.saved_model.load(str(tmp_path)).signatures
    assert set(signatures) == {"serving_default", "scalar_t"}
    ones = {"x": tf.ones([3, 2]), "offset": tf.fill([3], 2.0), "t": tf.ones(3)}
    result = signatures["serving_default"](gain=tf.constant(2.0), **ones)
    assert_same(result["output"], tf.fill([3, 3], 3.0))
    with pytest.raises(ValueError, match="offset, t unbatched beside a batch. Pass a batch"):
        tfspecs.load_function(tmp_path)(ones["x"], 2.0, 1.0, 1.0)


FLOAT_BODIES = {
    "arithmetic": lambda x, gamma=0.5: x / (1 - gamma) + abs(-gamma) ** 2 * x,
    "a condition": lambda x, gamma=0.5: x if gamma < 0.99999999 else gamma * x,
    "a chosen number": lambda x, gamma=0.5: x / (1 - (0.9999 if gamma > 0.3 else gamma)),
    "its class": lambda x, gamma=0.5: tf.maximum(x * 0, gamma) if isinstance(gamma, float) else x,
}


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64])
@pytest.mark.parametrize("body", FLOAT_BODIES)
def test_any_float_gives_what_the_original_gives(tmp_path, body, dtype):
    act = tfspecs.function(S([], dtype))(FLOAT_BODIES[body])
    tfspecs.export(act, tmp_path)
    loaded, plain = tfspecs.load_function(tmp_path), tf.saved_model.load(str(tmp_path))
    x = tf.constant([3], dtype)
    for gamma in (0.1, 0.9999, 0.999999985, 0.999999995):
        for call in (loaded, plain):
            np.testing.assert_allclose(call(x, gamma), act(x, gamma), rtol=dtype.size * 1e-7)


@pytest.mark.parametrize("use", [math.sqrt, {4.0: 2}.get, lambda scale: len(f"{scale}")])
def test_a_float_that_python_needs_has_only_its_called_values(tmp_path, use):
    act = tfspecs.function(S([]))(lambda x, scale: x * (use(scale) or 1))
    expected = act(1.0, 4.0)
    tfspecs.export(act, tmp_path)
    loaded = tfspecs.load_function(tmp_path)
    assert loaded(1.0, 4.0) == expected
    with pytest.raises(ValueError, match="not exported for this call, with scale=9.0"):
        loaded(1.0, 9.0)


def in_python(x):
    return tf.ensure_shape(tf.numpy_function(np.abs, [x], x.dtype), x.shape)


PYTHON_CALLS = {
    "numpy_function": in_python,
    "py_function": lambda x: tf.py_function(tf.abs, [x], x.dtype),
    "stateless": lambda x: tf.numpy_function(np.abs, [x], x.dtype, stateful=False),
    "nested": lambda x: tf.function(lambda y: tf.function(in_python)(y))(x),
    "branch": lambda x: tf.cond(x[0] > 0, lambda: x, lambda: in_python(x)),
    "loop": lambda x: tf.map_fn(in_python, x),
    "dataset": lambda x: tf.data.Dataset.from_tensors(x).map(in_python).get_single_element(),
    "Python branch": lambda x, debug=False: in_python(x) if debug else x,
}


@pytest.mark.parametrize("body", PYTHON_CALLS)
def test_a_call_of_python_is_refused(tmp_path, body):
    act = tfspecs.function(S([]))(PYTHON_CALLS[body])
    with pytest.raises(ValueError, match=r"cannot export .* calls tf.(num)?py_function .*PyFunc"):
        tfspecs.export(act, tmp_path / "policy")
    assert not os.listdir(tmp_path)


def test_a_call_of_python_is_neither_saved_nor_run(tmp_path):
    with pytest.raises(ValueError, match="cannot save in_python.*tf.numpy_function"):
        tf.saved_model.save(tfspecs.function(S([]))(in_python), str(tmp_path))
    loaded = tfspecs.load_function(EXPORTS / "version1_callback")
    assert_same(loaded(tf.ones(2)), tf.ones(2))
    with pytest.raises(ValueError, match="cannot run the export .*tf.numpy_function"):
        loaded(tf.ones(2), python=True)


def test_arguments_without_defaults(tmp_path):
    act = tfspecs.function(S([]))(lambda x, epsilon, n: n * x + epsilon if n in (1, 2) else x[0, 0])
    with pytest.raises(TypeError, match="call the function once"):
        tfspecs.export(tfspecs.function(S([]))(lambda x, mode: {"a": x}[mode]), tmp_path)
    act(1.0, 0.5, 2)
    tfspecs.export(act, tmp_path)
    assert tfspecs.load_function(tmp_path)(np.float32([1, 2]), 0.25, n=2)[1] == 4.25
    serve = tf.saved_model.load(str(tmp_path)).signatures["serving_default"]
    assert serve(x=tf.ones([1]), epsilon=tf.constant(1.0))["output"] == 3


@pytest.mark.parametrize("annotation", [Optional[float], "float | None"])
def test_a_bool_without_a_default_and_an_optional_float(tmp_path, annotation):
    def act(x, greedy, scale: annotation = None):
        return (-x if greedy else x) * (1.0 if scale is None else scale)

    tfspecs.export(tfspecs.function(S([]))(act), tmp_path)
    loaded = tfspecs.load_function(tmp_path)
    assert [loaded(1.0, True), loaded(1.0, False, 2.0), loaded(1.0, True, 3)] == [-1, 2, -3]


@pytest.mark.parametrize(
    "annotation", [Literal["a", "b|c"], "Literal['a', 'b|c']", "t.Union[t.Literal['b|c'], None]"]
)
def test_each_value_of_a_literal(tmp_path, annotation):
    def act(x, mode: annotation = "a"):
        return x * len(mode)

    tfspecs.export(tfspecs.function(S([]))(act), tmp_path)
    assert tfspecs.load_function(tmp_path)(1.0, "b|c") == 3


def test_values_that_print_alike_keep_their_own_traces(tmp_path):
    @dataclasses.dataclass(frozen=True)
    class Options:
        n: int = dataclasses.field(repr=False, compare=False)

    act = tfspecs.function(S([]))(lambda x, options=Options(1): x * options.n)
    assert [act(1.0, Options(2)), act(1.0, Options(3))] == [2, 3]
    tfspecs.export(act, tmp_path)
    loaded = tfspecs.load_function(tmp_path)
    assert [loaded(1.0, Options(n)) for n in (1, 2, 3)] == [1, 2, 3]
    with pytest.raises(ValueError, match=r"not exported .*n=4"):
        loaded(1.0, Options(4))


def test_sparse_and_ragged_leaves(tmp_path):
    specs = collections.OrderedDict(
        {
            "z": tf.SparseTensorSpec([3]),
            "a": tf.RaggedTensorSpec([None], ragged_rank=0),
            "b/": S([]),
        }
    )
    tfspecs.export(tfspecs.function(specs)(lambda x: x), tmp_path)
    loaded = tfspecs.load_function(tmp_path)
    for outer in ((), (2,)):
        values = tfspecs.sample(specs, outer, seed=0)
        assert_same(loaded(values), values)


def times(factor):
    return tfspecs.function(S([]))(lambda x: factor * x)


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("can_exchange", [True, False])
def test_an_export_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(_directories, "_exchange", lambda *paths: False)
    path = shutil.copytree(VERSION1, tmp_path / "policy")
    before = contents(tmp_path)

    def interrupt(descriptor):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "fsync", interrupt)
        tfspecs.export(times(3), path)
    assert contents(tmp_path) == before
    tfspecs.export(times(3), path)
    assert tfspecs.load_function(path)(1.0) == 3 and os.listdir(tmp_path) == ["policy"]


def test_nothing_else_is_replaced(tmp_path):
    (shutil.copytree(VERSION1, tmp_path / "policy") / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    for path in (tmp_path, tmp_path / "policy", tmp_path / "policy" / "notes.txt"):
        with pytest.raises(FileExistsError):
            tfspecs.export(times(2), path)
    with pytest.raises(TypeError, match="tfspecs.function"):
        tfspecs.export(lambda x: x, tmp_path / "other")
    with pytest.raises(ValueError, match=r"cannot export .*\(1, 2\)"):
        tfspecs.export(tfspecs.function({(1, 2): S([])})(lambda x: x), tmp_path / "other")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("kind", ["model", "saved over", "variables/notes", "assets/notes"])
def test_what_tfspecs_did_not_write_is_not_replaced(tmp_path, kind):
    path = tmp_path / "policy"
    if kind != "model":
        shutil.copytree(VERSION1, path)
    if "/" in kind:
        (path / kind).parent.mkdir(exist_ok=True)
        (path / kind).write_text("mine")
    else:
        tf.saved_model.save(tf.Module(), str(path))
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=f"holds {kind if '/' in kind else 'saved_model.pb'}"):
        tfspecs.export(times(2), path)
    assert contents(tmp_path) == before


def test_an_export_with_assets_is_replaced(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\n")
    words = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(words, -1)
    for _ in range(2):
        tfspecs.export(tfspecs.function(S([], tf.string))(lambda x: table[x]), tmp_path / "policy")
    assert tfspecs.load_function(tmp_path / "policy")("b") == 1


def test_version_1_takes_the_calls_that_it_took():
    act, x = tfspecs.load_function(EXPORTS / "version1_arguments"), np.float32([[1, -1], [3, 4]])
    first = np.float32([[1.5, -1.5, 1.5], [3.5, 8.5, 1.5]])
    assert_same(act(x, x[0], 0.5, 3), {"first": first, "positive": np.float32([1, 3, 4])})
    assert_same(act(x[None], x[0], 0.5, 3)["first"], first[None])
    assert_same(act(x, x, x[0], 3, scale=2.0)["first"], np.float32([[3, -3, 3], [5, 15, 5]]))
    one = {"first": np.float32([1.5, -1.5, 3.5]), "positive": np.float32([1])}
    assert_same(act(x[0], x[1], 0.5, 3), one)


def test_version_2_opens():
    returns, rewards = tfspecs.load_function(EXPORTS / "version2"), np.float32([1, 2])
    assert_same(returns(rewards, 2.0), np.float32([2, 6]))
    assert_same(returns(rewards[None], 2.0, gamma=0.9999), np.float32([[20_000, 60_000]]))


def test_version_1_opens():
    act = tfspecs.load_function(VERSION1)
    assert [act({"x": 1.0}), act({"x": np.float32([1])}, negate=True)] == [2, -2]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("function.json", lambda data: data[:50], "function.json: line"),
        ("function.json", lambda data: data.replace(b'n": 1', b'n": 3'), "upgrade tfspecs"),
        ("function.json", lambda data: data.replace(b'"*"', b'"L(*,*)"'), "the same traces"),
        ("argument_specs.json", lambda data: b"", "argument_specs.json: .*empty"),
        ("saved_model.pb", lambda data: data[:99], "policy: TensorFlow cannot load it"),
        ("variables/variables.index", lambda data: data[:9], "policy: TensorFlow cannot load it"),
    ],
)
def test_a_damaged_export(tmp_path, name, change, message):
    file = pathlib.Path(shutil.copytree(VERSION1, tmp_path / "policy"), name)
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(ValueError, match=message):
        tfspecs.load_function(tmp_path / "policy")


def test_another_kind_of_directory(tmp_path):
    with pytest.raises(FileNotFoundError, match="no saved_model.pb"):
        tfspecs.load_function(tmp_path)
    tf.saved_model.save(tf.Module(), str(tmp_path))
    with pytest.raises(ValueError, match="tf.saved_model.load"):
        tfspecs.load_function(tmp_path)
