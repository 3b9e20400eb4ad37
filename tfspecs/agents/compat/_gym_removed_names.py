"""gym 0.23 uses the present names of what NumPy 2 has removed."""

from __future__ import annotations

from tfspecs.agents.compat._numpy import is_numpy2
from tfspecs.agents.compat._source_edits import edit

REASON = "NumPy 2 has removed float_ and tostring, which gym's Acrobot and video recorder use"

is_needed = is_numpy2


def apply() -> None:
    edit("gym.envs.classic_control.acrobot", r"\bnp\.float_\b", "np.float64")
    edit("gym.wrappers.monitoring.video_recorder", r"\.tostring\(", ".tobytes(")
