"""Giving a trace's results the outer dims of the call."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tfspecs._tensorflow import classes, is_tensor, tf, unconverted
from tfspecs._types import Operand, Size, Tensor
from tfspecs.ops._reshape import with_outer_sizes
from tfspecs.ops._stack import unbatch_leaf
from tfspecs.specs._describe import describe
from tfspecs.tracing._batch_axis import outer_ranks_of_results
from tfspecs.tracing._traced_function import TracedFunction


@unconverted
class Trace(TracedFunction):
    """A trace of a body.

    Attributes:
        input_ranks: the number of outer dims of each leaf that it takes.
        known_outer_ranks: the answer of `outer_ranks`, if there is one yet.
    """

    input_ranks: Sequence[int] = ()
    known_outer_ranks: list[int] | None = None

    def outer_ranks(self) -> list[int]:
        """For each leaf of the results, how many of its first dims can be the body's outer dims."""
        if self.known_outer_ranks is None:
            if tf.config.functions_run_eagerly():
                return [max(self.input_ranks, default=0)] * self.outputs.num_leaves
            found = outer_ranks_of_results(self.concrete(), self.specs, self.input_ranks)
            self.known_outer_ranks = found
        return self.known_outer_ranks

    def with_outer_dims(
        self, results: list[Operand], added: int, merged: list[Size]
    ) -> list[Operand]:
        """The results without the dims that were added, or with those that were merged."""
        for index, rank in enumerate(self.outer_ranks()):
            for _ in range(min(rank, 1 if merged else added)):
                results[index] = _with_first_dim_as(results[index], merged)
        return results


def _with_first_dim_as(leaf: Operand, sizes: list[Size]) -> Operand:
    """`leaf` with `sizes` for its first dim. One that has another number of rows stays as it is."""
    if not is_tensor(leaf):
        return leaf
    shape, rows = describe(leaf).shape, math.prod(sizes)
    if shape is None and isinstance(leaf, classes.Tensor):
        return _reshaped_if_it_fits(leaf, sizes)
    if shape == () or (shape and isinstance(rows, int) and shape[0] not in (None, rows)):
        return leaf
    return with_outer_sizes(leaf, 1, sizes) if sizes else unbatch_leaf(leaf)


def _reshaped_if_it_fits(leaf: Tensor, sizes: list[Size]) -> Tensor:
    """The same in a graph that does not know the rank of `leaf`."""
    shape = tf.shape(leaf)
    outer = tf.cast(tf.stack([tf.cast(size, tf.int32) for size in sizes]), tf.int32)
    fits = tf.concat([shape, [-1]], 0)[0] == tf.reduce_prod(outer)
    return tf.reshape(leaf, tf.cond(fits, lambda: tf.concat([outer, shape[1:]], 0), lambda: shape))
