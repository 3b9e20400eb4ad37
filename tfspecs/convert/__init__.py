"""Other libraries' specs. Each library is imported only when it is used.

These specs and spaces are taken:

- TF-Agents: `ArraySpec` and `BoundedArraySpec`.
- dm_env: `Array`, `BoundedArray`, `DiscreteArray` and `StringArray`.
- Gymnasium and Gym: `Box`, `Discrete`, `MultiDiscrete`, `MultiBinary`, `Text`, `Dict`, `Tuple`,
  `Sequence`, `Graph`, and the classes given to `register_space`.
- TorchRL: `Bounded`, `Unbounded`, `Categorical`, `MultiCategorical`, `OneHot`, `MultiOneHot`,
  `Binary` and `Composite`.

A conversion and its way back keep key order, dtypes and bounds, with these limits:

- TF-Agents' array specs turn an infinite bound into the dtype's limit, and cannot bound a bool.
- `Text` becomes a scalar string spec that remembers its lengths and characters for `sample`, JSON
  files and the way back. Checks treat it as any string, and an array spec forgets the limits. A
  plain string spec becomes a `Text` of up to 1,024 printable characters.
- A `StringArray` keeps its string type on the way back to dm_env, and a `Text` becomes one of
  `str`. Any other string spec becomes one of `bytes`, which is what a tensor holds.
- TorchRL's masks go both ways. Its one-hot specs count from 0, whatever the minimum was, and its
  `is_in` cannot compare uint16, uint32 or uint64.
"""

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
