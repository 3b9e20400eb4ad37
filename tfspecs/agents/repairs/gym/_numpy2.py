"""gym's own environments give beside NumPy 2 what they gave beside NumPy 1."""

from __future__ import annotations

from tfspecs.agents._packages._versions import has
from tfspecs.agents._patching import Patch
from tfspecs.agents.repairs.numpy._scalars import is_numpy2, widen

_CONTROL = "gym.envs.classic_control"


def _is_needed() -> bool:
    return is_numpy2() and not has("gym>=0.24")


# Both multiply a float32 action by Python floats. In float32, an episode with the same seed and the
# same actions drifts away from the one that NumPy 1 gives.
_precision = Patch(
    __name__,
    "gym_precision",
    "NumPy 2 steps gym's Pendulum and MountainCarContinuous in float32, which changes episodes",
    when=_is_needed,
)
_precision.edit(f"{_CONTROL}.pendulum", r"(np\.clip\(u, .*\)\[0\])", r"{helper}(\1)", widen)
_precision.edit(
    f"{_CONTROL}.continuous_mountain_car",
    r"((?<=y = )self\.state\[1\]|(?<=n = )self\.state\[0\]|action\[0\])",
    r"{helper}(\1)",
    widen,
)

_names = Patch(
    __name__,
    "gym_removed_names",
    "NumPy 2 has removed float_ and tostring, which gym's Acrobot and video recorder use",
    when=_is_needed,
)
_names.edit(f"{_CONTROL}.acrobot", r"\bnp\.float_\b", "np.float64")
_names.edit("gym.wrappers.monitoring.video_recorder", r"\.tostring\(", ".tobytes(")

_drawing = Patch(
    __name__,
    "gym_scalars",
    "pygame and Box2D refuse the scalars that NumPy 2 gives in gym's environments",
    when=_is_needed,
)
_drawing.edit(f"{_CONTROL}.pendulum", r"(?<=is_flip = )(self\.last_u > 0)", r"bool(\1)")
_drawing.edit(
    "gym.envs.box2d.lunar_lander",
    r"(np\.clip\(action, -1, \+1\)\.astype\(np\.float32\))",
    r"\1.astype(np.float64)",
)
_drawing.edit("gym.envs.box2d.car_racing", r"(action\[\d\])", r"{helper}(\1)", widen)
