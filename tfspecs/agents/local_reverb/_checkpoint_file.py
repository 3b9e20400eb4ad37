"""The file of a checkpoint, `local_reverb.zip`: an archive of JSON and arrays.

It is a zip without compression, and holds no pickle. Its arrays are raw bytes in C order and the
machine's byte order, and are int64 unless this list says otherwise. `T` numbers the tables.

- `index.json` has `format`, `version`, which is 2, and `tables`. Each table has its `name`, its
  counts, `held`, `layouts`, and `pools` with a number of `steps` and their `leaves` as `[dtype,
  shape]`.
- `tableT_keys` (uint64), `_priorities` (float64), `_times_sampled` (int32), `_episodes` and
  `_layouts` have an entry for each item, oldest first. The rate limiter holds back the last `held`
  items.
- `tableT_more_episodes` has a pair `(item, episode)` for each further episode of an item.
- `tableT_steps` has, for each layout, a row of step numbers for each of its items.
- `tableT_poolP_leafL` has that leaf of each step. For a string, or a leaf of 4,096 bytes or more,
  it has the number of a value. Such a leaf's value is an LZ4 block if it is shorter than the leaf.
- `value_sizes` has each value's size, and `values` has the values, joined into blocks. `blocks` has
  a pair `(values, bytes)` for each block. A block that is shorter than its values is a zlib stream.

A layout lists an item's columns, each with `squeezed` and `pieces`. The piece `[pool, leaf, start,
stop]` is that leaf of the pool's steps with the numbers `row[start:stop]`.

Version 1 still opens. Its `pools` and `layouts` serve all tables. `poolP_leafL` is raw, except that
strings are one JSON string a line, decoded as Latin-1. `tableT.jsonl` has a line for each item:
`[key, priority, layout, row, episodes, times_sampled]`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np

from tfspecs._storage.archive import Archive, write_archive
from tfspecs._storage.rows import chunks
from tfspecs._types import Array, Nest
from tfspecs.agents.local_reverb._checkpoint_index import (
    decode_form,
    decode_layout,
    encode_layout,
    encode_pool,
)
from tfspecs.agents.local_reverb._checkpoint_values import ValueWriter, read_array, read_values
from tfspecs.agents.local_reverb._checkpoint_version1 import read_version1
from tfspecs.agents.local_reverb._contents import COUNTS, ITEM_ARRAYS, Contents
from tfspecs.agents.local_reverb._items import Items
from tfspecs.agents.local_reverb._pools import Pool
from tfspecs.agents.local_reverb._table import Table
from tfspecs.agents.local_reverb._waiting import LOCK

_FORMAT, _VERSION = "tfspecs local reverb", 2
_INDEX = "index.json"


def write_tables(stream: IO[bytes], tables: Sequence[Table]) -> None:
    """The caller holds `LOCK`."""
    values, entries = ValueWriter(), []
    parts: dict[str, Iterable[Array]] = {}
    for number, table in enumerate(tables):
        prefix, contents = f"table{number}_", table.live.items().contents()
        contents.check()  # What could not be loaded must not replace an older checkpoint.
        used, groups = contents.compacted()
        parts.update({prefix + name: [array] for name, array in contents.items.items()})
        parts[prefix + "more_episodes"] = [contents.more_episodes]
        parts[prefix + "steps"] = [slots for _, slots in groups]
        pools = {form: place for place, form in enumerate(used)}
        for form, slots in used.items():
            for leaf, column in enumerate(contents.pools[form].columns):
                parts[f"{prefix}pool{pools[form]}_leaf{leaf}"] = _rows(column.rows, slots, values)
        entries.append(
            {
                "name": table.name,
                **contents.counts,
                "held": contents.held,
                "pools": [encode_pool(form, len(slots)) for form, slots in used.items()],
                "layouts": [encode_layout(layout, pools) for layout, _ in groups],
            }
        )
    index = {"format": _FORMAT, "version": _VERSION, "tables": entries}
    write_archive(stream, {_INDEX: index}, {**parts, **values.parts()})


def _rows(rows: Array, slots: Array, values: ValueWriter) -> Iterator[Array]:
    for chunk in chunks(range(len(slots)), rows[:1].nbytes):
        taken = rows.take(slots[chunk.start : chunk.stop], 0)
        yield values.numbers(taken) if taken.dtype.hasobject else taken


def read_tables(stream: IO[bytes], tables: Sequence[Table]) -> None:
    """Fills the tables that the file has. Any fault is a ValueError, and changes no table."""
    archive, by_name = Archive(stream, "a checkpoint"), {table.name: table for table in tables}
    index: Nest = archive.document(_INDEX)
    with archive.as_damage():
        if index["format"] != _FORMAT or index["version"] not in (1, _VERSION):
            raise ValueError(
                f"it has version {index['version']!r} of {index['format']!r}, "
                f"but this tfspecs reads up to version {_VERSION} of {_FORMAT!r}"
            )
        names = [saved["name"] for saved in index["tables"]]
        for name in names:
            if name not in by_name:
                raise ValueError(
                    f"it has the table {name!r}, but the server has only {sorted(by_name)}"
                )
        try:
            read = list((read_version1 if index["version"] == 1 else _read)(archive, index))
        except ValueError as error:
            if "damaged" in str(error):
                raise
            raise ValueError(f"it is cut or damaged ({error})") from None
    filled = [(by_name[name].live, _items(by_name[name], x)) for name, x in zip(names, read)]

    def replace() -> None:
        for live, items in filled:
            live.replace_items(items)

    LOCK.run(replace)


def _read(archive: Archive, index: Nest) -> Iterator[Contents]:
    values = read_values(archive)
    for number, saved in enumerate(index["tables"]):
        prefix = f"table{number}_"
        items = {name: read_array(archive, prefix + name, x) for name, x in ITEM_ARRAYS.items()}
        if len({len(array) for array in items.values()}) > 1:
            raise ValueError(f"the arrays of table {saved['name']!r} differ in length")
        pools = [
            _read_pool(archive, f"{prefix}pool{place}_", pool, values)
            for place, pool in enumerate(saved["pools"])
        ]
        forms = [pool.form for pool in pools]
        layouts = [decode_layout(layout, forms) for layout in saved["layouts"]]
        groups = [
            (layout, np.empty((size, layout.width), np.int64))
            for layout, size in zip(layouts, np.bincount(items["layouts"]))
        ]
        archive.part(prefix + "steps").read_into(slots for _, slots in groups)
        more = read_array(archive, prefix + "more_episodes", np.int64).reshape(-1, 2)
        counts = {name: int(saved[name]) for name in COUNTS}
        contents = Contents(
            items, int(saved["held"]), more, groups, dict(zip(forms, pools)), counts
        )
        contents.check()
        yield contents


def _read_pool(archive: Archive, prefix: str, saved: Nest, values: Array) -> Pool:
    pool = Pool(decode_form(saved), saved["steps"])
    for leaf, column in enumerate(pool.columns):
        name, rows = f"{prefix}leaf{leaf}", column.rows
        if rows.dtype.hasobject:
            rows[...] = values.take(read_array(archive, name, np.int64)).reshape(rows.shape)
        else:
            archive.part(name).read_into([rows])
    return pool


def _items(table: Table, contents: Contents) -> Items:
    items, priorities = table.live.new_items(), contents.items["priorities"]
    if contents.size > items.max_size:
        raise ValueError(
            f"it has more items for {table.name!r} than the max_size, {items.max_size}"
        )
    try:
        for priority in (priorities.min(initial=0), priorities.max(initial=0)):
            items.check_priority(float(priority))
    except ValueError as error:
        raise ValueError(f"table {table.name!r} cannot take an item: {error}") from None
    return items.fill(contents)
