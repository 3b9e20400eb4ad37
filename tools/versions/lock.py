"""Writes tools/locks: the versions for the environments of tox.ini, on each of their Pythons."""

import argparse
import collections
import configparser

from tools.run import LOCKS, PYTHONS, ROOT
from tools.versions import resolver


def wanted() -> dict[str, list[str]]:
    """For the name of each lock file, the requirements of all the environments that use it."""
    tox = configparser.ConfigParser(default_section="testenv", interpolation=None)
    tox.read(ROOT / "tox.ini", encoding="utf-8")
    found = collections.defaultdict(list)
    for environment, pythons in PYTHONS.items():
        settings = tox[f"testenv:{environment}"]
        lock = settings["set_env"].removeprefix("LOCK=")
        groups = settings["dependency_groups"].replace(",", " ").split()
        # tools/run.py installs tox from the base lock, on any Python.
        groups += ["launcher"] if lock == "base" else []
        own = [requirement for group in groups for requirement in resolver.GROUPS[group]]
        extras = settings.get("extras", "").replace(",", " ").split()
        own += [*resolver.requirements(*extras), *resolver.BUILD, "pip"]
        for python in pythons:
            found[f"{lock}-{python}.txt"] += own
    return found


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tools/run.py lock", description=__doc__)
    parser.add_argument("--keep", action="store_true", help="keep each version that still fits")
    keep = parser.parse_args(arguments).keep
    locks = wanted()

    def write(name: str) -> dict[str, str]:
        python = name.removesuffix(".txt").rpartition("-")[2]
        # uv prefers the versions that its output file already has.
        options = ["--output-file", str(LOCKS / name), *([] if keep else ["--upgrade"])]
        return resolver.resolve(locks[name], python, *options)

    for name, versions in resolver.each(write, locks):
        print(f"{name}: {len(versions)} packages", flush=True)
    for stale in set(LOCKS.glob("*.txt")) - {LOCKS / name for name in locks}:
        stale.unlink()
    return 0
