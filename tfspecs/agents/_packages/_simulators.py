"""The packages behind each extra for environments, and the error for a missing one."""

from __future__ import annotations

import platform
import sys

from tfspecs.agents._packages._requirements import Need, install_beside_tensorflow, pip

# Later releases have no wheel for Python 3.9.
_MUJOCO = Need("mujoco", ">=3.2,<4.3", ">=3.2,<3.4" if sys.version_info < (3, 10) else "")
#: What each extra of setup.cfg is for; a test keeps the two equal.
EXTRAS = {
    "atari": [Need("ale-py", ">=0.11,<0.13"), Need("opencv-python-headless", "<6")],
    "box2d": [Need("box2d", ">=2.3.10,<2.4")],
    "dm-control": [Need("dm-control", ">=1.0.20,<1.1"), _MUJOCO],
    "mujoco": [_MUJOCO, Need("imageio", "<3")],
    "pybullet": [Need("pybullet", ">=3.2.5,<3.3")],
}
#: What `dm_control.suite` imports. It does not use labmaze, which has no wheel from Python 3.13.
_FOR_DM_CONTROL = ["dm-env", "glfw", "lxml", "mujoco", "pyopengl", "pyparsing", "scipy"]
_CONDA_NAMES = {"box2d": "pybox2d", "pybullet": "pybullet"}


def missing(extra: str, module: str, user: str) -> ModuleNotFoundError:
    """The error for `user`, which cannot import `module`. It ends in the command to run."""
    message, needs = f"{user} needs {module}, of the extra tfspecs[{extra}].", EXTRAS[extra]
    command = install_beside_tensorflow(needs)
    if extra == "dm-control" and sys.version_info >= (3, 13):
        command = install_beside_tensorflow(map(Need, _FOR_DM_CONTROL))
        command += " && " + pip("install --no-deps", needs[0].requirement())
    elif not _has_wheel(extra):
        message += (
            " It has no wheel for this Python and platform, so pip needs a C++ compiler;"
            f" conda-forge has it built, as {_CONDA_NAMES[extra]}."
        )
        if extra == "box2d":  # Only this other name for it has a source release.
            command = install_beside_tensorflow([Need("swig"), Need("box2d-py")])
    return ModuleNotFoundError(f"{message} Run: {command}", name=module)


def _has_wheel(extra: str) -> bool:
    is_linux, is_x86 = sys.platform == "linux", platform.machine() in ("x86_64", "AMD64")
    if extra == "pybullet":
        return sys.version_info < (3, 12) and is_linux and is_x86
    return extra != "box2d" or (sys.version_info < (3, 14) and (is_x86 or not is_linux))
