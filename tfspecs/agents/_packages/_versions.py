"""Which packages are installed, and in which versions. It reads metadata and imports none."""

from __future__ import annotations

import contextlib

#: The packages that are also published under other names, which install the same module.
_OTHER_NAMES = {
    "tensorflow": (
        "tensorflow-cpu",
        "tensorflow-macos",
        "tensorflow-rocm",
        "tf-nightly",
        "tf-nightly-cpu",
    ),
    "dm-reverb": ("dm-reverb-nightly",),
    "pygame": ("pygame-ce",),
    "tensorboard": ("tb-nightly",),
    "tensorflow-probability": ("tfp-nightly",),
    "tf-agents": ("tf-agents-nightly",),
    "tf-keras": ("tf-keras-nightly",),
}
#: The last TensorFlow whose `tf.keras` is Keras 2, and the one that TF-Agents was released for.
ORIGINAL_TENSORFLOW = "2.15"


def builds(name: str) -> dict[str, str]:
    """The version of each installed package that is `name`, or `name` under another name."""
    from importlib import metadata  # It takes longer to import than the rest of this package.

    found = {}
    for candidate in (name, *_OTHER_NAMES.get(name, ())):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[candidate] = metadata.version(candidate)
    # A folder that an interrupted pip has left can have no version.
    return {candidate: number for candidate, number in found.items() if number}


def version(name: str) -> str | None:
    """The installed version of a package, under any of its names."""
    return next(iter(builds(name).values()), None)


def fits(number: str | None, releases: str) -> bool:
    """Whether a version is among some, such as `">=2"`. A prerelease counts as its release."""
    from packaging.specifiers import SpecifierSet
    from packaging.version import Version

    return number is not None and Version(number).base_version in SpecifierSet(releases)


def has(requirement: str) -> bool:
    """Whether a package is installed as required, such as `"numpy>=2"`."""
    from packaging.requirements import Requirement

    wanted = Requirement(requirement)
    return fits(version(wanted.name), str(wanted.specifier))


def has_later_tensorflow() -> bool:
    """Whether TensorFlow is newer than the one that TF-Agents was released for."""
    return has(f"tensorflow>{ORIGINAL_TENSORFLOW},!={ORIGINAL_TENSORFLOW}.*")


def package_versions() -> dict[str, str | None]:
    """The version of each package that decides how TF-Agents runs, or None if it is missing."""
    others = ["tf-agents", "tensorflow-probability", "numpy", "keras", "tf-keras", "gym"]
    others += ["gymnasium", "dm-reverb"]
    found: dict[str, str | None] = {**(builds("tensorflow") or {"tensorflow": None})}
    for name in others:
        found.update({name: None, **builds(name)})
    return found


def expects_real_reverb() -> bool:
    """Whether Reverb is installed, and is not known to be built for another TensorFlow."""
    if has("dm-reverb==0.14.*"):
        return has(f"tensorflow=={ORIGINAL_TENSORFLOW}.*")
    return has("dm-reverb>=0.15")
