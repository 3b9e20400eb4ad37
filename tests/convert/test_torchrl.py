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


def test_refusals():
    with pytest.raises(TypeError, match="a: a TorchRL OneHot"):
        tfspecs.to_tensor_spec(data.Composite(a=data.OneHot(3)))
    for spec in (S([], tf.string), [S([])], {"shape": S([])}, tf.SparseTensorSpec([1])):
        with pytest.raises((TypeError, ValueError), match="a/b: "):
            tfspecs.to_torchrl_spec({"a": {"b": spec}})
