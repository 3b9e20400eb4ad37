import gc
import json
import weakref

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import B, Point, S, assert_same, python_output
from tfspecs import SpecError
from tfspecs._tensorflow import private

SPEC = {"obs": {"pos": B([2], tf.float32, -9, 9), "n m": S([], tf.int64)}, "none": ()}


def item(*outer):
    return {"obs": {"n m": np.full(outer, 2), "pos": np.ones((*outer, 2), np.float32)}, "none": ()}


def make(jit_compile=False):
    weight, traces = tf.Variable(1.0), []

    @tfspecs.function(SPEC, jit_compile=jit_compile)
    def act(x):
        """Acts."""
        traces.append(x)
        total = tf.reduce_sum(x["obs"]["pos"], 1) * weight
        if tf.reduce_all(total > 100):  # AutoGraph converts the user's code.
            total = -total
        return {"out": Point(total, x["obs"]["n m"]), "fixed": tf.ones([1])}

    return act, weight, traces


@pytest.mark.parametrize("jit_compile", [False, True])
def test_one_trace_serves_every_call(jit_compile):
    act, weight, traces = make(jit_compile)
    assert (act.__name__, act.__doc__) == ("act", "Acts.")
    assert_same(act(item(3))["out"], Point(np.full(3, 2), np.full(3, 2)))
    assert_same(act(item()), {"out": Point(np.array(2), np.array(2)), "fixed": np.ones(1)})
    assert act(x={**item(1), "extra": object()})["out"].x.shape == (1,)
    assert act({"none": (), "obs": {"pos": tf.ones(2), "n m": 7}})["out"].y == 7
    weight.assign(100.0)
    assert act(tf.nest.map_structure(tf.Variable, item(5)))["out"].x[0] == -200
    assert len(traces) == 1 and traces[0]["obs"]["pos"].shape.as_list() == [None, 2]


def test_running_eagerly_for_debugging(request):
    request.addfinalizer(lambda: tf.config.run_functions_eagerly(False))
    tf.config.run_functions_eagerly(True)
    act, _, traces = make()
    assert [act(item(*outer))["out"].x.shape for outer in ((), (3,))] == [(), (3,)]
    assert traces[1]["obs"]["pos"].numpy().shape == (3, 2)


def test_the_public_fallback_gives_the_same(monkeypatch):
    for probed in ("call_function", "context", "convert_code"):
        monkeypatch.setattr(private, probed, None)
    assert make()[0](item(2))["out"].x.numpy().tolist() == [2, 2]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (tfspecs.set_in(item(), "obs/pos", np.ones(2)), "obs/pos +dtype"),
        (tfspecs.set_in(item(2), "obs/n m", np.ones(3, int)), "outer"),
        (tfspecs.rename(item(), "obs/pos", "obs/position"), "renamed"),
        (tfspecs.set_in(item(2, 3), "obs/n m", np.ones(2, int)), "outer"),
    ],
)
def test_bad_arguments(bad, message):
    act = make()[0]
    for call in (act, tf.function(act)):
        with pytest.raises(SpecError, match=rf"act\(\): (.|\n)*{message}"):
            call(bad)


def test_inside_a_function_and_under_a_tape():
    act, weight, _ = make()
    outer = tf.function(lambda x: act(x)["out"].x, [tfspecs.add_outer_dims(SPEC, [None])])
    assert outer(item(3)).shape == (3,) and tf.function(lambda x: act(x))(item())["out"].x == 2
    for call in (outer, lambda x: act(x)["out"].x):
        x = tf.nest.map_structure(tf.constant, item(3))
        with tf.GradientTape() as tape:
            tape.watch(x["obs"]["pos"])
            result = call(x)
        by_weight, by_input = tape.gradient(result, [weight, x["obs"]["pos"]])
        assert by_weight == 6 and np.all(by_input == 1)


class Policy(tf.Module):
    def __init__(self, bias):
        self.bias, self.calls = tf.Variable(bias), None

    @tfspecs.function(S([2]), S([]))
    def act(self, position, gain=2.0):
        if self.calls is None:
            self.calls = tf.Variable(0)
        self.calls.assign_add(1)
        return position[:, 0] * gain + self.bias


def test_methods_and_several_arguments():
    first, second, x = Policy(0.0), Policy(10.0), np.ones(2, np.float32)
    assert [first.act(x), second.act(gain=3.0, position=x), Policy.act(first, x, 1.0)] == [2, 13, 1]
    assert (first.calls, second.calls, Policy(1.0).act(x)) == (2, 1, 3)
    with pytest.raises(SpecError, match="position +outer(.|\n)*gain has 3"):
        first.act(np.ones((4, 2), np.float32), np.ones(3, np.float32))
    with pytest.raises(TypeError):
        first.act(x, 1.0, 2.0)
    reference = weakref.ref(first)
    del first
    gc.collect()
    assert reference() is None


def test_sparse_ragged_and_text():
    specs = [tf.SparseTensorSpec([3]), tf.RaggedTensorSpec([None], ragged_rank=0), S([], tf.string)]
    same = tfspecs.function(specs)(lambda x: [*x, None])
    for outer in ((), (2,)):
        values = tfspecs.sample(specs, outer, seed=0)
        *result, nothing = same([*values[:2], np.asarray(values[2]).astype(str)])
        assert_same(result, values)
        assert nothing is None


def test_a_function_stays_one_when_a_class_names_it():
    double = tfspecs.function(S([]))(lambda x: 2 * x)
    type("Holder", (), {"function": double})
    assert double(1.0) == 2


def test_misuse():
    with pytest.raises(TypeError, match="needs specs"):
        tfspecs.function(lambda x: x)
    with pytest.raises(TypeError, match="one spec for each argument"):
        tfspecs.function(S([]), S([]))(lambda x: x)(1.0)
    with pytest.raises(ValueError, match="a: a spec needs a rank"):
        tfspecs.function({"a": S(None)})


def test_a_saved_model_loads_without_tfspecs(tmp_path):
    policy = Policy(1.0)
    tf.saved_model.save(make()[0], str(tmp_path / "function"))
    tf.saved_model.save(policy, str(tmp_path / "module"), policy.act.get_concrete_function())
    output = python_output("-c", """
import json, sys
import tensorflow as tf
sys.modules["tfspecs"] = None
function, module = tf.saved_model.load("function"), tf.saved_model.load("module")
pos, n = tf.ones([3, 2]), tf.ones([3], tf.int64)
named = function.signatures["serving_default"](**{"obs/pos": pos, "obs/n_m": n})
print(json.dumps([
    {name: value.numpy().tolist() for name, value in named.items()},
    function({"obs": {"pos": pos, "n m": n}, "none": ()})["out"].x.numpy().tolist(),
    module.act(pos, tf.ones(3)).numpy().tolist(),
    list(module.signatures["serving_default"](position=pos, gain=tf.ones(3))),
]))
""", cwd=tmp_path)  # fmt: skip
    named = {"out/x": [2] * 3, "out/y": [1] * 3, "fixed": [1]}
    assert json.loads(output) == [named, [2] * 3, [2] * 3, ["output"]]


def hits(x):
    return tf.reduce_sum(tf.cast(x > 0, tf.int32))


SIZED_BY_DATA = {
    "boolean_mask": lambda x: tf.boolean_mask(x, x > 0),
    "where": lambda x: tf.where(x > 0)[:, 1],
    "unique": lambda x: tf.unique(tf.reshape(x, [-1])).y[1:],
    "range": lambda x: tf.range(hits(x)),
    "slice": lambda x: x[0, : hits(x)],
    "repeat": lambda x: tf.repeat(x[:, 0], hits(x)),
    "nested": lambda x: tf.function(lambda y: y[y > 0])(x) * 2,
    "cond": lambda x: tf.cond(x[0, 0] > 1, lambda: x[x > 0], lambda: 2 * x[x > 0]),
}


@pytest.mark.parametrize("name", SIZED_BY_DATA)
def test_a_rank_never_depends_on_the_data(name):
    call = tfspecs.function(S([3]))(lambda x: (SIZED_BY_DATA[name](x), x))
    for count in (1, 0, 2):
        x = np.float32([0, 0, 0]) if not count else np.float32([0, 1, 2 * (count - 1)])
        assert [part.shape for part in call(x)] == [(count,), (3,)]


def test_the_batch_is_found_beside_sizes_that_vary():
    @tfspecs.function(S([None]))
    def call(x):
        places = tf.where(x > 0)
        return {
            "flat": tf.reshape(x, [-1]),
            "mask": tf.sequence_mask(tf.reduce_sum(tf.cast(x > 0, tf.int32), 1)),
            "scattered": tf.scatter_nd(places, tf.gather_nd(x, places), tf.shape(x, tf.int64)),
            "looped": tf.map_fn(tf.reduce_sum, x),
            "ragged": tf.ragged.boolean_mask(x, x > 0),
        }

    for size in (1, 2):
        shapes = tf.nest.map_structure(lambda x: x.shape, call(np.ones(size, np.float32)))
        assert shapes == {**dict.fromkeys(shapes, (size,)), "looped": ()}


def test_a_variable_made_from_the_first_input():
    state = []

    @tfspecs.function(S([2]))
    def since_first(x):
        if not state:
            state.append(tf.Variable(tf.reduce_mean(x, 0)))
        return x - state[0]

    assert [since_first(np.float32([i, i])).numpy()[0] for i in (3, 4, 5)] == [0, 1, 2]


def test_an_error_at_run_time_has_the_users_line():
    @tfspecs.function(S([], tf.int32))
    def look_up(index):
        return tf.gather([1, 2], index)

    assert look_up(1) == 2
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r'test_function.py", line \d+, in look'
    ):
        look_up(5)


ROW_SPEC = tf.RaggedTensorSpec([None], tf.int32, 0)


@pytest.mark.parametrize(
    ("spec", "body", "shape"),
    [
        (S([], tf.string), lambda x: tf.strings.split(x), (2,)),
        (S([], tf.string), lambda x: tf.strings.split(x).to_tensor(), (2,)),
        (S([], tf.string), lambda x: tf.strings.split(x).row_lengths(), ()),
        (ROW_SPEC, lambda x: tf.reduce_sum(x, 1), ()),
        (ROW_SPEC, lambda x: tf.reduce_mean(tf.gather(tf.ones([3, 5]), x), 1), (5,)),
        (ROW_SPEC, lambda x: x[:, :1], (1,)),
        (ROW_SPEC, lambda x: tf.concat([x, x], 1), (4,)),
        (ROW_SPEC, lambda x: x.values[:1], (1,)),
        (tf.SparseTensorSpec([2], tf.int32), tf.sparse.to_dense, (2,)),
        (S([2], tf.int32), lambda x: tf.ragged.boolean_mask(x, x > 0).to_tensor(), (2,)),
        (S([2], tf.int32), lambda x: tf.math.bincount(x, axis=-1), (3,)),
        (S([2], tf.int32), lambda x: tf.switch_case(0 * x[0, 0], [lambda: x[x > 1]] * 2), (1,)),
        (S([2], tf.int32), lambda x: tf.sets.intersection(x, 2 * x).values, (1,)),
    ],
)
def test_the_batch_is_found_in_text_ragged_and_sparse_work(spec, body, shape):
    value = "a b" if spec.dtype == tf.string else np.int32([1, 2])
    value = tf.sparse.from_dense(value) if isinstance(spec, tf.SparseTensorSpec) else value
    assert tfspecs.function(spec)(body)(value).shape == shape


def test_the_batch_is_found_after_a_text_layer():
    layer = tf.keras.layers.TextVectorization(vocabulary=["a", "b"], output_sequence_length=4)
    assert tfspecs.function(S([], tf.string))(lambda x: layer(x))("a b").shape == (4,)


def test_array_specs_serve_as_tensor_specs(tmp_path):
    specs = {
        "pos": tfspecs.BoundedArraySpec([2], np.float32, -9, 9, name="position"),
        "text": tfspecs.ArraySpec([], object),
    }
    call = tfspecs.function(specs)(lambda x: x["pos"][:, 0] + tf.strings.to_number(x["text"]))
    assert call({"pos": np.float32([1, 2]), "text": "3"}) == 4
    batch = {"pos": tf.ones([2, 2]), "text": tf.constant(["1", "2"])}
    assert call(batch).numpy().tolist() == [2, 3]
    with pytest.raises(SpecError, match="pos +dtype"):
        call({"pos": np.ones(2), "text": "3"})
    tf.saved_model.save(call, str(tmp_path))
    assert tf.saved_model.load(str(tmp_path))(batch).numpy().tolist() == [2, 3]


def test_tensorflow_can_be_imported_after_arrays_were_used(tmp_path):
    output = python_output("-c", """
import sys
import numpy as np
from tfspecs import ArraySpec, function, pad, stack
pad(stack([np.ones(2)] * 2), 3)
assert "tensorflow" not in sys.modules
double = function(ArraySpec([], np.int32))(lambda x: 2 * x)
import tensorflow as tf
tf.saved_model.save(double, "model")
print(tf.saved_model.load("model")(pad(stack([double(1), double(2)]), 3)[0]).numpy())
""", cwd=tmp_path)  # fmt: skip
    assert output.strip() == "[4 8 0]"
