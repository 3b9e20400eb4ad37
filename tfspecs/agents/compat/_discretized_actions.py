"""`ActionDiscretizeWrapper` spaces its actions in float64, as it did with NumPy 1."""

from __future__ import annotations

from tfspecs.agents.compat._numpy import is_numpy2, widen
from tfspecs.agents.compat._source_edits import edit

REASON = "NumPy 2's linspace gives float32 for float32 bounds, which moves discretized actions"

is_needed = is_numpy2


def apply() -> None:
    pattern = r"(?<=np\.linspace\()(\w+), (\w+)"
    edit("tf_agents.environments.wrappers", pattern, r"{helper}(\1), {helper}(\2)", widen)
