"""Drawing the values that a mask allows, and testing values against one.

A mask here is what `read_mask` gives. One that all rows share is never repeated for each.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tfspecs._tensorflow import executing_eagerly, is_compiling, is_tensor, tf
from tfspecs._types import Dense, Path
from tfspecs.nest._paths import show_path
from tfspecs.specs import _dense_math as dense
from tfspecs.specs._choices import Choices
from tfspecs.specs._describe import show_shape
from tfspecs.specs._dtypes import INT64
from tfspecs.specs._outer_axes import sizes_of
from tfspecs.specs._uniform import DrawShape, UniformSampler


def draw_allowed(
    stream: UniformSampler[Any], shape: DrawShape, choices: Choices, mask: Dense, path: Path
) -> Dense:
    """Values of `shape`, each uniform among those allowed. It takes one draw from `stream`.

    An element that has no allowed value is a ValueError, or for a symbolic mask an assertion.
    XLA drops that, and gives `low - 1`.
    """
    counts: Any = choices.sums(mask)
    has_any, lead = counts > 0, "the mask allows no value"
    if is_tensor(mask):
        failure = place_assertion(has_any, choices, f"{show_path(path)}: {lead}")
        counts = dense.after(failure, counts)
    elif not np.all(has_any):
        place = show_place(dense.first_false(np.asarray(has_any)), choices)
        raise ValueError(f"{lead}{place}: allow at least one, also after an episode's last step")
    if not executing_eagerly():
        mask, counts, has_any = map(tf.convert_to_tensor, (mask, counts, has_any))
    ranks = stream.draw_below(shape, dense.where(has_any, counts, np.int64(1)))
    numbers = dense.cast(mask, INT64)
    before = dense.running_sums(numbers) - numbers
    # In each row of this table, entry i is the step of the row's allowed entry number i.
    starts = _row_starts(mask, [1])
    slots = dense.where(mask, starts + before, np.int64(-1))
    if is_tensor(mask):
        steps = tf.broadcast_to(choices.steps, tf.shape(mask))
        table = tf.math.unsorted_segment_sum(dense.flat(steps), dense.flat(slots), tf.size(mask))
    else:
        table = np.zeros(numbers.size + 1, np.int64)
        table[slots] = choices.steps
    first = _row_starts(mask, [1] * len(choices.shape)) + dense.take(before, choices.offsets)
    first = dense.broadcast(first, sizes_of(ranks))
    return choices.values_at(dense.where(has_any, dense.take(table, ranks + first), np.int64(-1)))


def is_allowed(values: Dense, choices: Choices, mask: Dense) -> Dense:
    """For each element of `values`, whether it is within its bounds and `mask` allows it."""
    steps: Any = choices.steps_of(values)
    is_inside = (steps >= 0) & (steps < choices.counts)
    first = _row_starts(mask, [1] * len(choices.shape)) + choices.offsets
    places = dense.where(is_inside, steps, np.int64(0)) + dense.broadcast(first, sizes_of(steps))
    return dense.take(dense.flat(mask), places) & is_inside


def _row_starts(mask: Dense, inner: list[int]) -> Any:
    """Where each row of `mask` starts once it is flat, with the dims `inner` after the rows."""
    if is_tensor(mask):
        rows = tf.shape(mask, tf.int64)[:-1]
        numbers = tf.reshape(tf.range(tf.reduce_prod(rows), dtype=tf.int64), rows)
        numbers.set_shape(mask.shape[:-1])
    else:
        numbers = np.arange(np.prod(mask.shape[:-1]), dtype=np.int64).reshape(mask.shape[:-1])
    return dense.with_last_dims(numbers * mask.shape[-1], 0, inner)


def show_place(index: tuple[int, ...], choices: Choices) -> str:
    """Such as " for element 1 in row 3"."""
    split = len(index) - len(choices.shape)
    parts = (("for element", index[split:]), ("in row", index[:split]))
    return "".join(
        f" {word} {part[0] if len(part) == 1 else show_shape(part)}" for word, part in parts if part
    )


def place_assertion(passes: Dense, choices: Choices, message: str) -> object:
    """An op that fails with `message` and the place of the first element that does not pass."""
    if is_compiling():
        return tf.no_op()
    split, parts = len(passes.shape) - len(choices.shape), [message]
    index = tf.where(tf.logical_not(passes))[:1]
    parts += ["for element", dense.flat(index[:, split:])] if choices.shape else []
    parts += ["in row", dense.flat(index[:, :split])] if split else []
    return dense.assertion(tf.reduce_all(passes), *parts)
