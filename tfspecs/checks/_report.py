"""`Fault`, `Report` and `SpecError`: what a check found, and how it is printed."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

from tfspecs._tensorflow import pass_through, unconverted
from tfspecs._types import Path, Shape
from tfspecs.nest._paths import listing, shorten, show_path
from tfspecs.specs._describe import show_shape

FaultKind = Literal["container", "missing", "extra", "dtype", "shape", "outer", "bounds", "mask"]

_MOST_ROWS = 10
_GROUP_FROM = 4  # This many like faults are printed as one row.
_ROW_LIMIT = 350  # In characters.
_PATH_COLUMN = 28


@dataclasses.dataclass(frozen=True)
class Fault:
    """One way in which a value departs from its spec.

    The kinds are:

    - `container`: the containers differ in type, or one side is a leaf; also dense against sparse
      or ragged.
    - `missing`, `extra`: a key or position that only the spec has, or only the value.
    - `dtype`: the dtypes differ, or the leaf is no array at all.
    - `shape`: the trailing dims do not fit.
    - `outer`: they fit, but the outer dims differ in number, or in size from most leaves'.
    - `bounds`: an element is out of bounds, or NaN where there are bounds; a vector of a one-hot
      spec is not one-hot.
    - `mask`: the mask, or the spec's own, forbids an element.

    Attributes:
        path: the keys, field names and indexes that lead to it.
        kind: "container", "missing", "extra", "dtype", "shape", "outer", "bounds" or "mask".
        expected: what the spec asks for, in words.
        found: what the value has, in words.
        hint: the likely cause, and what to do.

    >>> (fault,) = tfspecs.explain({"a": np.zeros(3)}, {"a": tfspecs.ArraySpec([3], "int8")}).faults
    >>> fault.path, fault.kind, fault.expected, fault.found
    (('a',), 'dtype', 'int8', 'float64')
    """

    path: Path
    kind: FaultKind
    expected: str
    found: str
    hint: str


@unconverted
@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    """Every fault that a check found. `str` gives at most a screenful.

    The text is at most 150 characters plus 350 a fault. It groups like faults and stops at ten
    rows.

    Attributes:
        faults: all of them, in flatten order.
        num_leaves: how many leaves the spec has.
        outer_dims: the batch and time dims that most leaves have, or None if no leaf shows them.

    >>> report = tfspecs.explain(np.zeros((8, 3)), tfspecs.ArraySpec([3], np.float64))
    >>> report.ok, report.faults, report.outer_dims
    (True, [], (8,))
    """

    faults: list[Fault] = dataclasses.field(default_factory=list)
    num_leaves: int = 0
    outer_dims: Shape | None = None

    @property
    def ok(self) -> bool:
        """Whether there is no fault."""
        return not self.faults

    def to_dict(self) -> dict[str, Any]:
        """The report as plain data, ready for `json.dumps`.

        >>> tfspecs.explain(0.5, tfspecs.ArraySpec([], np.float32)).to_dict()
        {'ok': True, 'num_leaves': 1, 'outer_dims': [], 'faults': []}
        """
        return {
            "ok": self.ok,
            "num_leaves": self.num_leaves,
            "outer_dims": None if self.outer_dims is None else list(self.outer_dims),
            "faults": [{**vars(fault), "path": plain_path(fault.path)} for fault in self.faults],
        }

    def __str__(self) -> str:
        return "\n".join([self._headline(), *self._rows()])

    def _rows(self) -> list[str]:
        groups = _groups(self.faults)
        width = min(_PATH_COLUMN, max((len(_label(group)) for group in groups), default=0))
        lines = [_row(group, width) for group in groups]
        hidden = len(self.faults) - sum(map(len, groups))
        if hidden:
            counts = collections.Counter(fault.kind for fault in self.faults)
            totals = ", ".join(f"{count} {kind}" for kind, count in counts.items())
            lines.append(f"  ... and {hidden} more; report.faults has all of them ({totals})")
        return lines

    __repr__ = __str__

    def _headline(self) -> str:
        outer = ""
        if self.outer_dims and any(size is not None for size in self.outer_dims):
            outer = f" (outer dims {shorten(show_shape(self.outer_dims), 40)})"
        leaves = f"{self.num_leaves} {'leaf' if self.num_leaves == 1 else 'leaves'}"
        if self.ok:
            return f"the value matches the spec's {leaves}{outer}"
        count = len({fault.path for fault in self.faults})
        if count > self.num_leaves or any(f.kind in ("container", "extra") for f in self.faults):
            faults = f"{len(self.faults)} fault{'s' * (len(self.faults) > 1)}"
            return f"the value does not match the spec: {faults} against its {leaves}{outer}"
        return f"{count} of {leaves} {'does' if count == 1 else 'do'} not match the spec{outer}"


def plain_path(path: Path) -> list[str | int]:
    """A path for JSON: a key that is no string or integer becomes its text."""
    return [key if type(key) is str or type(key) is int else str(key) for key in path]


def _groups(faults: Sequence[Fault]) -> list[list[Fault]]:
    """The rows to print: like faults together, and every kind at least once."""
    alike = collections.defaultdict(list)
    for fault in faults:
        alike[fault.kind, fault.expected, fault.found, fault.hint].append(fault)
    groups = []
    for fault in faults:
        group = alike[fault.kind, fault.expected, fault.found, fault.hint]
        if len(group) < _GROUP_FROM or group[0] is fault:
            groups.append([fault] if len(group) < _GROUP_FROM else group)
    firsts = {group[0].kind: index for index, group in reversed(list(enumerate(groups)))}
    ranked = sorted(range(len(groups)), key=lambda i: (i not in firsts.values(), -len(groups[i])))
    return [groups[index] for index in sorted(ranked[:_MOST_ROWS])]


def _label(group: list[Fault]) -> str:
    return show_path(group[0].path) if len(group) == 1 else f"{len(group)} places"


def _row(group: list[Fault], width: int) -> str:
    fault, indent = group[0], "\n" + " " * (width + 4)
    row = f"  {_label(group):{width}}  {fault.kind:7}  "
    if fault.kind in ("missing", "extra"):
        row += shorten(fault.hint, _ROW_LIMIT - 1 - len(row))
    else:
        row += f"expected {shorten(fault.expected, 50)}, found {shorten(fault.found, 50)}{indent}"
        row += shorten(fault.hint, _ROW_LIMIT - 1 - len(row))
    if len(group) > 1:
        row += f"{indent}at {listing((show_path(fault.path) for fault in group), 7)}"
    return row


@pass_through
class SpecError(ValueError):
    """A value does not match its spec. It is a `ValueError`.

    Attributes:
        report: the `Report`, which has every fault. The message may show only some.

    >>> try:
    ...     tfspecs.check({}, {"a": tfspecs.ArraySpec([], np.int32)})
    ... except SpecError as error:
    ...     print([(fault.path, fault.kind) for fault in error.report.faults])
    [(('a',), 'missing')]
    """

    def __init__(self, message: str = "", report: Report | None = None) -> None:
        super().__init__(message)
        self.report = Report() if report is None else report


def single_fault(lead: str, fault: Fault) -> SpecError:
    """The error for a fault that was not found by comparing with a spec."""
    report = Report([fault], 1)
    return SpecError("\n".join([lead, *report._rows()]), report)


def report_error(report: Report, lead: str = "", cls: type = ValueError) -> Exception:
    """The exception for a report: a SpecError, or a TypeError that has `report` too."""
    message = f"{lead}: {report}" if lead else str(report)
    if cls is not TypeError:
        return SpecError(message, report)
    error = pass_through(TypeError(message))
    vars(error).update(report=report)
    return error
