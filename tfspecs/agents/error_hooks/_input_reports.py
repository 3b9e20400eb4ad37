"""Reports on time steps, actions and states, for the hooks of environments, policies and drivers.

One call passes through several of these hooks. The outermost that finds a fault has the last word,
because it knows the arguments that the user wrote.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tfspecs._types import Nest, Shape
from tfspecs.agents._messages import (
    Hint,
    find_faults,
    first_words,
    is_explained,
    reworded,
)
from tfspecs.agents.error_hooks._origins import is_from_program
from tfspecs.checks import Fault, Report
from tfspecs.nest import flatten_with_tuple_paths
from tfspecs.nest._paths import listing, show_path

#: The attribute in which an error from this module keeps the words of the original.
_LEAD = "_tfspecs_lead"


def examine(
    values: Nest, specs: Nest, outer: int | Shape | None, hint: Hint | None = None, **options: Any
) -> Report:
    """`find_faults`, with the general hints for time steps, actions and states."""
    return find_faults(
        values, specs, outer, hint=lambda f: (hint and hint(f)) or _general_hint(f), **options
    )


def _general_hint(fault: Fault) -> str:
    if fault.kind == "container" and not fault.path and fault.expected.startswith("TimeStep("):
        return "make a TimeStep with time_step.restart, transition or termination"
    if spare := spare_axes(fault):
        declare = f"declare the spec with shape {fault.found}"
        if set(spare) != {1}:
            return f"it holds several items, where one is due: give one at a time, or {declare}"
        return f"it has a spare axis of size 1: use x[{', '.join('0' * len(spare))}], or {declare}"
    return fault.hint.replace("with prune_extra_keys", "from the value")


def spare_axes(fault: Fault) -> Shape:
    """The sizes of the axes in front of a leaf that should have had none."""
    if "outer_rank" not in fault.hint:
        return ()
    found, expected = (_sizes(text) for text in (fault.found, fault.expected))
    return found[: len(found) - len(expected)]


def _sizes(shape: str) -> Shape:
    sizes = shape.strip("[]").replace(",", " ").split()
    return tuple(int(size) if size.isdigit() else None for size in sizes)


def only(report: Report, keep: Callable[[Fault], bool]) -> Report:
    return dataclasses.replace(report, faults=list(filter(keep, report.faults)))


def is_precision(fault: Fault) -> bool:
    """Whether the fault is one float dtype for another, or one integer dtype for another."""
    if fault.kind != "dtype":
        return False
    try:
        kinds = {np.dtype(name).kind for name in (fault.expected, fault.found)}
    except (TypeError, ValueError, SyntaxError):
        return False
    return kinds == {"f"} or kinds <= {"i", "u"}


def batch_dims(environment: object) -> Shape:
    """The outer dims of an environment's actions and time steps."""
    size = getattr(environment, "batch_size", None)
    return () if size is None else (int(size),)


def is_about_inputs(error: Exception) -> bool:
    """Whether one of the hooks that use this module has explained the error."""
    return hasattr(error, _LEAD)


def with_reports(
    error: Exception,
    sections: Iterable[tuple[str, Report]],
    fix: str = "",
    lead: str | None = None,
) -> Exception | None:
    """The error with each report that has a fault, under its heading, or None if none has."""
    faulty = [(heading, report) for heading, report in sections if not report.ok]
    if not faulty:
        return None
    lines = [f"{heading}: {report}" for heading, report in faulty]
    return with_text(error, "\n".join([*lines, fix]), lead, faulty[0][1])


def lead_of(error: Exception) -> str:
    """All of a message is kept if it is not a library's."""
    return getattr(error, _LEAD, str(error) if is_from_program(error) else first_words(error))


def with_text(
    error: Exception, text: str, lead: str | None = None, report: Report | None = None
) -> Exception:
    lead = lead_of(error) if lead is None else lead
    explained = reworded(error, text, lead=lead, report=report)
    vars(explained)[_LEAD] = lead
    return explained


def explain_arrays(error: Exception, values: Nest, argument: str) -> Exception | None:
    """The error of code that reads a tensor's attributes from the arrays in `argument`."""
    if is_explained(error) or not isinstance(error, AttributeError):
        return None
    # Since Python 3.10, the error says what lacks the attribute. An array's shape is a tuple.
    if getattr(error, "name", None) and not isinstance(
        getattr(error, "obj", None), (tuple, np.ndarray, np.generic, np.dtype)
    ):
        return None
    paths = [
        show_path(path)
        for path, leaf in flatten_with_tuple_paths(values)
        if isinstance(leaf, (np.ndarray, np.generic))
    ]
    if not paths:
        return None
    return reworded(
        error,
        f"`{argument}` has NumPy arrays where tensors are due, at {listing(paths)}."
        f" Pass tf.nest.map_structure(tf.convert_to_tensor, {argument}).",
    )
