"""Whether data of one spec can be read with another, for `tfspecs diff`."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tfspecs._types import Nest, Path, Spec
from tfspecs.checks._stored_leaves import Matching, stored_leaves
from tfspecs.nest._lookup import PathParser
from tfspecs.nest._paths import join_path, show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs._any_spec import bounds_of, own_choices
from tfspecs.specs._choices import are_same_choices
from tfspecs.specs._describe import DENSE, describe
from tfspecs.specs._dtypes import as_dtype


class Default(NamedTuple):
    """A leaf that old data lacks."""

    path: Path
    key: str | Path  # How `defaults` names it.
    spec: str
    example: object  # A value that fits, or None if there is no short one.


class Obstacle(NamedTuple):
    """A difference that no default makes up for."""

    path: Path
    why: str


class OldData(NamedTuple):
    defaults: list[Default]
    renames: Mapping[object, object]
    obstacles: list[Obstacle]

    def to_dict(self) -> dict[str, object]:
        return {
            "fits": not self.obstacles,
            "defaults": [
                {"path": path, "spec": spec, "example": example}
                for path, _, spec, example in self.defaults
            ],
            "renames": dict(self.renames),
            "obstacles": [obstacle._asdict() for obstacle in self.obstacles],
        }

    def lines(self) -> list[str]:
        entries = [
            f"{key!r}: {'...' if example is None else repr(example)}"
            for _, key, _, example in self.defaults
        ]
        arguments = [f"renames={dict(self.renames)!r}"] * bool(self.renames)
        arguments += [f"defaults={{{', '.join(entries)}}}"] * bool(entries)
        if not self.obstacles:
            needs = f", with {', '.join(arguments)}" if arguments else " as it is"
            return [f"old data fits the new spec{needs}"]
        lines = ["old data does not fit the new spec"]
        lines += [f"  {show_path(path)}: {why}" for path, why in self.obstacles]
        return lines + [f"  it also needs {arguments[-1]}" for _ in entries[:1]]


def old_data(before: Nest, after: Nest, renames: Mapping[object, object]) -> OldData:
    """By the rule of `Store.load`. Besides, every old value must be one that `after` allows."""
    saved, wanted = stored_leaves(before), stored_leaves(after)
    old_specs, (structure, specs) = flatten_with_structure(before)[1], flatten_with_structure(after)
    matching, parser = Matching.of(saved, wanted, after, renames), PathParser(after)
    defaults, obstacles = [], []
    added: dict[str, list[Default]] = {}
    for path, leaf, spec in zip(structure.paths, wanted, specs):
        index = matching.indexes.get(leaf.path)
        if index is None:
            key = join_path(path) if parser.parse(join_path(path)) == path else path
            defaults.append(Default(leaf.path, key, str(leaf), _example(spec)))
            added.setdefault(str(leaf), []).append(defaults[-1])
        elif why := saved[index].difference(leaf) or next(_narrowed(old_specs[index], spec), ""):
            obstacles.append(Obstacle(leaf.path, why))
    by_path = {leaf.path: leaf for leaf in saved}
    for path in matching.left_over:
        why = "the new spec lacks it"
        alike = added.get(str(by_path[path]), [])
        # A command line cannot name a path that has `/` inside a key.
        if len(alike) == 1 and (isinstance(alike[0].key, str) or not alike[0].path):
            words = shlex.join(join_path(p) if p else show_path(p) for p in (path, alike[0].path))
            why += f"; if it was renamed, add --rename {words}"
        obstacles.append(Obstacle(path, why))
    return OldData(defaults, renames, obstacles)


def _narrowed(old: Spec, new: Spec) -> Iterator[str]:
    """Why a value of `old` may be none of `new`, which has the same dtype and shape."""
    dtype, bounds = as_dtype(old.dtype), bounds_of(new)
    if bounds is not None and dtype.is_real:
        low, high = bounds_of(old) or ((-np.inf, np.inf) if dtype.is_floating else dtype.limits)
        if np.any(low < bounds[0]) or np.any(high > bounds[1]):
            yield "old values may be outside the new bounds"
    choices = own_choices(new)
    if choices and not are_same_choices(own_choices(old), choices, describe(new).shape):
        yield "old values may not suit the new mask or one-hot form"


def _example(spec: Spec) -> object:
    """The value nearest to zero, if one number gives it for the whole leaf."""
    leaf, dtype = describe(spec), as_dtype(spec.dtype)
    if leaf.form != DENSE or own_choices(spec):
        return None
    if not dtype.is_real:
        return "" if dtype.is_string else 0
    low, high = bounds_of(spec) or (0, 0)
    if not (np.size(low) and np.size(high)):
        return 0
    least, greatest = np.max(low), np.min(high)
    value = np.array(least if least > 0 else min(greatest, 0), dtype.numpy)
    return value.item() if least <= greatest and np.isfinite(value) else None
