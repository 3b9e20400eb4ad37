"""Reading TFRecord files to their ends, for `tfspecs show` and `tfspecs check`."""

from __future__ import annotations

import dataclasses
import itertools
import os
import pathlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tfspecs._tensorflow import require_tensorflow, tf
from tfspecs._types import Nest
from tfspecs.checks import Fault, Report, explain
from tfspecs.checks._stored_leaves import stored_leaves
from tfspecs.cli._terminal import progress_bar
from tfspecs.formats._files import read_specs
from tfspecs.formats._record_specs import SPEC_SUFFIX
from tfspecs.formats._tfrecord import read_records
from tfspecs.nest import get_in
from tfspecs.nest._records import record_class
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.records._dataset import dataset_of
from tfspecs.records._foreign import features_in
from tfspecs.records._shards import (
    Shard,
    find_files,
    open_shard,
    require_all_records,
    unclosed_message,
)
from tfspecs.specs._algebra import fixed_bytes, without_datasets
from tfspecs.specs._any_spec import bounds_of
from tfspecs.specs._describe import describe

_BATCH_BYTES, _MOST_IN_A_BATCH = 2**22, 1024
#: The bar for bytes moves on after this many records.
_STRIDE = 64
_EXTRA = "the spec has no such key: add it there, or ignore it with --allow-extra"


class Files(NamedTuple):
    """Files whose every record is whole, and the number of records in each."""

    shards: list[Shard]
    counts: list[int]

    def __str__(self) -> str:
        total, files = sum(self.counts), len(self.counts)
        counts = f"{total:,} record{'s' * (total != 1)} in {files:,} file{'s' * (files != 1)}"
        return "\n".join(filter(None, [counts, unclosed_message(self.shards)]))

    def as_data(self) -> dict[str, object]:
        files = [
            {"path": shard.path, "records": count, "compression": "GZIP" * shard.is_compressed}
            for shard, count in zip(self.shards, self.counts)
        ]
        unclosed = [shard.path for shard in self.shards if shard.is_unclosed]
        return {"records": sum(self.counts), "files": files, "not_closed": unclosed}


def _load(spec_file: pathlib.Path) -> Nest:
    return read_specs(spec_file, record_class, "arrays where possible")


def read_through(names: Sequence[str]) -> Files:
    """Verifies every checksum. A ValueError names the first record that is not whole."""
    shards = [open_shard(file, _load) for file in find_files(names)]
    counts = []
    with progress_bar("reading", sum(os.path.getsize(s.path) for s in shards), "B") as bar:
        for shard in shards:
            count = position = 0
            with open(shard.path, "rb") as file:
                for count, _ in enumerate(read_records(file, shard.path), 1):
                    if count % _STRIDE == 1:
                        bar.update(file.tell() - position)
                        position = file.tell()
                bar.update(file.tell() - position)
            require_all_records(shard, count)
            counts.append(count)
    return Files(shards, counts)


def own_specs(files: Files, select: str | None) -> Nest:
    """The specs beside the first file."""
    path, specs = files.shards[0].path, files.shards[0].specs
    if specs is None:
        raise ValueError(f"{path}: it holds data and no spec, and {path}{SPEC_SUFFIX} is missing")
    return specs if select is None else get_in(specs, select)


def with_other_specs(files: Files) -> list[str]:
    """The files that lack a spec, or whose leaves or bounds differ from those of the first."""
    leaves = [None if shard.specs is None else _leaves(shard.specs) for shard in files.shards]
    return [shard.path for shard, own in zip(files.shards, leaves) if own != leaves[0]]


def _leaves(specs: Nest) -> dict[object, object]:
    specs = without_datasets(specs)
    return {
        leaf: [bound.tolist() for bound in bounds_of(spec) or ()]
        for leaf, spec in zip(stored_leaves(specs), flatten_with_structure(specs)[1])
    }


def explain_files(
    files: Files,
    specs: Nest,
    outer_rank: int | None,
    *,
    select: str | None,
    allow_extra: bool,
    bounds: bool,
) -> Report:
    """For each leaf and kind of fault, the first record that has it.

    `select` names the part of each record that `specs` describes.
    """
    require_tensorflow("tfspecs check, for TFRecord files,")
    faults: dict[object, Fault] = {}

    def faults_of(values: Nest, rank: int | None) -> list[Fault]:
        part = values if select is None else get_in(values, select)
        return explain(part, specs, rank, allow_extra_fields=allow_extra, bounds=bounds).faults

    def keep(found: list[Fault], where: str) -> None:
        for fault in found:
            hint = _EXTRA if "prune_extra_keys" in fault.hint else fault.hint
            faults.setdefault(_key(fault), dataclasses.replace(fault, hint=f"{where}: {hint}"))

    with progress_bar("checking", sum(files.counts), " records") as bar:
        for shard, count in zip(files.shards, files.counts):
            stored = specs if shard.specs is None else without_datasets(shard.specs)
            keep(faults_of(stored, outer_rank or 0), shard.path)
            try:
                parts = _faulty_records(shard, stored, faults_of, outer_rank or 0, faults, bar)
                for index, found in parts if count else ():
                    keep(found, f"record {index} of {shard.path}")
            except (tf.errors.OpError, UnicodeDecodeError) as error:
                raise _named(str(error), shard.path) from None
    return Report(list(faults.values()), len(flatten_with_structure(specs)[1]))


def _key(fault: Fault) -> object:
    return fault.path, fault.kind


def _faulty_records(
    shard: Shard,
    stored: Nest,
    faults_of: Callable[[Nest, int], list[Fault]],
    rank: int,
    known: dict[object, Fault],
    bar: Nest,
) -> Iterator[tuple[int, list[Fault]]]:
    """Records are explained in batches, and singly only in a batch that has a new fault."""
    structure, leaves = flatten_with_structure(stored)
    sizes = [fixed_bytes(describe(leaf)) for leaf in leaves]
    items = dataset_of([shard], stored)
    if None in sizes:
        for index, item in enumerate(items):
            yield index, faults_of(structure.pack(flatten_with_structure(item)[1]), rank)
            bar.update()
        return
    size = max(1, min(_MOST_IN_A_BATCH, _BATCH_BYTES // (sum(filter(None, sizes)) + 1)))
    for start, batch in zip(itertools.count(0, size), items.batch(size)):
        arrays = [leaf.numpy() for leaf in flatten_with_structure(batch)[1]]
        new = {_key(fault) for fault in faults_of(structure.pack(arrays), rank + 1)}
        for index in range(len(arrays[0])):
            if new <= known.keys():
                break
            yield start + index, faults_of(structure.pack([row[index] for row in arrays]), rank)
        bar.update(len(arrays[0]))


def _named(message: str, path: str) -> ValueError:
    """The line of TensorFlow's message that names the record. Without one, the file is searched."""
    if found := re.search(rf"{re.escape(path)}: record .*", message):
        return ValueError(found[0].removesuffix("]"))
    with open(path, "rb") as file:
        for index, record in enumerate(read_records(file, path)):
            features_in(record, path, index)
    return ValueError(f"{path}: {message}")
