"""`python3 tools/run.py lock`, `wheels` and `bounds`."""

import sys

from tools.versions import bounds, lock, wheels

if __name__ == "__main__":
    job = {"lock": lock, "wheels": wheels, "bounds": bounds}[sys.argv[1]]
    sys.exit(job.main(sys.argv[2:]))
