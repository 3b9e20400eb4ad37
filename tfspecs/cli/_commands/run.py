"""`tfspecs run`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from tfspecs.cli._command import BAD_INPUT

NAME = "run"
SUMMARY = "run a TF-Agents program, as python would after tfspecs.agents.install()"
USAGE = "tfspecs run [option ...] (script.py | notebook.ipynb | -m module) [argument ...]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--local-reverb",
        action="store_const",
        const=True,
        help="use the local reverb even where the real one can be imported",
    )
    parser.add_argument(
        "--trace-policies",
        action="store_true",
        help="trace a policy that is called eagerly also where that is not shown to be safe",
    )
    parser.add_argument(
        "--exact",
        action="store_true",
        help="give stock TF-Agents' own numbers: no correction and no tracing",
    )
    parser.add_argument(
        "--keras2",
        action="store_true",
        help="make the program's `import keras` give Keras 2, which is tf-keras",
    )
    parser.add_argument(
        "--profile",
        action="store_true",
        help="at exit, show where the time went, and why a call was not traced",
    )
    program = parser.add_mutually_exclusive_group(required=True)
    program.add_argument("-m", dest="module", metavar="module", help="run a module")
    program.add_argument(
        "script",
        nargs="?",
        metavar="script.py",
        help="run a script or a notebook (.ipynb); all that follows it is its own",
    )


def split_arguments(argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """The arguments up to the program's name, and those after it, which argparse must not see."""
    words = [index for index, argument in enumerate(argv) if not argument.startswith("-")]
    if words and argv[words[0]] == NAME:
        for index in range(words[0] + 1, len(argv)):
            if argv[index] in ("-m", "--"):
                return argv[: index + 2], argv[index + 2 :]
            if index in words or argv[index].startswith("-m"):
                return argv[: index + 1], argv[index + 1 :]
    return argv, []


def run(options: argparse.Namespace, arguments: Sequence[str]) -> int:
    """Runs the program. Its `SystemExit`, or any other exception, passes through."""
    from tfspecs.cli import _notebook, _program

    try:
        if options.module is not None:
            program = _program.prepare_module(options.module, arguments)
        elif _notebook.is_notebook(options.script):
            program = _notebook.prepare_notebook(options.script, arguments)
        else:
            program = _program.prepare_script(options.script, arguments)
    except _program.ProgramNotFoundError as error:
        return _fail(error, error.status)

    if options.profile:
        from tfspecs.cli import _profile

        _profile.start()

    from tfspecs.agents._install import add_options
    from tfspecs.agents._options import Options
    from tfspecs.agents._upstream import is_refusal

    try:
        add_options(Options(**{name: getattr(options, name) for name in vars(Options())}))
    except ImportError as error:
        return _fail(error, BAD_INPUT)
    try:
        _program.call(program)
    except ImportError as error:
        if not is_refusal(error):
            raise
        return _fail(error, BAD_INPUT)
    return 0


def _fail(error: Exception, status: int) -> int:
    print(f"tfspecs: error: {error}", file=sys.stderr)
    return status
