"""Turning an error that TF-Agents has raised into the same error with a report of the mismatch.

`hook` wraps a method. After the original has raised, it calls a function with the error and the
same arguments. That function returns `mismatch(...)` or `reworded(...)`, or None to let the error
pass untouched.
"""

from __future__ import annotations

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Container
from typing import Optional

from tfspecs._tensorflow import pass_through, tf, unconverted
from tfspecs._types import Nest
from tfspecs.agents._patching import Patch
from tfspecs.checks import Fault, Report, explain
from tfspecs.checks._checker import checker_for
from tfspecs.checks._fit import Outer

patch = Patch(
    __name__, "messages", "an error for a value that does not match its spec names no leaf"
)

#: Takes the error and then the arguments of the call that raised it.
Explainer = Callable[..., Optional[Exception]]
#: Gives a fault's hint for one place, or None to keep the general one.
Hint = Callable[[Fault], Optional[str]]

#: The attribute that marks an error as explained.
_MARK = "_tfspecs_explained"
_LONGEST_LEAD = 300
#: Where a message starts to print whole nests, or the rows of an earlier report.
_END_OF_LEAD = re.compile(
    r"\n|\{|\b(?:TimeStep|Trajectory|Transition|PolicyStep|OrderedDict|DictWrapper)\("
    r"|<tf\.Tensor|\barray\(| for '= "
    r"|(?<=:) (?:\d+ of \d+ lea|the value does not match|The structures differ)"
)
#: What TensorFlow, Keras and AutoGraph put in front of a message.
_PREAMBLE = re.compile(
    r"\{\{.*?\}\} *|\AException encountered when calling layer.*\n+"
    r"|\Ain user code:\n(?:\n| +File .*\n {8}.*\n)* *(?:\w+: )?"
)


def hook(*targets: str) -> Callable[[Explainer], Explainer]:
    """Lets the decorated `explainer(error, *args, **kwargs)` replace an error of each target."""

    def declare(explainer: Explainer) -> Explainer:
        patch.replace(*targets)(functools.partial(hooked, explainer))
        return explainer

    return declare


def hooked(explainer: Explainer, original: Callable[..., object]) -> Callable[..., object]:
    # AutoGraph converts this, so that it still reaches the original and a user's code.
    def call(*args: object, **kwargs: object) -> object:
        try:
            return original(*args, **kwargs)
        except Exception as error:
            raise_explained(error, explainer, args, kwargs)
            raise

    # `tf.function` names the inputs of a trace after the parameters.
    vars(call)["__signature__"] = inspect.signature(original)
    return call


@unconverted
def raise_explained(error: Exception, explainer: Explainer, args: tuple, kwargs: dict) -> None:
    """Raises what `explainer` makes of the error. Returns if it makes nothing of it."""
    try:
        explained = explainer(error, *args, **kwargs)
    except Exception:
        return  # The arguments are too far from what was due, so the original error says more.
    if explained is not None:
        raise explained.with_traceback(error.__traceback__) from None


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
    """`tfspecs.explain`, less the kinds of fault in `ignore`, with hints that suit TF-Agents."""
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
    *,
    spec_name: str = "its spec",
    fix: str = "",
    lead: str | None = None,
    allow_extra_fields: bool = False,
    bounds: bool = False,
    ignore: Container[str] = (),
    hint: Hint | None = None,
) -> Exception | None:
    """The error with a report, or None if `values` match or the error is explained already.

    Args:
        error: what the original raised.
        values: what it was given.
        specs: what they had to match.
        outer_rank: how many outer dims were due, or a tuple of their sizes, in which None is any
            size. None takes what most leaves have.
        argument: the user's name for the values, such as "`experience`".
        spec_name: the user's name for the specs, such as "`agent.training_data_spec`".
        fix: a last line, for a fix that concerns the whole value.
        lead: the original's words to keep. None keeps its first line, up to any nest.
        allow_extra_fields: the original accepts keys that the specs lack.
        bounds: the original checks bounds.
        ignore: the kinds of fault that the original accepts, and so cannot have raised for.
        hint: gives a fault's hint for this place, or None to keep the general one.
    """
    if is_explained(error):
        return None
    report = find_faults(
        values,
        specs,
        outer_rank,
        allow_extra_fields=allow_extra_fields,
        bounds=bounds,
        ignore=ignore,
        hint=hint,
    )
    if report.ok:
        return None
    text = f"{argument} does not match {spec_name}: {report}\n{fix}".rstrip()
    return reworded(error, text, lead=lead, report=report)


@unconverted
def reworded(
    error: Exception, text: str, *, lead: str | None = None, report: Report | None = None
) -> Exception:
    """An error of the same type, with the original's first words and then `text`."""
    lead = first_words(error) if lead is None else lead
    explained = _like(error, f"{lead}\n{text}".strip())
    vars(explained)[_MARK] = True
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
