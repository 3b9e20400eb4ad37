"""Pairs a value's leaves with a spec's by key, and words where the containers differ."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfspecs._types import Path
from tfspecs.checks._report import Fault
from tfspecs.nest._interface import (
    Kind,
    containers,
    flatten_with_structure,
    in_flatten_order,
    kind_of,
    listing,
    nearest,
    shorten,
    show_path,
    walk,
)
from tfspecs.specs._interface import RAGGED, SPARSE, Leaf, describe, show_shape

#: Looking for renamed keys compares each missing one with each extra one. A report stops
#: looking after this many comparisons.
_MOST_COMPARISONS = 2500


class Pair(NamedTuple):
    path: Path
    value: Any
    spec: Any


def pair_up(value: Any, spec: Any, allow_extra: bool, path: Path = ()) -> Iterator[Pair | Fault]:
    """The pairs of leaves and the faults of containers, in the spec's flatten order."""
    return _pair_up(value, spec, allow_extra, path, _RenameSearch())


def _pair_up(
    value: object, spec: object, allow_extra: bool, path: Path, search: _RenameSearch
) -> Iterator[Pair | Fault]:
    spec_kind, kind = kind_of(spec), kind_of(value)
    if spec_kind is None and kind is None:
        yield Pair(path, value, spec)
        return
    if allow_extra and is_unit(spec):
        return
    if spec_kind is None or kind is None or not _are_comparable(kind, spec_kind):
        yield Fault(
            path, "container", in_words(spec), in_words(value), _container_hint(value, spec)
        )
        return
    by_key = kind.is_mapping or spec_kind.is_mapping
    wanted, found = _entries(spec, spec_kind, by_key), _entries(value, kind, by_key)
    missing = [key for key in wanted if key not in found]
    extra = [key for key in found if key not in wanted]
    renamed = search.renamed(missing, extra) if by_key and missing and extra else {}
    for key, inner in wanted.items():
        if key in found:
            yield from _pair_up(found[key], inner, allow_extra, (*path, key), search)
        else:
            hint = _missing_hint(key, inner, renamed) if by_key else _length_hint(found, wanted)
            yield Fault((*path, key), "missing", in_words(inner), "nothing", hint)
    if by_key and spec_kind.has_members:
        yield from _unshared(spec, wanted, path, "missing")
    if by_key and allow_extra:
        return
    origins = {new: old for old, new in renamed.items()}
    can_prune = kind.is_mapping and spec_kind.is_mapping
    for key in extra:
        hint = _extra_hint(key, origins, can_prune) if by_key else _length_hint(found, wanted)
        yield Fault((*path, key), "extra", "nothing", in_words(found[key]), hint)
    if by_key and kind.has_members:
        yield from _unshared(value, found, path, "extra")


def _are_comparable(kind: Kind, spec_kind: Kind) -> bool:
    """A LazyStack meets a mapping by its shared keys, and a list member by member."""
    if kind.has_members or spec_kind.has_members:
        return all(k.has_members or k.is_mapping or k.tag in "LT" for k in (kind, spec_kind))
    return kind.family == spec_kind.family


def _entries(node: Any, kind: Kind, by_key: bool) -> dict[Any, Any]:
    if by_key and kind.has_members:
        return {key: kind.resolve(child) for key, child in kind.entries(node, False)}
    return dict(zip(*in_flatten_order(kind, *kind.split(node)[:2])))


def _unshared(stack: Any, shared: dict[Any, Any], path: Path, kind: str) -> Iterator[Fault]:
    hint = "only some members have this key: give a LazyStack or a list, one nest a member"
    for index, member in enumerate(stack):
        inner = kind_of(member)
        for key, entry in inner.entries(member, False) if inner else ():
            if key not in shared:
                sides = (
                    (in_words(entry), "nothing")
                    if kind == "missing"
                    else ("nothing", in_words(entry))
                )
                yield Fault((*path, index, key), kind, *sides, hint)


def is_unit(node: Any) -> bool:
    kind = kind_of(node)
    return kind is not None and kind.family is tuple and len(node) == 0


def in_words(node: Any) -> str:
    """A few words for any part of a nest."""
    kind = kind_of(node)
    if kind is None:
        leaf = describe(node)
        if leaf.dtype is None or leaf.scalar is not None:
            return "None" if node is None else f"a {type(node).__name__}"
        return f"{leaf.dtype.name} {show_shape(leaf.shape)}"
    keys = kind.split(node)[0]
    if not keys:
        return "()" if is_unit(node) else f"an empty {kind.name}"
    if isinstance(keys, range):
        return f"a {kind.name} of {len(keys)}"
    return shorten(f"{kind.name}({listing((show_path((key,)) for key in keys), 3)})", 80)


def numpy_name(dtype: Any) -> str:
    """How to spell a dtype in a call to NumPy."""
    if dtype.name in ("string", "bool"):
        return "object" if dtype.name == "string" else "bool"
    return f"np.{dtype.name}" if hasattr(np, dtype.name) else f"tf.{dtype.name}.as_numpy_dtype"


def _key(key: Any) -> str:
    return shorten(repr(key), 40)


class _RenameSearch:
    """Guesses at renamed keys, within one allowance of comparisons for all the mappings."""

    def __init__(self) -> None:
        self._comparisons_left = _MOST_COMPARISONS
        self._answers: dict[tuple[Path, Path], dict[object, object]] = {}

    def renamed(self, missing: list[object], extra: list[object]) -> dict[object, object]:
        """For each missing key, the extra key that most likely took its place."""
        if len(missing) == len(extra) == 1:
            return {missing[0]: extra[0]}
        question = tuple(missing), tuple(extra)
        if question not in self._answers and self._comparisons_left > 0:
            tried = missing[: max(1, self._comparisons_left // len(extra))]
            self._comparisons_left -= len(tried) * len(extra)
            claims: dict[object, list[object]] = {}
            for key in tried:
                for other in nearest(key, extra, 0.5):
                    claims.setdefault(other, []).append(key)
            # An extra key can have taken the place of only one.
            self._answers[question] = {nearest(new, old)[0]: new for new, old in claims.items()}
        return self._answers.get(question, {})


def _missing_hint(key: Any, spec: Any, renamed: dict[Any, Any]) -> str:
    if key in renamed:
        return f"the value has {_key(renamed[key])}; was it renamed? The spec says {_key(key)}"
    if not flatten_with_structure(spec)[1]:
        return f"add it as {in_words(spec)}, or drop it from the spec with remove_empty_entries"
    return f"add {shorten(in_words(spec), 60)} under this key, or remove the key from the spec"


def _extra_hint(key: Any, origins: dict[Any, Any], can_prune: bool) -> str:
    if key in origins:
        return f"the spec has no such key: did you mean {_key(origins[key])}?"
    how = " with prune_extra_keys" if can_prune else ""
    return f"the spec has no such key: add it there, or drop it{how}"


def _length_hint(found: dict[Any, Any], wanted: dict[Any, Any]) -> str:
    change = "add the rest to the value, or shorten the spec"
    if len(found) > len(wanted):
        change = f"keep the value's first {len(wanted)}, or add specs"
    return f"the value has {len(found)} items and the spec {len(wanted)}: {change}"


def _container_hint(value: Any, spec: Any) -> str:
    kind, spec_kind = kind_of(value), kind_of(spec)
    children = kind.split(value)[1] if kind else ()
    if kind and not children and flatten_with_structure(spec)[1]:
        return (
            "the value is empty, as a default policy_state or policy_info is: fill it (use"
            " get_initial_state, or the policy that the spec came from), or empty the spec"
        )
    if spec_kind is None:
        if kind and kind.tag in "LT" and _holds_only_sequences(value):
            fix = _from_lists(describe(spec))
            return f"a Python {kind.name} is a container, not an array: convert it with {fix}"
        return "the spec has one array here: pass that entry alone, or give each entry a spec"
    if not spec_kind.split(spec)[0]:
        return (
            f"the spec has nothing here: pass {in_words(spec)}, or give the spec this value's specs"
        )
    if kind is None:
        return f"the spec has a {spec_kind.name} here: put one array in each of its entries"
    is_same_size = spec_kind.tag in "LT" and len(spec) == len(children)
    if (
        kind.tag in "LT"
        and children
        and not is_same_size
        and all(_family(c) == spec_kind.family for c in children)
    ):
        return (
            f"a {kind.name} around it adds no batch axis: pass the {spec_kind.name} itself;"
            " tfspecs.batch and tfspecs.stack put that axis on each leaf"
        )
    if kind.tag in "LT" and spec_kind.tag in "LT":
        return f"a list and a tuple are different containers: pass {spec_kind.name}(x)"
    if kind.is_mapping and spec_kind.tag == "N" and set(value) == set(spec._fields):
        return f"a dict is not a namedtuple: pass {spec_kind.name}(**x), or use tfspecs.conform"
    if kind.tag == "N" and spec_kind.is_mapping and set(value._fields) == set(spec):
        return "a namedtuple is not a dict: pass x._asdict(), or use tfspecs.conform"
    if kind.tag == "N" == spec_kind.tag:
        odd = sorted(set(value._fields) ^ set(spec._fields))
        cause = f"these differ in {listing(odd)}" if odd else "these differ in name or field order"
        return f"namedtuples match by name and fields, and {cause}: build the spec's class"
    return f"build a {spec_kind.name} with the spec's entries in place of the {kind.name}"


def _holds_only_sequences(value: object) -> bool:
    return all(node.kind.tag in "LT" for node in containers(walk(value)[0]))


def _from_lists(spec: Leaf) -> str:
    """How to make a value for `spec` of nested lists."""
    if spec.form == RAGGED:
        return f"tf.ragged.constant(x, tf.{spec.dtype.name})"
    array = f"np.asarray(x, dtype={'None' if spec.dtype is None else numpy_name(spec.dtype)})"
    if spec.form == SPARSE:
        return f"tf.sparse.from_dense({array})"
    return f"{array}, or with tfspecs.conform"


def _family(node: Any) -> Any:
    kind = kind_of(node)
    return kind and kind.family
