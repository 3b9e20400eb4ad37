"""`tfspecs run` of a notebook."""

import json

import pytest

from tests.support import run_python

pytest.importorskip("IPython")
nbformat = pytest.importorskip("nbformat")

#: `tfspecs run` without `install()`, which needs TF-Agents.
LAUNCHER = """
import sys
from tfspecs.cli import _notebook, _program
_program.call(_notebook.prepare_notebook(sys.argv[1], sys.argv[2:]))
"""
#: If a line were not skipped, pip would refuse this option and install nothing.
INSTALL = "pip install --no-such-option"
CELLS = {
    "import sys, neighbour\nprint(sys.argv[1:], __name__)": "['--steps', '3'] __main__",
    "n = 2  # @param {type:'integer'}\nn * 21": "42",
    "#@test {'skip': true}\nn;": "",
    "x = 1\nfrom __future__ import annotations": "",
    "def f(x: Unknown):\n    !echo {x} $n\nf(5)": "5 2",
    "lines = !echo a; echo b\ndisplay(list(lines))": "['a', 'b']",
    "import asyncio\nawait asyncio.sleep(0, 'awaited')": "'awaited'",
    "import inspect\ninspect.getsource(f).splitlines()[0]": "'def f(x: Unknown):'",
    "%matplotlib inline\n%tensorflow_version 2.x\n%tensorboard --logdir logs": "",
    "try:\n  %%time\nexcept:\n  pass": "",
    f"!{INSTALL} && echo after\n%{INSTALL}": "after",
    INSTALL: "",
    f"if n:\n  try:\n    !{{sys.executable}} -m {INSTALL}\n  finally:\n    log = !{INSTALL}": "",
    f"#@title Set up\n%%capture kept\n!{INSTALL}\nprint('hidden')": "",
    "kept.stdout, log": "('hidden\\n', [])",
    f"%%bash\nset -e\n{INSTALL}\necho from bash": "from bash",
    "import pickle\nclass Point: pass\ntype(pickle.loads(pickle.dumps(Point()))) is Point": "True",
    "exit(7)": "",
    "print('never')": "",
}


def write(path, *cells):
    cells = [nbformat.v4.new_markdown_cell("# Title"), *map(nbformat.v4.new_code_cell, cells)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)


def test_the_cells_run_as_in_jupyter_but_install_nothing(tmp_path):
    (tmp_path / "neighbour.py").touch()
    write(tmp_path / "a.ipynb", *CELLS)
    result = run_python("-c", LAUNCHER, tmp_path / "a.ipynb", "--steps", "3")
    assert result.stdout.splitlines() == [line for line in CELLS.values() if line], result.stderr
    assert result.returncode == 7
    assert all(line.startswith("tfspecs: skipped") for line in result.stderr.splitlines())


@pytest.mark.parametrize(
    ("cell", "line", "error"),
    [
        ("\n\n# A comment\nx = 0\n1 / x\n", 5, "ZeroDivisionError"),
        ("%%time\n\nx = 0\n1 / x\n\n", 4, "ZeroDivisionError"),
        ("%%capture\nx = 0\n1 / x", 3, "ZeroDivisionError"),
        ("x = 0\n%time 1 / x\nprint('never')", 2, "ZeroDivisionError"),
        ("x = 0\ndef f(:", 2, "SyntaxError"),
        ("if 1:\n    x = 0\n  x = 1", 3, "IndentationError"),
        ("x = 0\n%no_such_magic", 2, "no_such_magic"),
    ],
)
def test_the_first_error_stops_it_with_the_cell_and_the_line(tmp_path, cell, line, error):
    write(tmp_path / "a.ipynb", "print('first')", cell, "print('never')")
    result = run_python("-c", LAUNCHER, "a.ipynb", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stdout.startswith("first\n") and "never" not in result.stdout
    assert f'File "<a.ipynb, cell 3>", line {line}' in result.stderr
    assert error in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_old_format_that_windows_has_saved(tmp_path, encoding):
    cell = {"cell_type": "code", "input": ["x = 'é'\r\n", "print(ascii(x))"], "outputs": []}
    sheets = [{"cells": [{**cell, "language": "python", "metadata": {}}], "metadata": {}}]
    notebook = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": sheets}
    (tmp_path / "a.ipynb").write_text(json.dumps(notebook, ensure_ascii=False), encoding)
    assert run_python("-c", LAUNCHER, tmp_path / "a.ipynb").stdout == "'\\xe9'\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("print(1)", "is not a notebook: Expecting value: line 1"),
        ("[]", "is not a notebook"),
        ('{"a": 1}', "is not a notebook"),
        ('{"nbformat": 4, "cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "in R,"),
    ],
)
def test_any_other_file_is_refused(tmp_path, text, message):
    (tmp_path / "a.ipynb").write_text(text)
    result = run_python("-m", "tfspecs", "run", "a.ipynb", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("tfspecs: error: 'a.ipynb' ") and message in result.stderr
