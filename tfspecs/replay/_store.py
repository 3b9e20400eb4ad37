"""`Store`: adding steps and sampling them."""

from __future__ import annotations

import copy
import functools
import operator
import os
import sys
import weakref
from collections.abc import Callable, Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs._types import Array, Nest
from tfspecs.checks import SpecError
from tfspecs.convert._space_steps import step_encoder
from tfspecs.nest._errors import map_flat
from tfspecs.replay._batch import Batch, UnpaddedBatch
from tfspecs.replay._dataset import dataset_of
from tfspecs.replay._eager import refuse_tracing
from tfspecs.replay._episode_ends import FIRST, LAST, as_flags
from tfspecs.replay._episodes import Episode, EpisodeIndex, Episodes
from tfspecs.replay._priorities import as_update
from tfspecs.replay._settings import Settings, as_count, as_exponent, as_generator
from tfspecs.replay._step_spec import StepSpec
from tfspecs.replay._store_files import StoreFiles
from tfspecs.replay._transitions import TransitionReader, Transitions
from tfspecs.replay._windows import mask_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_SAMPLE_OUTSIDE = "pass the batch as an argument, or take it from an iterator over store.dataset"


def _batch_class(unpadded_steps: int) -> type[Batch]:
    return Batch if unpadded_steps == 1 else UnpaddedBatch


@functools.lru_cache(8)
def _ones(shape: tuple[int, ...], dtype: type) -> Array:
    """A copy of this takes a fifth of the time of `np.ones`."""
    return np.ones(shape, dtype)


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

    #: The paths of the last call of `sample_transitions`, and what it made of them.
    _transition_reader: tuple[object, TransitionReader | None] = None, None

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
        refuse_tracing("len(store)")
        return len(self._contents.steps.stored())

    def add(self, step: Nest, last: bool | None = None) -> None:
        """Adds one step of the only environment.

        Args:
            step: a nest that fits the spec.
            last: whether it ends its episode. With None, a `Trajectory` says so itself by
                `is_boundary()`, and any other step does not end one.
        """
        refuse_tracing("add")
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
                self._ends.were_left_out |= is_usual
        else:
            is_usual, is_last = type(last) is bool or type(last) is np.bool_, last
        lock = self._lock
        if is_usual and self._takes_single_steps and not (lock.is_held() or sys.is_finalizing()):
            # This is `lock.change` written out, which saves a tenth of the time.
            try:
                with lock:
                    if lock.unfinished is not None:
                        lock.finish()
                    return self._contents.steps.append_one(leaves, is_last)
            except BaseException:
                lock.release_if_held()
                raise
            finally:
                if lock.postponed:
                    lock.run_postponed()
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
        refuse_tracing("add_batch")
        steps = self._encoder.many(steps) if self._encoder else steps
        self._add_across(steps, self._validator.arrays(steps, (self.num_envs,)), last)

    def _add_across(self, items: Nest, leaves: list[Array], last: ArrayLike | None) -> None:
        shape = (self.num_envs,)
        is_last = self._ends.own(items, leaves, False) if last is None else as_flags(last, shape)

        def append(leaves: list[Array]) -> None:
            steps = self._contents.steps
            is_first = self._ends.restarts(leaves, steps, None) if last is None else None
            steps.append_across(self._lock, self._encoded(leaves), is_last, is_first)

        self._append(append, leaves)

    def _append(self, append: Callable[[list[Array]], None], leaves: list[Array]) -> None:
        """A signal handler's steps wait for the call that it interrupted, so they are copied."""
        self._lock.change(append, copy.deepcopy(leaves) if self._lock.is_held() else leaves)

    def extend(self, steps: Nest, *, env: int = 0, last: ArrayLike | None = True) -> None:
        """Adds consecutive steps of one environment, such as a whole episode.

        Args:
            steps: a nest whose leaves are `[T, ...]`, in any form that `add_batch` takes.
            env: the index of the environment, whose unfinished episode they continue.
            last: whether the final step ends its episode, or a bool for each step. Unless it
                is one for each step, a `Trajectory` also ends an episode at each boundary.
        """
        refuse_tracing("extend")
        if not 0 <= operator.index(env) < self.num_envs:
            raise ValueError(f"env must be from 0 to {self.num_envs - 1}, not {env}")
        steps = self._encoder.many(steps) if self._encoder else steps
        leaves = self._validator.arrays(steps, 1)
        count, is_for_each = len(leaves[0]), np.ndim(last) > 0  # type: ignore[arg-type]
        if is_for_each:
            is_last = as_flags(last, (count,))
        else:
            is_last = self._ends.own(steps, leaves, last is not None)
            if last is not None:
                is_last[-1:] |= as_flags(last, ())

        def append(leaves: list[Array]) -> None:
            stored, index = self._contents.steps, operator.index(env)
            is_first = None if is_for_each else self._ends.restarts(leaves, stored, index)
            stored.append_along(self._lock, self._encoded(leaves), index, is_last, is_first)

        if count:
            self._append(append, leaves)

    def _encoded(self, leaves: list[Array]) -> list[Array]:
        columns = self._contents.steps.columns
        return map_flat(self._structure, lambda column, x: column.encode(x), columns, leaves)

    def end_episodes(self) -> None:
        """Makes each environment's next step start an episode.

        Call it when the environments are reset in the middle of one.
        """
        refuse_tracing("end_episodes")
        self._ends.were_seen = True
        self._lock.change(lambda: self._contents.steps.end_episodes())

    def continue_episodes(self) -> None:
        """Makes each environment's next step continue the episode that was unfinished when saved.

        A store that is loaded, restored, unpickled or opened again starts new episodes, as its
        environments usually do. If you have restored those too, call this before adding a step.
        A directory that was not closed has no episode to continue.
        """
        refuse_tracing("continue_episodes")
        self._lock.change(lambda: self._contents.steps.continue_episodes())

    def sample_transitions(
        self,
        batch_size: int,
        n: int = 1,
        *,
        gamma: float,
        beta: float = 1.0,
        reward: object = "reward",
        discount: object = "discount",
        terminated: object = None,
    ) -> Transitions:
        """Independent draws of n-step transitions, evenly or by their first steps' priorities.

        A step holds an observation, and the reward and the discount that followed its action, as a
        `Trajectory` does. After a time limit, add the final observation as the episode's last
        step. After a termination that step is optional. It is bootstrapped from, and never starts
        a transition. Near the end of an episode, a transition has fewer than `n` rewards.

        In a task that never ends, add the steps with `last=False`.

        Args:
            batch_size: how many to draw.
            n: how many rewards to sum.
            gamma: the discount for each step, which multiplies the stored ones.
            beta: the exponent of the importance weights.
            reward: the path of the reward.
            discount: the path of the stored discount, which is 0 at a termination and else 1.
            terminated: in place of `discount`, the path of a flag that is true at a termination.
                With neither given, a leaf named "terminated" counts, beside any "discount".

        Raises:
            ValueError: there is nothing to draw, or the ends of episodes were not given: the steps
                came without `last`, or one goes on after a true leaf "truncated" or "done".

        >>> number = tfspecs.ArraySpec([], np.float32)
        >>> store = Store({"reward": number, "discount": number}, 10, seed=3)
        >>> store.extend({"reward": np.float32([1, 2, 4]), "discount": np.float32([1, 1, 0])})
        >>> batch = store.sample_transitions(100, n=2, gamma=0.5)
        >>> sorted(set(zip(batch.keys.tolist(), batch.returns.tolist(), batch.discount.tolist())))
        [(0, 2.0, 0.25), (1, 4.0, 0.0), (2, 4.0, 0.0)]
        """
        refuse_tracing("sample_transitions", "pass the batch as an argument")
        count, length = as_count(batch_size, "batch_size"), as_count(n, "n") + 1
        gamma, beta = as_exponent(gamma, "gamma"), as_exponent(beta, "beta")
        paths = reward, discount, terminated
        known, reader = self._transition_reader
        if reader is None or known != paths:
            specs = self._structure.pack(self._validator.checker.specs)
            reader = TransitionReader(specs, self._structure, self._ends.step_type, paths)
            self._transition_reader = paths, reader

        def draw() -> Transitions:
            contents = self._contents
            self._ends.require_given(contents.steps)
            slots, keys, weights = contents.windows.draw(
                self._random, count, length, reader.starts, beta
            )
            weights = np.ones(count, np.float32) if weights is None else weights
            return reader.read(contents.steps, slots, keys, weights, gamma)

        return self._lock.read(draw)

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
        refuse_tracing("sample", _SAMPLE_OUTSIDE)
        return self._lock.read(self._draw, count, length, pad, beta, steps is not None, ragged)

    def _draw(
        self,
        count: int,
        length: int,
        pad: bool,
        beta: float,
        has_time: bool,
        ragged: Container[int],
    ) -> Batch:
        need = 1 if pad else length
        slots, keys, weights = self._contents.windows.draw(self._random, count, length, need, beta)
        slots = slots if has_time else slots[:, 0]
        mask = mask_of(slots) if pad and has_time else _ones(slots.shape, bool).copy()
        return self._batch(_batch_class(need), slots, keys, weights, mask, ragged)

    def _batch(
        self,
        cls: type[Batch],
        slots: Array,
        keys: Array,
        weights: Array | None,
        mask: Array,
        ragged: Container[int] = (),
    ) -> Batch:
        """The leaves whose indexes are in `ragged` come as `Ragged`."""
        steps, pack = self._contents.steps, self._structure.pack
        if weights is None:
            weights = _ones(keys.shape, np.float32).copy()
        return cls(pack(steps.read(slots, ragged)), keys, weights, mask, pack(steps.lengths(slots)))

    def update_priorities(self, keys: ArrayLike, priorities: ArrayLike) -> None:
        """Sets the priorities of sampled steps. A step that has been overwritten is skipped.

        A new step gets the greatest priority so far. A key is never reused. A step with a priority
        of 0 can still be a later step of a draw.

        Args:
            keys: a sample's `keys`. If one comes twice, the later priority counts.
            priorities: a number of 0 or more for each key, or one for all. At 0, a step starts
                no window.

        Raises:
            ValueError: a priority is NaN, infinite or negative. Nothing has changed.
        """
        refuse_tracing("update_priorities")
        keys, weights = as_update(keys, priorities, self._settings.alpha)
        if len(keys):
            self._lock.change(lambda: self._contents.windows.set_priorities(keys, weights))

    def episodes(self) -> Sequence[Nest]:
        """The episodes that are stored from their first step to their last, oldest first.

        Each has leaves `[T, ...]`, and is read when it is asked for. A loop skips one that has
        been overwritten by then.

        A leaf with a None dim is padded, and only `sample_episodes` gives its lengths. The steps of
        an episode that was never finished are kept and sampled, but it is not listed here.
        """
        refuse_tracing("episodes")

        def listed() -> Episodes:
            # The list must not keep the files mapped: Windows could not delete them.
            index = weakref.ref(self._contents.episodes)
            return Episodes(
                self._contents.episodes.whole(),
                functools.partial(self._lock.read, self._read_episode, index),
            )

        return self._lock.read(listed)

    def _read_episode(self, index: weakref.ref[EpisodeIndex], episode: Episode) -> list[Nest]:
        refuse_tracing("reading an episode")
        contents = self._contents
        was_restored = index() is not contents.episodes
        if was_restored or episode.first not in contents.steps.stored():
            return []
        slots = contents.episodes.slots(episode)
        return [self._structure.pack(contents.steps.read(slots))]

    def sample_episodes(self, batch_size: int) -> Batch:
        """Even, independent draws of `episodes()`, padded to the longest as `pad=True` pads."""
        count = as_count(batch_size, "batch_size")
        refuse_tracing("sample_episodes", _SAMPLE_OUTSIDE)

        def draw() -> Batch:
            slots = self._contents.episodes.draw(self._random, count)
            keys = self._contents.steps.keys_of(slots[:, 0])
            return self._batch(Batch, slots, keys, None, mask_of(slots))

        return self._lock.read(draw)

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

        The batches are drawn in Python, so the dataset cannot be saved or run in another process.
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

        cls = _batch_class(time[0] if time and not pad else 1)
        return dataset_of(sample, self._structure, leaves, outer + time, chosen, cls)
