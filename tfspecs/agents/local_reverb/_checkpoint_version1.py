"""Reading version 1 of a checkpoint: a line of JSON for each item, and pools for all tables."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator

import numpy as np

from tfspecs._storage.archive import Archive
from tfspecs._types import Nest
from tfspecs.agents.local_reverb._checkpoint_index import decode_form, decode_layout
from tfspecs.agents.local_reverb._columns import Column
from tfspecs.agents.local_reverb._contents import COUNTS, ITEM_ARRAYS, Contents
from tfspecs.agents.local_reverb._layouts import Layout
from tfspecs.agents.local_reverb._leaves import Leaf
from tfspecs.agents.local_reverb._pools import Pool, StepForm


def read_version1(archive: Archive, index: Nest) -> Iterator[Contents]:
    forms, pools = list(map(decode_form, index["pools"])), {}
    for number, (form, saved) in enumerate(zip(forms, index["pools"])):
        pool = pools[form] = Pool(form, saved["steps"])
        for place, (leaf, column) in enumerate(zip(form.leaves, pool.columns)):
            _read_leaf(archive, f"pool{number}_leaf{place}", leaf, column)
    layouts = [decode_layout(saved, forms) for saved in index["layouts"]]
    for number, saved in enumerate(index["tables"]):
        contents = _read_items(archive, f"table{number}.jsonl", layouts, pools)
        contents.counts = {name: int(saved[name]) for name in COUNTS}
        contents.check()
        used, contents.groups = contents.compacted()
        contents.pools = {form: Pool(form, len(slots)) for form, slots in used.items()}
        for form, slots in used.items():
            for own, shared in zip(contents.pools[form].columns, pools[form].columns):
                shared.rows.take(slots, 0, own.rows, "clip")
        yield contents


def _read_leaf(archive: Archive, name: str, leaf: Leaf, column: Column) -> None:
    if type(column) is Column:
        return archive.part(name).read_into([column.rows])
    with archive.zip.open(name) as member:
        for slot in range(len(column.rows)):
            if leaf.dtype.hasobject:
                lines = (member.readline() for _ in range(math.prod(leaf.shape)))
                value = np.array([str.encode(json.loads(x), "latin-1") for x in lines], object)
            else:
                value = np.frombuffer(member.read(leaf.nbytes), leaf.dtype)
            column.put(slot, column.encode(value.reshape(leaf.shape)))
        if member.read(1):  # It also compares the checksum.
            raise EOFError(f"{name} is too long")
    return None


def _read_items(
    archive: Archive, name: str, layouts: list[Layout], pools: dict[StepForm, Pool]
) -> Contents:
    fields: list[list[object]] = [[] for _ in ITEM_ARRAYS]
    more: list[tuple[int, int]] = []
    groups: dict[Layout, tuple[int, list[list[int]]]] = {}
    with archive.zip.open(name) as member:
        for place, line in enumerate(member):
            key, priority, layout, slots, (episode, *others), times_sampled = json.loads(line)
            group, rows = groups.setdefault(layouts[layout], (len(groups), []))
            rows.append(slots)
            more += [(place, other) for other in others]
            for field, value in zip(fields, (key, priority, times_sampled, episode, group)):
                field.append(value)
    return Contents(
        items={name: np.array(x, dtype) for (name, dtype), x in zip(ITEM_ARRAYS.items(), fields)},
        held=0,
        more_episodes=np.array(more, np.int64).reshape(-1, 2),
        groups=[
            (layout, np.array(rows, np.int64).reshape(len(rows), layout.width))
            for layout, (_, rows) in groups.items()
        ],
        pools=pools,
        counts={},
    )
