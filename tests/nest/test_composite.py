import copy
import pickle

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import B, Point, S
from tfspecs import Composite


def make():
    return Composite({"z": {"b": {"c": {}}, "x": S([2])}, "o": S([], tf.int32)})


def test_paths():
    spec = make()
    assert type(spec["z", "b"]) is Composite and spec[("o",)] == S([], tf.int32)
    spec["new", "deep"] = {"leaf": 1}
    assert type(spec["new", "deep"]) is Composite and ("new", "deep", "leaf") in spec
    assert spec.pop(("new", "deep", "leaf")) == 1 and spec.get(("new", "gone"), 5) == 5
    assert spec.setdefault(("new", "x"), {}) is spec["new", "x"]
    del spec["new", "deep"]
    assert ("new", "deep") not in spec and ("o", "x") not in spec
    with pytest.raises(KeyError, match="z/y.*nearest is z/"):
        spec["z", "y"]
    with pytest.raises(KeyError, match="o/x"):
        spec["o", "x"] = 1
    assert spec["o"] == S([], tf.int32)


def test_paths_go_through_other_containers():
    values = Composite(p=Point(1, [2]))
    values["p", "y", 0] = 3
    assert values["p"] == Point(1, [3])
    with pytest.raises(TypeError, match="p/x"):
        del values["p", "x"]


def test_the_loop_that_removes_empty_entries():
    spec = make()
    for key in list(spec.keys(True, False)):
        if isinstance(spec[key], Composite) and spec[key].is_empty():
            del spec[key]
    assert spec == tfspecs.remove_empty_entries(make())
    assert spec.to_dict() == {"z": {"x": S([2])}, "o": S([], tf.int32)}
    assert type(spec.to_dict()["z"]) is dict


@pytest.mark.parametrize(
    "clone", [Composite.copy, copy.copy, copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))]
)
def test_copies_are_independent(clone):
    spec = make()
    other = clone(spec)
    assert other == spec and list(other.keys(True)) == list(spec.keys(True))
    other["z", "y"] = 1
    assert other != spec and ("z", "y") not in spec


def test_the_source_dict_is_left_alone():
    source = {"a": {"b": 1}}
    Composite(source)["a", "c"] = 2
    assert source == {"a": {"b": 1}}


def test_equality_is_exact():
    assert Composite(a=np.zeros(2), b=tf.ones(2)) == {"b": tf.ones(2), "a": np.zeros(2)}
    assert Composite(a=np.zeros(2)) != Composite(a=np.zeros(3))
    assert Composite(a=B([], tf.int32, 0, 1000000)) != Composite(a=B([], tf.int32, 0, 1000001))
    assert Composite(a=B([], tf.int32, 0, 1)) != Composite(a=S([], tf.int32))


def test_it_is_a_nest_to_tensorflow(tmp_path):
    spec = make()
    values = tfspecs.zeros(spec)
    module = tf.Module()
    module.spec = spec
    module.f = tf.function(lambda x: Composite(y=x["z", "x"] + 1), input_signature=[spec])
    assert module.f(values)["y"].numpy().tolist() == [1, 1]
    assert type(module.spec) is type(tf.nest.map_structure(str, spec)["z"]) is Composite
    dataset = tf.data.Dataset.from_tensors(values).map(lambda x: x).batch(1)
    assert next(iter(dataset))["z", "x"].shape == (1, 2)
    tf.saved_model.save(module, str(tmp_path))
    assert tf.saved_model.load(str(tmp_path)).f(values.to_dict())["y"].shape == (2,)


def module_with(state):
    module = tf.Module()
    module.state = state
    return module


def variables(start):
    return {"a": {"b": tf.Variable(start)}, "l": [tf.Variable(start)]}


@pytest.mark.parametrize("saved", [dict, Composite])
def test_its_variables_are_in_a_checkpoint_as_a_dicts_are(saved, tmp_path):
    path = tf.train.Checkpoint(m=module_with(saved(variables(1.0)))).save(str(tmp_path / "c"))
    ready, late = module_with(Composite(variables(0.0))), module_with(Composite())
    tf.train.Checkpoint(m=ready).restore(path).assert_consumed()
    status = tf.train.Checkpoint(m=late).restore(path)
    late.state.update(variables(0.0))
    status.assert_consumed()
    assert [float(variable) for variable in ready.variables + late.variables] == [1.0] * 4


def test_a_saved_model_gives_it_back_as_a_dict(tmp_path):
    tf.saved_model.save(module_with(Composite(variables(1.0))), str(tmp_path))
    state = tf.saved_model.load(str(tmp_path)).state
    assert state["a"]["b"] == state["l"][0] == 1
