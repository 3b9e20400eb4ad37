import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import B, S

torch = pytest.importorskip("torch")
data = pytest.importorskip("torchrl.data")


def test_both_ways():
    theirs = data.Composite(
        z=data.Bounded(torch.tensor([0.0, -2.0]), 3.0, (2,)),
        inner=data.Composite(
            free=data.Unbounded((3,), dtype=torch.float64), empty=data.Composite()
        ),
        choice=data.Categorical(4),
        steps=data.Bounded(-2, 5, (2,), dtype=torch.int32),
    )
    specs = tfspecs.to_tensor_spec(theirs)
    assert specs == {
        "z": B([2], tf.float32, [0, -2], 3),
        "inner": {"free": S([3], tf.float64), "empty": {}},
        "choice": B([], tf.int64, 0, 3),
        "steps": B([2], tf.int32, -2, 5),
    }
    assert tfspecs.to_torchrl_spec(specs) == theirs
    torch.manual_seed(0)
    for seed in range(20):
        ours = tfspecs.to_flat_dict(tfspecs.sample(specs, seed=seed))
        for name, spec in tfspecs.to_flat_dict(specs).items():
            leaf = theirs[tuple(name.split("/"))]
            assert leaf.is_in(torch.tensor(ours[name].numpy()))
            assert tfspecs.contains(leaf.rand().numpy(), spec)


def test_other_categoricals():
    specs = tfspecs.to_tensor_spec(
        [data.Binary(3), data.MultiCategorical([2, 3]), data.Categorical(2, dtype=torch.bool)]
    )
    assert specs == [
        B([3], tf.int8, 0, 1),
        B([2], tf.int64, 0, [1, 2]),
        B([], tf.bool, False, True),
    ]
    for spec in specs:
        assert tfspecs.to_tensor_spec(tfspecs.to_torchrl_spec(spec)) == spec


FIVE = torch.tensor([True, False, False, True, True])
ROWS = torch.stack([FIVE, torch.tensor([False, True, True, False, False])])


@pytest.mark.parametrize(
    "theirs",
    [
        data.OneHot(3),
        data.OneHot(3, (2, 3), dtype=torch.int64),
        data.OneHot(5, (2, 5), mask=ROWS),
        data.MultiOneHot([2, 3]),
        data.MultiOneHot([2, 3], (2, 5), mask=ROWS),
        data.Categorical(5, mask=FIVE),
        data.Categorical(5, (2,), dtype=torch.int32, mask=ROWS),
        data.MultiCategorical([2, 3], mask=FIVE),
        data.MultiCategorical([2, 3], (2, 2), mask=ROWS),
    ],
    ids=lambda spec: type(spec).__name__,
)
def test_one_hot_and_masked_specs_both_ways(theirs, tmp_path):
    spec = tfspecs.to_tensor_spec(theirs)
    tfspecs.save(spec, tmp_path / "spec.json")
    for copy in (spec, tfspecs.to_array_spec(spec), tfspecs.load(tmp_path / "spec.json")):
        assert tfspecs.to_torchrl_spec(copy) == theirs
    assert theirs.is_in(torch.tensor(tfspecs.sample(spec, [50], seed=0).numpy()))
    torch.manual_seed(0)
    values = theirs.rand((50,))
    assert tfspecs.contains(values.numpy(), spec)
    if isinstance(theirs, data.OneHot):
        discrete = theirs.to_categorical(values).numpy()
        assert (tfspecs.from_one_hot(values.numpy(), spec) == discrete).all()
        assert (tfspecs.to_one_hot(discrete, spec) == values.numpy()).all()
    if theirs.mask is not None:
        assert not tfspecs.contains(
            tfspecs.zeros(spec) if spec.dtype.is_bool else -values.numpy() + 1, spec
        )


def test_a_mask_argument():
    specs = {"a": B([], tf.int64, 0, 4), "b": B([2], tf.int64, 0, [1, 2]), "c": S([])}
    theirs = tfspecs.to_torchrl_spec(specs, mask={"a": FIVE.numpy(), "b": FIVE.numpy()})
    assert theirs["a"] == data.Categorical(5, mask=FIVE)
    assert theirs["b"] == data.MultiCategorical([2, 3], mask=FIVE)
    both = tfspecs.sample(tfspecs.to_tensor_spec(theirs["a"]), [20], mask=[0, 1, 1, 1, 0])
    assert set(both.numpy()) == {3}
    with pytest.raises(ValueError, match="a: a space cannot keep a mask"):
        tfspecs.to_gymnasium_space(theirs)
    with pytest.raises(ValueError, match=r"a: .* minimum is 0"):
        tfspecs.to_torchrl_spec({"a": B([], tf.int64, 1, 2)}, mask={"a": [1, 0]})


@pytest.mark.parametrize("convert", [tfspecs.to_tensor_spec, tfspecs.to_array_spec])
def test_a_mask_counts_in_comparisons_stacks_and_project(convert):
    masks = [FIVE, ~FIVE, None]
    specs = [convert(data.Categorical(5, mask=mask)) for mask in masks]
    assert [[a == b for a in specs] for b in specs] == np.eye(3, dtype=bool).tolist()
    assert specs[0] == convert(data.Categorical(5, mask=FIVE)) and specs[2] != specs[0]
    assert convert(data.Categorical(5, (2,), mask=FIVE)) == tfspecs.add_outer_dims(specs[0], [2])
    team = tfspecs.LazyStack([{"a": spec} for spec in specs[:2]])
    assert [np.asarray(x) in (1, 2) for x in tfspecs.sample(team["a"])] == [False, True]
    with pytest.raises(tfspecs.SpecError, match="mask"):
        tfspecs.project(np.int64(1), specs[0])


def test_a_masked_spec_is_an_input_signature():
    spec = tfspecs.to_tensor_spec(data.Categorical(5, mask=FIVE))
    fits = tf.function(lambda x: tfspecs.contains(x, spec), input_signature=[spec])
    assert [bool(fits(np.int64(x))) for x in range(5)] == FIVE.tolist()


def test_refusals():
    with pytest.raises(TypeError, match="a: a TorchRL NonTensor"):
        tfspecs.to_tensor_spec(data.Composite(a=data.NonTensor()))
    for spec in (S([], tf.string), [S([])], {"shape": S([])}, tf.SparseTensorSpec([1])):
        with pytest.raises((TypeError, ValueError), match="a/b: "):
            tfspecs.to_torchrl_spec({"a": {"b": spec}})
