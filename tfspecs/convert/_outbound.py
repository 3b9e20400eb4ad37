"""The ways back to libraries that have containers of their own."""

from __future__ import annotations

from typing import Any

from tfspecs._tensorflow import unconverted
from tfspecs.convert import _gym, _torchrl
from tfspecs.convert._inbound import to_tensor_spec


@unconverted
def to_gymnasium_space(specs: Any) -> Any:
    """The Gymnasium space for a nest of specs. docs/specs.md says which space each gets."""
    return _gym.write(to_tensor_spec(specs), "gymnasium")


@unconverted
def to_gym_space(specs: Any) -> Any:
    """`to_gymnasium_space`, for Gym."""
    return _gym.write(to_tensor_spec(specs), "gym")


@unconverted
def to_torchrl_spec(specs: Any) -> Any:
    """The TorchRL spec for a nest of specs: a Composite for each mapping or namedtuple."""
    return _torchrl.write(to_tensor_spec(specs))
