import argparse
import importlib
import importlib.metadata
import importlib.util
import platform
import sys
from collections.abc import Iterator
from types import ModuleType

from tools.benchmark import __doc__ as summary
from tools.benchmark.timing import measure

AGENTS = ["tensorflow", "tf_agents"]
#: For each group: its module, the function that gives its rows, and the libraries that it needs.
#: No environment has them all, so a module is imported only when its group runs.
GROUPS = {
    "import": ("startup", None, []),
    "nests": ("nests", "usual", [*AGENTS, "optree"]),
    "unfavourable": ("nests", "unfavourable", [*AGENTS, "optree"]),
    "operations": ("operations", "rows", AGENTS),
    "dropin": ("dropin", "rows", AGENTS),
    "boundary": ("boundary", "rows", AGENTS),
    "deploying": ("deploying", "rows", ["tensorflow"]),
    "programs": ("programs", None, AGENTS),
    "reverb": ("reverb_storage", None, [*AGENTS, "reverb"]),
    "replay": ("replay", "rows", ["cpprb", "stable_baselines3"]),
    "records": ("records", "rows", AGENTS),
    "vector": ("vector", "rows", [*AGENTS, "gymnasium", "stable_baselines3"]),
}
PACKAGES = {"reverb": "dm-reverb"}


def load(name: str) -> ModuleType:
    return importlib.import_module(f"tools.benchmark.{name}")


def lacking(group: str) -> str:
    return " and ".join(name for name in GROUPS[group][2] if not importlib.util.find_spec(name))


def versions(groups: list[str]) -> str:
    parts = [f"Python {platform.python_version()}", platform.machine()]
    for name in sorted({"numpy"}.union(*(GROUPS[group][2] for group in groups))):
        try:
            parts.append(f"{name} {importlib.metadata.version(PACKAGES.get(name, name))}")
        except importlib.metadata.PackageNotFoundError:  # It is installed under another name.
            parts.append(f"{name} {importlib.import_module(name).__version__}")
    return ", ".join(parts)


def lines(group: str, only: str, rounds: int) -> Iterator[str]:
    name, function, _ = GROUPS[group]
    module = load(name)
    if group == "programs":
        yield f"\n## {group}\n"
        yield from module.lines(only, rounds)
        return
    if function is None:
        if only in group:
            yield f"\n## {group}\n\n{module.table(rounds)}"
        return
    yield f"\n## {group}\n\n| call | tfspecs, µs | peer | peer, µs | ratio | target |"
    yield "|---|--:|---|--:|--:|--:|"
    for row in getattr(module, function)():
        if only in row.name:
            yield from measure(row, rounds)
    if group == "unfavourable" and not only:
        yield f"\n{module.memory()}"
    if group == "replay" and not only:
        yield ""
        yield from load("replay_growth").table(rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=summary)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--only", default="", help="only the rows whose name contains this")
    parser.add_argument("--rounds", type=int, default=21, help="turns that each side gets")
    options = parser.parse_args()
    if not set(options.groups) <= set(GROUPS):
        parser.error(f"the groups are {', '.join(GROUPS)}")
    groups = []
    for group in options.groups or GROUPS:
        if not lacking(group):
            groups.append(group)
        elif options.groups:
            parser.error(f"{group} needs {lacking(group)}: use python3 tools/run.py bench {group}")
        else:
            print(f"Skipping {group}, which needs {lacking(group)}.", file=sys.stderr)
    print(versions(groups))
    for group in groups:
        for line in lines(group, options.only, options.rounds):
            print(line, flush=True)


main()
