"""Calls in TF-Agents and TensorFlow Probability that NumPy 1 took and NumPy 2 refuses."""

from __future__ import annotations

import numpy as np

from tfspecs._types import Array
from tfspecs.agents._patching import Patch
from tfspecs.agents.repairs.numpy._scalars import is_numpy2


def _as_row(storage: Array, element: object) -> object:
    is_one_number = isinstance(element, np.ndarray) and element.size == 1
    if is_one_number and storage.ndim == 1 and storage.dtype.kind in "biufc":
        return np.asarray(element).reshape(())
    return element


Patch(
    __name__,
    "array_into_scalar",
    "NumPy 2 refuses an array of one number for a scalar, which the Python buffer is given",
    when=is_numpy2,
).edit(
    "tf_agents.utils.numpy_storage",
    r"(self\._array\(nest_idx\))(\[table_idx\]) = (element)",
    r"\1\2 = {helper}(\1, \3)",
    _as_row,
)

Patch(
    __name__,
    "array_to_int",
    "NumPy 2 refuses int() of a 1-D array, which every network for discrete actions calls",
    when=is_numpy2,
).edit(
    "tf_agents.networks.categorical_projection_network",
    r"int\((unique_num_actions)\)",
    r"int(\1.item())",
    unless="int(unique_num_actions.item())",
)

Patch(
    __name__,
    "scalar_byte_order",
    "NumPy 2 has removed a scalar's newbyteorder, which writing TFRecord files calls",
    when=is_numpy2,
).edit(
    "tf_agents.utils.example_encoding",
    r"(?<=\(0\))(?=\.newbyteorder)",
    ".dtype",
    unless="np.dtype(dtype.as_numpy_dtype(0))",
)

_reshape = Patch(
    __name__, "reshape_keyword", "NumPy 2 has removed reshape's newshape argument", when=is_numpy2
)
for _module, _fixed in {
    "tf_agents.bandits.environments.ranking_environment": "global_obs, [self._batch_size",
    "tf_agents.environments.wrappers": "np.reshape(mapped_action, self.",
    "tensorflow_probability.python.bijectors.pad": None,
}.items():
    _reshape.edit(_module, r"\bnewshape=", "", unless=_fixed)
