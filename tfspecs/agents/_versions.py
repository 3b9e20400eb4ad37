"""Which packages TF-Agents needs, and which are installed. It reads metadata and imports none."""

from __future__ import annotations

import re
import sys
from typing import NamedTuple

_Release = tuple[int, ...]

#: TensorFlow is published under each of these names.
_TENSORFLOWS = ("tensorflow", "tensorflow-cpu", "tensorflow-macos", "tf-nightly", "tf-nightly-cpu")
#: The last TensorFlow whose `tf.keras` is Keras 2, and the one that TF-Agents was released for.
_ORIGINAL_TENSORFLOW = (2, 15)
_AGENTS = "tf-agents==0.19.0"


class _Need(NamedTuple):
    """A package that TF-Agents needs, in a release from `first` to `last`, both included."""

    name: str
    first: _Release = ()
    last: _Release = ()

    def is_met(self) -> bool:
        found = release(self.name)
        return bool(found) and self.first <= found and found[: len(self.last)] <= self.last

    def requirement(self) -> str:
        """The need as an argument of pip, quoted for a shell."""
        if self.first and self.first == self.last:
            return f'"{self.name}=={_dotted(self.first)}.*"'
        limits = [f">={_dotted(self.first)}"] if self.first else []
        if self.last:
            limits.append(f"<{_dotted((*self.last[:-1], self.last[-1] + 1))}")
        return f'"{self.name}{",".join(limits)}"' if limits else self.name

    def state(self) -> str:
        found = version(self.name)
        return f"{self.name} {found} does not fit" if found else f"{self.name} is missing"


def version(name: str) -> str | None:
    """The installed version of a package. "tensorflow" stands for any of its builds."""
    names = _TENSORFLOWS if name == "tensorflow" else (name,)
    return next(filter(None, map(_exact_version, names)), None)


def release(name: str) -> _Release:
    """The numbers of `version(name)`, such as `(2, 15, 1)`, or `()` if it is not installed."""
    numbers = re.match(r"\d+(\.\d+)*", version(name) or "")
    return tuple(map(int, numbers.group().split("."))) if numbers else ()


def package_versions() -> dict[str, str | None]:
    """The version of each package that decides how TF-Agents runs, or None if it is missing."""
    others = ["tf-agents", "tensorflow-probability", "numpy", "keras", "tf-keras", "gym"]
    others += ["gymnasium", "dm-reverb"]
    builds = _tensorflow_builds() or {"tensorflow": None}
    return {**builds, **{name: version(name) for name in others}}


def expects_real_reverb() -> bool:
    """Whether Reverb is installed, and is not known to be built for another TensorFlow."""
    reverb = release("dm-reverb")[:2]
    if reverb == (0, 14):
        return release("tensorflow")[:2] == _ORIGINAL_TENSORFLOW
    return reverb > (0, 14)


def problems() -> list[str]:
    """What keeps TF-Agents from running. Each ends in its command; run them in this order."""
    builds = _tensorflow_builds()
    if len(set(builds.values())) > 1:
        listed = " and ".join(f"{name} {found}" for name, found in builds.items())
        return [
            f"{listed} are installed over each other. Run: pip uninstall -y {' '.join(builds)}"
            f" && {install_command()}"
        ]
    if release("tensorflow") < _ORIGINAL_TENSORFLOW:
        unmet = [_Need("tensorflow"), *([] if version("tf-agents") else [_Need("tf-agents")])]
        removal = "".join(f"pip uninstall -y {name} && " for name in builds if name != "tensorflow")
        return [_problem(unmet, removal + install_command())]

    found = []
    tensorflow = release("tensorflow")[:2]
    unmet = [need for need in _needs(tensorflow) if not need.is_met()]
    if unmet:
        found.append(_problem(unmet, _pip_install(unmet)))
    # With their dependencies, pip would replace TensorFlow or the packages above.
    keras = _Need("tf-keras", tensorflow, tensorflow)
    if tensorflow > _ORIGINAL_TENSORFLOW and not keras.is_met():
        found.append(_problem([keras], f"pip install --no-deps {keras.requirement()}"))
    agents = _Need("tf-agents", (0, 19), (0, 19))
    if not agents.is_met():
        found.append(_problem([agents], f"pip install --no-deps {_AGENTS}"))
    return found


def install_command() -> str:
    """The command that installs TF-Agents and all that it needs, on this Python."""
    tensorflow = release("tensorflow")[:2]
    if sys.version_info < (3, 12) and tensorflow <= _ORIGINAL_TENSORFLOW:
        return f'pip install "tensorflow==2.15.*" {_AGENTS}'
    if tensorflow > _ORIGINAL_TENSORFLOW:
        pair = [_Need(name, tensorflow, tensorflow) for name in ("tensorflow", "tf-keras")]
    else:
        tensorflow = (2, 18)
        pair = [_Need(name, tensorflow) for name in ("tensorflow", "tf-keras")]
    return f"{_pip_install([*pair, *_needs(tensorflow)])} && pip install --no-deps {_AGENTS}"


def _needs(tensorflow: _Release) -> list[_Need]:
    """What TF-Agents needs beside a release of TensorFlow, apart from tf-keras."""
    if tensorflow == _ORIGINAL_TENSORFLOW:
        needs = [
            _Need("tensorflow-probability", (0, 23), (0, 23)),
            _Need("numpy", (1, 24), (1,)),
            _Need("keras", tensorflow, tensorflow),
        ]
    else:
        probability = (0, 25) if tensorflow >= (2, 18) else (0, 24)
        needs = [
            _Need("tensorflow-probability", probability, probability),
            # Installing TF-Agents with its dependencies leaves 4.5, which is too old for Keras 3.
            _Need("typing-extensions", (4, 6)),
        ]
    if sys.version_info >= (3, 12):
        needs.append(_Need("setuptools"))  # It provides `distutils`.
    needs.append(_Need("gym", (0, 17), (0, 23)))
    return needs + list(
        map(_Need, ["gin-config", "tensorboard", "pygame", "pillow", "cloudpickle"])
    )


def _problem(unmet: list[_Need], command: str) -> str:
    return f"{', '.join(need.state() for need in unmet)}. Run: {command}"


def _pip_install(needs: list[_Need]) -> str:
    return "pip install " + " ".join(need.requirement() for need in needs)


def _tensorflow_builds() -> dict[str, str | None]:
    return {name: found for name in _TENSORFLOWS if (found := _exact_version(name))}


def _exact_version(name: str) -> str | None:
    from importlib import metadata  # It takes longer to import than the rest of this package.

    # pygame-ce is a fork that installs the same module.
    for candidate in (name, "pygame-ce") if name == "pygame" else (name,):
        try:
            return metadata.version(candidate)
        except metadata.PackageNotFoundError:
            pass
    return None


def _dotted(numbers: _Release) -> str:
    return ".".join(map(str, numbers))
