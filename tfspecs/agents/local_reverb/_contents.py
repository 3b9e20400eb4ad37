"""All that a table holds, as arrays. Checkpoints and repairs build a table's indexes from this."""

from __future__ import annotations

import dataclasses

import numpy as np

from tfspecs._types import Array
from tfspecs.agents.local_reverb._layouts import Layout
from tfspecs.agents.local_reverb._pools import Pool, StepForm

#: The arrays with an entry for each item, and their dtypes.
ITEM_ARRAYS: dict[str, type[np.generic]] = {
    "keys": np.uint64,
    "priorities": np.float64,
    "times_sampled": np.int32,
    "episodes": np.int64,
    "layouts": np.int64,
}
COUNTS = ("inserts", "samples", "deleted_episodes", "unique_samples")


@dataclasses.dataclass
class Contents:
    """The items are in the order of insertion.

    Attributes:
        items: the `ITEM_ARRAYS`. An entry of `layouts` is a place in `groups`.
        held: how many of the items, at the end, the rate limiter holds back.
        more_episodes: a row (item, episode) for each episode of an item beyond its first.
        groups: each layout, with a row of slots for each of its items.
        pools: the steps that those slots refer to. They may be those of a live table.
        counts: the `COUNTS`.
    """

    items: dict[str, Array]
    held: int
    more_episodes: Array
    groups: list[tuple[Layout, Array]]
    pools: dict[StepForm, Pool]
    counts: dict[str, int]

    @property
    def size(self) -> int:
        """How many items are in the table."""
        return len(self.items["keys"]) - self.held

    def used_slots(self) -> dict[StepForm, Array]:
        """For each form, the slot of each use of a step."""
        parts: dict[StepForm, list[Array]] = {}
        for layout, slots in self.groups:
            for form, start, stop in layout.spans:
                parts.setdefault(form, []).append(slots[:, start:stop].ravel())
        return {form: np.concatenate(slots) for form, slots in parts.items()}

    def compacted(self) -> tuple[dict[StepForm, Array], list[tuple[Layout, Array]]]:
        """Each form's slots that are in use, and `groups` with places in those arrays as slots."""
        is_used = {form: np.bincount(slots) > 0 for form, slots in self.used_slots().items()}
        places = {form: marks.cumsum() - 1 for form, marks in is_used.items()}
        groups = [
            (layout, np.hstack([places[form].take(slots[:, a:b]) for form, a, b in layout.spans]))
            for layout, slots in self.groups
        ]
        return {form: np.flatnonzero(marks) for form, marks in is_used.items()}, groups

    def check(self) -> None:
        """Raises a ValueError unless a table can be built from this."""
        keys, owners = np.sort(self.items["keys"]), self.more_episodes[:, 0]
        sizes = [len(slots) for _, slots in self.groups]
        if (
            np.any(keys[1:] == keys[:-1])
            or not 0 <= self.held <= len(keys)
            or not _are_below(owners, len(keys))
            or not _are_below(self.items["layouts"], len(sizes))
            or np.bincount(self.items["layouts"]).tolist() != sizes
            or not all(sizes)
            or not all(_are_below(x, self.pools[f].capacity) for f, x in self.used_slots().items())
        ):
            raise ValueError("its items are repeated, or do not agree with its steps")


def _are_below(numbers: Array, limit: int) -> bool:
    # An array's own `min` imports a module, which a finalizer cannot do while Python shuts down.
    return not len(numbers) or bool(0 <= np.min(numbers) <= np.max(numbers) < limit)


def places_by_group(layouts: Array) -> list[Array]:
    """For each group, the places of its items."""
    return np.split(layouts.argsort(kind="stable"), np.bincount(layouts).cumsum())[:-1]
