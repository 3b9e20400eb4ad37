"""The file of a checkpoint: a zip of JSON and raw arrays. docs/formats.md has the format."""

from __future__ import annotations

import itertools
import json
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np

from tfspecs._types import Array, Nest
from tfspecs.agents.local_reverb._items import Item, Items
from tfspecs.agents.local_reverb._layouts import ItemColumn, Layout, Piece, layout_for
from tfspecs.agents.local_reverb._pools import Leaf, Pool, pool_for, to_array
from tfspecs.agents.local_reverb._table import Table
from tfspecs.agents.local_reverb._waiting import LOCK

_FORMAT, _VERSION = "tfspecs local reverb", 1
_INDEX = "index.json"
_COUNTS = ("inserts", "samples", "deleted_episodes", "unique_samples")
_CHUNK_BYTES = 2**20


class _RefusedError(Exception):
    """The file is intact, but is not for this server."""


def _lines(archive: zipfile.ZipFile, name: str, values: Iterable[object]) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        for value in values:
            member.write(json.dumps(value).encode() + b"\n")


def write_tables(stream: IO[bytes], tables: Sequence[Table]) -> None:
    #: For each pool, the number in the file of each slot that is in use.
    steps: dict[Pool, dict[int, int]] = {}
    layouts: dict[Layout, int] = {}

    def line(item: Item) -> object:
        numbers = []
        for pool, start, stop in item.layout.spans:
            known = steps.setdefault(pool, {})
            numbers += [known.setdefault(slot, len(known)) for slot in item.slots[start:stop]]
        layout = layouts.setdefault(item.layout, len(layouts))
        return [item.key, item.priority, layout, numbers, item.episodes, item.times_sampled]

    with LOCK, zipfile.ZipFile(stream, "w") as archive:
        for index, table in enumerate(tables):
            _lines(archive, f"table{index}.jsonl", map(line, table.live.items.listed()))
        for index, (pool, slots) in enumerate(steps.items()):
            _write_steps(archive, index, pool, np.fromiter(slots, np.int64))
        pools = {pool: index for index, pool in enumerate(steps)}
        contents = {
            "format": _FORMAT,
            "version": _VERSION,
            "tables": [
                {"name": table.name, **{name: getattr(table.live.items, name) for name in _COUNTS}}
                for table in tables
            ],
            "pools": [
                {"steps": len(slots), "leaves": [[x.dtype.name, x.shape] for x in pool.leaves]}
                for pool, slots in steps.items()
            ],
            "layouts": [
                [
                    {"squeezed": squeezed, "pieces": [[pools[p.pool], *p[1:]] for p in pieces]}
                    for pieces, squeezed in layout.columns
                ]
                for layout in layouts
            ],
        }
        _lines(archive, _INDEX, [contents])


def _write_steps(archive: zipfile.ZipFile, index: int, pool: Pool, slots: Array) -> None:
    at_once = max(1, _CHUNK_BYTES // pool.step_bytes)
    for number, (leaf, column) in enumerate(zip(pool.leaves, pool.columns)):
        name = f"pool{index}_leaf{number}"
        chunks = (column.read(slots[i : i + at_once]) for i in range(0, len(slots), at_once))
        if leaf.dtype.hasobject:
            _lines(archive, name, (x.decode("latin-1") for chunk in chunks for x in chunk.flat))
            continue
        with archive.open(name, "w", force_zip64=True) as member:
            for chunk in chunks:
                member.write(chunk.tobytes())


def read_tables(stream: IO[bytes], tables: Sequence[Table]) -> None:
    """Fills the tables that the file has. Any fault is a ValueError, and changes no table."""
    loaded: list[tuple[Pool, list[int]]] = []
    with LOCK:
        try:
            with zipfile.ZipFile(stream) as archive:
                filled = _read(archive, {table.name: table for table in tables}, loaded)
        except _RefusedError as error:
            raise ValueError(str(error)) from None
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            LookupError,
            OSError,
            OverflowError,
            RuntimeError,
            TypeError,
            ValueError,
        ) as error:
            raise ValueError(f"it is cut or damaged ({error!r})") from None
        finally:
            for pool, slots in loaded:
                pool.release(slots)
        for table, items in filled:
            table.live.items = items


def _read(
    archive: zipfile.ZipFile, tables: dict[str, Table], loaded: list[tuple[Pool, list[int]]]
) -> list[tuple[Table, Items]]:
    contents = json.loads(archive.read(_INDEX))
    if (contents["format"], contents["version"]) != (_FORMAT, _VERSION):
        raise _RefusedError(
            f"it has version {contents['version']!r} of {contents['format']!r}, "
            f"but this tfspecs reads version {_VERSION} of {_FORMAT!r}"
        )
    for saved in contents["tables"]:
        if saved["name"] not in tables:
            raise _RefusedError(
                f"it has the table {saved['name']!r}, but the server has only {sorted(tables)}"
            )
    for index, saved in enumerate(contents["pools"]):
        leaves = tuple(Leaf(np.dtype(name), tuple(shape)) for name, shape in saved["leaves"])
        columns = [
            _read_leaf(archive, f"pool{index}_leaf{number}", leaf, saved["steps"])
            for number, leaf in enumerate(leaves)
        ]
        pool, slots = pool_for(leaves), list[int]()
        loaded.append((pool, slots))
        for step in itertools.zip_longest(*columns):  # It reads each member to its checksum.
            slots.append(pool.add(step))
    layouts = [_layout(saved, [pool for pool, _ in loaded]) for saved in contents["layouts"]]
    filled = []
    for index, saved in enumerate(contents["tables"]):
        table = tables[saved["name"]]
        with archive.open(f"table{index}.jsonl") as member:
            items = _read_items(member, table, layouts, dict(loaded))
        for name in _COUNTS:
            setattr(items, name, int(saved[name]))
        filled.append((table, items))
    return filled


def _read_leaf(archive: zipfile.ZipFile, name: str, leaf: Leaf, steps: int) -> Iterator[Array]:
    size = math.prod(leaf.shape)
    with archive.open(name) as member:
        for _ in range(steps):
            if leaf.dtype.hasobject:
                texts = [str.encode(json.loads(member.readline()), "latin-1") for _ in range(size)]
                yield np.array(texts, object).reshape(leaf.shape)
            else:
                data = member.read(size * leaf.dtype.itemsize)
                yield to_array(np.frombuffer(data, leaf.dtype).reshape(leaf.shape))
        if member.read(1):
            raise EOFError(f"{name} is too long")


def _layout(saved: Nest, pools: list[Pool]) -> Layout:
    layout = layout_for(
        tuple(
            ItemColumn(tuple(Piece(pools[p], *rest) for p, *rest in x["pieces"]), x["squeezed"])
            for x in saved
        )
    )
    if [span[1] for span in layout.spans] != [0, *(span[2] for span in layout.spans[:-1])]:
        raise ValueError("the pieces of a layout do not join up")
    return layout


def _read_items(
    lines: Iterable[bytes], table: Table, layouts: list[Layout], steps: dict[Pool, list[int]]
) -> Items:
    items = table.live.new_items()
    for count, line in enumerate(lines):
        key, priority, index, numbers, episodes, times_sampled = json.loads(line)
        layout = layouts[index]
        if key in items.numbers or len(numbers) != layout.width:
            raise ValueError(f"item {key} of table {table.name!r} is repeated or incomplete")
        try:
            items.check_priority(priority)
        except ValueError as error:
            raise _RefusedError(f"table {table.name!r} cannot take an item: {error}") from None
        slots = [steps[pool][n] for pool, start, stop in layout.spans for n in numbers[start:stop]]
        layout.retain(slots)
        items.add(Item(key, priority, layout, slots, tuple(episodes), times_sampled))
        if len(items.numbers) <= count:
            raise _RefusedError(f"it has more items for {table.name!r} than the max_size, {count}")
    return items
