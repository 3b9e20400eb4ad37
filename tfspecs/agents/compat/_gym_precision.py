"""gym's Pendulum and MountainCarContinuous step in float64, as they did with NumPy 1.

Both multiply a float32 action by Python floats. In float32, an episode with the same seed and the
same actions drifts away from the one that NumPy 1 gives.
"""

from __future__ import annotations

from tfspecs.agents.compat._numpy import is_numpy2, widen
from tfspecs.agents.compat._source_edits import edit

REASON = "NumPy 2 steps gym's Pendulum and MountainCarContinuous in float32, which changes episodes"

_SCALARS = {
    "pendulum": r"(np\.clip\(u, .*\)\[0\])",
    "continuous_mountain_car": r"((?<=y = )self\.state\[1\]|(?<=n = )self\.state\[0\]|action\[0\])",
}

is_needed = is_numpy2


def apply() -> None:
    for module, pattern in _SCALARS.items():
        edit(f"gym.envs.classic_control.{module}", pattern, r"{helper}(\1)", widen)
