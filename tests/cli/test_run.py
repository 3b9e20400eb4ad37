"""`tfspecs run`, beside `python` itself."""

import compileall
import os
import signal
import subprocess
import sys
import zipapp

import pytest

from tests.support import HAS_AGENTS, ROOT, needs_agents, run_python
from tfspecs.cli._commands.run import split_arguments

#: `tfspecs run` without `install()`, so that these comparisons need not wait for TensorFlow.
LAUNCHER = """
import sys
from tfspecs.cli import _program
if sys.argv[1] == "-m":
    _program.call(_program.prepare_module(sys.argv[2], sys.argv[3:]))
else:
    _program.call(_program.prepare_script(sys.argv[1], sys.argv[2:]))
"""
SHOW = """
import atexit, pickle, sys
def annotated(x: int): pass
class Point: pass
print(sorted(globals()), annotated.__annotations__)
print(sys.argv, sys.path, __name__, __file__, __package__, __cached__, type(__builtins__))
print(__spec__ and __spec__.name, type(__loader__), sys.modules["__main__"].__dict__ is globals())
atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Point()))), sys.argv))
"""
ENDINGS = {
    "status": "import sys; sys.exit(7)",
    "message": "raise SystemExit('no good')",
    "error": "def f():\n    try: 1 / 0\n    except Exception as e: raise KeyError(3) from e\nf()",
    "syntax": "print('never')\ndef f(:",
    "hook": "import sys\nsys.excepthook = lambda *info: print(info[2].tb_frame.f_code.co_name)\nx",
    "interrupt": "raise KeyboardInterrupt",
    "thread": "import threading; threading.Timer(0.05, lambda: print(__name__)).start()",
    "encoding": "# coding: latin-1\nprint(ascii('\xe9'))",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "launcher.py").write_text(LAUNCHER)
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "show.py").write_text(SHOW)
    (tmp_path / "app" / "__main__.py").write_text(SHOW)
    return tmp_path


def outcome(folder, *arguments, **options):
    result = run_python(*arguments, cwd=folder, **options)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize(
    "program",
    [
        "app/show.py",
        "./app/../app/show.py",
        "link.py",
        "app/show.pyc",
        "app",
        "app.pyz",
        "-m app.show",
        "-m app",
    ],
)
@pytest.mark.parametrize("safe_path", ["", "1"])
def test_a_program_sees_what_python_shows_it(folder, program, safe_path):
    (folder / "link.py").symlink_to(folder / "app" / "show.py")
    zipapp.create_archive(folder / "app")
    compileall.compile_file(folder / "app" / "show.py", legacy=True, quiet=1)
    arguments = [*program.split(), "-m", "--", ""]
    env = {"PYTHONSAFEPATH": safe_path, "PYTHONPATH": f"{ROOT}{os.pathsep}{folder}"}
    expected = outcome(folder, *arguments, env=env)
    assert expected[0] == 0
    assert outcome(folder, "bin/launcher.py", *arguments, env=env) == expected


@pytest.mark.parametrize("program", ["end.py", "-m end"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_program_ends_as_under_python(folder, program, ending):
    (folder / "end.py").write_text(ENDINGS[ending], encoding="latin-1")
    expected = outcome(folder, *program.split())
    assert outcome(folder, "bin/launcher.py", *program.split()) == expected


@pytest.mark.parametrize(
    ("own", "passed_on"),
    [
        ("run a.py", "--help --json --local-reverb -m x -- y"),
        ("run --local-reverb -m a", "-h run"),
        ("run -ma", "--l b"),
        ("run -- -a.py", "-- b"),
        ("run run", "run"),
        ("run -m", ""),
        ("--json show run a.json", ""),
    ],
)
def test_all_that_follows_the_program_is_its_own(own, passed_on):
    assert split_arguments(f"{own} {passed_on}".split()) == (own.split(), passed_on.split())


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("run missing.py", 2, "missing.py': No such file or directory"),
        ("run -m missing.train", 1, "No module named missing"),
        ("run bin", 1, "can't find '__main__' module"),
        ("run broken.py", 1, "SyntaxError"),
        ("run", 2, "is required"),
        ("run -m", 2, "expected one argument"),
        ("run --fast app", 2, "unrecognized arguments: --fast"),
        ("--json run app", 2, "--json does not apply"),
    ],
)
def test_bad_input_is_refused_before_tensorflow_loads(folder, line, status, message):
    (folder / "broken.py").write_text("def f(:")
    found, output, log = outcome(folder, "-X", "importtime", "-m", "tfspecs", *line.split())
    assert (found, output) == (status, "")
    assert message in log and "Traceback" not in log
    assert "tensorflow" not in log.replace("tfspecs._tensorflow", "")


@pytest.mark.skipif(HAS_AGENTS, reason="needs an environment without TF-Agents")
def test_without_tf_agents_it_gives_the_command(folder):
    status, output, log = outcome(folder, "-m", "tfspecs", "run", "app")
    assert (status, output) == (2, "")
    assert "pip install " in log and log.endswith("tf-agents==0.19.0\n") and "Traceback" not in log


WHOLE = """
import multiprocessing, os, sys, time
import gin, reverb
from tf_agents.environments import suite_gym
from tf_agents.utils import nest_utils

@gin.configurable
def greet(word):
    print(word, nest_utils.where.__module__.partition(".")[0], sys.argv[1:], flush=True)
    print("tfspecs" in reverb.Table.__module__, type(suite_gym.load("CliffWalking-v1").reset()))

if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=greet, args=["child"])
    child.start()
    child.join()
    gin.parse_config("__main__.greet.word = 'parent'")
    greet()
    print("E0000 00:00:00.0 1 file.cc:1] not a log line", file=sys.stderr)
    print(os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "3", "waiting", flush=True)
    for _ in range(3000):  # Python 3.14 sleeps through a signal that comes just before the sleep.
        time.sleep(0.1)
"""


@needs_agents
def test_the_whole_command_with_gin_a_spawned_child_and_ctrl_c(folder):
    (folder / "whole.py").write_text(WHOLE)
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    del env["TF_CPP_MIN_LOG_LEVEL"]
    command = [sys.executable, "-m", "tfspecs", "run", "--local-reverb", "whole.py", "--help"]
    with (
        open(folder / "log", "w") as log,
        subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            # A process in the background of a shell inherits a SIGINT that is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        lines = []
        for line in process.stdout:
            lines.append(line.strip())
            if "waiting" in line:
                process.send_signal(signal.SIGINT)
    log = (folder / "log").read_text()
    loaded = "True <class 'tf_agents.trajectories.time_step.TimeStep'>"
    greetings = ["child tfspecs ['--help']", loaded, "parent tfspecs ['--help']", loaded]
    assert lines == [*greetings, "True waiting"], log
    assert process.returncode == -signal.SIGINT
    assert "not a log line" in log
    assert f'Traceback (most recent call last):\n  File "{folder / "whole.py"}"' in log


@needs_agents
def test_an_import_that_fails_gets_its_diagnosis(folder):
    (folder / "gin.py").write_text("raise RuntimeError('not gin')")
    (folder / "main.py").write_text("print('started')\nimport tf_agents")
    status, output, log = outcome(folder, "-m", "tfspecs", "run", "main.py")
    assert (status, output) == (2, "started\n")
    assert log.count("cannot import tf_agents (RuntimeError: not gin)") == 1
    assert "gin.py is imported in place of the package gin" in log and "Traceback" not in log
