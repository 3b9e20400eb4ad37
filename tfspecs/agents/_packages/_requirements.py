"""Which packages TF-Agents needs, and the pip command for each set that cannot work."""

from __future__ import annotations

import importlib.util
import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Iterable
from typing import NamedTuple

from tfspecs.agents._packages._versions import (
    ORIGINAL_TENSORFLOW,
    builds,
    fits,
    has,
    has_later_tensorflow,
    version,
)

AGENTS = "tf-agents==0.19.0"
#: The last release of TF-Agents, and its master.
AGENTS_RELEASES = ">=0.19,<0.21"
#: The upper bounds of the extra `agents` in setup.cfg; a test keeps the two equal. Our commands
#: install nothing newer, but a newer release that is already there is not refused.
TESTED_BELOW = {
    "absl-py": "3",
    "cloudpickle": "4",
    "decorator": "6",
    "dm-tree": "0.2",
    "gast": "0.8",
    "gin-config": "0.6",
    "gymnasium": "1.5",
    "ipython": "10",
    "keras": "3.17",
    "ml-dtypes": "0.8",
    "nbformat": "6",
    "numpy": "2.4",
    "optree": "0.21",
    "pillow": "14",
    "pygame": "3",
    "setuptools": "85",
    "tensorboard": "2.23",
    "tensorflow": "2.23",
    "tensorflow-probability": "0.26",
    "tf-keras": "2.23",
    "typing-extensions": "4.17",
    "wrapt": "2.6",
}
#: The newest TensorFlow that is known to fail on import beside NumPy 2.6.
_LAST_WITHOUT_NUMPY_2_6 = "2.22.1"
_MODULES = {"gin-config": "gin", "pillow": "PIL"}


class Need(NamedTuple):
    """A package that TF-Agents needs, and the releases of it that can work."""

    name: str
    releases: str = ""
    #: The releases to install, where those are fewer.
    preferred: str = ""

    @property
    def module(self) -> str:
        return _MODULES.get(self.name, self.name.replace("-", "_"))

    def is_present(self) -> bool:
        """A package with no metadata, such as a checkout on the path, counts too."""
        if self.module in sys.modules:
            return sys.modules[self.module] is not None
        if version(self.name):
            return True
        spec = importlib.util.find_spec(self.module)
        return bool(spec and spec.origin)  # An empty folder of that name has none.

    def is_met(self) -> bool:
        found = version(self.name)
        return self.is_present() and (not found or fits(found, self.releases))

    def requirement(self) -> str:
        """The need as an argument of pip, within the tested releases and quoted for a shell."""
        limits = self.preferred or self.releases
        if self.name in TESTED_BELOW and "<" not in limits and "==" not in limits:
            limits = ",".join(filter(None, [limits, f"<{TESTED_BELOW[self.name]}"]))
        name = "pygame-ce" if self.name == "pygame" and sys.version_info >= (3, 14) else self.name
        return f'"{name}{limits}"'

    def state(self) -> str:
        found = self.is_present() and version(self.name)
        return f"{self.name} {found} does not fit" if found else f"{self.name} is missing"


def problems(*, with_gym: bool = True) -> list[str]:
    """What keeps TF-Agents from running. Each ends in its command; run them in this order.

    Args:
        with_gym: include what only gym's own environments need.
    """
    found = builds("tensorflow")
    if len(set(found.values())) > 1:
        listed = " and ".join(f"{name} {number}" for name, number in found.items())
        return [f"{listed} are installed over each other. Run: {install_command()}"]
    tensorflow = Need("tensorflow", f">={ORIGINAL_TENSORFLOW}")
    agents = Need("tf-agents", AGENTS_RELEASES)
    if not tensorflow.is_met():
        unmet = [need for need in (tensorflow, agents) if not need.is_met()]
        return [_problem(unmet, install_command())]

    steps, installed = [], version("tensorflow")
    unmet = [
        need
        for need in needs(installed)
        if not need.is_met() and (with_gym or not _only_concerns_gym(need))
    ]
    if unmet:
        steps.append(_problem(unmet, install_beside_tensorflow(unmet)))
    # With their dependencies, pip would replace TensorFlow or the packages above.
    if (
        installed
        and has_later_tensorflow()
        and not (keras := _same_release("tf-keras", installed)).is_met()
    ):
        steps.append(_problem([keras], pip("install --no-deps", keras.requirement())))
    if not agents.is_met():
        steps.append(_problem([agents], pip("install --no-deps", AGENTS)))
    return steps


def require(name: str) -> None:
    """Raises an ImportError with the command, unless the package `name` can work."""
    unmet = [n for n in needs(version("tensorflow")) if n.name == name and not n.is_met()]
    if unmet:
        raise ImportError(_problem(unmet, install_beside_tensorflow(unmet)))


def needs(tensorflow: str | None) -> list[Need]:
    """What TF-Agents needs beside a release of TensorFlow, apart from tf-keras."""
    if not tensorflow:  # It was built from source, and has no metadata.
        found = [Need("tensorflow-probability")]
    elif fits(tensorflow, f"=={ORIGINAL_TENSORFLOW}.*"):
        found = [
            Need("tensorflow-probability", "==0.23.*"),
            Need("numpy", "<2"),
            _same_release("keras", tensorflow),
        ]
    else:
        # Installing TF-Agents with its dependencies leaves a typing-extensions too old for Keras 3.
        found = [Need("keras", ">=3"), Need("typing-extensions", ">=4.6")]
        if fits(tensorflow, "<2.18"):
            found += [Need("tensorflow-probability", "==0.24.*"), Need("numpy", "<2")]
        else:
            numpy = "<2.6" if fits(tensorflow, f"<={_LAST_WITHOUT_NUMPY_2_6}") else ""
            found.append(Need("tensorflow-probability", ">=0.25"))
            found.append(Need("numpy", numpy, f"<{TESTED_BELOW['numpy']}"))
    if sys.version_info >= (3, 12):
        found.append(Need("setuptools", ">=60"))  # It provides `distutils`.
    # From 0.24 gym checks each step with a name that NumPy 2 lacks. 0.26 has another interface.
    gym = Need("gym", ">=0.17,<0.24" if has("numpy>=2") else ">=0.17,<0.26", "==0.23.0")
    others = ["gin-config", "tensorboard", "pygame", "pillow", "cloudpickle"]
    return [*found, gym, *map(Need, others)]


def install_command() -> str:
    """The command that replaces any TensorFlow with the tested one, and adds all the rest."""
    found = builds("tensorflow")
    steps = [pip("uninstall -y", *found)] if set(found) - {"tensorflow"} else []
    if sys.version_info < (3, 12):
        steps.append(pip("install", '"tensorflow==2.15.*"', AGENTS))
    else:
        wanted = {name: Need(name) for name in TESTED_BELOW}
        wanted.update({need.name: need for need in needs("2.18")})
        wanted["tensorflow"] = Need("tensorflow", ">=2.18")
        steps.append(pip("install", *(need.requirement() for need in wanted.values())))
        steps.append(pip("install --no-deps", AGENTS))
    return " && ".join(steps)


def install_beside_tensorflow(wanted: Iterable[Need]) -> str:
    """The command for some packages. It names TensorFlow, so that pip keeps to what that needs."""
    kept = [f'"{name}=={number}"' for name, number in builds("tensorflow").items()]
    return pip("install", *kept, *dict.fromkeys(need.requirement() for need in wanted))


def pip(*arguments: str) -> str:
    """A command for the pip of this Python, which need not be the one on the PATH."""
    quote = shlex.quote if os.name == "posix" else '"{}"'.format
    python = quote(sys.executable)
    on_path = shutil.which("pip")
    if on_path and os.path.dirname(on_path) == sysconfig.get_path("scripts"):
        program = "pip"
    elif importlib.util.find_spec("pip"):
        program = f"{python} -m pip"
    else:
        program = f"{python} -m ensurepip && {python} -m pip"
    return " ".join([program, *arguments])


def _only_concerns_gym(need: Need) -> bool:
    return need.name == "pygame" or (need.name == "gym" and need.is_present())


def _same_release(name: str, tensorflow: str) -> Need:
    from packaging.version import Version

    release = Version(tensorflow)
    return Need(name, f"=={release.major}.{release.minor}.*")


def _problem(unmet: list[Need], command: str) -> str:
    return f"{', '.join(need.state() for need in unmet)}. Run: {command}"
