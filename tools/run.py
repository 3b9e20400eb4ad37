"""Sets everything up and runs one job. It needs only Python.

    python3 tools/run.py dqn     train the DQN example
    python3 tools/run.py test    run the tests, in each lane
    python3 tools/run.py lint    run ruff, mypy and the check of imports
    python3 tools/run.py bench   run the benchmark

Further arguments go to the job. The environments are tox's, and live in .tox.
"""

import os
import pathlib
import shutil
import subprocess
import sys

ROOT = pathlib.Path(__file__).resolve().parent.parent
JOBS = {"dqn": "dqn", "test": "numpy,agents,newest", "lint": "lint", "bench": "bench"}
SUPPORTED = ["3.11", "3.10", "3.9"]
NO_PYTHON = """\
This needs Python 3.9, 3.10 or 3.11. TF-Agents works with TensorFlow 2.15, which has no build
for Python {}.{}, and no other suitable Python is on the PATH.
Install one (with pyenv, uv, conda or your system's packages) and run this command again.
The core of tfspecs, without TF-Agents, does work on newer Pythons: pip install ".[cpu]"."""


def find_python() -> str:
    if "{}.{}".format(*sys.version_info) in SUPPORTED:
        return sys.executable
    for found in filter(None, (shutil.which(f"python{version}") for version in SUPPORTED)):
        # A version manager leaves commands on the PATH that do not run.
        if subprocess.run([found, "-c", ""], capture_output=True).returncode == 0:
            return found
    raise SystemExit(NO_PYTHON.format(*sys.version_info))


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        raise SystemExit(__doc__)
    home = ROOT / ".tox" / "launcher"
    scripts = home / ("Scripts" if os.name == "nt" else "bin")
    if not shutil.which("tox", path=scripts):
        subprocess.run([find_python(), "-m", "venv", "--clear", home], check=True)
        subprocess.run([scripts / "python", "-m", "pip", "install", "-q", "tox>=4"], check=True)
    command = [scripts / "tox", "run", "-e", JOBS[sys.argv[1]], "--", *sys.argv[2:]]
    return subprocess.run(command, cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(main())
