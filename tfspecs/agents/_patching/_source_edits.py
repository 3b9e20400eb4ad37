"""Changing an expression in another library's functions, in memory.

The module's installed source is edited and compiled, and each function that differs gets the new
code. The function objects stay, so subclasses, gin's wrappers and names that were imported earlier
all see the change. AutoGraph, which converts a function from its source, finds the edited text in
`linecache`.
"""

from __future__ import annotations

import contextlib
import inspect
import linecache
import re
import warnings
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType

#: The edited source of each module, by the file name in its new code.
_sources: dict[str, str] = {}


def edit_functions(
    module: ModuleType, pattern: str, replacement: str, helper: Callable[..., object] | None
) -> int:
    """Does what `Patch.edit` describes, and gives the number of functions that have changed."""
    if helper is not None:
        name = f"_tfspecs_{helper.__name__.lstrip('_')}"
        setattr(module, name, helper)
        replacement = replacement.format(helper=name)
    # `linecache` does not fall back to the unedited source for a name in angle brackets.
    filename = f"<{module.__file__}, repaired by tfspecs>"
    source, count = re.subn(
        pattern, replacement, _sources.get(filename) or inspect.getsource(module)
    )
    if not count:
        return 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Such as those about escapes in the library's strings.
        compiled = compile(source, filename, "exec", dont_inherit=True)
    _sources[filename] = source
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    codes = {(code.co_name, code.co_firstlineno): code for code in _nested_code(compiled)}
    changed = 0
    for function in _functions(module):
        old = function.__code__
        new = codes.get((old.co_name, old.co_firstlineno), old)
        if new != old:  # Equality ignores the file name.
            function.__code__ = new
            changed += 1
    return changed


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)
            yield constant


def _functions(module: ModuleType) -> Iterator[FunctionType]:
    """The functions and methods that a module defines, under any decorators."""
    pending, seen = list(vars(module).values()), set()
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        # `isinstance(value, ...)` would ask a lazy module for its class, and so load it.
        cls = type(value)
        if cls is FunctionType:
            if value.__globals__ is vars(module):
                yield value
            pending.append(vars(value).get("__wrapped__"))
            for cell in value.__closure__ or ():
                with contextlib.suppress(ValueError):  # The cell is empty.
                    pending.append(cell.cell_contents)
        elif cls is property:
            pending += [value.fget, value.fset]
        elif cls in (staticmethod, classmethod):
            pending.append(value.__func__)
        elif issubclass(cls, type) and value.__module__ == module.__name__:
            pending += vars(value).values()
