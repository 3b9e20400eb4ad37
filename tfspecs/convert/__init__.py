"""Other libraries' specs. Each library is imported only when it is used."""

from tfspecs.convert._arrays import to_array_spec, to_dm_env_spec
from tfspecs.convert._inbound import to_tensor_spec
from tfspecs.convert._outbound import to_gym_space, to_gymnasium_space, to_torchrl_spec
from tfspecs.convert._registry import register_space

__all__ = [
    "register_space",
    "to_array_spec",
    "to_dm_env_spec",
    "to_gym_space",
    "to_gymnasium_space",
    "to_tensor_spec",
    "to_torchrl_spec",
]
