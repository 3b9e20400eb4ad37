"""The client for Python code. It finds its server anew at each call."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import NoReturn, cast

import numpy as np
import tree

from tfspecs._tensorflow import unconverted
from tfspecs._types import Array, Nest
from tfspecs.agents.local_reverb._addresses import no_server, port_of, service_at, services
from tfspecs.agents.local_reverb._errors import DeadlineExceededError, NoTableError, left_out
from tfspecs.agents.local_reverb._info import ReplaySample, SampleInfo, TableInfo
from tfspecs.agents.local_reverb._items import Samples
from tfspecs.agents.local_reverb._layouts import Layout
from tfspecs.agents.local_reverb._table import LiveTable
from tfspecs.agents.local_reverb._trajectory_writer import TrajectoryWriter, require_positive
from tfspecs.agents.local_reverb._waiting import POLL_SECONDS
from tfspecs.agents.local_reverb._writer import Writer


@unconverted
class Client:
    """Writes to, and samples from, the server of this process that has this address."""

    def __init__(self, server_address: str) -> None:
        port_of(server_address)  # The server may start later, but not on another machine.
        self._server_address = server_address

    @property
    def server_address(self) -> str:
        return self._server_address

    def __repr__(self) -> str:
        return f"Client({self._server_address!r})"

    def _table(self, name: str) -> LiveTable:
        return service_at(self._server_address).table(name).live

    def insert(self, data: Nest, priorities: Mapping[str, float]) -> None:
        """Makes an item of one step in each of these tables, and waits until all are in."""
        if not priorities:
            raise ValueError("priorities must name at least one table")
        with self.writer(1) as writer:
            writer.append(data)
            for table, priority in priorities.items():
                writer.create_item(table, 1, priority)

    def writer(
        self,
        max_sequence_length: int,
        delta_encoded: bool = False,
        chunk_length: int | None = None,
        max_in_flight_items: int | None = 25,
    ) -> Writer:
        """A writer of whole steps. `delta_encoded` and `chunk_length` have no effect."""
        require_positive("max_sequence_length", max_sequence_length)
        if chunk_length is not None and not 1 <= chunk_length <= max_sequence_length:
            raise ValueError(
                f"chunk_length must be from 1 to {max_sequence_length}, got {chunk_length}"
            )
        in_flight = 2**62 if max_in_flight_items is None else max_in_flight_items
        require_positive("max_in_flight_items", in_flight)
        return Writer(self._server_address, max_sequence_length, in_flight)

    def trajectory_writer(
        self, num_keep_alive_refs: int, *, validate_items: bool = True
    ) -> TrajectoryWriter:
        """A writer that keeps this many steps. `validate_items` checks tables' signatures."""
        writer = TrajectoryWriter(self._server_address, num_keep_alive_refs, validate_items)
        if validate_items:
            service_at(self._server_address)
        return writer

    def structured_writer(self, configs: object) -> NoReturn:
        raise left_out("Client.structured_writer")

    def sample(
        self,
        table: str,
        num_samples: int = 1,
        *,
        emit_timesteps: bool = True,
        unpack_as_table_signature: bool = False,
    ) -> Iterator[ReplaySample | list[ReplaySample]]:
        """Yields items, each as a list of its time steps if `emit_timesteps`.

        The data is a flat list of arrays, or has the structure of the table's signature.
        """
        require_positive("num_samples", num_samples)
        signature = None
        if unpack_as_table_signature:
            try:
                signature = service_at(self._server_address).table(table).info.signature
            except NoTableError as error:
                raise ValueError(str(error)) from None

        def packed(columns: list[Array]) -> Nest:
            return columns if signature is None else tree.unflatten_as(signature, columns)

        for _ in range(num_samples):
            samples = cast(Samples, self._table(table).sample(1))
            info = SampleInfo._make(field.item() for field in samples.info)
            columns = [column[0, ...] for column in samples.columns]
            if not emit_timesteps:
                yield ReplaySample(info, packed(columns))
                continue
            lengths = {len(column) for column in columns}
            if len(lengths) > 1:
                raise ValueError(
                    f"the item's columns have the lengths {sorted(lengths)}, so it cannot be "
                    "split into time steps. Pass emit_timesteps=False."
                )
            yield [
                ReplaySample(info, packed([column[step, ...] for column in columns]))
                for step in range(lengths.pop())
            ]

    def mutate_priorities(
        self,
        table: str,
        updates: Mapping[int, float] | None = None,
        deletes: Iterable[int] | None = None,
    ) -> None:
        """Sets priorities and deletes items, by key. Keys that are gone are ignored."""
        self._table(table).mutate((updates or {}).items(), () if deletes is None else deletes)

    def reset(self, table: str) -> None:
        """Empties a table, and sets its rate limiter's counts to 0."""
        self._table(table).reset()

    def server_info(self, timeout: float | None = None) -> dict[str, TableInfo]:
        """Each table's info. With a `timeout`, it waits that many seconds for the server."""
        deadline = time.monotonic() + (timeout or 0)
        while timeout and port_of(self._server_address) not in services:
            if time.monotonic() > deadline:
                raise DeadlineExceededError(f"after {timeout} s, {no_server(self._server_address)}")
            time.sleep(POLL_SECONDS)
        return {name: table.info for name, table in service_at(self._server_address).tables.items()}

    def checkpoint(self) -> str:
        """Saves all tables through the server's checkpointer, and gives the directory."""
        service = service_at(self._server_address)
        return service.checkpointer.save(list(service.tables.values()))


def sample_batch(address: str, table: str, batch_size: int) -> ReplaySample:
    """`batch_size` items as a flat list of stacked arrays, with stacked info. It waits for them."""
    require_positive("batch_size", batch_size)
    live = service_at(address).table(table).live
    parts: list[Samples] = []

    def require_same_leaves(layout: Layout) -> None:
        if parts and layout.leaves != parts[0].layout.leaves:
            first, other = (", ".join(map(str, x.leaves)) for x in (parts[0].layout, layout))
            raise ValueError(f"items of table {table!r} cannot be stacked: {first} and {other}")

    while batch_size:
        parts.append(cast(Samples, live.sample(batch_size, check=require_same_leaves)))
        batch_size -= len(parts[-1].info.key)
    if len(parts) == 1:
        return ReplaySample(parts[0].info, parts[0].columns)
    info = SampleInfo._make(map(np.concatenate, zip(*(part.info for part in parts))))
    return ReplaySample(info, list(map(np.concatenate, zip(*(part.columns for part in parts)))))
