"""What a store takes, and that it gives back exactly that."""

import collections

import numpy as np
import pytest

from tests.numpy_only.replay.support import ID, PLAIN, RICH, step_of, steps_of, store_of
from tfspecs import ArraySpec, SpecError
from tfspecs.replay import Store
from tfspecs.replay._step_validator import StepValidator

DTYPES = ["bool", "float16", "float32", "float64", "complex64", "complex128"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("byte_order", ["=", "S"])
def test_every_dtype_keeps_its_bits_in_every_kind_of_leaf(dtype, byte_order, tmp_path):
    random, dtype = np.random.default_rng(0), np.dtype(dtype)
    bits = random.integers(0, 2 if dtype == "bool" else 256, (4, 2, 3 * dtype.itemsize), np.uint8)
    values = bits.view(dtype)
    steps = {"fixed": values, "open": values, "stack": values, "scalar": values[:, 0, 0]}
    steps["empty"] = values[:, :0]
    spec = {key: ArraySpec(value.shape[1:], dtype) for key, value in steps.items()}
    spec["open"] = ArraySpec([None, 3], dtype)
    given = {key: value.astype(dtype.newbyteorder(byte_order)) for key, value in steps.items()}
    with Store(spec, 5, frame_stacks={"stack": 0}, directory=tmp_path / "steps") as store:
        store.add({key: value[0, ...] for key, value in given.items()})
        store.extend({key: value[1:] for key, value in given.items()})
        store.save(tmp_path / "saved")
    for key, found in Store.load(tmp_path / "saved").episodes()[0].items():
        assert (found.dtype, found.shape) == (dtype, steps[key].shape)
        assert found.tobytes() == steps[key].tobytes()


@pytest.mark.parametrize("text", ["", "é\0", "\ud800", b"", b"\xff\0\0", "long" * 9000], ids=len)
def test_a_string_comes_back_as_it_was(text):
    store = Store({"one": ArraySpec([], "string"), "many": ArraySpec([None], "string")}, 2)
    for _ in range(4):
        store.add({"one": text, "many": np.array([text, text], object)})
    data = store.sample(1).data
    assert (data["one"].tolist(), data["many"].tolist()) == ([text], [[text, text]])


def test_several_none_dims_are_padded_with_zeros():
    store = Store({"grid": ArraySpec([None, 1, None], np.int8), "id": ID}, 5)
    store.add({"grid": np.ones((1, 1, 2), np.int8), "id": 0})
    store.add({"grid": np.ones((2, 1, 1), np.int8), "id": 1})
    batch = store.sample(1, 2)
    assert batch.data["grid"][0, :, :, 0].tolist() == [[[1, 1], [0, 0]], [[1, 0], [1, 0]]]
    assert batch.lengths["grid"].tolist() == [[[1, 2], [2, 1]]]
    assert batch.lengths["id"] is None


@pytest.mark.parametrize(("shape", "axis"), [([3], 0), ([3, 2], 0), ([2, 3, 2], 1), ([2, 3], -1)])
def test_stacks_that_continue_nothing_come_back_exactly(shape, axis):
    stacks = np.random.default_rng(0).choice([0.0, -0.0, np.nan, 1, 2], (200, *shape))
    store = Store(ArraySpec(shape, np.float64), 20, frame_stacks={(): axis}, seed=0)
    for stack in stacks:
        store.add(stack)
        batch = store.sample(8)
        assert batch.data.tobytes() == stacks[batch.keys].tobytes()


SCALARS = [True, 0, 1, -1, 255, 256, 257, 2049, 2**24 + 1, 2**31, 2**63, 2**64, -(2**63), 10**400]
SCALARS += [0.1, 1.0, -0.0, 1e-50, 65504.0, 65520.0, 1e39, np.nan, np.inf, 1j, "1", None, [1]]
SCALARS += [np.dtype(name).type(1) for name in DTYPES] + [np.ones((), name) for name in DTYPES]
SCALARS += [np.ones(1, np.float32), np.ma.masked_array(np.float32(1), True)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_quick_check_agrees_with_the_general_one(dtype):
    spec = {"x": ArraySpec([], dtype)}
    validator, store = StepValidator(spec, False), Store(spec, 1)
    for value in SCALARS:
        try:
            (expected,) = validator.arrays({"x": value}, 0)
        except (TypeError, ValueError) as error:
            with pytest.raises(type(error)):
                store.add({"x": value})
        else:
            store.add({"x": value})
            assert store.sample(1).data["x"].tobytes() == expected.tobytes(), value


def test_leaves_are_matched_by_key_in_any_order():
    store = Store(collections.OrderedDict(b=ID, a=ID), 1)
    for step in [{"a": 1, "b": 2}, {"b": 2, "a": 1}, collections.OrderedDict(a=1, b=2)] * 50:
        store.add(step)
        assert store.sample(1).data == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"pair": np.zeros(1, np.float32)}, "pair"),
        ({"pair": np.zeros(2)}, "pair"),
        ({"pair": 0.0}, "pair"),
        ({"id": 0.5}, "id"),
        ({"extra": 0}, "extra"),
        ({"text": np.array(5, object)}, "text"),
        ({"tokens": np.int64([2**20])}, "tokens"),
    ],
)
def test_a_refused_step_is_named_and_changes_nothing(change, name, tmp_path):
    store = store_of(RICH, 3, seed=0)
    store.extend(steps_of(RICH, [1, 2, 3]), last=False)
    store.save(tmp_path / "before")
    step = {**step_of(RICH, 4), **change}
    with pytest.raises((TypeError, ValueError), match=name):
        store.add(step)
    with pytest.raises((TypeError, ValueError), match=name):
        store.extend({key: np.stack([value] * 3) for key, value in step.items()})
    store.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


def test_outer_dims_and_flags_are_checked():
    store, steps = Store(PLAIN, 9, num_envs=2), steps_of(PLAIN, [1, 2])
    with pytest.raises(SpecError, match=r"id|pair"):
        store.extend({**steps, "id": np.arange(3)})
    with pytest.raises(SpecError, match="id"):
        store.add_batch(steps_of(PLAIN, [1]))
    with pytest.raises(ValueError, match="add_batch"):
        store.add(step_of(PLAIN, 1))
    with pytest.raises(ValueError, match="last must have shape"):
        store.add_batch(steps, [True])
    with pytest.raises(TypeError, match="True or False"):
        store.add_batch(steps, [0, 2])
    with pytest.raises(ValueError, match="env must be"):
        store.extend(steps, env=2)
    store.extend({key: value[:0] for key, value in steps.items()})
    assert len(store) == 0


def test_extra_keys_can_be_dropped_and_no_memory_is_shared():
    store, step = Store(PLAIN, 3, drop_extra_keys=True), step_of(PLAIN, 1)
    store.add({**step, "info": {"lives": 3}}, last=True)
    for pair in (step["pair"], store.sample(1).data["pair"], store.episodes()[0]["pair"]):
        pair[...] = 0
    assert store.sample(1).data["pair"].tolist() == [[1, -1]]


def test_a_gymnasium_space_is_a_spec():
    spaces = pytest.importorskip("gymnasium").spaces
    space = spaces.Dict(move=spaces.Discrete(3), seen=spaces.Box(0, 1, (2,)), seed=0)
    store, step = Store(space, 3), space.sample()
    store.add(step)
    assert store.sample(1).data["seen"].tolist() == [step["seen"].tolist()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"capacity": 0}, "capacity must be at least 1"),
        ({"capacity": 2.5}, "whole number"),
        ({"num_envs": 10}, "each of 10 environments"),
        ({"alpha": -1}, "alpha"),
        ({"seed": -1}, "seed must be"),
        ({"seed": np.random.default_rng(0)}, "seed must be"),
        ({"frame_stacks": {"stack": None}}, "stack.*index of an axis"),
        ({"frame_stacks": {"stak": 0}}, "stak"),
        ({"frame_stacks": {"stack": 2}}, "axis 2"),
        ({"frame_stacks": {"tokens": 0}}, "tokens.*fixed shape"),
        ({"spec": {}}, "no leaf"),
    ],
)
def test_wrong_settings_are_refused(options, message):
    with pytest.raises((TypeError, ValueError, LookupError), match=message):
        Store(**{"spec": RICH, "capacity": 9, **options})


def test_small_leaves_that_share_a_row_come_back_as_plain_arrays_of_their_own(tmp_path):
    random = np.random.default_rng(0)
    kinds = [("?", ()), ("f8", (2, 3)), ("i2", (1,)), ("c16", ()), ("u1", (3,)), ("f4", (65,))]
    steps = [random.integers(0, 2**7, (9, *shape)).astype(dtype) for dtype, shape in kinds]
    store = Store([ArraySpec(shape, dtype) for dtype, shape in kinds], 6)
    store.extend([leaf[:4] for leaf in steps], last=False)
    for index in range(4, 9):
        store.add([leaf[index] for leaf in steps])
    store.save(tmp_path / "saved")
    for each in (store, Store.load(tmp_path / "saved")):
        batch = each.sample(20, 2)
        for found, leaf in zip(batch.data, steps):
            np.testing.assert_array_equal(found, leaf[batch.keys[:, None] + [0, 1]], strict=True)
            assert found.flags.c_contiguous and found.flags.writeable and found.flags.aligned
