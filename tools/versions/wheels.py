"""Checks that pip needs no compiler for any extra, on each platform and Python."""

import argparse
import itertools

from tools.run import NEWER, OLDER
from tools.versions import resolver

PLATFORMS = {
    "x86 Linux": resolver.LINUX,
    "ARM Linux": "aarch64-manylinux_2_28",
    "Apple silicon": "aarch64-apple-darwin",
    "Windows": "x86_64-pc-windows-msvc",
}
#: gym has no wheel for any platform. It is all Python, and so builds anywhere.
_ONLY_WHEELS = ["--only-binary", ":all:", "--no-binary", "gym"]


def fault(extra: str, python: str, platform_name: str) -> str | None:
    """pip takes the newest release that fits, even if that has no wheel."""
    wanted, platform = resolver.requirements(extra), PLATFORMS[platform_name]
    try:
        newest = resolver.resolve(wanted, python, platform=platform)
        wheels = resolver.resolve(wanted, python, *_ONLY_WHEELS, platform=platform)
    except resolver.UnresolvableError as error:
        return str(error)
    built = [f"{name} {number}" for name, number in newest.items() if wheels.get(name) != number]
    return f"no wheel of {', '.join(built)}" if built else None


def main(arguments: list[str]) -> int:
    argparse.ArgumentParser(prog="tools/run.py wheels", description=__doc__).parse_args(arguments)
    faults = 0
    cases = itertools.product(resolver.EXTRAS, OLDER + NEWER, PLATFORMS)
    for (extra, python, name), found in resolver.each(lambda case: fault(*case), cases):
        print(f"[{extra}], Python {python}, {name}: {found or 'wheels'}", flush=True)
        faults += found is not None
    return int(faults > 0)
