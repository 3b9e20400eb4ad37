"""`conform`: repairing values where only one repair is possible."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tfspecs._tensorflow import classes, executing_eagerly, is_tensor, tf, to_tensor
from tfspecs._types import Dense, Nest, Path, Size, Spec
from tfspecs.checks._cast import Caster, CastPolicy
from tfspecs.checks._checker import checker_for
from tfspecs.checks._container_hints import in_words, is_empty_tuple
from tfspecs.checks._elements import stands_for_a_value
from tfspecs.checks._fit import RANK, judge
from tfspecs.checks._leaf_hints import dtype_name
from tfspecs.checks._migrated_values import MigratedValues
from tfspecs.checks._migration import default_values, require_mappings
from tfspecs.checks._pairing import Pair, pair_up
from tfspecs.checks._report import Fault
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._paths import show_path
from tfspecs.nest._rebuild import rebuild
from tfspecs.nest._structure import flatten_with_structure, without_wrappers
from tfspecs.specs._algebra import as_rank
from tfspecs.specs._dense_math import broadcast
from tfspecs.specs._describe import DENSE, describe
from tfspecs.specs._dtypes import STRING, as_dtype
from tfspecs.specs._outer_axes import add_axis, rearrange, sizes_of
from tfspecs.specs._replicas import per_replica
from tfspecs.specs._values import NUMPY, as_plain


@per_replica
def conform(
    values: Nest,
    specs: Nest,
    outer_rank: int | None = None,
    *,
    defaults: Mapping[object, Nest] | None = None,
    renames: Mapping[object, object] | None = None,
) -> Nest:
    """`values` in the containers and dtypes of `specs`, where no guess is needed.

    It drops extra keys, restores empty entries, rebuilds containers by key, turns lists
    and scalars into arrays, casts floats to floats and integers that fit, and adds a
    missing batch axis of size 1.

    It turns lists into tuples where the spec has tuples, but does not read a plain tuple as a
    namedtuple, and does not reshape.

    Args:
        values: a nest of tensors, variables, arrays, lists or Python scalars.
        specs: a nest of tensor or array specs.
        outer_rank: how many outer (batch, time) dims each leaf must have. None takes
            what most leaves have.
        defaults: `{path: value}` for leaves that `values` may lack, as `Store.load` takes it.
            Each value is that of one step, and is repeated over the outer dims.
        renames: `{old: new}` for the paths that `values` may have under an old name.

    Raises:
        SpecError: for all else. It never makes an integer of a float, overflows, clips to
            bounds, broadcasts or guesses a key.

    >>> conform({"a": [1, 2], "debug": "x"}, {"a": tfspecs.ArraySpec([2], "float32"), "b": {}}, 1)
    {'a': array([[1., 2.]], dtype=float32), 'b': {}}
    >>> spec = dict.fromkeys(["speed", "gear"], tfspecs.ArraySpec([], "int64"))
    >>> conform({"v": [5, 6]}, spec, defaults={"gear": 1}, renames={"v": "speed"})
    {'speed': array([5, 6]), 'gear': array([1, 1])}
    """
    checker, outer = checker_for(specs), None if outer_rank is None else as_rank(outer_rank)
    # Python data becomes arrays, unless it stands among tensors or in a graph.
    repair = _Repair(
        as_tensors=any(map(is_tensor, flatten_with_structure(values)[1])) or not executing_eagerly()
    )
    filled: set[Path] = set()
    if defaults is not None or renames is not None:
        require_mappings(defaults, renames)
        by_leaf = default_values(checker.nest, defaults, _default_leaves)
        migrated = MigratedValues(values, checker.nest, by_leaf, renames)
        values, filled = migrated.nest, migrated.filled
    items = [
        item
        for paired in pair_up(
            repair.rebuilt(values, checker.nest, ()), checker.nest, allow_extra=True
        )
        for item in repair.refusals.get(paired.path, [paired])
    ]
    given = [item for item in items if isinstance(item, Pair) and item.path not in filled]
    given = _with_batch_axes(given, outer)
    pairs, sizes = iter(given), _outer_sizes(given, outer) if filled else []
    for index, item in enumerate(items):
        if isinstance(item, Pair):
            items[index] = repair.repeated(item, sizes) if item.path in filled else next(pairs)
    return without_wrappers(checker.structure).pack(
        checker.validate_pairs(items, outer, True, repair.cast).leaves
    )


def _default_leaves(default: Nest, specs: Nest, _: object) -> list[Nest]:
    """The leaves of one default, as `default_values` asks for them."""
    leaves = flatten_with_structure(conform(default, specs, 0))[1]
    return [np.asarray(leaf) if isinstance(leaf, np.generic) else leaf for leaf in leaves]


class _Repair:
    """Brings values to the spec's containers and dtypes. What it cannot repair stays as it is.

    Attributes:
        refusals: by path, why a container was not repaired. The report has these faults in place
            of the general one, that the containers differ.
    """

    def __init__(self, as_tensors: bool) -> None:
        self._as_tensors = as_tensors
        self.cast = Caster(CastPolicy.ROUND_FLOATS)
        self.refusals: dict[Path, list[Pair | Fault]] = {}

    def rebuilt(self, value: Nest, spec: Nest, path: Path) -> Nest:
        kind, spec_kind = kind_of(value), kind_of(spec)
        if spec_kind is None:
            if kind is not None:
                return self._array(value, spec, path) if kind.tag in "LT" else value
            return self._leaf(value, spec, path, is_python=describe(value).scalar is not None)
        if is_empty_tuple(spec) or (value is None and not flatten_with_structure(spec)[1]):
            return spec
        if kind is None:
            return value
        keys, children, meta = spec_kind.split(spec)
        own_keys, own_children, own_meta = kind.split(value)
        if not own_keys and not flatten_with_structure(spec)[1]:
            return spec
        is_by_position = isinstance(keys, range)
        if isinstance(own_keys, range) != is_by_position or (is_by_position and own_keys != keys):
            return value
        entries, wanted = dict(zip(own_keys, own_children)), dict(zip(keys, children))
        for key, child in wanted.items():
            if key in entries:
                entries[key] = self.rebuilt(entries[key], child, (*path, key))
            elif not flatten_with_structure(child)[1]:
                entries[key] = child
        if wanted.keys() <= entries.keys():
            meta = own_meta if kind.cls is spec_kind.cls else meta
            return rebuild(spec_kind, keys, [entries[key] for key in keys], meta, path)
        if not spec_kind.is_mapping:
            items = pair_up(entries, wanted, True, path)
            self.refusals[path] = [item for item in items if isinstance(item, Fault)]
        return entries

    def repeated(self, default: Pair, sizes: list[Size]) -> Pair:
        """A default of one step, with these outer dims."""

        def repeat(leaf: Dense) -> Dense:
            return broadcast(leaf, [*sizes, *sizes_of(leaf)])

        value = default.value
        if sizes:
            value = rearrange(repeat, [value], [0])
        if isinstance(value, NUMPY):
            value = to_tensor(value) if self._as_tensors else value.copy()
        return default._replace(value=value)

    def _leaf(self, value: object, spec: Spec, path: Path, is_python: bool) -> object:
        """`value` in the spec's dtype. `is_python` says that it was a scalar or a list."""
        value = self.cast(Pair(path, value, spec)).value
        if is_python and self._as_tensors and isinstance(value, NUMPY):
            return to_tensor(value) if describe(value).dtype == describe(spec).dtype else value
        return value

    def _array(self, items: Nest, spec: Spec, path: Path) -> Nest:
        """Nested lists as one array."""
        (structure, leaves), dtype = flatten_with_structure(items), as_dtype(spec.dtype)
        has_tensors = any(map(is_tensor, leaves))
        if has_tensors:  # Each is cast alone: TensorFlow would force all to the first's dtype.
            leaves = [self._leaf(leaf, spec, path, is_python=True) for leaf in leaves]
        elif len({_numpy_type(leaf) for leaf in leaves}) > 1:
            # NumPy would round a large integer to the float that it has in common with the rest.
            for index, leaf in enumerate(leaves):
                if (source := describe(leaf).dtype) is not None and source.is_integer:
                    leaves[index] = self.cast(Pair(path, np.asarray(leaf), spec)).value
                    if describe(leaves[index]).dtype != dtype:
                        item = show_path(structure.paths[index])
                        hint = f"its item {item} does not fit in {dtype.name}"
                        name = dtype_name(leaf, describe(leaf))
                        return self._refuse(items, Fault(path, "dtype", dtype.name, name, hint))
            items = without_wrappers(structure).pack(leaves)
        for place, leaf in zip(structure.paths, leaves):
            own = describe(leaf)
            is_text = own.dtype == STRING
            if (
                own.form != DENSE
                or (stands_for_a_value(leaf) and not is_tensor(leaf))
                or is_text != (dtype == STRING)
                or (has_tensors and (own.dtype != dtype or own.scalar is not None))
            ):
                hint = f"its item {show_path(place)} cannot become {dtype.name}: fix that item"
                return self._refuse(
                    items, Fault(path, "dtype", dtype.name, dtype_name(leaf, own), hint)
                )
        try:
            if has_tensors:
                return tf.convert_to_tensor(structure.pack(leaves))
            array = np.asarray(items)
            if not leaves or dtype == STRING:
                array = np.asarray(items, dtype.as_numpy_dtype)
        except (TypeError, ValueError, classes.InvalidArgumentError):
            hint = "its rows differ in length or depth: make them alike, or pad them"
            return self._refuse(
                items, Fault(path, "container", in_words(spec), "uneven lists", hint)
            )
        return self._leaf(array, spec, path, is_python=True)

    def _refuse(self, value: Nest, fault: Fault) -> Nest:
        self.refusals[fault.path] = [fault]
        return value


def _numpy_type(leaf: object) -> object:
    """Equal for two items that NumPy puts in one array without changing either."""
    is_huge = isinstance(leaf, int) and abs(leaf) >= 2**63
    return getattr(leaf, "dtype", (type(leaf), is_huge))


def _outer_sizes(pairs: list[Pair], outer_rank: int | None) -> list[Size]:
    """The outer dims that most leaves have. Those that no leaf shows have size 1."""
    values, specs = ([describe(pair[side]) for pair in pairs] for side in (1, 2))
    verdict = judge(values, specs, outer_rank)
    outer, faulty = verdict.outer or (), {index for index, _ in verdict.problems}
    if None in outer:
        for index, (_, leaf, _) in enumerate(pairs):
            if index not in faulty and is_tensor(leaf):
                return sizes_of(as_plain(leaf), 0, len(outer))
    return [1 if size is None or size < 0 else size for size in outer]


def _with_batch_axes(pairs: list[Pair], outer_rank: int | None) -> list[Pair]:
    """Gives outer dims to the leaves that have none, if all those dims have size 1."""
    values, specs = ([describe(pair[side]) for pair in pairs] for side in (1, 2))
    verdict = judge(values, specs, outer_rank)
    if not verdict.outer or not set(verdict.outer) <= {1, None}:
        return pairs
    for index, problem in verdict.problems:
        value, spec = values[index], specs[index]
        leaf = as_plain(pairs[index].value)
        is_item = spec.shape is not None and len(value.shape or ()) == len(spec.shape)
        if problem == RANK and is_item and not stands_for_a_value(leaf):
            for _ in verdict.outer:
                leaf = add_axis(leaf)
            pairs[index] = pairs[index]._replace(value=leaf)
    return pairs
