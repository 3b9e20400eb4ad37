"""Runs TF-Agents' own test suites, from its installed package, after `install()`.

    python tools/agents_suites.py                  the five suites that CI requires
    python tools/agents_suites.py policies drivers every suite under those packages
    python tools/agents_suites.py --without ...    the same on TF-Agents alone

It prints a line for each suite. A test that fails is run again without `install()`, and
counts against tfspecs only if it passes there.
"""

import argparse
import importlib
import importlib.util
import io
import os
import pathlib
import sys
import unittest
from collections.abc import Iterator

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tfspecs.agents

REQUIRED = [
    "utils.nest_utils_test",
    "utils.composite_test",
    "specs.tensor_spec_test",
    "replay_buffers.table_test",
    "replay_buffers.tf_uniform_replay_buffer_test",
]


def suites(names: list[str]) -> Iterator[str]:
    root = pathlib.Path(importlib.util.find_spec("tf_agents").origin).parent
    for name in names:
        path = root.joinpath(*name.split("."))
        for file in sorted(path.rglob("*_test.py")) if path.is_dir() else [path]:
            yield ".".join(file.relative_to(root).with_suffix("").parts)


def run(tests: unittest.TestSuite) -> unittest.TestResult:
    return unittest.TextTestRunner(stream=io.StringIO(), buffer=True).run(tests)


def passes_without_tfspecs(test: unittest.TestCase) -> bool:
    tfspecs.agents.uninstall()
    try:
        return run(unittest.TestSuite([type(test)(test._testMethodName)])).wasSuccessful()
    finally:
        tfspecs.agents.install()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", default=REQUIRED, help="packages or suites")
    parser.add_argument("--without", action="store_true", help="do not call install()")
    options = parser.parse_args()
    if not options.without:
        tfspecs.agents.install()
    importlib.import_module("absl.flags").FLAGS(sys.argv[:1])
    regressions = 0
    for name in suites(options.names):
        try:
            module = importlib.import_module(f"tf_agents.{name}")
        except ImportError as error:  # It needs a simulator that is not installed.
            print(f"{name} 0 passed: {error}", flush=True)
            continue
        result = run(unittest.defaultTestLoader.loadTestsFromModule(module))
        failed = result.failures + result.errors
        ours = [
            (test, trace)
            for test, trace in failed
            if not options.without and passes_without_tfspecs(getattr(test, "test_case", test))
        ]
        passed = result.testsRun - len(failed) - len(result.skipped)
        print(f"{name} {passed} passed, {len(failed)} failed, {len(ours)} by tfspecs", flush=True)
        for test, trace in ours:
            print(f"{test.id()}\n{trace}", file=sys.stderr, flush=True)
        regressions += len(ours)
    return int(regressions > 0)


if __name__ == "__main__":
    sys.exit(main())
