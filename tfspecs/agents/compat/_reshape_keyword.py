"""`np.reshape` gets its shape by position, which every version of NumPy accepts."""

from __future__ import annotations

from tfspecs.agents.compat._numpy import is_numpy2
from tfspecs.agents.compat._source_edits import edit

REASON = "NumPy 2 has removed reshape's newshape argument"

_MODULES = (
    "tf_agents.bandits.environments.ranking_environment",
    "tf_agents.environments.wrappers",
    "tensorflow_probability.python.bijectors.pad",
)

is_needed = is_numpy2


def apply() -> None:
    for module in _MODULES:
        edit(module, r"\bnewshape=", "")
