"""Hints for containers that differ from the spec's: in type, in keys or in length."""

from __future__ import annotations

from collections.abc import Sized

from tfspecs._types import Key, Nest, Path
from tfspecs.checks._leaf_hints import numpy_name
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._paths import listing, nearest, shorten, show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.nest._walk import containers, walk
from tfspecs.specs._describe import RAGGED, SPARSE, Leaf, describe, show_shape

#: Looking for renamed keys compares each missing one with each extra one. A report stops
#: looking after this many comparisons.
_MOST_COMPARISONS = 2500


def is_empty_tuple(node: Nest) -> bool:
    """Whether this is `()`, which stands for an entry that holds nothing."""
    kind = kind_of(node)
    return kind is not None and kind.family is tuple and len(node) == 0


def in_words(node: Nest) -> str:
    """A few words for any part of a nest."""
    kind = kind_of(node)
    if kind is None:
        leaf = describe(node)
        if leaf.dtype is None or leaf.scalar is not None:
            return "None" if node is None else f"a {type(node).__name__}"
        return f"{leaf.dtype.name} {show_shape(leaf.shape)}"
    keys = kind.split(node)[0]
    if not keys:
        return "()" if is_empty_tuple(node) else f"an empty {kind.name}"
    if isinstance(keys, range):
        return f"a {kind.name} of {len(keys)}"
    return shorten(f"{kind.name}({listing((show_path((key,)) for key in keys), 3)})", 80)


def _show_key(key: Key) -> str:
    return shorten(repr(key), 40)


class RenameSearch:
    """Guesses at renamed keys, within one allowance of comparisons for all the mappings."""

    def __init__(self) -> None:
        self._comparisons_left = _MOST_COMPARISONS
        self._answers: dict[tuple[Path, Path], dict[Key, Key]] = {}

    def renamed(self, missing: list[Key], extra: list[Key]) -> dict[Key, Key]:
        """For each missing key, the extra key that most likely took its place."""
        if len(missing) == len(extra) == 1:
            return {missing[0]: extra[0]}
        question = tuple(missing), tuple(extra)
        if question not in self._answers and self._comparisons_left > 0:
            tried = missing[: max(1, self._comparisons_left // len(extra))]
            self._comparisons_left -= len(tried) * len(extra)
            claims: dict[Key, list[Key]] = {}
            for key in tried:
                for other in nearest(key, extra, 0.5):
                    claims.setdefault(other, []).append(key)
            # An extra key can have taken the place of only one missing key.
            self._answers[question] = {nearest(new, old)[0]: new for new, old in claims.items()}
        return self._answers.get(question, {})


def missing_hint(key: Key, spec: Nest, renamed: dict[Key, Key]) -> str:
    if key in renamed:
        given, wanted = _show_key(renamed[key]), _show_key(key)
        return f"the value has {given}; was it renamed? The spec says {wanted}"
    if not flatten_with_structure(spec)[1]:
        return f"add it as {in_words(spec)}, or drop it from the spec with remove_empty_entries"
    return f"add {shorten(in_words(spec), 60)} under this key, or remove the key from the spec"


def extra_hint(key: Key, origins: dict[Key, Key], can_prune: bool) -> str:
    if key in origins:
        return f"the spec has no such key: did you mean {_show_key(origins[key])}?"
    how = " with prune_extra_keys" if can_prune else ""
    return f"the spec has no such key: add it there, or drop it{how}"


def length_hint(given: Sized, wanted: Sized) -> str:
    change = "add the rest to the value, or shorten the spec"
    if len(given) > len(wanted):
        change = f"keep the value's first {len(wanted)}, or add specs"
    return f"the value has {len(given)} items and the spec {len(wanted)}: {change}"


def container_hint(value: Nest, spec: Nest) -> str:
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
    if spec.form == RAGGED and spec.dtype is not None:
        return f"tf.ragged.constant(x, tf.{spec.dtype.name})"
    array = f"np.asarray(x, dtype={'None' if spec.dtype is None else numpy_name(spec.dtype)})"
    if spec.form == SPARSE:
        return f"tf.sparse.from_dense({array})"
    return f"{array}, or with tfspecs.conform"


def _family(node: Nest) -> object:
    kind = kind_of(node)
    return kind and kind.family
