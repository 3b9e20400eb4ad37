"""`conform`: the repairs that have one reading only."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs._tf import is_tensor, tf
from tfspecs.checks._cast import Caster
from tfspecs.checks._fit import RANK, judge
from tfspecs.checks._gate import gate_for
from tfspecs.checks._pairing import Pair, is_unit, pair_up
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._structure import scan
from tfspecs.specs._algebra import as_rank
from tfspecs.specs._leaves import NUMPY, SCALARS, describe
from tfspecs.specs._replicas import per_replica
from tfspecs.specs._rows import add_axis


@per_replica
def conform(values: Any, specs: Any, outer_rank: int | None = None) -> Any:
    """`values` in the containers and dtypes of `specs`, where that takes no guess.

    It drops extra keys, restores empty entries, rebuilds containers by key, turns lists
    and scalars into arrays, casts floats to floats and integers that fit, and adds a
    missing batch axis of size 1.

    Raises:
        SpecError: for all else. It never makes an integer of a float, overflows, clips to
            bounds, broadcasts or guesses a key.

    >>> conform({"a": [1, 2], "debug": "x"}, {"a": tf.TensorSpec([2]), "b": {}}, 1)
    {'a': array([[1., 2.]], dtype=float32), 'b': {}}
    """
    gate, outer = gate_for(specs), None if outer_rank is None else as_rank(outer_rank)
    # Python data becomes arrays, unless it stands among tensors or in a graph.
    has_tensors = any(map(is_tensor, scan(values)[1]))
    as_tensors = has_tensors or not tf.executing_eagerly()
    items = list(pair_up(_rebuilt(values, gate.nest), gate.nest, allow_extra=True))
    caster = Caster(may_round=True)
    pairs = [_typed(item, caster, as_tensors) for item in items if isinstance(item, Pair)]
    repaired = iter(_with_batch_axes(pairs, outer))
    items = [next(repaired) if isinstance(item, Pair) else item for item in items]
    return gate.structure._plain.pack(gate.admit_slowly(items, outer, True, caster).leaves)


class _FromPython:
    """Marks an array that was made of Python lists."""

    def __init__(self, array: Any) -> None:
        self.array = array


def _rebuilt(value: Any, spec: Any) -> Any:
    """`value` in the spec's containers, as far as its keys and positions are the spec's."""
    kind, spec_kind = kind_of(value), kind_of(spec)
    if spec_kind is None:
        return _as_array(value, spec) if kind and kind.tag in "LT" else value
    if is_unit(spec) or (value is None and not scan(spec)[1]):
        return spec
    if kind is None:
        return value
    keys, children, meta = spec_kind.split(spec)
    own_keys, own_children, _ = kind.split(value)
    if not own_keys and not scan(spec)[1]:
        return spec
    is_by_position = isinstance(keys, range)
    if isinstance(own_keys, range) != is_by_position or (is_by_position and own_keys != keys):
        return value
    entries = dict(zip(own_keys, own_children))
    for key, child in zip(keys, children):
        if key in entries:
            entries[key] = _rebuilt(entries[key], child)
        elif not scan(child)[1]:
            entries[key] = child
    if all(key in entries for key in keys):
        return spec_kind.build(keys, [entries[key] for key in keys], meta)
    return entries if spec_kind.is_mapping else value  # Left for the check to report.


def _as_array(items: Any, spec: Any) -> Any:
    """Nested lists as one array, or as they are if they are uneven or of mixed kinds."""
    leaves, dtype = scan(items)[1], describe(spec).dtype
    is_text = {describe(leaf).dtype == tf.string for leaf in leaves}
    if len(is_text) > 1 or any(describe(leaf).form != "dense" for leaf in leaves):
        return items
    try:
        if any(map(is_tensor, leaves)):
            return tf.convert_to_tensor(items)
        array = np.asarray(items, None if leaves else dtype.as_numpy_dtype)
    except (TypeError, ValueError, tf.errors.InvalidArgumentError):
        return items
    return _FromPython(np.asarray(items, object) if True in is_text else array)


def _typed(pair: Pair, caster: Caster, as_tensors: bool) -> Pair:
    value = pair.value
    is_python = isinstance(value, (_FromPython, *SCALARS)) and not isinstance(value, NUMPY)
    pair = caster(pair._replace(value=value.array) if isinstance(value, _FromPython) else pair)
    fits = describe(pair.value).dtype == describe(pair.spec).dtype
    if as_tensors and is_python and fits and isinstance(pair.value, NUMPY):
        return pair._replace(value=tf.convert_to_tensor(pair.value))
    return pair


def _with_batch_axes(pairs: list[Pair], outer_rank: int | None) -> list[Pair]:
    """Gives outer dims to the leaves that have none, if all those dims have size 1."""
    values, specs = ([describe(pair[side]) for pair in pairs] for side in (1, 2))
    verdict = judge(values, specs, outer_rank)
    if not verdict.outer or not set(verdict.outer) <= {1, None}:
        return pairs
    for index, problem in verdict.problems:
        value, spec = values[index], specs[index]
        if problem == RANK and spec.shape is not None and len(value.shape or ()) == len(spec.shape):
            leaf = pairs[index].value
            for _ in verdict.outer:
                leaf = add_axis(leaf)
            pairs[index] = pairs[index]._replace(value=leaf)
    return pairs
