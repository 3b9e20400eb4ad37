"""What the project asks for, and the versions that a resolver chooses for it."""

import configparser
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import tomllib

from tools.run import ROOT

UV = [sys.executable, "-m", "uv"]
LINUX = "x86_64-manylinux_2_28"
_SETUP = configparser.ConfigParser()
_SETUP.read(ROOT / "setup.cfg", encoding="utf-8")
_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))

EXTRAS = list(_SETUP["options.extras_require"])
GROUPS = _PROJECT["dependency-groups"]
BUILD = _PROJECT["build-system"]["requires"]


class UnresolvableError(Exception):
    """No versions meet the requirements."""


def requirements(*extras: str) -> list[str]:
    """Those of tfspecs with some extras."""
    texts = [_SETUP["options"]["install_requires"]]
    texts += [_SETUP["options.extras_require"][extra] for extra in extras]
    return [line for text in texts for line in text.splitlines() if line]


def resolve(wanted: list[str], python: str, *options: str, platform: str = LINUX) -> dict[str, str]:
    """The newest version of each package that `wanted` leads to."""
    command = [*UV, "pip", "compile", "-", "--no-header", "--no-annotate", *options]
    command += ["--python-version", python, "--python-platform", platform]
    result = subprocess.run(command, input="\n".join(wanted), capture_output=True, text=True)
    if result.returncode:
        raise UnresolvableError(result.stderr.strip())
    return dict(line.split("==") for line in result.stdout.splitlines())


def each(function: Callable, items: Iterable) -> Iterator[tuple]:
    """Each item with its result. A resolver mostly waits for the index, so a few run at once."""
    items = list(items)
    with ThreadPoolExecutor(6) as threads:
        yield from zip(items, threads.map(function, items))
