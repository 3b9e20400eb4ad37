"""tools/run_programs.py on a folder of three small programs."""

import pathlib
import subprocess
import sys

import pytest

pytest.importorskip("tf_agents")

TOOL = pathlib.Path(__file__).parents[2] / "tools" / "run_programs.py"


def run(folder, *arguments):
    command = [sys.executable, TOOL, folder, *arguments, "--logs", folder / "logs"]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=600)


def write(folder, source):
    folder.mkdir()
    (folder / "main.py").write_text(source)
    (folder / "command").write_text("main.py 'two words'")


def test_the_table_has_each_outcome_and_the_folder_stays_as_it_was(tmp_path):
    write(tmp_path / "good", "import sys; open('made', 'w').close(); print(sys.argv[1])")
    write(tmp_path / "bad", "raise KeyError('gear')")
    result = run(tmp_path)
    bad, good, total = result.stdout.splitlines()
    assert bad.endswith("failed: KeyError: 'gear'")
    assert good.endswith(" ran")
    assert total.startswith("1 of 2 ran")
    assert result.returncode == 1
    assert "two words" in (tmp_path / "logs" / "good.log").read_text()
    assert not (tmp_path / "good" / "made").exists()


def test_a_program_that_does_not_end_is_stopped(tmp_path):
    write(tmp_path / "endless", "import threading; threading.Event().wait()")
    assert "ran out of time" in run(tmp_path, "--seconds", "0.2").stdout


def test_a_name_that_is_no_program_is_an_error(tmp_path):
    assert str(tmp_path / "pong" / "command") in run(tmp_path, "pong").stderr
