"""Reading a `mask` argument: which leaf each part restricts, and which entries it allows."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, is_tensor, tf
from tfspecs._types import Dense, Nest, Path, Size, Spec
from tfspecs.nest import flatten
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._paths import listing, nearest, show_path
from tfspecs.specs import _dense_math as dense
from tfspecs.specs._any_spec import choices_of, with_choices
from tfspecs.specs._choices import Choices, is_zero_or_one
from tfspecs.specs._describe import describe, show_shape
from tfspecs.specs._dtypes import BOOL, dtype_of, is_real
from tfspecs.specs._one_hot import row_dims
from tfspecs.specs._outer_axes import size_vector, sizes_of
from tfspecs.specs._replicas import divert_per_replica
from tfspecs.specs._values import as_plain, is_symbolic


def masks_by_path(mask: Nest, specs: Nest) -> dict[Path, object]:
    """The mask of each leaf that has one. None and a missing key restrict nothing."""
    return {} if mask is None else dict(_masks(mask, specs, ()))


def _masks(mask: Nest, specs: Nest, path: Path) -> Iterator[tuple[Path, object]]:
    spec_kind, kind = kind_of(specs), kind_of(mask)
    if mask is None:
        return
    if spec_kind is None:
        yield path, mask
        return
    wanted = dict(zip(*spec_kind.split(specs)[:2]))
    where, keys = show_path(path), listing(map(repr, wanted))
    if kind is None:
        raise TypeError(
            f"{where}: the spec is a {type(specs).__name__}, so the mask must say which of its"
            f" entries ({keys}) it restricts, as in {{key: mask}}"
        )
    given = dict(zip(*kind.split(mask)[:2]))
    if not kind.is_mapping and len(given) != len(wanted):
        raise ValueError(
            f"{where}: the mask has {len(given)} entries and the spec {len(wanted)}: put None"
            " where nothing is restricted"
        )
    for key, inner in given.items():
        if key not in wanted:
            advice = "".join(f"; the nearest is {name!r}" for name in nearest(key, wanted))
            raise ValueError(
                f"{show_path((*path, key))}: the spec lacks this key of the mask{advice}"
            )
        yield from _masks(inner, wanted[key], (*path, key))


def has_symbolic_part(mask: object) -> bool:
    return not isinstance(mask, np.ndarray) and any(map(is_symbolic, flatten(mask)))


def read_mask(mask: object, choices: Choices, rows: Sequence[Size], path: Path) -> Dense | None:
    """The entries that both `mask` and the spec's own mask allow, or None if neither exists.

    The result is bools `[..., choices.size]`, whose first dims broadcast to `rows`. `path` is
    for assertion ops; the caller puts it in front of an exception.
    """
    if mask is None:
        return choices.mask
    parts = _parts(mask, choices.shape)
    if parts is None:
        allowed = _as_vectors(_as_bools(mask, path), choices, len(rows))
    else:
        allowed = _joined([_as_bools(part, path) for part in parts], choices)
    allowed = _fitted_to_rows(allowed, rows, path)
    return allowed if choices.mask is None else allowed & choices.mask


def with_mask(spec: Spec, mask: object) -> Spec:
    """`spec`, remembering a mask whose elements are known."""
    if has_symbolic_part(mask):
        raise TypeError("a spec cannot keep a mask that is known only when a graph runs")
    choices = choices_of(spec)
    rows = [1 if size is None else size for size in row_dims(spec, choices)]
    allowed = np.asarray(read_mask(mask, choices, rows, ()))
    return with_choices(spec, choices.changed(is_one_hot=choices.is_one_hot, mask=allowed))


def _parts(mask: object, shape: tuple[int, ...]) -> list[object] | None:
    """The mask of each element, if they are given apart, as Gymnasium's MultiDiscrete has them."""
    if not shape or not isinstance(mask, (tuple, list)) or len(mask) != shape[0]:
        return None
    if any(describe(part).shape == () for part in mask):
        return None
    if isinstance(mask, list):  # A list is an array, if it can be one.
        with contextlib.suppress(ValueError):
            _as_dense(mask)
            return None
    if len(shape) == 1:
        return list(mask)
    inner = [_parts(tuple(p) if isinstance(p, list) else p, shape[1:]) for p in mask]
    return None if None in inner else [part for parts in inner for part in parts or ()]


def _as_dense(mask: Any) -> Any:
    divert_per_replica(mask)
    if isinstance(mask, classes.SPARSE_OR_RAGGED) or getattr(kind_of(mask), "is_mapping", False):
        raise TypeError(f"the mask of a leaf is a dense array, not a {type(mask).__name__}")
    if has_symbolic_part(mask):
        return tf.convert_to_tensor(as_plain(mask))
    try:
        return np.asarray(as_plain(mask))
    except ValueError:
        raise ValueError("the mask's parts differ in shape: give one part an element") from None


def _as_bools(mask: object, path: Path) -> Dense:
    array = _as_dense(mask)
    if not is_real(array.dtype):
        raise TypeError(f"a mask holds bools, or 0 and 1, not {array.dtype.name}")
    if not sizes_of(array):
        raise ValueError("a mask has one entry for each value, and this is a scalar")
    if dtype_of(array.dtype) is BOOL:
        return array
    message, is_binary = "a mask holds bools, or 0 and 1", is_zero_or_one(array)
    if is_tensor(array):
        text = f"{show_path(path)}: {message}, and this has other numbers"
        array = dense.after(dense.assertion(tf.reduce_all(is_binary), text), array)
    elif (others := array[~np.asarray(is_binary)]).size:
        raise ValueError(f"{message}, and this has {others[0]}")
    return dense.cast(array, BOOL)


def _as_vectors(mask: Dense, choices: Choices, row_rank: int) -> Dense:
    """A mask that is `[..., size]` or `[..., *shape, widest]`, as the former."""
    found, shape = describe(mask).shape or (), choices.shape
    # With one element, both forms end in the same size, and only the rank tells them apart.
    has_element_dims = choices.counts.size == 1 and shape and len(found) > row_rank + 1
    if found[-1] in (None, choices.size) and not has_element_dims:
        return _with_last_size(mask, choices.size)
    # Gymnasium's MultiBinary takes a mask of the leaf's own shape, with another meaning.
    is_for_flags = found == shape and choices.widest == 2
    dims_fit = all(own in (None, 1, size) for own, size in zip(found[-2::-1], shape[::-1]))
    if found[-1] != choices.widest or not dims_fit or is_for_flags or not _can_pad(choices):
        forms = [f"[..., {choices.size}]"]
        if shape and _can_pad(choices):
            forms.append(show_shape(["...", *shape, choices.widest]))
        raise ValueError(
            f"expected a mask of shape {' or '.join(forms)}, with one entry for each value from"
            f" the minimum to the maximum; found {show_shape(found)}"
        )
    rows = sizes_of(mask)[: max(len(found) - len(shape) - 1, 0)]
    padded = dense.broadcast(mask, [*rows, *shape, choices.widest])
    padded = dense.with_last_dims(padded, len(shape) + 1, [choices.counts.size * choices.widest])
    if choices.is_even:
        return padded
    return dense.take(padded, choices.elements * choices.widest + choices.steps)


def _can_pad(choices: Choices) -> bool:
    """Whether it is plain which value each entry of a `[..., *shape, widest]` mask stands for."""
    return choices.is_even or bool(choices.low.min() == choices.low.max())


def _with_last_size(mask: Dense, size: int) -> Dense:
    return tf.ensure_shape(mask, [*mask.shape[:-1], size]) if mask.shape[-1] is None else mask


def _joined(parts: list[Any], choices: Choices) -> Dense:
    for index, (part, count) in enumerate(zip(parts, choices.counts.reshape(-1).tolist())):
        if part.shape[-1] not in (None, count):
            raise ValueError(
                f"element {index} has {count} values, and its mask {part.shape[-1]} entries"
            )
        parts[index] = _with_last_size(part, count)
    if not any(map(is_tensor, parts)):
        rows = list(np.broadcast_shapes(*(part.shape[:-1] for part in parts)))
        return np.concatenate([dense.broadcast(p, [*rows, p.shape[-1]]) for p in parts], -1)
    true = functools.reduce(tf.logical_or, [part[..., :1] for part in parts], True)
    return tf.concat([tf.logical_and(true, part) for part in parts], -1)


def _fitted_to_rows(mask: Dense, rows: Sequence[Size], path: Path) -> Dense:
    own = dense.leading_sizes(mask, 1)
    pairs = list(zip(own[::-1], rows[::-1]))
    known = [(a, b) for a, b in pairs if not is_tensor(a) and not is_tensor(b)]
    if len(own) > len(rows) or any(size not in (1, wanted) for size, wanted in known):
        found, wanted = (show_shape(None if is_tensor(n) else n for n in s) for s in (own, rows))
        raise ValueError(
            f"the mask has the outer dims {found} and the values {wanted}: give one mask for"
            " all rows, or one for each"
            + ("; `sample` takes the rows as outer_dims" if len(own) > len(rows) else "")
        )
    if len(known) == len(pairs) or not (is_tensor(mask) or any(size != 1 for size in own)):
        return mask
    sizes, last = size_vector(own), size_vector(rows[len(rows) - len(own) :])
    sizes, last = tf.cast(sizes, tf.int64), tf.cast(last, tf.int64)
    fits = tf.reduce_all(tf.equal(sizes, 1) | tf.equal(sizes, last))
    message = f"{show_path(path)}: the mask has the outer dims", sizes, "and the values", last
    return dense.after(dense.assertion(fits, *message), mask)
