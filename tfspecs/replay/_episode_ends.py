"""Which of the steps being added end an episode, and which start one without such an end."""

from __future__ import annotations

import numpy as np

from tfspecs._storage.rows import spans
from tfspecs._types import Array, Nest
from tfspecs.nest import Structure
from tfspecs.replay._steps import Steps
from tfspecs.specs._describe import show_shape

#: TF-Agents' values of `step_type`.
FIRST, LAST = 0, 2


def as_flags(last: object, shape: tuple[int, ...]) -> Array:
    """`last` as bools of this shape. One value stands for all."""
    flags = np.asarray(last)
    is_zero_or_one = flags.dtype.kind in "iuf" and ((flags == 0) | (flags == 1)).all()
    if flags.dtype != bool and not is_zero_or_one:
        raise TypeError(f"last must be True or False for each step, not {last!r:.60}")
    if flags.shape not in (shape, ()):
        raise ValueError(f"last must have shape {show_shape(shape)}, not {show_shape(flags.shape)}")
    return np.full(shape, flags, bool)


class EpisodeEnds:
    """Reads a `Trajectory` by its fields, so that it also reads the look-alike from a file.

    Attributes:
        step_type: the index of that leaf, or None if the steps are not trajectories.
        were_left_out: whether a step was added with nothing to say if it ends its episode.
        were_seen: whether an episode is known to have been ended.
    """

    def __init__(self, specs: Nest, structure: Structure) -> None:
        self.step_type: int | None = None
        self._next_step_type = 0
        self.were_left_out = self.were_seen = False
        paths = structure.paths
        has_fields = isinstance(specs, tuple) and {("step_type",), ("next_step_type",)} <= {*paths}
        if has_fields and specs.step_type.shape == specs.next_step_type.shape == ():
            self.step_type = paths.index(("step_type",))
            self._next_step_type = paths.index(("next_step_type",))

    def own(self, items: Nest, leaves: list[Array], has_last: bool) -> Array:
        """The ends that the steps declare themselves. Leaves have one outer dim."""
        shape = (len(leaves[0]),)
        if self.step_type is not None:
            return leaves[self.step_type] == LAST
        if hasattr(items, "is_boundary"):
            return as_flags(items.is_boundary(), shape)
        self.were_left_out |= not has_last
        return np.zeros(shape, bool)

    def require_given(self, steps: Steps) -> None:
        """Refuses steps that may be many episodes, since nobody has said where one ends."""
        if self.were_left_out and not self.were_seen:
            if not any((marks & 1).any() for marks in spans(steps.marks, steps.stored())):
                raise ValueError(
                    "the steps were added without last=, so a transition could run from one episode"
                    " into the next. Pass last= with each step: True at an episode's last, and"
                    " False at the others, also if the task never ends"
                )
            self.were_seen = True

    def restarts(self, leaves: list[Array], steps: Steps, env: int | None) -> Array | None:
        """Which steps are FIRST, where the step before did not lead to a FIRST one.

        That is an environment that was reset in the middle of an episode. The steps are
        consecutive ones of `env`, or with None, one of each environment.
        """
        if self.step_type is None:
            return None
        is_first = leaves[self.step_type] == FIRST
        if not is_first.any():
            return None
        tails = np.array(steps.head[2] if env is None else steps.head[2][env : env + 1])
        expected = steps.columns[self._next_step_type].read(tails % steps.size) == FIRST
        expected &= tails >= steps.stored().start
        if env is not None:
            expected = np.concatenate([expected, leaves[self._next_step_type][:-1] == FIRST])
        return is_first & ~expected
