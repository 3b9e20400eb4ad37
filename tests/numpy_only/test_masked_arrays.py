"""No function turns a masked element into data."""

import numpy as np
import pytest

import tfspecs

SPEC = {"x": tfspecs.BoundedArraySpec([], np.int32, 0, 9)}
PLAIN = {"x": np.int32([1, 2])}
CALLS = {
    "check": lambda v: tfspecs.check(v, SPEC),
    "conform": lambda v: tfspecs.conform(v, SPEC),
    "conform with a cast": lambda v: tfspecs.conform(v, {"x": tfspecs.ArraySpec([], np.float64)}),
    "a default": lambda v: tfspecs.conform({}, {"x": tfspecs.ArraySpec([2], np.int32)}, defaults=v),
    "project": lambda v: tfspecs.project(v, SPEC),
    "stack": lambda v: tfspecs.stack([v, PLAIN]),
    "stack, second": lambda v: tfspecs.stack([PLAIN, v]),
    "stack with specs": lambda v: tfspecs.stack([PLAIN, v], specs=SPEC),
    "stack, padded": lambda v: tfspecs.stack([{"x": np.int32([1])}, v], pad=True),
    "concat": lambda v: tfspecs.concat([PLAIN, v]),
    "gather": lambda v: tfspecs.gather(v, [1]),
    "gather, indices": lambda v: tfspecs.gather({"x": np.arange(9)}, v["x"]),
    "scatter": lambda v: tfspecs.scatter(PLAIN, [0, 1], v),
    "pad": lambda v: tfspecs.pad(v, 3)[0],
    "tile": lambda v: tfspecs.tile(v, 2),
    "where": lambda v: tfspecs.where(np.array([False, False]), PLAIN, v),
    "where, condition": lambda v: tfspecs.where(v["x"] > 0, PLAIN, PLAIN),
    "batch": tfspecs.batch,
    "unstack": tfspecs.unstack,
    "split": lambda v: tfspecs.split(v, 2),
    "ravel": lambda v: tfspecs.ravel(v, SPEC),
    "unravel": lambda v: tfspecs.unravel(v["x"][:, None], SPEC),
    "to_one_hot": lambda v: tfspecs.to_one_hot(v, SPEC),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_masked_element_is_refused(name):
    with pytest.raises((TypeError, ValueError), match="would lose its mask"):
        CALLS[name]({"x": np.ma.array([1, 2], np.int32, mask=[False, True])})


@pytest.mark.parametrize("name", CALLS)
def test_a_mask_that_hides_nothing_changes_nothing(name):
    result, expected = (
        CALLS[name]({"x": make([1, 2], np.int32)}) for make in (np.ma.array, np.array)
    )
    np.testing.assert_equal(result, expected)


def test_a_masked_element_is_in_no_spec():
    assert not tfspecs.contains({"x": np.ma.array([1, 999], np.int32, mask=[False, True])}, SPEC)
