"""Sets everything up and runs one job. It needs only Python, from 3.9 to 3.14.

    python3 tools/run.py dqn              train the DQN example
    python3 tools/run.py test             run the tests, in each lane that has its Python
    python3 tools/run.py test-all         the same, but it fails if a lane has none
    python3 tools/run.py lint             run ruff, mypy and the import rules, and build the manual
    python3 tools/run.py bench            run the benchmark
    python3 tools/run.py lock             write the lock files again, with the newest releases
    python3 tools/run.py wheels           check that each extra has wheels on each platform
    python3 tools/run.py bounds           try the newest releases, and say which bound can rise
    python3 tools/run.py missing-pythons  list the Pythons that test-all still needs

Further arguments go to the job. The environments are tox's, and live in .tox. Their packages have
the versions of tools/locks.
"""

import argparse
import functools
import os
import pathlib
import shutil
import subprocess
import sys
from typing import Optional

ROOT = pathlib.Path(__file__).resolve().parent.parent
#: TensorFlow 2.15 has builds for the older Pythons only.
OLDER, NEWER = ("3.11", "3.10", "3.9"), ("3.13", "3.12", "3.14")
#: The Pythons that each of tox's environments can use, the best one first.
PYTHONS = {
    "numpy": OLDER + NEWER,
    "agents": OLDER,
    "newest": OLDER + NEWER,
    "modern": NEWER,
    "notebook": ("3.12",),
    "newer-numpy": ("3.14",),
    "games": ("3.13",),
    "games-tf215": ("3.11",),
    "dqn": OLDER + NEWER,
    "lint": OLDER + NEWER,
    "bench": OLDER,
    "bench-replay": ("3.11",),
    "bench-vector": ("3.11",),
    "versions": ("3.11", *NEWER),
}
LANES = ["numpy", "agents", "newest", "modern", "notebook", "newer-numpy", "games", "games-tf215"]
LOCKS = ROOT / "tools" / "locks"
#: The groups of the benchmark whose peers need an environment of their own.
SEPARATE_GROUPS = ["replay", "vector"]
VERSION_JOBS = ["lock", "wheels", "bounds"]
JOBS = ["dqn", "test", "test-all", "lint", "bench", *VERSION_JOBS, "missing-pythons"]
THIS_VERSION = "{}.{}".format(*sys.version_info)
HOW_TO_INSTALL = "Install one with pyenv, uv, conda or your system's packages."


@functools.cache
def find_version(version: str) -> Optional[str]:
    """A Python of this version that runs: on the PATH, in pyenv, or where .ci/run installs it."""
    if version == THIS_VERSION:
        return sys.executable
    pyenv = pathlib.Path(os.environ.get("PYENV_ROOT") or pathlib.Path.home() / ".pyenv")
    candidates = [shutil.which(f"python{version}", path=folder) for folder in os.get_exec_path()]
    candidates += sorted(pyenv.glob(f"versions/{version}.*/bin/python"), reverse=True)
    candidates += ROOT.glob(f".tox/pythons/{version}/bin/python")
    code = "import sys; print('{}.{}'.format(*sys.version_info), sys.executable)"
    for candidate in filter(None, candidates):
        # A version manager leaves commands on the PATH that do not run.
        try:
            output = subprocess.run([candidate, "-c", code], capture_output=True, text=True).stdout
        except OSError:
            continue
        found, _, executable = output.strip().partition(" ")
        if found == version:
            return executable
    return None


def choose_version(environment: str) -> Optional[str]:
    """The version of the Python that an environment gets, or None if there is none for it."""
    if THIS_VERSION in PYTHONS[environment]:
        return THIS_VERSION
    return next(filter(find_version, PYTHONS[environment]), None)


def lack(environment: str) -> str:
    versions = " or ".join(PYTHONS[environment])
    return f"Could not run {environment}: it needs Python {versions}, and none was found."


def launcher(version: str) -> pathlib.Path:
    """The command `tox`, which is installed at the first call, and when its lock has changed."""
    home = ROOT / ".tox" / f"launcher-{version}"
    scripts = home / ("Scripts" if os.name == "nt" else "bin")
    lock, installed = LOCKS / f"base-{version}.txt", home / "lock.txt"
    if not installed.exists() or installed.read_bytes() != lock.read_bytes():
        subprocess.run([find_version(version), "-m", "venv", "--clear", home], check=True)
        install = [scripts / "python", "-m", "pip", "install", "-q", "-c", lock, "tox"]
        subprocess.run(install, check=True)
        shutil.copyfile(lock, installed)
    return scripts / "tox"


def tox(environments: list[str], arguments: list[str]) -> int:
    """Runs the environments. If one has no Python, it stops before it has run any."""
    require_pythons(environments)
    versions = {name: choose_version(name) for name in environments}
    command = [launcher(versions[environments[0]]), "run", "-e", ",".join(environments)]
    for name, version in versions.items():
        command += ["--override", f"testenv:{name}.base_python={find_version(version)}"]
    return subprocess.run([*command, "--", *arguments], cwd=ROOT).returncode


def require_pythons(environments: list[str]) -> None:
    lacking = [lack(name) for name in environments if not choose_version(name)]
    if lacking:
        raise SystemExit("\n".join([*lacking, HOW_TO_INSTALL]))


def test(arguments: list[str]) -> int:
    possible = list(filter(choose_version, LANES))
    status = tox(possible or LANES, arguments)
    lacking = [lack(lane) for lane in LANES if lane not in possible]
    if lacking:
        print(*lacking, HOW_TO_INSTALL, sep="\n")
    return status


def bench_runs(arguments: list[str]) -> dict[str, list[str]]:
    """The arguments for each environment."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--only")
    parser.add_argument("--rounds")
    known, rest = parser.parse_known_args(arguments)
    options = [f"--{name}={value}" for name, value in vars(known).items() if value is not None]
    others = [argument for argument in rest if argument not in SEPARATE_GROUPS]
    runs = {"bench": [*others, *options]} if others or not rest else {}
    for group in SEPARATE_GROUPS:
        if group in rest or not rest:
            runs[f"bench-{group}"] = [group, *options]
    return runs


def bench(arguments: list[str]) -> int:
    runs = bench_runs(arguments)
    return max(tox([name], own_arguments) for name, own_arguments in runs.items())


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        raise SystemExit(__doc__)
    job, arguments = sys.argv[1], sys.argv[2:]
    if job == "missing-pythons":
        print(*sorted({PYTHONS[lane][0] for lane in LANES if not choose_version(lane)}))
        return 0
    if job == "test":
        return test(arguments)
    if job == "bench":
        return bench(arguments)
    if job in VERSION_JOBS:
        return tox(["versions"], [job, *arguments])
    return tox(LANES if job == "test-all" else [job], arguments)


if __name__ == "__main__":
    sys.exit(main())
