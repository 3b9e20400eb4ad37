"""Checks while tracing, and the assertion ops for what a trace cannot decide."""

import pytest
import tensorflow as tf

import tfspecs
from tests.support import B, S, python_output
from tfspecs import SpecError, check

SPECS = {"a": B([2], tf.float32, 0, 1), "obs": {"b": S([], tf.int32)}}
Failed = tf.errors.InvalidArgumentError


def values(a=(4, 2), b=(4,), fill=0.0):
    return {"a": tf.fill(a, fill), "obs": {"b": tf.zeros(b, tf.int32)}}


def ignoring_the_result(a, b, jit=False, rank=1, **options):
    @tf.function(input_signature=[{"a": S(a), "obs": {"b": S(b, tf.int32)}}], jit_compile=jit)
    def function(x):
        check(x, SPECS, rank, **options)
        return tf.constant(1)

    return function


def test_what_a_trace_decides_adds_no_op():
    specs = {
        **SPECS,
        "s": tf.SparseTensorSpec([3]),
        "r": tf.RaggedTensorSpec([None], ragged_rank=0),
    }

    def function(x):
        graph = tf.compat.v1.get_default_graph()
        count = len(graph.get_operations())
        x = tfspecs.remove_empty_entries(tfspecs.prune_extra_keys(specs, x))
        assert tfspecs.is_batched_nested_tensors(x, specs) and tfspecs.explain(x, specs).ok
        assert tfspecs.spec_of(x, 1)["s"] == specs["s"]
        check(x["a"], specs["a"], 1)
        if x["a"].shape[0] is not None:
            assert check(x, specs, 1) is x
        assert len(graph.get_operations()) == count

    for size in (4, None):
        tf.function(function).get_concrete_function(tfspecs.add_outer_dims(specs, [size]))


@pytest.mark.parametrize("jit", [False, True])
def test_except_works_around_a_traced_call(jit):
    def helper(x):
        return check(x, SPECS, 1)

    with pytest.raises(SpecError, match="obs/b") as caught:
        tf.function(lambda x: helper(x), jit_compile=jit)(values(b=(5,)))
    assert caught.value.report.faults[0].kind == "outer"
    with pytest.raises(TypeError, match="dtype"):
        tf.function(lambda x: tfspecs.is_batched_nested_tensors(x, S([])))(tf.constant(1))


@pytest.mark.parametrize(
    ("signature", "bad", "message"),
    [
        (([None, 2], [None]), values(b=(5,)), "obs/b does not fit"),
        (([4, 2], [None]), values(b=(5,)), "obs/b does not fit"),
        (([None, None], [None]), values(a=(4, 3)), "a does not fit"),
        ((None, None), values(a=(4, 1, 2)), "a does not fit"),
        (([None, 2], None), values(b=()), "obs/b does not fit"),
    ],
)
def test_unknown_dims_are_checked_when_the_graph_runs(signature, bad, message):
    for jit in (False, True):
        function = ignoring_the_result(*signature, jit)
        assert function(values()) == 1
        with pytest.raises(Failed, match="tfspecs_shape_mismatch_at_" if jit else message):
            function(bad)


@pytest.mark.parametrize("shape", [[4, None], None])
def test_a_later_op_does_not_let_the_optimizer_drop_the_check(shape):
    @tf.function(input_signature=[S(shape)])
    def function(x):
        return tf.ensure_shape(check({"a": x}, {"a": S([2])}, 1)["a"] @ tf.ones([2, 1]), [4, 1])

    with pytest.raises(Failed, match="a does not fit"):
        function(tf.ones([4, 3]))


def test_unknown_ranks_must_agree():
    function = ignoring_the_result(None, None, rank=None)
    assert function(values((3, 5, 2), (3, 5))) == function(values((2,), ())) == 1
    with pytest.raises(Failed, match="obs/b"):
        function(values((3, 5, 2), (3,)))
    open_ended = tf.function(lambda *x: check(x, (S(None), S([2]))), [S(None)] * 2)
    open_ended(tf.ones([3, 7, 7]), tf.ones([3, 2]))
    with pytest.raises(Failed, match="0 does not fit"):
        open_ended(tf.ones([4, 2]), tf.ones([3, 2]))


@pytest.mark.parametrize("fill", [2.0, float("nan")])
def test_bounds_when_asked_for(fill):
    assert ignoring_the_result([None, 2], [None])(values(fill=fill)) == 1
    function = ignoring_the_result([None, 2], [None], bounds=True)
    assert function(values()) == function(values((0, 2), (0,))) == 1
    with pytest.raises(Failed, match=f"a is out of bounds.*{fill:.0f}"):
        function(values(fill=fill))


def test_xla_drops_the_check_of_bounds():
    assert ignoring_the_result([None, 2], [None], jit=True, bounds=True)(values(fill=2.0)) == 1


def test_sparse_and_ragged_at_run_time():
    specs = [S([]), tf.SparseTensorSpec([2]), tf.RaggedTensorSpec([None], ragged_rank=0)]
    signature = [S([None]), tf.SparseTensorSpec([None, None]), tf.RaggedTensorSpec([None, None])]
    function = tf.function(lambda x: check(x, specs, 1), input_signature=[signature])
    good = [tf.zeros(2), tf.sparse.eye(2), tf.ragged.constant([[1.0], []])]
    assert function(good)[2].to_list() == [[1.0], []]
    for index, bad in ((1, tf.sparse.eye(2, 3)), (2, tf.ragged.constant([[1.0]]))):
        with pytest.raises(Failed, match=f"{index} does not fit"):
            function([*good[:index], bad, *good[index + 1 :]])


def test_variables_in_a_graph():
    variable = tf.Variable([0.5, 0.5])
    function = tf.function(lambda: check(variable, SPECS["a"], bounds=True) + 0)
    function()
    variable.assign([0.5, 3.0])
    with pytest.raises(Failed, match="out of bounds"):
        function()


def test_tf_data():
    def checked(x):
        check(x, SPECS, 1, bounds=True)
        return x

    def dataset(fill):
        return tf.data.Dataset.from_tensor_slices(values(fill=fill)).batch(3).map(checked)

    assert len(list(dataset(1.0))) == 2
    with pytest.raises(Failed, match="a is out of bounds"):
        list(dataset(2.0))


def test_v1_graph():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        a, b = (
            tf.compat.v1.placeholder(tf.float32, [None, 2]),
            tf.compat.v1.placeholder(tf.int32, [None]),
        )
        result = check({"a": a, "obs": {"b": b}}, SPECS, 1)["a"]
        assert session.run(result, {a: [[0, 1]], b: [1]}).tolist() == [[0, 1]]
        with pytest.raises(Failed, match="obs/b"):
            session.run(result, {a: [[0, 1]], b: [1, 2]})


def test_contains_with_unknown_dims():
    contains = tf.function(lambda x: tfspecs.contains(x, SPECS["a"]), input_signature=[S([None])])
    assert [bool(contains(x)) for x in ([0.0, 1.0], [0.0, 2.0], [0.0] * 3)] == [True, False, False]


def test_autograph_converts_none_of_tfspecs(tmp_path):
    script = tmp_path / "traced.py"
    script.write_text("""
import tensorflow as tf
import tfspecs

spec = {"a": tf.TensorSpec([2])}
inner = tfspecs.function(spec)(lambda x: x)

@tf.function
def run(x):
    x = tfspecs.conform(tfspecs.nest.map_structure(tf.identity, x), spec)
    found = tfspecs.structure(x)
    tfspecs.explain(x, spec).to_dict()
    return inner(tfspecs.batch(found.pack(list(tfspecs.Composite(x).values()))))

tf.autograph.set_verbosity(1, alsologtostdout=True)
run(tfspecs.zeros(spec))
""")
    converted = [line for line in python_output(script).splitlines() if "is not cached" in line]
    assert any("run" in line for line in converted)
    assert all("function run " in line or "function <lambda> " in line for line in converted)
