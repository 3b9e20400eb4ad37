"""Episodes in RLDS's shape."""

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.records.support import plain, write
from tests.support import B, S
from tfspecs import records

STEP = {"action": B([], tf.int32, 0, 2), "pos": S([2])}


def episode(actions):
    steps = {"action": np.int32(actions), "pos": np.ones((len(actions), 2), np.float32)}
    return {"id": np.int64(7), "steps": tf.data.Dataset.from_tensor_slices(steps)}


def faults(value, steps, **options):
    report = tfspecs.explain(value, {"id": S([], tf.int64), "steps": steps}, **options)
    return [(fault.path, fault.kind, fault.found) for fault in report.faults]


def test_spec_of_stacks_the_steps():
    value = episode([0, 1])
    expected = {
        "id": S([], tf.int64),
        "steps": {"action": S([None], tf.int32), "pos": S([None, 2])},
    }
    episodes = tf.data.Dataset.from_tensors(value)
    assert tfspecs.spec_of(value) == tfspecs.spec_of(episodes.element_spec) == expected
    assert tfspecs.spec_of(episodes, outer_rank=1) == expected
    assert tfspecs.spec_of(value, array_specs=True)["steps"]["pos"].shape == (None, 2)
    assert tfspecs.explain(next(iter(episodes)), expected).ok
    assert tfspecs.explain(episodes, episodes.element_spec).ok


@pytest.mark.parametrize(
    "form", [dict, lambda step: tfspecs.add_outer_dims(step, [None]), tf.data.DatasetSpec]
)
def test_explain_takes_each_form_of_spec(form):
    assert faults(episode([0, 2]), form(STEP)) == faults(episode([]), form(STEP)) == []
    value = episode([0, 5, 6])
    assert faults(value, form(STEP)) == [(("steps", "action"), "bounds", "5 in step 1")]
    assert faults(value, form(STEP), bounds=False) == []
    other = form({"action": S([], tf.int64), "pos": S([3]), "done": S([], tf.bool)})
    assert [fault[:2] for fault in faults(value, other)] == [
        (("steps", "action"), "dtype"),
        (("steps", "done"), "missing"),
        (("steps", "pos"), "shape"),
    ]


def test_explain_reads_what_the_element_spec_leaves_open():
    value = {"id": np.int64(0), "steps": tf.data.Dataset.range(2, 4).map(tf.range)}
    assert faults(value, S([2], tf.int64)) == [(("steps",), "shape", "[3] in step 1")]
    assert faults(episode([0]), tfspecs.add_outer_dims(STEP, [3])) == [(("steps",), "shape", "1")]
    endless = {"id": np.int64(0), "steps": episode([0])["steps"].repeat()}
    assert faults(endless, STEP) == []
    assert [fault.kind for fault in tfspecs.explain(endless, {}).faults] == ["extra", "extra"]


def test_whole_episodes_come_back(tmp_path):
    actions = [[0, 1, 2], [], [1] * 1030]
    specs = tf.data.Dataset.from_tensors(episode([0])).element_spec
    found = list(records.dataset(write(tmp_path / "a", specs, map(episode, actions))))
    assert [plain(item["steps"]["action"]) for item in found] == actions
    assert [item["steps"]["pos"].shape for item in found] == [(3, 2), (0, 2), (1030, 2)]
    with pytest.raises(ValueError, match="steps: the dataset never ends"):
        write(tmp_path / "b", specs, [{"id": 0, "steps": episode([0])["steps"].repeat()}])
