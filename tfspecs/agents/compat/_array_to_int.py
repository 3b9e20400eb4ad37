"""`CategoricalProjectionNetwork` takes its number of actions from an array of one element."""

from __future__ import annotations

from tfspecs.agents.compat._numpy import is_numpy2
from tfspecs.agents.compat._source_edits import edit

REASON = "NumPy 2 refuses int() of a 1-D array, which every network for discrete actions calls"

is_needed = is_numpy2


def apply() -> None:
    module = "tf_agents.networks.categorical_projection_network"
    edit(module, r"int\((unique_num_actions)\)", r"int(\1.item())")
