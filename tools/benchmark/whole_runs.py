"""Times scripts from start to exit, under `python` and under `tfspecs run`, one after the other.

Each runs in an empty folder. Stock TF-Agents needs TensorFlow 2.15.
"""

import argparse
import os
import pathlib
import subprocess
import sys
import tempfile
import time

from tools.benchmark.programs import ROOT


def seconds(*arguments: object) -> float:
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": path, "MPLBACKEND": "agg"},
            capture_output=True,
            text=True,
        )
        spent = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(f"{arguments[-1]} has failed:\n{done.stderr[-4000:]}")
    return spent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="+", type=pathlib.Path)
    scripts = parser.parse_args().scripts
    print("| program | `tfspecs run`, s | stock, s | ratio |\n|---|--:|--:|--:|")
    for script in scripts:
        ours, stock = seconds("-m", "tfspecs", "run", script.resolve()), seconds(script.resolve())
        print(f"| {script.stem} | {ours:.0f} | {stock:.0f} | {stock / ours:.1f} |", flush=True)
