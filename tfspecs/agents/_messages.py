"""Making an error of the same class, with its first words and then a report of the mismatch."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Container
from typing import Any, Optional

from tfspecs._tensorflow import pass_through, tf, unconverted
from tfspecs._types import Nest
from tfspecs.checks import Fault, Report, explain
from tfspecs.checks._checker import checker_for
from tfspecs.checks._fit import Outer

Hint = Callable[[Fault], Optional[str]]

#: The attribute that marks an error as explained.
_MARK = "_tfspecs_explained"
#: The attribute of an error that has the ids of the objects that it has come through.
PASSED = "_tfspecs_passed"
_LONGEST_LEAD = 300
#: Where a message starts to print whole nests, or the rows of an earlier report.
_END_OF_LEAD = re.compile(
    r"\n|\{|\b(?:TimeStep|Trajectory|Transition|PolicyStep|OrderedDict|DictWrapper)\("
    r"|  Saw| Got:|<tf\.Tensor|\barray\(| for '= "
    r"|(?<=:) (?:\d+ of \d+ lea|the value does not match|The structures differ)"
)
#: What TensorFlow, Keras and AutoGraph put in front of a message.
_PREAMBLE = re.compile(
    r"\{\{.*?\}\} *|\AException encountered when calling layer.*\n+"
    r"|\Ain user code:\n(?:\n| +File .*\n {8}.*\n)* *(?:\w+: )?"
)


@unconverted
def is_explained(error: BaseException) -> bool:
    """Whether a hook further in has explained this error."""
    return bool(getattr(error, _MARK, False))


@unconverted
def find_faults(
    values: Nest,
    specs: Nest,
    outer_rank: Outer,
    *,
    allow_extra_fields: bool = False,
    bounds: bool = False,
    ignore: Container[str] = (),
    hint: Hint | None = None,
) -> Report:
    """`tfspecs.explain`, less the kinds of fault in `ignore`, with hints that suit TF-Agents.

    `outer_rank` can also be the outer dims' sizes, in which None is any size. `hint` gives a
    fault's hint for one place, or None to keep the general one.
    """
    if isinstance(outer_rank, tuple):
        checker = checker_for(specs)
        examination = checker.examine(values, outer_rank, allow_extra_fields, bounds)
        report = examination.report(len(checker.specs))
    else:
        report = explain(
            values, specs, outer_rank, allow_extra_fields=allow_extra_fields, bounds=bounds
        )
    faults = [
        dataclasses.replace(fault, hint=(hint and hint(fault)) or _general_hint(fault))
        for fault in report.faults
        if fault.kind not in ignore
    ]
    return dataclasses.replace(report, faults=faults)


def _general_hint(fault: Fault) -> str:
    """No function of TF-Agents has an `outer_rank` to raise."""
    return fault.hint.replace(" or raise outer_rank", "")


@unconverted
def mismatch(
    error: Exception,
    values: Nest,
    specs: Nest,
    outer_rank: Outer,
    argument: str,
    spec_name: str,
    fix: str = "",
    **options: Any,
) -> Exception | None:
    """The error with a report, or None if `values` match or the error is explained already.

    `argument` and `spec_name` are the user's names for the values and the specs. `fix` is a last
    line, about the whole value. The options are those of `find_faults`.
    """
    if is_explained(error) or (report := find_faults(values, specs, outer_rank, **options)).ok:
        return None
    return reworded(error, f"{argument} does not match {spec_name}: {report}\n{fix}", report=report)


@unconverted
def reworded(
    error: Exception, text: str, *, lead: str | None = None, report: Report | None = None
) -> Exception:
    """An error of the same type, with the original's first words and then `text`."""
    lead = first_words(error) if lead is None else lead
    explained = _like(error, f"{lead}\n{text}".strip())
    vars(explained).update({_MARK: True, PASSED: getattr(error, PASSED, ())})
    if report is not None:
        vars(explained)["report"] = report
    return pass_through(explained)


@unconverted
def first_words(error: Exception) -> str:
    """The first line of an error's message, up to where it prints a nest."""
    message = error.message if isinstance(error, tf.errors.OpError) else str(error)
    message = _PREAMBLE.sub("", message).strip()
    return _END_OF_LEAD.split(message, maxsplit=1)[0][:_LONGEST_LEAD].rstrip()


class _Unquoted(str):
    """A KeyError prints the `repr` of its argument, which would put a report on one line."""

    def __repr__(self) -> str:
        return str(self)


def _like(error: Exception, message: str) -> Exception:
    """An error of the nearest class that prints `message`. Gin's subclasses print their own."""
    for cls in type(error).__mro__:
        try:
            if issubclass(cls, tf.errors.OpError):
                new = cls(None, None, message)
            else:
                new = cls(_Unquoted(message) if issubclass(cls, KeyError) else message)
        except Exception:
            continue
        if isinstance(new, Exception) and message in str(new):
            return new
    return error
