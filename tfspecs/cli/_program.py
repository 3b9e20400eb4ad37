"""Running a script or a module in this process, as `python script.py` and `python -m` do."""

from __future__ import annotations

import builtins
import functools
import importlib.util
import io
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from types import CodeType, ModuleType, TracebackType

#: What Python itself calls for `-m`. The public `runpy.run_module` takes the module out of
#: `sys.modules` when its last line has run, while its threads and exit handlers still need it.
_run_module_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]
#: The packages whose frames come before the program's first one.
_RUNNERS = ("tfspecs.cli.", "IPython.")


class ProgramNotFoundError(Exception):
    """There is nothing to run. `status` is the exit status that Python gives for that."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def prepare_script(path: str, arguments: Sequence[str]) -> Callable[[], object]:
    """Sets up `sys` for a script, a directory or a zip file, and gives the call that runs it."""
    absolute = os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path
    importer = pkgutil.get_importer(absolute)
    if importer is not None:
        if importer.find_spec("__main__") is None:
            raise ProgramNotFoundError(f"can't find '__main__' module in {absolute!r}", 1)
        become_main([path, *arguments], absolute)
        if not _has_program_directory():
            sys.path.insert(0, absolute)
        return functools.partial(_run_module_as_main, "__main__", alter_argv=False)
    content = read_file(absolute)
    code = pkgutil.read_code(io.BytesIO(content))
    loader = SourceFileLoader if code is None else SourcelessFileLoader
    if not isinstance(code, CodeType):
        code = call(functools.partial(compile, content, absolute, "exec", dont_inherit=True))
    main = become_main([path, *arguments], os.path.dirname(os.path.realpath(path)))
    vars(main).update(__file__=absolute, __cached__=None, __loader__=loader("__main__", absolute))
    return functools.partial(exec, code, vars(main))


def prepare_module(name: str, arguments: Sequence[str]) -> Callable[[], object]:
    """Sets up `sys` for a module, and gives the call that runs it."""
    become_main(["-m", *arguments], os.getcwd())
    # Only the first name can be looked up without running a package's code.
    package = name.partition(".")[0]
    if not package or (package not in sys.modules and importlib.util.find_spec(package) is None):
        raise ProgramNotFoundError(f"No module named {package or name}", 1)
    return functools.partial(_run_module_as_main, name)


def read_file(path: str) -> bytes:
    try:
        with io.open_code(path) as file:
            return file.read()
    except OSError as error:
        raise ProgramNotFoundError(f"can't open file {path!r}: {error.strerror}", 2) from None


def call(program: Callable[[], object]) -> object:
    """Calls `program`. If that ends the process, its traceback has no frame of this command.

    The exception itself is left to Python, which knows how each kind ends a process.
    """
    try:
        return program()
    except SystemExit:
        raise
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(_RUNNERS):
            frames = frames.tb_next
        _report_with(error, frames)
        raise


def _report_with(error: BaseException, frames: TracebackType | None) -> None:
    hook = sys.excepthook

    def report(
        kind: type[BaseException], raised: BaseException, full: TracebackType | None
    ) -> None:
        sys.excepthook = hook
        shown = frames if raised is error else full
        hook(kind, raised.with_traceback(shown), shown)

    sys.excepthook = report


def become_main(argv: list[str], directory: str) -> ModuleType:
    """Gives the program its arguments, its entry in `sys.path` and an empty `__main__`."""
    sys.argv[:] = argv
    if _has_program_directory():
        sys.path[0] = directory
    main = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    if sys.version_info < (3, 14):
        vars(main)["__annotations__"] = {}
    sys.modules["__main__"] = main
    if "__mp_main__" in sys.modules:  # This is multiprocessing's second name for it.
        sys.modules["__mp_main__"] = main
    return main


def _has_program_directory() -> bool:
    """Whether Python puts the program's directory in `sys.path`. With -P or -I it does not."""
    return not (sys.flags.isolated or getattr(sys.flags, "safe_path", False))
