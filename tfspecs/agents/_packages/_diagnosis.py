"""Finding the cause of a failure among packages whose versions looked right."""

from __future__ import annotations

import base64
import csv
import hashlib
import os
import sys
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfspecs.agents._packages import _requirements
from tfspecs.agents._packages._requirements import Need
from tfspecs.agents._packages._versions import builds, has, has_later_tensorflow, version

_UNKNOWN = (
    "No package is known to be at fault. Install tfspecs in a new virtual environment, as its"
    " README says."
)


def diagnose() -> str:
    """The likeliest cause, and what cures it. This reads every file of the packages."""
    needs = [*map(Need, ["tfspecs", "tensorflow", "tf-agents"])]
    needs += _requirements.needs(version("tensorflow"))
    if has_later_tensorflow():
        needs.append(Need("tf-keras"))
    packages, unmet = _with_dependencies([name for need in needs for name in builds(need.name)])
    return _hiding_file(needs) or _damage(packages) or _wrong_versions(packages, unmet) or _UNKNOWN


def _hiding_file(needs: list[Need]) -> str | None:
    for folder in (os.getcwd(), sys.path[0]):
        for module in (*(need.module for need in needs), "reverb"):
            path = os.path.join(folder, f"{module}.py")
            if os.path.isfile(path):
                return f"{path} is imported in place of the package {module}. Rename it."
    return None


def _with_dependencies(names: list[str]) -> tuple[dict[str, metadata.Distribution], list[Need]]:
    """The installed packages that `names` lead to, and the needs among them that are not met."""
    packages: dict[str, metadata.Distribution] = {}
    unmet = []
    while names:
        name = canonicalize_name(names.pop())
        if name in packages:
            continue
        packages[name] = metadata.distribution(name)
        for requirement in map(Requirement, packages[name].requires or ()):
            if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
                continue
            # TF-Agents' own pins are those of 2023, and the repairs make up for them.
            releases = "" if name.startswith("tf-agents") else str(requirement.specifier)
            need = Need(canonicalize_name(requirement.name), releases)
            names += builds(need.name)
            if not need.is_met():
                unmet.append(need)
    return packages, unmet


def _damage(packages: dict[str, metadata.Distribution]) -> str | None:
    others = sorted(packages.keys() - {"tfspecs"})  # pip would not find ours by its name.
    damaged = {name: path for name in others if (path := _changed_file(packages[name]))}
    if not damaged:
        return None
    pins = [f'"{name}=={packages[name].version}"' for name in damaged]
    command = _requirements.pip("install --force-reinstall --no-deps", *pins)
    return f"A file is missing or has changed: {', '.join(damaged.values())}. Run: {command}"


def _changed_file(package: metadata.Distribution) -> str | None:
    # Other installers, such as conda, change files and leave the record as it was.
    if (package.read_text("INSTALLER") or "").strip() not in ("pip", "uv"):
        return None
    for name, checksum, _ in csv.reader((package.read_text("RECORD") or "").splitlines()):
        if checksum and not name.startswith(".."):  # Commands are outside the library's folder.
            path = str(package.locate_file(name))
            algorithm, _, expected = checksum.partition("=")
            if not os.path.isfile(path) or _checksum(path, algorithm) != expected:
                return path
    return None


def _checksum(path: str, algorithm: str) -> str:
    digest = hashlib.new(algorithm)
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode()


def _wrong_versions(packages: dict[str, metadata.Distribution], unmet: list[Need]) -> str | None:
    newer = [
        Need(name)
        for name, bound in _requirements.TESTED_BELOW.items()
        if packages.keys() & builds(name).keys() and has(f"{name}>={bound}")
    ]
    states = [need.state() for need in unmet]
    states += [f"{need.name} {version(need.name)} is newer than was tested" for need in newer]
    if not states:
        return None
    if Need("tensorflow") in newer:
        command = _requirements.install_command()
    else:
        command = _requirements.install_beside_tensorflow([*unmet, *newer])
    return f"{', '.join(dict.fromkeys(states))}. Run: {command}"
