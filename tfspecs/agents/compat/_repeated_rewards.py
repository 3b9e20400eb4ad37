"""`ActionRepeat` sums scalar rewards in float64 and rounds once, as it did with NumPy 1."""

from __future__ import annotations

from tfspecs.agents.compat._numpy import is_numpy2, widen
from tfspecs.agents.compat._source_edits import edit

REASON = "NumPy 2 sums ActionRepeat's rewards in float32, which rounds at every step"

is_needed = is_numpy2


def apply() -> None:
    pattern = r"(?<=total_reward \+= )(time_step\.reward)"
    edit("tf_agents.environments.wrappers", pattern, r"{helper}(\1)", widen)
