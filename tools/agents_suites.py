"""Runs TF-Agents' own test suites, from its installed package, after `install()`.

    python tools/agents_suites.py                  the five suites that CI requires
    python tools/agents_suites.py policies drivers every suite under those packages
    python tools/agents_suites.py --without ...    the same on TF-Agents alone
    python tools/agents_suites.py --classes ...    with our classes in place of the originals
    python tools/agents_suites.py --reverb         the suites that use Reverb
    python tools/agents_suites.py --log DIR --all  every suite, with each test's outcome in DIR

It prints a line for each suite. A test that fails is run again without `install()`, and
counts against tfspecs only if it passes there. With `--classes` or `--reverb`, every failure
counts.

With `--log`, each suite runs in a forked process with a time limit, and no test is run again. A
suite that DIR already has is left out, so the same command continues a run that was stopped.

The runner gives `unittest` back its `assertRaisesRegexp`, which many suites use and Python 3.12 has
removed. Four tests of `reverb_utils_test` themselves call `int()` on an array of one number, which
NumPy 2.5 refuses, so the runner gives that suite an `int` that takes one.

docs/changes.md has the counts. Six tests of `py_replay_buffers_test` expect data from an empty
buffer, and are in neither count. Seven tests fail on both stacks, and also without tfspecs: four of
`benchmark.utils_test` and one of `suite_gym_test` need files that the package lacks, and two of
`episodic_replay_buffer_test` expect another order of rows. The eight suites need OpenCV, Atari,
PyBullet, RLDS or D4RL, or `tf_agents.policies.samplers`, which the package lacks. These 13 pass
only on TensorFlow 2.15:

- 1 of `specs.tensor_spec_test`: `testFromStringSpec`. The test itself uses `np.string_`, which
  NumPy 2 has removed.
- 4 of `bandits.environments.ranking_environment_test`. The tests themselves call
  `np.reshape(newshape=)`.
- 3 of `bandits.policies.falcon_reward_prediction_policy_test`. The tests themselves call `int()` on
  an array of one number.
- 3 of `bandits.agents.exp3_mixture_agent_test`. `assertAllInSet` compares a float32 0.999 with the
  Python float, which NumPy 2 does in float64.
- 2 of `policies.policy_saver_test`. They run a TFLite model that needs Flex ops.
"""

import argparse
import collections
import contextlib
import importlib
import importlib.util
import io
import json
import multiprocessing
import os
import pathlib
import signal
import sys
import time
import traceback
import types
import unittest
from collections.abc import Iterator
from unittest import mock

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tfspecs.agents

REQUIRED = [
    "utils.nest_utils_test",
    "utils.composite_test",
    "specs.tensor_spec_test",
    "replay_buffers.table_test",
    "replay_buffers.tf_uniform_replay_buffer_test",
]
REVERB_SUITES = [
    "train.learner_test",  # It splits the CPU into four, which works only before any op has run.
    "replay_buffers.reverb_replay_buffer_test",
    "replay_buffers.reverb_utils_test",
    "experimental.distributed.reverb_variable_container_test",
    "train.actor_test",
]
#: The modules whose classes `tfspecs.agents` has too, and the suite that tests each.
CLASS_SUITES = {
    "policies.py_tf_eager_policy": "policies.py_tf_eager_policy_test",
    "replay_buffers.py_uniform_replay_buffer": "replay_buffers.py_replay_buffers_test",
    "replay_buffers.tf_uniform_replay_buffer": "replay_buffers.tf_uniform_replay_buffer_test",
    "replay_buffers.reverb_utils": "replay_buffers.reverb_utils_test",
}
#: The tests that expect a result which tfspecs corrects, by the start of their ids.
EXPECT_WRONG_RESULTS = (
    "tf_agents.agents.cql.cql_sac_agent_test.CqlSacAgentTest.testCriticLoss2",
    "tf_agents.agents.cql.cql_sac_agent_test.CqlSacAgentTest.testCriticLoss3",
    "tf_agents.policies.epsilon_greedy_policy_test.EpsilonGreedyPolicyTest.testEpsilonFixed0.2",
    "tf_agents.policies.epsilon_greedy_policy_test.EpsilonGreedyPolicyTest.testEpsilonFixed0.7",
    "tf_agents.policies.epsilon_greedy_policy_test.EpsilonGreedyPolicyTest.testEpsilonTensor0.2",
    "tf_agents.policies.epsilon_greedy_policy_test.EpsilonGreedyPolicyTest.testEpsilonTensor0.7",
    "tf_agents.replay_buffers.py_replay_buffers_test.PyUniformReplayBufferTest.testEmptyBuffer",
)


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
        path = root.joinpath(*name.split("."))  # The empty name is all of TF-Agents.
        for file in sorted(path.rglob("*_test.py")) if path.is_dir() else [path]:
            yield ".".join(file.relative_to(root).with_suffix("").parts)


def run(tests: unittest.TestSuite) -> unittest.TestResult:
    return unittest.TextTestRunner(stream=io.StringIO(), buffer=True).run(tests)


def passes_without_tfspecs(test: unittest.TestCase, local_reverb: "bool | None") -> bool:
    tfspecs.agents.uninstall()
    try:
        return run(unittest.TestSuite([type(test)(test._testMethodName)])).wasSuccessful()
    finally:
        tfspecs.agents.install(local_reverb=local_reverb)


def load(name: str, options: argparse.Namespace) -> unittest.TestSuite:
    with our_classes() if options.classes else contextlib.nullcontext():
        module = importlib.import_module(f"tf_agents.{name}")
    if name == "replay_buffers.reverb_utils_test":
        # Its own code calls `int` on arrays of one number, which NumPy 2.5 refuses.
        module.int = lambda number: int(np.asarray(number).item())
    importlib.import_module("absl.flags").FLAGS(sys.argv)
    return unittest.defaultTestLoader.loadTestsFromModule(module)


def check(name: str, options: argparse.Namespace) -> int:
    """Runs a suite in this process, and gives the number of failures that count."""
    try:
        tests = load(name, options)
    except ImportError as error:  # It needs a simulator that is not installed.
        print(f"{name} 0 passed: {error}", flush=True)
        return int(options.reverb)
    result = run(tests)
    failed = result.failures + result.errors
    local = options.local_reverb or None
    ours = [
        (test, trace)
        for test, trace in failed
        if not test.id().startswith(EXPECT_WRONG_RESULTS)
        if options.classes
        or options.reverb
        or (not options.without and passes_without_tfspecs(getattr(test, "test_case", test), local))
    ]
    passed = result.testsRun - len(failed) - len(result.skipped)
    print(f"{name} {passed} passed, {len(failed)} failed, {len(ours)} by tfspecs", flush=True)
    for test, trace in ours:
        print(f"{test.id()}\n{trace}", file=sys.stderr, flush=True)
    return len(ours)


def note(log: pathlib.Path, test: str, outcome: str, detail: str = "") -> None:
    with log.open("a") as file:
        print(json.dumps({"test": test, "outcome": outcome, "detail": detail}), file=file)


class LoggedResult(unittest.TestResult):
    """Writes each outcome as soon as it is known. A test's last line in the log is its outcome."""

    def __init__(self, log: pathlib.Path) -> None:
        super().__init__()
        self.log = log

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        self.write(test)

    def addError(self, test: unittest.TestCase, err: tuple) -> None:
        super().addError(test, err)
        if not isinstance(test, unittest.TestCase):  # `setUpClass` or the like has failed.
            self.write(test)

    def write(self, test: unittest.TestCase) -> None:
        failed = self.failures + self.errors
        outcome = "failed" if failed else "skipped" if self.skipped else "passed"
        note(self.log, test.id(), outcome, "\n".join(text for _, text in failed + self.skipped))
        self.failures, self.errors, self.skipped = [], [], []


def cases(tests: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in tests:
        yield from cases(test) if isinstance(test, unittest.TestSuite) else [test]


def run_in_child(name: str, log: pathlib.Path, options: argparse.Namespace) -> None:
    os.setsid()  # The time limit then also ends the processes that the suite starts.
    with (options.log / f"{name}.txt").open("w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    try:
        tests = load(name, options)
    except Exception:
        note(log, f"tf_agents.{name}", "not imported", traceback.format_exc())
    else:
        for test in cases(tests):
            note(log, test.id(), "unfinished")
        tests.run(LoggedResult(log))
    os._exit(0)  # A suite may leave threads that never end.


def record(name: str, options: argparse.Namespace) -> collections.Counter:
    """Runs a suite in a process of its own unless it has a log, and counts its outcomes."""
    log = options.log / f"{name}.jsonl"
    if not log.exists():
        partial = log.with_suffix(".partial")
        partial.write_text("")
        child = multiprocessing.get_context("fork").Process(
            target=run_in_child, args=(name, partial, options)
        )
        child.start()
        try:
            # `join` with a timeout would also wait for the processes that the suite has left.
            deadline = time.monotonic() + options.limit
            while child.is_alive() and time.monotonic() < deadline:
                time.sleep(0.05)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.join()
        if child.exitcode and not partial.read_text():
            note(partial, f"tf_agents.{name}", "not imported", f"exit status {child.exitcode}")
        partial.rename(log)
    lines = map(json.loads, log.read_text().splitlines())
    counts = collections.Counter({line["test"]: line["outcome"] for line in lines}.values())
    print(name, describe(counts), flush=True)
    return counts


def describe(counts: collections.Counter) -> str:
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", help="packages or suites")
    parser.add_argument("--all", action="store_true", help="every suite, after those named")
    parser.add_argument("--without", action="store_true", help="do not call install()")
    parser.add_argument("--classes", action="store_true", help="use our policy, buffers, observers")
    parser.add_argument("--reverb", action="store_true", help="run the suites that use Reverb")
    parser.add_argument("--local-reverb", action="store_true", help="even beside the real one")
    parser.add_argument("--log", type=pathlib.Path, metavar="DIR", help="keep each outcome there")
    parser.add_argument("--limit", type=float, default=600, help="seconds for a suite, with --log")
    options = parser.parse_args()
    del sys.argv[1:]  # The suites parse absl's flags.
    names = options.names + [""] * options.all
    if not names and options.reverb:
        names = REVERB_SUITES
    names = names or (list(CLASS_SUITES.values()) if options.classes else REQUIRED)
    if not options.without:
        tfspecs.agents.install(local_reverb=options.local_reverb or None)
    # Many suites use this name, which Python 3.12 has removed.
    unittest.TestCase.assertRaisesRegexp = unittest.TestCase.assertRaisesRegex
    # The suites that start processes do this in their `__main__`, which is not run.
    importlib.import_module("tf_agents.system.system_multiprocessing").enable_interactive_mode()
    unique = dict.fromkeys(suites(names))
    if options.log is None:
        return int(sum(check(name, options) for name in unique) > 0)
    options.log.mkdir(parents=True, exist_ok=True)
    total = sum((record(name, options) for name in unique), collections.Counter())
    print("total", describe(total))
    return int(total["failed"] + total["unfinished"] > 0)


if __name__ == "__main__":
    sys.exit(main())
