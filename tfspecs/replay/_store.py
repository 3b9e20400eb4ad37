"""`Store`: adding steps and sampling them."""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Callable, Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Array, Nest
from tfspecs.checks import SpecError
from tfspecs.convert._interface import step_encoder
from tfspecs.nest._interface import map_flat
from tfspecs.replay._batch import Batch
from tfspecs.replay._dataset import dataset_of
from tfspecs.replay._eager import refuse_tracing
from tfspecs.replay._episode_ends import FIRST, LAST, as_flags
from tfspecs.replay._episodes import Episode, EpisodeIndex, Episodes
from tfspecs.replay._priorities import as_update
from tfspecs.replay._settings import Settings, as_count, as_exponent, as_generator
from tfspecs.replay._step_spec import StepSpec
from tfspecs.replay._store_files import StoreFiles

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_SAMPLE_OUTSIDE = "pass the batch as an argument, or take it from an iterator over store.dataset"


@unconverted
class Store(StoreFiles):
    """A replay buffer that checks every step by key, and keeps each sample inside one episode.

    It keeps the newest steps. Any number of threads may use it. A step that does not fit the
    spec is a SpecError that changes nothing.

    Args:
        spec: any nest of dense or ragged specs or Gymnasium spaces, for one step. A dim may be
            None.
        capacity: how many steps to keep, of all environments together.
        num_envs: how many environments add their steps.
        seed: for the store's own random generator.
        alpha: draw in proportion to `priority ** alpha`. With None there are no priorities.
        frame_stacks: `{path: axis}` for the leaves that are stacks of recent frames along that
            axis of the spec's shape. Each frame is then stored once.
        directory: keep the steps in memory-mapped files there. The same call opens them again.
        drop_extra_keys: ignore the keys that the spec lacks.

    >>> spec = {"observation": tfspecs.ArraySpec([2], np.float32), "t": tfspecs.ArraySpec([], int)}
    >>> store = Store(spec, capacity=1000, seed=0)
    >>> for t in range(10):
    ...     store.add({"observation": np.zeros(2, np.float32), "t": t}, last=t % 5 == 4)
    >>> batch = store.sample(32, steps=5)
    >>> batch.data["observation"].shape, np.unique(batch.data["t"], axis=0).tolist()
    ((32, 5, 2), [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]])
    """

    def __init__(
        self,
        spec: Nest,
        capacity: float,
        *,
        num_envs: int = 1,
        seed: int | Sequence[int] | None = None,
        alpha: float | None = None,
        frame_stacks: Mapping[Any, int] | None = None,
        directory: str | os.PathLike[str] | None = None,
        drop_extra_keys: bool = False,
    ) -> None:
        specs = StepSpec.of(spec)
        self._encoder = step_encoder(spec)
        settings = Settings.from_arguments(specs, capacity, num_envs, alpha, frame_stacks)
        self._open(specs.arrays, settings, as_generator(seed), directory, drop_extra_keys)

    @property
    def capacity(self) -> int:
        """How many steps it keeps, of all environments together."""
        return self._settings.capacity

    @property
    def num_envs(self) -> int:
        """How many environments add their steps."""
        return self._settings.num_envs

    def __len__(self) -> int:
        return len(self._contents.steps.stored())

    def add(self, step: Nest, last: bool | None = None) -> None:
        """Adds one step of the only environment.

        Args:
            step: a nest that fits the spec.
            last: whether it ends its episode. With None, a `Trajectory` says so itself by
                `is_boundary()`, and any other step does not end one.
        """
        try:
            step = self._encoder.one(step) if self._encoder else step
            leaves = self._validator.leaves_of_step(step)
        except SpecError:
            self._require_one_env()  # The step is probably a batch, so this is the cause.
            raise
        if last is None:
            index = self._ends.step_type
            if index is not None:
                step_type = int(leaves[index])
                is_usual, is_last = step_type != FIRST, step_type == LAST
            else:
                is_usual, is_last = not hasattr(step, "is_boundary"), False
        else:
            is_usual, is_last = type(last) is bool or type(last) is np.bool_, last
        with self._lock:
            steps = self._contents.steps
            if is_usual and steps.takes_single_steps:
                steps.append_one(leaves, is_last)
                return
        self._require_one_env()
        rows: list[Any] = [
            leaf if isinstance(leaf, list) else np.asarray(leaf, dtype)[None]
            for leaf, dtype in zip(leaves, self._validator.dtypes)
        ]
        self._add_across(step, rows, None if last is None else as_flags(last, ()))

    def _require_one_env(self) -> None:
        if self.num_envs > 1:
            raise ValueError(
                f"this store has {self.num_envs} environments: use add_batch for a step of each,"
                " or extend(steps, env=i) for the steps of one"
            ) from None

    def add_batch(self, steps: Nest, last: ArrayLike | None = None) -> None:
        """Adds one step of each environment.

        Args:
            steps: a nest whose leaves are `[num_envs, ...]`. A leaf that is ragged or has a None
                dim may be a list of arrays or a ragged tensor.
            last: a bool for each environment, with the meaning that it has in `add`.
        """
        steps = self._encoder.many(steps) if self._encoder else steps
        self._add_across(steps, self._validator.arrays(steps, (self.num_envs,)), last)

    def _add_across(self, items: Nest, leaves: list[Array], last: ArrayLike | None) -> None:
        shape = (self.num_envs,)
        is_last = self._ends.own(items, leaves) if last is None else as_flags(last, shape)
        with self._lock:
            steps = self._contents.steps
            is_first = self._ends.restarts(leaves, steps, None) if last is None else None
            steps.append_across(self._encoded(leaves), is_last, is_first)

    def extend(self, steps: Nest, *, env: int = 0, last: ArrayLike | None = True) -> None:
        """Adds consecutive steps of one environment, such as a whole episode.

        Args:
            steps: a nest whose leaves are `[T, ...]`, in any form that `add_batch` takes.
            env: the index of the environment, whose unfinished episode they continue.
            last: whether the final step ends its episode, or a bool for each step. Unless it
                is one for each step, a `Trajectory` also ends an episode at each boundary.
        """
        if not 0 <= operator.index(env) < self.num_envs:
            raise ValueError(f"env must be from 0 to {self.num_envs - 1}, not {env}")
        steps = self._encoder.many(steps) if self._encoder else steps
        leaves = self._validator.arrays(steps, 1)
        count, is_for_each = len(leaves[0]), np.ndim(last) > 0  # type: ignore[arg-type]
        is_last = as_flags(last, (count,)) if is_for_each else self._ends.own(steps, leaves)
        if last is not None and not is_for_each:
            is_last[-1:] |= as_flags(last, ())
        if not count:
            return
        with self._lock:
            stored = self._contents.steps
            is_first = None if is_for_each else self._ends.restarts(leaves, stored, env)
            stored.append_along(self._encoded(leaves), operator.index(env), is_last, is_first)

    def _encoded(self, leaves: list[Array]) -> list[Array]:
        columns = self._contents.steps.columns
        return map_flat(self._structure, lambda column, x: column.encode(x), columns, leaves)

    def end_episodes(self) -> None:
        """Makes each environment's next step start an episode.

        Call it when the environments are reset in the middle of one, as after `load`.
        """
        with self._lock:
            self._contents.steps.end_episodes()

    def sample(
        self, batch_size: int, steps: int | None = None, *, pad: bool = False, beta: float = 1.0
    ) -> Batch:
        """Independent draws of steps or windows, evenly or by their first steps' priorities.

        Args:
            batch_size: how many to draw.
            steps: draw windows of this many consecutive steps of one episode.
            pad: let a window start at any step. Past the end of its episode, or past the newest
                step, it repeats its last step, and `mask` is False.
            beta: the exponent of the importance weights.

        Raises:
            ValueError: there is nothing to draw. The message says why.
        """
        return self._sample(batch_size, steps, pad, beta, ())

    def _sample(
        self, batch_size: int, steps: int | None, pad: bool, beta: float, ragged: Container[int]
    ) -> Batch:
        count = as_count(batch_size, "batch_size")
        length = 1 if steps is None else as_count(steps, "steps")
        beta = as_exponent(beta, "beta")
        refuse_tracing("a sample", _SAMPLE_OUTSIDE)
        with self._lock:
            slots, weights = self._contents.windows.draw(self._random, count, length, pad, beta)
            return self._batch(slots, weights, pad, steps is not None, ragged)

    def _batch(
        self,
        slots: Array,
        weights: Array | None,
        is_padded: bool,
        has_time: bool,
        ragged: Container[int] = (),
    ) -> Batch:
        """The leaves whose indexes are in `ragged` come as `Ragged`."""
        steps, first = self._contents.steps, slots[:, 0]
        oldest = steps.stored().start
        keys = (first - oldest) % steps.size + oldest
        slots = slots if has_time else first
        mask = np.ones(slots.shape, bool)
        if is_padded and has_time:
            np.not_equal(slots[:, 1:], slots[:, :-1], out=mask[:, 1:])
        pack = self._structure.pack
        data = [
            column.read_ragged(slots) if index in ragged else column.read(slots)
            for index, column in enumerate(steps.columns)
        ]
        return Batch(
            pack(data),
            keys,
            np.ones(len(keys), np.float32) if weights is None else weights,
            mask,
            pack([column.lengths(slots) for column in steps.columns]),
        )

    def update_priorities(self, keys: ArrayLike, priorities: ArrayLike) -> None:
        """Sets the priorities of sampled steps. A step that has been overwritten is skipped.

        Args:
            keys: a sample's `keys`. If one comes twice, the later priority counts.
            priorities: a number of 0 or more for each key, or one for all. At 0, a step starts
                no window.

        Raises:
            ValueError: a priority is NaN, infinite or negative. Nothing has changed.
        """
        keys, weights = as_update(keys, priorities, self._settings.alpha)
        if len(keys):
            with self._lock:
                self._contents.windows.set_priorities(keys, weights)

    def episodes(self) -> Sequence[Nest]:
        """The episodes that are stored from their first step to their last, oldest first.

        Each has leaves `[T, ...]`, and is read when it is asked for. A loop skips one that has
        been overwritten by then.
        """
        with self._lock:
            index = self._contents.episodes
            return Episodes(index.whole(), functools.partial(self._read_episode, index))

    def _read_episode(self, index: EpisodeIndex, episode: Episode) -> list[Nest]:
        with self._lock:
            steps = self._contents.steps
            was_restored = index is not self._contents.episodes
            if was_restored or episode.first not in steps.stored():
                return []
            slots = index.slots(episode)
            return [self._structure.pack([column.read(slots) for column in steps.columns])]

    def sample_episodes(self, batch_size: int) -> Batch:
        """Even, independent draws of `episodes()`, padded to the longest as `pad=True` pads."""
        count = as_count(batch_size, "batch_size")
        refuse_tracing("a sample", _SAMPLE_OUTSIDE)
        with self._lock:
            return self._batch(self._contents.episodes.draw(self._random, count), None, True, True)

    def dataset(
        self,
        batch_size: int,
        steps: int | None = None,
        *,
        pad: bool = False,
        beta: float | Callable[[], float] = 1.0,
        ragged: bool | None = None,
    ) -> Any:
        """An endless `tf.data.Dataset` of what `sample` gives, as tensors of static shapes.

        Each batch is drawn when it is asked for. A list in the spec comes as a tuple, and
        `lengths` has `()` in place of None. `beta` may be a function that gives its present value.

        A leaf with a ragged spec comes as a ragged tensor. With `ragged=True`, so does each leaf
        with a None dim. With `ragged=False`, all are padded.
        """
        outer = (as_count(batch_size, "batch_size"),)
        time = () if steps is None else (as_count(steps, "steps"),)
        if not callable(beta):
            as_exponent(beta, "beta")

        if ragged not in (None, True, False):
            raise TypeError(f"ragged must be True, False or None, not {ragged!r:.40}")
        leaves = self._settings.leaves
        chosen = {
            index
            for index, leaf in enumerate(leaves)
            if (leaf.is_ragged if ragged is None else ragged and leaf.takes_rows)
        }

        def sample() -> Batch:
            return self._sample(batch_size, steps, pad, beta() if callable(beta) else beta, chosen)

        return dataset_of(sample, self._structure, leaves, outer + time, chosen)
