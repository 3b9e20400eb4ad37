"""`mask=` and one-hot vectors, on arrays."""

import collections
import pickle

import numpy as np
import pytest

import tfspecs
from tfspecs import ArraySpec, BoundedArraySpec, contains, explain, from_one_hot, sample, to_one_hot

MOVE = BoundedArraySpec([], np.int32, -2, 2)
VECTOR = BoundedArraySpec([2], np.int64, [1, -1], [2, 1])
NEST = {"move": MOVE, "arm": {"joints": VECTOR, "force": BoundedArraySpec([2], np.float32, 0, 1)}}


def assert_even(values, allowed):
    """Each count is within five standard deviations of its mean."""
    counts = collections.Counter(map(tuple, values.reshape(len(values), -1).tolist()))
    assert sorted(counts) == sorted(allowed)
    mean = len(values) / len(allowed)
    assert all(abs(count - mean) < 5 * mean**0.5 for count in counts.values()), counts


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
def test_one_mask_for_all_rows(dtype):
    values = sample(MOVE, [30_000], seed=0, mask=np.array([1, 0, 0, 1, 1], dtype))
    assert values.dtype == np.int32
    assert_even(values, [(-2,), (1,), (2,)])


def test_a_mask_for_each_row():
    mask = np.int8([[1, 1, 0, 0, 0], [0, 0, 0, 0, 1], [0, 1, 1, 0, 1]])
    values = sample(MOVE, [9000, 3], seed=0, mask=mask)
    assert_even(values, [(a, 2, c) for a in (-2, -1) for c in (-1, 0, 2)])
    assert contains(values, MOVE, mask=mask)
    assert not contains(values, MOVE, mask=mask[::-1])


@pytest.mark.parametrize(
    "mask",
    [[1, 1, 1, 0, 1], (np.int8([1, 1]), np.int8([1, 0, 1])), [[True, True], [True, False, True]]],
)
def test_elements_with_different_bounds_are_independent(mask):
    values = sample(VECTOR, [8000], seed=0, mask=mask)
    assert_even(values, [(1, -1), (1, 1), (2, -1), (2, 1)])
    assert contains(values, VECTOR, mask=mask) and not contains(np.int64([1, 0]), VECTOR, mask=mask)


@pytest.mark.parametrize("seed", range(40))
def test_every_form_of_a_mask_means_the_same(seed):
    rng = np.random.default_rng(seed)
    shape, outer = (tuple(rng.integers(1, 4, rng.integers(3)).tolist()) for _ in range(2))
    counts = np.broadcast_to(rng.integers(1, 5, shape if seed % 2 else ()), shape)
    spec = BoundedArraySpec(shape, np.int16, -3, counts - 4)
    padded = rng.random((*outer, *shape, counts.max())) < 0.5
    np.put_along_axis(padded, rng.integers(counts, size=outer + shape)[..., None], True, -1)
    flat = padded[..., np.arange(counts.max()) < counts[..., None]]
    values = sample(spec, outer, seed=seed, mask=flat)
    assert values.shape == outer + shape and contains(values, spec)
    assert np.take_along_axis(padded, values[..., None] + 3, -1).all()
    assert np.array_equal(sample(spec, outer, seed=seed, mask=padded), values)
    other = sample(spec, outer, seed=seed)
    is_allowed = np.take_along_axis(padded, other[..., None] + 3, -1).all()
    assert contains(other, spec, mask=padded) == contains(other, spec, mask=flat) == is_allowed
    assert np.array_equal(from_one_hot(to_one_hot(other, spec), spec), other)


@pytest.mark.parametrize(
    "spec",
    [
        BoundedArraySpec([], np.uint8, 0, 255),
        BoundedArraySpec([], np.int8, -128, 127),
        BoundedArraySpec([], np.uint64, 2**64 - 256, 2**64 - 1),
        BoundedArraySpec([], np.int64, -(2**63), 255 - 2**63),
    ],
)
def test_bounds_at_the_limits_of_a_dtype(spec):
    mask = np.isin(np.arange(256), [0, 255])
    values = sample(spec, [50], seed=0, mask=mask)
    assert set(values.tolist()) == {int(spec.minimum), int(spec.maximum)}
    assert contains(values, spec, mask=mask) and not contains(values, spec, mask=~mask)


def test_bools_and_empty_batches():
    assert sample(ArraySpec([], bool), [20], mask=[False, True]).all()
    assert sample(VECTOR, [0], mask=np.ones((0, 5), bool)).shape == (0, 2)
    assert from_one_hot(to_one_hot(np.zeros((0, 2), np.int64), VECTOR), VECTOR).shape == (0, 2)


def test_other_leaves_are_drawn_as_without_a_mask():
    plain = tfspecs.to_flat_dict(sample(NEST, [50], seed=3))
    for mask in ({"arm": {"joints": [1, 0, 0, 1, 0]}}, {"arm": {"joints": [1] * 5}, "move": None}):
        masked = tfspecs.to_flat_dict(sample(NEST, [50], seed=3, mask=mask))
        changed = [path for path in plain if not np.array_equal(plain[path], masked[path])]
        assert changed == ([] if "move" in mask else ["arm/joints"])


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ({"move": [[1] * 5, [0] * 5]}, "move: the mask allows no value in row 1"),
        ({"move": [0] * 5}, "move: the mask allows no value:"),
        (
            {"arm": {"joints": [[1] * 5, [1, 1, 0, 0, 0]]}},
            "arm/joints: the mask allows no value for element 1 in row 1",
        ),
        ({"move": [1] * 4}, r"move: expected a mask of shape \[..., 5\].*found \[4\]"),
        ({"move": [[1] * 5] * 3}, r"move: the mask has the outer dims \[3\] and the values \[2\]"),
        ({"move": [0, -np.inf, 0, 0, 0]}, "move: a mask holds bools, or 0 and 1, .* -inf"),
        ({"move": True}, "move: .* scalar"),
        ({"move": "abc"}, "move: a mask holds bools"),
        ({"moves": [1] * 5}, "moves: .* the nearest is 'move'"),
        ({"arm": {"force": [1, 1]}}, "arm/force: a mask needs bounded integers"),
        ({"arm": {"joints": np.ones((2, 3))}}, "arm/joints: expected a mask of shape"),
        ({"arm": {"joints": ([1], [1, 1, 1])}}, "arm/joints: element 0 has 2 values"),
        (np.ones(5), "must say which"),
    ],
)
def test_bad_masks(mask, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sample(NEST, [2], mask=mask)
    values = sample(NEST, [2])
    if "no value" in message:
        assert "allows no value at all" in explain(values, NEST, mask=mask).faults[0].hint
    else:
        with pytest.raises((TypeError, ValueError), match=message):
            contains(values, NEST, mask=mask)


def test_a_forbidden_value_is_a_fault():
    specs, mask = {"move": MOVE}, {"move": np.int8([1, 0, 0, 1, 0])}
    values = {"move": np.int32([-2, 1, 0])}
    (fault,) = explain(values, specs, mask=mask).faults
    assert (fault.path, fault.kind) == (("move",), "mask")
    assert (fault.expected, fault.found) == ("one of -2, 1", "0 in row 2")
    assert tfspecs.check(values, specs) is values
    for wrong in (values, {"move": 9}):
        with pytest.raises(tfspecs.SpecError, match="move +mask"):
            tfspecs.check(wrong, specs, mask=mask)
    for wrong, kind in ((np.int32(9), "bounds"), (np.float32(0), "dtype")):
        assert [f.kind for f in explain({"move": wrong}, specs, mask=mask).faults] == [kind]


def test_one_hot_and_masks_agree_with_gymnasium():
    spaces = pytest.importorskip("gymnasium.spaces")
    for spec in (MOVE, VECTOR, BoundedArraySpec([2, 2], np.int64, 0, [[1, 2], [3, 0]])):
        spec = tfspecs.with_dtype(spec, np.int64)
        space, values = tfspecs.to_gymnasium_space(spec), sample(spec, [20], seed=0)
        theirs = np.stack([spaces.flatten(space, value) for value in values])
        assert np.array_equal(to_one_hot(values, spec), theirs)
        assert np.array_equal(from_one_hot(theirs, spec), values)
        assert to_one_hot(spec).shape == spaces.flatten_space(space).shape
    mask = tuple(tuple(np.eye(n, dtype=np.int8)[-1] for n in row) for row in space.nvec)
    assert np.array_equal(sample(spec, mask=mask), space.sample(mask))
    with pytest.raises(ValueError, match="expected a mask of shape"):  # That of a MultiBinary.
        sample(BoundedArraySpec([2], np.int8, 0, 1), mask=np.int8([0, 1]))


def test_only_categorical_leaves_become_one_hot():
    kept = {
        "pixels": BoundedArraySpec([2, 2], np.uint8, 0, 255),
        "flags": BoundedArraySpec([3], np.int8, 0, 1),
        "count": BoundedArraySpec([], np.int64, 0, np.inf),
        "free": ArraySpec([], np.int32),
        "done": ArraySpec([], bool),
    }
    specs = {**NEST, "kept": kept}
    hot_specs, values = to_one_hot(specs, dtype=bool), sample(specs, [4, 3], seed=0)
    assert hot_specs["kept"] == kept and hot_specs["move"] == BoundedArraySpec([5], bool, 0, 1)
    assert from_one_hot(hot_specs) == specs
    hot = to_one_hot(values, hot_specs)
    assert contains(hot, hot_specs) and hot["kept"]["pixels"] is values["kept"]["pixels"]
    np.testing.assert_equal(from_one_hot(hot, hot_specs), values)
    assert to_one_hot(BoundedArraySpec([None], np.int32, 0, 2)).shape == (None, 3)


def test_wrong_values_are_never_converted():
    with pytest.raises(tfspecs.SpecError, match=r"move +bounds.*3 at index \[1\]"):
        to_one_hot({"move": np.int32([0, 3])}, {"move": MOVE})
    for row in ([0, 0, 0], [1, 1, 0], [0.5, 0.5, 0], [2, -1, 0], [np.nan, 1, 0]):
        with pytest.raises(tfspecs.SpecError, match=r"a +bounds.*(element 1 in row 1|\[1, 2\])"):
            from_one_hot({"a": np.float32([[1, 0, 1, 0, 0], [1, 0, *row]])}, {"a": VECTOR})
    with pytest.raises(tfspecs.SpecError, match="shape"):
        from_one_hot(np.float32([1, 0]), MOVE)
    with pytest.raises(ValueError, match="a: .* at most 16,777,216 entries"):
        to_one_hot({"a": BoundedArraySpec([], np.int64, 0, 10**12)})


def test_a_one_hot_spec_stays_one_hot(tmp_path):
    spec = to_one_hot(VECTOR)
    tfspecs.save(spec, tmp_path / "spec.json")
    for copy in (
        tfspecs.load(tmp_path / "spec.json", array_specs=True),
        pickle.loads(pickle.dumps(spec)),
        tfspecs.remove_outer_dims(tfspecs.add_outer_dims(spec, [None])),
        tfspecs.with_dtype(spec, bool),
    ):
        assert from_one_hot(copy) == VECTOR
        assert contains(sample(copy, [20], seed=0), copy)
        assert not contains(tfspecs.zeros(copy), copy)
        mask = [0, 1, 0, 0, 1]
        assert sample(copy, mask=mask).tolist() == mask


def test_one_hot_specs_are_equal_only_if_they_stand_for_the_same_values():
    specs = [to_one_hot(spec) for spec in (MOVE, VECTOR, BoundedArraySpec([], np.int32, 0, 4))]
    assert [[a == b for a in specs] for b in specs] == np.eye(3, dtype=bool).tolist()
    assert len(set(map(repr, specs))) == 3 and to_one_hot(MOVE) == specs[0]


def test_a_lazy_stack_keeps_each_members_choices():
    move, plain = to_one_hot(MOVE), BoundedArraySpec([5], np.float32, 0, 1)
    for members in ([move, to_one_hot(VECTOR)], [move, plain], [plain, move]):
        stacked = tfspecs.LazyStack([{"a": member} for member in members])["a"]
        assert list(map(id, stacked)) == list(map(id, members))
    stacked = tfspecs.LazyStack([{"a": move}, {"a": to_one_hot(MOVE)}])["a"]
    assert from_one_hot(stacked) == tfspecs.add_outer_dims(MOVE, [2])


def test_project_never_gives_a_vector_that_is_not_one_hot():
    specs = {"a": to_one_hot(MOVE)}
    assert tfspecs.project({"a": np.float32([-1, 7, 0, 0, 0])}, specs)["a"].sum() == 1
    with pytest.raises(tfspecs.SpecError, match=r"a +bounds +expected a one-hot vector"):
        tfspecs.project({"a": np.float32([0.2, 0.5, 0, 0, 0])}, specs)
