"""Explaining a nest that holds a `tf.data.Dataset`, as an episode of RLDS holds its steps.

The spec at the dataset's place may describe one step, all the steps stacked, or the dataset.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator

from tfspecs._tensorflow import executing_eagerly, tf
from tfspecs._types import Nest, Path
from tfspecs.checks._pairing import Pair, pair_up
from tfspecs.checks._report import Fault, Report
from tfspecs.nest._errors import map_leaves
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._rebuild import rebuild
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs._algebra import without_datasets, without_outer_dims
from tfspecs.specs._any_spec import bounds_of, is_spec
from tfspecs.specs._describe import describe
from tfspecs.specs._values import has_element_spec, is_dataset

#: `explain` for values, specs and an outer rank, with the caller's other arguments.
Explain = Callable[[Nest, Nest, "int | None"], Report]


def holds_dataset(nest: Nest) -> bool:
    return any(map(has_element_spec, flatten_with_structure(nest)[1]))


def explain_episode(
    values: Nest, specs: Nest, outer_rank: int | None, explain: Explain, bounds: bool
) -> Report:
    """`explain`, which takes no dataset, is called for each dataset's steps and for the rest."""
    found: list[tuple[Path, Nest, Nest]] = []
    rest, rest_specs = _without_steps(values, specs, (), found)
    report = explain(rest, without_datasets(rest_specs), outer_rank)
    faults = list(report.faults)
    for path, steps, part in found:
        own = _step_faults(steps, part, outer_rank, explain, bounds)
        faults += [dataclasses.replace(fault, path=path + fault.path) for fault in own]
    count = len(flatten_with_structure(without_datasets(specs))[1])
    return Report(faults, count, report.outer_dims)


def _without_steps(
    value: Nest, spec: Nest, path: Path, found: list[tuple[Path, Nest, Nest]]
) -> tuple[Nest, Nest]:
    """Both with `()` at the place of each dataset, which goes into `found` with its spec."""
    if has_element_spec(value):
        found.append((path, value, spec))
        return (), ()
    kind, spec_kind = kind_of(value), kind_of(spec)
    if kind is None or spec_kind is None or not holds_dataset(value):
        return without_datasets(value), spec
    (keys, children, meta), (spec_keys, parts, spec_meta) = kind.split(value), spec_kind.split(spec)
    given, wanted = dict(zip(keys, children)), dict(zip(spec_keys, parts))
    for key in keys:
        if key in wanted:
            given[key], wanted[key] = _without_steps(given[key], wanted[key], (*path, key), found)
        else:
            given[key] = without_datasets(given[key])
    return (
        rebuild(kind, keys, list(given.values()), meta),
        rebuild(spec_kind, spec_keys, list(wanted.values()), spec_meta),
    )


def _step_faults(
    steps: Nest, specs: Nest, outer_rank: int | None, explain: Explain, bounds: bool
) -> Iterator[Fault]:
    lengths: set[int | None] = set()
    if has_element_spec(specs):
        specs = specs.element_spec
    elif _are_stacked(specs, without_datasets(steps.element_spec)):
        specs = without_datasets(specs)
        lengths = {
            (describe(spec).shape or (None,))[0] for spec in flatten_with_structure(specs)[1]
        }
        specs = map_leaves(lambda s: without_outer_dims(s, 1) if describe(s).shape else s, specs)
    faults = explain_episode(steps.element_spec, specs, outer_rank, explain, bounds).faults
    yield from faults
    if not (is_dataset(steps) and executing_eagerly()):
        return
    count = int(steps.cardinality())
    needs_count = bool(lengths - {None}) and count == tf.data.UNKNOWN_CARDINALITY
    if count != tf.data.INFINITE_CARDINALITY and (needs_count or _needs_run(steps, specs, bounds)):
        seen, count = {(fault.path, fault.kind) for fault in faults}, 0
        for step in steps:
            for fault in explain_episode(step, specs, outer_rank, explain, bounds).faults:
                if (fault.path, fault.kind) not in seen:
                    seen.add((fault.path, fault.kind))
                    yield dataclasses.replace(fault, found=f"{fault.found} in step {count}")
            count += 1
    wrong = sorted(size for size in lengths if size is not None and size != count)
    if wrong and count != tf.data.UNKNOWN_CARDINALITY:
        hint = "the spec fixes the number of steps: write None for its first dim"
        yield Fault((), "shape", f"{wrong[0]} steps", str(count if count >= 0 else "no end"), hint)


def _are_stacked(specs: Nest, elements: Nest) -> bool:
    """Whether most specs have one dim more than the leaves of a step."""
    pairs = [p for p in pair_up(elements, without_datasets(specs), True) if isinstance(p, Pair)]
    shapes = [(describe(pair.spec).shape, describe(pair.value).shape) for pair in pairs]
    more = [len(a) - len(b) for a, b in shapes if a is not None and b is not None]
    return more.count(1) > more.count(0)


def _needs_run(steps: Nest, specs: Nest, bounds: bool) -> bool:
    """Whether the elements can have a fault that `element_spec` does not show."""
    elements = flatten_with_structure(steps.element_spec)[1]
    shapes = (describe(spec).shape if is_spec(spec) else None for spec in elements)
    if any(shape is None or None in shape for shape in shapes):
        return True
    return bounds and any(map(bounds_of, flatten_with_structure(specs)[1]))
