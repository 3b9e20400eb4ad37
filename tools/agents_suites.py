"""Runs TF-Agents' own test suites, from its installed package, after `install()`.

    python tools/agents_suites.py                  the five suites that CI requires
    python tools/agents_suites.py policies drivers every suite under those packages
    python tools/agents_suites.py --without ...    the same on TF-Agents alone
    python tools/agents_suites.py --classes ...    with our classes in place of the originals

It prints a line for each suite. A test that fails is run again without `install()`, and
counts against tfspecs only if it passes there. With `--classes`, every failure counts.
"""

import argparse
import contextlib
import importlib
import importlib.util
import io
import os
import pathlib
import sys
import types
import unittest
from collections.abc import Iterator
from unittest import mock

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tfspecs.agents

REQUIRED = [
    "utils.nest_utils_test",
    "utils.composite_test",
    "specs.tensor_spec_test",
    "replay_buffers.table_test",
    "replay_buffers.tf_uniform_replay_buffer_test",
]
#: The modules whose classes `tfspecs.agents` has too, and the suite that tests each.
CLASS_SUITES = {
    "policies.py_tf_eager_policy": "policies.py_tf_eager_policy_test",
    "replay_buffers.py_uniform_replay_buffer": "replay_buffers.py_replay_buffers_test",
    "replay_buffers.tf_uniform_replay_buffer": "replay_buffers.tf_uniform_replay_buffer_test",
    "replay_buffers.reverb_utils": "replay_buffers.reverb_utils_test",
}


@contextlib.contextmanager
def our_classes() -> Iterator[None]:
    """A suite that is imported in this block gets copies of those modules, with our classes.

    The modules themselves must not change, since their code says `super(Class, self)`.
    """
    with contextlib.ExitStack() as stack:
        copies = {}
        for name in CLASS_SUITES:
            names = vars(importlib.import_module(f"tf_agents.{name}"))
            ours = {
                key: getattr(tfspecs.agents, key)
                for key in tfspecs.agents.__all__
                if isinstance(names.get(key), type)
            }
            copies[name] = types.SimpleNamespace(**{**names, **ours})
        for name, copy in copies.items():
            package, _, attribute = name.rpartition(".")
            stack.enter_context(
                mock.patch.object(sys.modules[f"tf_agents.{package}"], attribute, copy)
            )
        yield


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
    parser.add_argument("names", nargs="*", help="packages or suites")
    parser.add_argument("--without", action="store_true", help="do not call install()")
    parser.add_argument("--classes", action="store_true", help="use our policy, buffers, observers")
    options = parser.parse_args()
    names = options.names or (list(CLASS_SUITES.values()) if options.classes else REQUIRED)
    imports = our_classes if options.classes else contextlib.nullcontext
    if not options.without:
        tfspecs.agents.install()
    importlib.import_module("absl.flags").FLAGS(sys.argv[:1])
    regressions = 0
    for name in suites(names):
        try:
            with imports():
                module = importlib.import_module(f"tf_agents.{name}")
        except ImportError as error:  # It needs a simulator that is not installed.
            print(f"{name} 0 passed: {error}", flush=True)
            continue
        result = run(unittest.defaultTestLoader.loadTestsFromModule(module))
        failed = result.failures + result.errors
        ours = [
            (test, trace)
            for test, trace in failed
            if options.classes
            or (not options.without and passes_without_tfspecs(getattr(test, "test_case", test)))
        ]
        passed = result.testsRun - len(failed) - len(result.skipped)
        print(f"{name} {passed} passed, {len(failed)} failed, {len(ours)} by tfspecs", flush=True)
        for test, trace in ours:
            print(f"{test.id()}\n{trace}", file=sys.stderr, flush=True)
        regressions += len(ours)
    return int(regressions > 0)


if __name__ == "__main__":
    sys.exit(main())
