"""Tries the newest releases, and says which upper bound of setup.cfg can rise.

Each trial is a new environment with no lock: first with every bound, as a user installs an extra,
and then without each bound that holds a release back. The exit status is 1 if the first one fails.
"""

import argparse
import os
import pathlib
import subprocess
import tempfile

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tools.run import ROOT, choose_version, find_version
from tools.versions import resolver

#: For each extra, the tests that a trial runs. `tensorflow` has the bounds of `cpu`.
TESTS = {
    "agents": [
        "tests/programs/test_first_run.py",
        "tests/programs/test_numpy_habits.py",
        "tests/programs/test_examples.py",
        "tests/agents/repairs",
        "tests/agents/gymnasium/test_environment.py",
    ],
    "cpu": ["tests/tracing", "tests/keras", "tests/records", "tests/nest", "tests/checks"],
}
#: These are released together, and each requires the others' release.
_TOGETHER = frozenset(["tensorflow", "tensorflow-cpu", "tf-keras", "tensorboard"])


def without_upper_bounds(requirements: list[str], names: frozenset[str]) -> list[str]:
    lifted = list(map(Requirement, requirements))
    for requirement in lifted:
        if requirement.name in names:
            kept = [str(limit) for limit in requirement.specifier if limit.operator != "<"]
            requirement.specifier = SpecifierSet(",".join(kept))
    return list(map(str, lifted))


def first_failure(extra: str, versions: dict[str, str], python: str) -> str | None:
    """Runs the extra's tests on these versions."""
    pins = [f"{name}=={number}" for name, number in versions.items()]
    pins += ["tf-agents==0.19.0"] if extra == "agents" else []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [*resolver.UV, "venv", "-q", "--python", find_version(python), folder], check=True
        )
        install = [*resolver.UV, "pip", "install", "-q", "--no-deps", "--python", folder, *pins]
        subprocess.run(install, check=True)
        own = pathlib.Path(folder, "Scripts" if os.name == "nt" else "bin", "python")
        command = [own, "-m", "pytest", "-q", "-x", "-n", "2", "-rfE", *TESTS[extra]]
        env = {**os.environ, "COLUMNS": "300"}  # pytest cuts its summary to this width.
        result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    if result.returncode == 0:
        return None
    lines = (result.stdout + result.stderr).splitlines()
    return next((line for line in lines if line.startswith(("FAILED", "ERROR"))), lines[-1])


def try_extra(extra: str, python: str) -> bool:
    wanted = resolver.requirements(extra) + resolver.GROUPS["test"]
    within = resolver.resolve(wanted, python)
    broken = first_failure(extra, within, python)
    print(f"[{extra}] on Python {python}, within its bounds: {broken or 'works'}", flush=True)
    if broken:
        return False
    bounded = {Requirement(line).name for line in wanted if "<" in line.partition(";")[0]}
    groups = {_TOGETHER if name in _TOGETHER else frozenset([name]) for name in bounded}
    for names in sorted(groups, key=sorted):
        lifted = resolver.resolve(without_upper_bounds(wanted, names), python)
        newer = [f"{n} {lifted[n]}" for n in sorted(names) if lifted.get(n) != within.get(n)]
        if newer:
            failure = first_failure(extra, lifted, python)
            verdict = f"the bound stays: {failure}" if failure else "the bound can rise"
            print(f"  {', '.join(newer)}: {verdict}", flush=True)
    print("  No other bound holds a release back.")
    return True


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tools/run.py bounds", description=__doc__)
    parser.add_argument("--extra", choices=list(TESTS), help="try only this one")
    extra = parser.parse_args(arguments).extra
    python = choose_version("modern")
    if python is None:
        parser.error("this needs Python 3.12 or newer")
    results = [try_extra(name, python) for name in ([extra] if extra else TESTS)]
    return int(not all(results))
