"""The time and peak memory of `import tfspecs` plus one check, against `import numpy`."""

import argparse
import pathlib
import statistics
import subprocess
import sys

ROOT = pathlib.Path(__file__).resolve().parents[2]
TARGET = 2
NUMPY = "import numpy"
TFSPECS = """\
import numpy, tfspecs
tfspecs.check({"pos": numpy.zeros(2, "float32")}, {"pos": tfspecs.ArraySpec([2], "float32")})"""
# Linux's VmHWM starts anew in each program. `ru_maxrss` would include the parent's TensorFlow.
PROGRAM = """\
import sys, time
sys.dont_write_bytecode = False
start = time.perf_counter()
{}
seconds = time.perf_counter() - start
with open("/proc/self/status") as status:
    kibibytes = next(line.split()[1] for line in status if line.startswith("VmHWM"))
print(seconds * 1000, int(kibibytes) / 1024)"""


def cost(code: str) -> list[float]:
    """Milliseconds and peak MiB, in a new process."""
    output = subprocess.check_output([sys.executable, "-c", PROGRAM.format(code)], cwd=ROOT)
    return [float(word) for word in output.split()]


def table(rounds: int) -> str:
    """The sides take turns. A ratio is the median, over rounds, of our cost by NumPy's."""
    costs: dict[str, list[list[float]]] = {TFSPECS: [], NUMPY: []}
    for code in costs:
        cost(code)  # This writes the bytecode, as an installation does.
    for turn in range(rounds):
        for code in list(costs)[:: -1 if turn % 2 else 1]:
            costs[code].append(cost(code))
    lines = [
        "| cost | `import tfspecs` and one check | `import numpy` | times as much | at most |",
        "|---|--:|--:|--:|--:|",
    ]
    names = ["time, ms", "peak memory, MiB"]
    for name, ours, theirs in zip(names, zip(*costs[TFSPECS]), zip(*costs[NUMPY])):
        ratio = statistics.median(own / other for own, other in zip(ours, theirs))
        target = f"{TARGET}" + " missed" * (ratio > TARGET)
        medians = f"{statistics.median(ours):.1f} | {statistics.median(theirs):.1f}"
        lines.append(f"| {name} | {medians} | {ratio:.2f} | {target} |")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21, help="turns that each side gets")
    print(table(parser.parse_args().rounds))
