"""Running a notebook's cells with IPython's syntax, and with errors that end it as in a script."""

from __future__ import annotations

import ast
import atexit
import builtins
import inspect
import linecache
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from types import ModuleType
from typing import Any

from IPython.core.interactiveshell import ExecutionResult, InteractiveShell
from IPython.display import display
from traitlets.config import Config

from tfspecs.cli._installers import note_skipped, without_installers

#: These install packages, choose a version of TensorFlow, or start a server for a browser.
_SKIPPED_MAGICS = {"pip", "uv", "conda", "mamba", "micromamba", "tensorflow_version", "tensorboard"}
_SHELL_MAGICS = {"bash", "sh", "shell"}
#: Colab allows comments, such as `#@title`, above a cell's `%%` line.
_LEADING_COMMENTS = re.compile(r"(?:[ \t]*(?:#.*)?\n)*")


def run_cells(cells: dict[str, str], main: ModuleType) -> None:
    """Runs each cell's text in `main`, under the cell's name."""
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = traceback.print_exception  # Before Python 3.13, only this finds the lines.
    folder = tempfile.mkdtemp(prefix="tfspecs-ipython-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    config = Config({"HistoryManager": {"enabled": False}})
    shell = _Shell.instance(user_module=main, ipython_dir=folder, config=config)
    del vars(main)["exit"], vars(main)["quit"]  # IPython's would not stop the program.
    vars(builtins)["get_ipython"] = shell.get_ipython
    for name, text in cells.items():
        shell.cell_name, shell.cell_text = name, text.rstrip("\n") + "\n"
        shell.run_cell(shell.cell_text)
        shell.events.trigger("post_execute")  # Matplotlib closes the cell's figures.


class _Shell(InteractiveShell):
    """An IPython with no prompt, which lets each exception pass."""

    cell_name = cell_text = ""

    def run_cell(self, raw_cell: str, *args: object, **kwargs: object) -> ExecutionResult:
        """Runs a cell, or the part of it below a line such as `%%capture`."""
        name, statements = self._parse(raw_cell)
        for statement in statements:
            code: ast.AST = ast.Module([statement], [])
            if isinstance(statement, ast.Expr):
                code = ast.Expression(statement.value)
            value = self._evaluate(code, name)
        if statements and value is not None and not raw_cell.rstrip().endswith(";"):
            display(value)
        return ExecutionResult(None)

    def _parse(self, text: str) -> tuple[str, list[ast.stmt]]:
        """The name for tracebacks, and the statements with their lines in the running cell."""
        code = _LEADING_COMMENTS.sub("", text, count=1)
        name, above = f"<code run by {self.cell_name[1:]}", 0
        if self.cell_text.rstrip().endswith(code.rstrip()):
            name, above = self.cell_name, self.cell_text.rstrip().count("\n")
            above -= code.rstrip().count("\n")
        try:
            source = "\n" * above + self.transform_cell(code)
        except SyntaxError as error:
            error.filename, error.lineno = name, above + (error.lineno or 1)
            raise error.with_traceback(None) from None
        # AutoGraph and tracebacks read the lines from there.
        linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
        return name, self.compile.ast_parse(source, name).body

    def _evaluate(self, tree: ast.AST, name: str) -> object:
        mode = "eval" if isinstance(tree, ast.Expression) else "exec"
        with self.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
            code = self.compile(tree, name, mode)
        value = eval(code, self.user_ns)
        return self.loop_runner(value) if code.co_flags & inspect.CO_COROUTINE else value

    def run_line_magic(self, magic_name: str, line: str, _stack_depth: int = 1) -> Any:
        if magic_name in _SKIPPED_MAGICS:
            return note_skipped(f"%{magic_name} {line}")
        if magic_name == "matplotlib":  # No figure gets a window.
            return None
        return super().run_line_magic(magic_name, line, _stack_depth + 1)

    def run_cell_magic(self, magic_name: str, line: str, cell: str) -> Any:
        if magic_name == "time":  # IPython's own loses the cell's name and lines.
            start = time.perf_counter()
            self.run_cell(cell)
            return print(f"Wall time: {time.perf_counter() - start:.3g} s")
        if magic_name in _SHELL_MAGICS or (magic_name == "script" and re.search(r"sh\b", line)):
            cell = without_installers(cell)
        return super().run_cell_magic("bash" if magic_name == "shell" else magic_name, line, cell)

    def system(self, cmd: str) -> None:
        command = without_installers(self.var_expand(cmd, depth=1))
        sys.stdout.flush()
        bash = shutil.which("bash") if os.name == "posix" else None
        self.user_ns["_exit_code"] = subprocess.call(command, shell=True, executable=bash)

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> Any:
        return super().getoutput(without_installers(cmd), split, depth + 1)

    def showtraceback(self, *args: object, **kwargs: object) -> None:
        raise  # Magics such as `%time` and `%run` call this in an `except`, and would go on.

    def enable_gui(self, gui: object = None) -> None:
        """There is no window whose events need a loop."""

    def init_prompts(self) -> None:
        """With `sys.ps1` set, TensorFlow would write its log to standard output."""

    def init_virtualenv(self) -> None:
        """IPython would add the packages of the shell's virtual environment to this Python's."""
