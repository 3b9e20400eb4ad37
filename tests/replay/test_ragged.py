"""Ragged leaves in a store, and ragged tensors from its dataset."""

import pickle
import tracemalloc

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tfspecs import SpecError
from tfspecs.replay import Store, n_step_returns

R, S = tf.RaggedTensorSpec, tf.TensorSpec
SPECS = [
    R([None], tf.int32),
    R([None, 2], tf.float32),
    R([None, 2], tf.int8, ragged_rank=0),
    R([2, 3], tf.int32),
    R([None, None], tf.int32, row_splits_dtype=tf.int32),
    R([2, None], tf.bool),
    R([None, None], tf.string),
    R([None, None, 2], tf.float32, ragged_rank=1),
    R([None, 2, None], tf.int64),
    R([None, None, None], tf.int16),
]


def random_lists(random, shape, dtype):
    if shape:
        size = random.integers(4) if shape[0] is None else shape[0]
        return [random_lists(random, shape[1:], dtype) for _ in range(size)]
    number = int(random.integers(1, 99))
    return b"%d\0" % number if dtype == tf.string else dtype.as_numpy_dtype(number).item()


def as_tensor(lists, spec, outer=0):
    rank = spec.ragged_rank + outer
    inner = tuple(spec.shape[spec.ragged_rank + 1 :])
    if not rank:
        return tf.reshape(tf.constant(lists, spec.dtype), [len(lists), *inner])
    return tf.ragged.constant(lists, spec.dtype, rank, inner)


def unpadded(array, lengths, shape):
    """One step of a sample as lists. All that they leave out must be padding."""
    if not shape:
        return array.item() if isinstance(array, np.generic) else array
    size = shape[0]
    if size is None:
        size, lengths = lengths[0], lengths[1:]
        assert not any(array[size:].ravel().tolist())
    return [unpadded(array[i], [x[i] for x in lengths], shape[1:]) for i in range(size)]


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: f"{spec.dtype.name}{spec.shape}")
def test_every_way_in_and_out_keeps_the_rows(spec, tmp_path):
    random, shape = np.random.default_rng(0), spec.shape.as_list()
    rows = [random_lists(random, shape, spec.dtype) for _ in range(16)]
    specs = {"id": S([], tf.int64), "x": spec}
    with Store(specs, 14, directory=tmp_path / "steps") as store:
        store.extend({"id": np.arange(4), "x": rows[:4]}, last=False)
        store.extend({"id": np.arange(4, 9), "x": as_tensor(rows[4:9], spec, 1)}, last=False)
        tensors = [as_tensor(row, spec) for row in rows[9:12]]
        store.extend({"id": np.arange(9, 12), "x": tensors}, last=False)
        store.add({"id": 12, "x": rows[12]})
        store.add({"id": 13, "x": as_tensor(rows[13], spec)})
        store.add_batch({"id": np.array([14]), "x": as_tensor(rows[14:15], spec, 1)})
        store.add_batch({"id": np.array([15]), "x": rows[15:]}, last=True)
    with Store(specs, 14, directory=tmp_path / "steps") as store:
        store.save(tmp_path / "saved")
    store = pickle.loads(pickle.dumps(Store.load(tmp_path / "saved")))
    assert store.spec["x"] == spec

    batch = store.sample(1, 14)
    lengths = tf.nest.flatten(batch.lengths["x"]) if None in shape else []
    for t, row in enumerate(rows[2:]):
        assert unpadded(batch.data["x"][0, t], [x[0, t] for x in lengths], shape) == row
    dense = next(iter(store.dataset(1, 14, ragged=False)))
    assert dense.data["x"].numpy().tolist() == batch.data["x"].tolist()

    for steps, outer in [(None, [5]), (3, [5, 3])]:
        dataset = store.dataset(5, steps)
        assert dataset.element_spec.data["x"].shape.as_list() == outer + shape
        found = next(iter(dataset))
        assert found.data["x"].ragged_rank == spec.ragged_rank + len(outer)
        assert found.data["x"].row_splits.dtype == spec.row_splits_dtype
        ids = found.data["id"].numpy().tolist()
        assert found.data["x"].to_list() == tf.nest.map_structure(rows.__getitem__, ids)
        tfspecs.check(found.data, specs)


def test_none_dims_come_as_ragged_tensors_when_asked():
    spec = {"x": S([None], tf.int32), "grid": S([None, 2, None], tf.int32), "fixed": S([2])}
    grids = [np.ones((1, 2, 3), np.int32), np.ones((2, 2, 1), np.int32)]
    store = Store(spec, 9)
    store.extend({"x": tf.ragged.constant([[1, 2], []]), "grid": grids, "fixed": tf.ones([2, 2])})
    assert isinstance(next(iter(store.dataset(1))).data["x"], tf.Tensor)
    batch = next(iter(store.dataset(1, 2, ragged=True)))
    assert batch.data["x"].to_list() == [[[1, 2], []]]
    assert batch.data["grid"].to_list() == [[grid.tolist() for grid in grids]]
    assert isinstance(batch.data["fixed"], tf.Tensor)
    assert batch.lengths["x"].numpy().tolist() == [[2, 0]]
    with pytest.raises(TypeError, match="ragged must be"):
        store.dataset(1, ragged="x")


def test_steps_without_any_element_and_dense_steps():
    store = Store(R([None, None], tf.int32), 9)
    store.add([], last=True)
    assert store.sample(2).data.shape == (2, 0, 0)
    assert next(iter(store.dataset(2))).data.to_list() == [[], []]
    store.extend(np.ones((2, 1, 2), np.int32))
    assert next(iter(store.dataset(1, 2))).data.to_list() == [[[[1, 1]], [[1, 1]]]]


def test_n_step_returns_bootstrap_from_a_ragged_step():
    store = Store({"x": R([None, None], tf.int32), "reward": S([]), "discount": S([])}, 9)
    store.extend({"x": [[[1]], [[2, 3], []]], "reward": np.ones(2), "discount": np.ones(2)})
    dataset = store.dataset(2, 2, pad=True)
    mapped = dataset.map(lambda batch: n_step_returns(batch, 0.5))
    for result in (n_step_returns(next(iter(dataset)), 0.5), next(iter(mapped))):
        assert result.bootstrap["x"].to_list() == [[[2, 3], []]] * 2
    batch = store.sample_transitions(1, gamma=0.5)
    assert (batch.step["x"].tolist(), batch.bootstrap["x"].tolist()) == (
        [[[1]]],
        [[[2, 3], [0, 0]]],
    )
    assert batch.bootstrap_lengths["x"][1].tolist() == [[2, 0]]


@pytest.mark.parametrize("convert", [list, tf.ragged.constant])
@pytest.mark.parametrize(
    "value",
    [[[1], [2], []], [[1], [0.5]], [[[1]], [[2], []]], [1, 2], [[1], [300]]],
    ids=["rows", "dtype", "deep", "shallow", "overflow"],
)
def test_a_ragged_value_that_does_not_fit_is_named(value, convert):
    store = Store({"odd": R([2, None], tf.int8)}, 9)
    with pytest.raises(SpecError, match="odd"):
        store.add({"odd": convert(value)})
    assert len(store) == 0


def test_a_ragged_value_in_a_graph_is_refused():
    store = Store(R([None, None], tf.int32), 9)
    with pytest.raises(TypeError, match="inside a graph"):
        tf.function(store.add)(tf.ragged.constant([[1], []]))


def test_a_changed_spec_is_matched_by_how_it_is_stored(tmp_path):
    old = {"flat": S([None], tf.int32), "nested": R([None, None], tf.int32)}
    store = Store(old, 9)
    store.add({"flat": [1], "nested": [[2], []]})
    store.save(tmp_path / "saved")
    new = {**old, "flat": R([None], tf.int32), "new": R([2, None], tf.int32)}
    data = next(iter(Store.load(tmp_path / "saved", new, defaults={"new": 0}).dataset(1))).data
    found = {key: value.to_list() for key, value in data.items()}
    assert found == {"flat": [[1]], "nested": [[[2], []]], "new": [[[], []]]}
    with pytest.raises(SpecError, match="nested: stored as ragged int32"):
        Store.load(tmp_path / "saved", {**old, "nested": S([None, None], tf.int32)})


def test_damaged_row_lengths_are_found(tmp_path):
    spec = R([None, None], tf.int8)
    with Store(spec, 9, directory=tmp_path) as store:
        store.add([[1, 2], [3]])
    with open(tmp_path / "leaf0_bytes.bin", "r+b") as stream:
        stream.write(np.int64([2, 2, 9]).tobytes())
    with pytest.raises(ValueError, match="leaf0_bytes.*damaged"):
        Store(spec, 9, directory=tmp_path)


@pytest.mark.parametrize("spec", [R([None, None], tf.uint8), S([None], tf.uint8)], ids=str)
def test_memory_follows_the_data_and_not_the_longest_item(spec, tmp_path):
    long, short, count = np.ones(200_000, np.uint8), np.ones(2, np.uint8), 500
    steps = [long] + [short] * (count - 1)
    if isinstance(spec, R):
        steps = [[long] + [short] * 200] + [[short, short]] * (count - 1)
    store = Store(spec, count)
    batches = iter(store.dataset(1, count, ragged=True))
    tracemalloc.start()
    try:
        store.extend(steps)
        batch = next(batches)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    store.save(tmp_path / "saved")
    assert long.size < batch.data.flat_values.shape[0] < 1.1 * long.size
    assert peak < 15 * long.nbytes  # Padding would take 500 times as much, or more.
    assert (tmp_path / "saved").stat().st_size < 1.3 * long.nbytes


@pytest.mark.parametrize("convert", [list, tf.ragged.constant])
def test_a_default_may_be_ragged(convert, tmp_path):
    specs, rows = {"id": S([], tf.int64)}, [[1], [], [2, 3]]
    store = Store(specs, 9)
    store.extend({"id": np.arange(2)})
    store.save(tmp_path / "old")
    specs["x"] = R([None, None], tf.int32)
    loaded = Store.load(tmp_path / "old", specs, defaults={"x": convert(rows)})
    assert next(iter(loaded.dataset(1, 2))).data["x"].to_list() == [[rows, rows]]
