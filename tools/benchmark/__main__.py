import argparse
import platform

import tensorflow as tf

from tools.benchmark import __doc__ as summary
from tools.benchmark import boundary, dropin, nests, operations, startup
from tools.benchmark.timing import measure

GROUPS = {
    "nests": nests.usual,
    "unfavourable": nests.unfavourable,
    "operations": operations.rows,
    "dropin": dropin.rows,
    "boundary": boundary.rows,
}
NAMES = ["import", *GROUPS]


def main() -> None:
    parser = argparse.ArgumentParser(description=summary)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(NAMES))
    parser.add_argument("--only", default="", help="only the rows whose name contains this")
    parser.add_argument("--rounds", type=int, default=21, help="turns that each side gets")
    options = parser.parse_args()
    if not set(options.groups) <= set(NAMES):
        parser.error(f"the groups are {', '.join(NAMES)}")
    print(f"TensorFlow {tf.__version__}, Python {platform.python_version()}, {platform.machine()}")
    for group in options.groups or NAMES:
        if group == "import":
            if options.only in group:
                print(f"\n## import\n\n{startup.table(options.rounds)}", flush=True)
            continue
        print(f"\n## {group}\n\n| call | tfspecs, µs | peer | peer, µs | ratio | target |")
        print("|---|--:|---|--:|--:|--:|")
        for row in GROUPS[group]():
            if options.only in row.name:
                for line in measure(row, options.rounds):
                    print(line, flush=True)
        if group == "unfavourable" and not options.only:
            print(f"\n{nests.memory()}")


main()
