"""Runs a folder of other people's programs through `tfspecs run`, and prints a table.

    python tools/run_programs.py FOLDER                  every program in FOLDER
    python tools/run_programs.py FOLDER pong snake       only those two
    python tools/run_programs.py FOLDER --flag=--exact   with a flag for `tfspecs run`

Each program is a subfolder with a file named `command`, which holds what follows `tfspecs run`,
such as `train.py --steps 100`. It runs in a temporary copy of its subfolder, with no input. This is
no sandbox, so read a program first. The exit status is 1 if any program fails or runs out of time.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ERROR = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)


def run(program: Path, flags: list[str], seconds: float, log: Path) -> int | None:
    """Returns the program's exit status, or `None` if it ran out of time."""
    arguments = shlex.split((program / "command").read_text())
    with tempfile.TemporaryDirectory() as scratch, log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "tfspecs", "run", *flags, *arguments],
            cwd=shutil.copytree(program, Path(scratch, program.name)),
            env={**os.environ, "TMPDIR": scratch, "MPLBACKEND": "agg", "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            # This also ends the workers and virtual displays that the program has left running.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def describe(status: int | None, log: Path) -> str:
    if status is None:
        return "ran out of time"
    if status == 0:
        return "ran"
    errors = _ERROR.findall(_COLOUR.sub("", log.read_text(errors="replace")))
    return f"failed: {errors[-1][:160] if errors else f'status {status}'}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--flag", action="append", default=[], help="a flag for `tfspecs run`")
    parser.add_argument("--seconds", type=float, default=300, help="the limit for each program")
    parser.add_argument("--logs", type=Path, default=Path("build/programs"), help="for the output")
    args = parser.parse_args()

    found = sorted(path.parent.name for path in args.folder.glob("*/command"))
    names = args.names or found
    for name in names or ["*"]:
        if name not in found:
            parser.error(f"there is no file {args.folder / name / 'command'}")

    args.logs.mkdir(parents=True, exist_ok=True)
    width, ran = max(map(len, names)), 0
    for name in names:
        log, start = args.logs / f"{name}.log", time.monotonic()
        status = run(args.folder / name, args.flag, args.seconds, log)
        ran += status == 0
        seconds = time.monotonic() - start
        print(f"{name:{width}}  {seconds:4.0f} s  {describe(status, log)}", flush=True)
    print(f"{ran} of {len(names)} ran. Their output is in {args.logs}.")
    return int(ran < len(names))


if __name__ == "__main__":
    sys.exit(main())
