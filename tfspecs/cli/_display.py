"""Specs as a tree for people to read, and as data for scripts, for `tfspecs show`."""

from __future__ import annotations

from typing import NamedTuple

from tfspecs._types import Nest
from tfspecs.checks._container_hints import in_words
from tfspecs.checks._elements import show_bounds
from tfspecs.checks._leaf_hints import form_name
from tfspecs.checks._report import plain_path
from tfspecs.cli._spec_files import POLICY_STATE, step_specs
from tfspecs.formats._json_leaves import encode_leaf
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._paths import show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs._algebra import fixed_bytes
from tfspecs.specs._any_spec import bounds_of, own_choices
from tfspecs.specs._describe import DENSE, describe

_Line = tuple[str, str, str]


class _Size(NamedTuple):
    fixed: int  # The bytes of the leaves whose size is known.
    varying: int  # The number of leaves whose size depends on their contents.

    def __str__(self) -> str:
        more = f" + {self.varying} of varying size" if self.varying else ""
        return f"{self.fixed:,} bytes{more}"


def _size(node: Nest) -> _Size:
    sizes = [fixed_bytes(describe(leaf)) for leaf in flatten_with_structure(node)[1]]
    return _Size(sum(filter(None, sizes)), sizes.count(None))


def _summary(node: Nest, size: _Size) -> str:
    kind = kind_of(node)
    if kind is not None:
        return f"{kind.name}  ({size})" if kind.split(node)[0] else in_words(node)
    form = "" if describe(node).form == DENSE else f"{form_name(describe(node))} "
    bounds = f" in {show_bounds(node)}" if bounds_of(node) else ""
    bounds += f" {own_choices(node)}" if own_choices(node) else ""
    return f"{form}{in_words(node)}{bounds}  ({'size varies' if size.varying else size})"


def tree(specs: Nest) -> list[_Line]:
    """For each line: the branches, the key and the description."""
    lines: list[_Line] = []
    _add_lines(lines, specs, "", "", "")
    step = step_specs(specs)
    total = f"{len(flatten_with_structure(step)[1])} leaves, {_size(step)} per step"
    if step is not specs and flatten_with_structure(specs[POLICY_STATE])[1]:
        total += f"; the policy's state takes {_size(specs[POLICY_STATE])}"
    return [*lines, ("", "", total)]


def _add_lines(lines: list[_Line], node: Nest, branches: str, label: str, indent: str) -> _Size:
    """Adds the lines of `node`, and returns its size so that no leaf is measured twice."""
    place, kind = len(lines), kind_of(node)
    lines.append((branches, label, ""))
    keys, children, _ = kind.split(node) if kind else ((), (), None)
    size = _Size(0, 0) if kind else _size(node)
    for index, (key, child) in enumerate(zip(keys, children), 1):
        branch, below = ("`- ", "   ") if index == len(keys) else ("|- ", "|  ")
        part = _add_lines(lines, child, indent + branch, f"{show_path((key,))}: ", indent + below)
        size = _Size(size.fixed + part.fixed, size.varying + part.varying)
    lines[place] = (branches, label, _summary(node, size))
    return size


def as_data(specs: Nest) -> dict[str, object]:
    """What `tree` shows, for scripts."""
    structure, leaves = flatten_with_structure(specs)
    rows = []
    for path, leaf in zip(structure.paths, leaves):
        ((form, fields),) = encode_leaf(leaf).items()
        size = fixed_bytes(describe(leaf))
        rows.append({"path": plain_path(path), "form": form, **fields, "bytes": size})
    step = step_specs(specs)
    data = {"structure": str(structure), "leaves": rows, "bytes_per_step": _size(step).fixed}
    if step is not specs:
        data["policy_state_bytes"] = _size(specs[POLICY_STATE]).fixed
    return data
