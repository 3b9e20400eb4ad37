"""Converting specs to Gymnasium, Gym and TorchRL, which have containers of their own."""

from __future__ import annotations

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.convert import _gym, _torchrl
from tfspecs.convert._inbound import as_specs


@unconverted
def to_gymnasium_space(specs: Nest) -> Nest:
    """The Gymnasium space for a nest of specs. It needs no TensorFlow.

    A mapping or a namedtuple becomes a `Dict`, a list or a tuple a `Tuple`, and a scalar string
    a `Text`. A bounded integer becomes a `Discrete` if it is a scalar, a `MultiDiscrete` if it
    is an int64 array, and a `MultiBinary` if it is an int8 array from 0 to 1. Other numbers
    become a `Box`, as do those for which the installed version has no such discrete space.
    A first dim of None gives a stacked `Sequence`, and a `GraphInstance` of such specs a `Graph`.

    Args:
        specs: any nest of specs or spaces that `to_tensor_spec` takes. A spec that no space
            can express is an error that names its path.

    >>> to_gymnasium_space({"action": tfspecs.BoundedArraySpec([], np.int64, 0, 3)})["action"]
    Discrete(4)
    """
    return _gym.write(as_specs(specs), "gymnasium")


@unconverted
def to_gym_space(specs: Nest) -> Nest:
    """The Gym space for a nest of specs, by the rules of `to_gymnasium_space`.

    Args:
        specs: any nest of specs or spaces that `to_tensor_spec` takes.

    >>> to_gym_space(tfspecs.BoundedArraySpec([], np.int64, 0, 3))
    Discrete(4)
    """
    return _gym.write(as_specs(specs), "gym")


@unconverted
def to_torchrl_spec(specs: Nest, *, mask: Nest = None) -> Nest:
    """The TorchRL spec for a nest of specs. It needs no TensorFlow.

    A mapping or a namedtuple becomes a `Composite`. A bool, or an integer from 0 to one maximum,
    becomes a `Categorical`. Other numbers become `Bounded` or `Unbounded`. A one-hot spec
    becomes a `OneHot` or a `MultiOneHot`.

    Args:
        specs: any nest of specs or spaces that `to_tensor_spec` takes. A list, a tuple that is
            not empty, or a string is an error that names its path.
        mask: as `sample` takes it, to be kept in TorchRL's specs.

    >>> to_torchrl_spec({"action": tfspecs.BoundedArraySpec([], np.int64, 0, 3)})["action"].n
    4
    """
    return _torchrl.write(as_specs(specs), mask)
