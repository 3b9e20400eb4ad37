"""A server: tables that the clients of this process can find by a port number."""

from __future__ import annotations

import operator
import time
from collections.abc import Sequence

from tfspecs._tensorflow import unconverted
from tfspecs.agents.local_reverb._addresses import Service, services, unused_port
from tfspecs.agents.local_reverb._checkpointers import (
    CheckpointerBase,
    DefaultCheckpointer,
    default_checkpointer,
)
from tfspecs.agents.local_reverb._client import Client
from tfspecs.agents.local_reverb._errors import left_out
from tfspecs.agents.local_reverb._table import Table
from tfspecs.agents.local_reverb._waiting import POLL_SECONDS, ctrl_c


@unconverted
class Server:
    """Serves tables to this process, until it is stopped or dropped.

    Args:
        tables: at least one, with different names.
        port: the number in the server's address. By default an unused one.
        checkpointer: where `Client.checkpoint` saves. Its latest checkpoint is loaded now.
    """

    _service: Service | None = None
    _port = 0

    def __init__(
        self,
        tables: Sequence[Table] | None = None,
        port: int | None = None,
        checkpointer: CheckpointerBase | None = None,
    ) -> None:
        tables = list(tables or ())
        if not tables:
            raise ValueError("a server needs at least one table")
        for table in tables:
            if not isinstance(table, Table):
                raise TypeError(f"a server takes tables of the local Reverb, got {table!r}")
        names = [table.name for table in tables]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"several tables have the same name: {', '.join(repeated)}")
        if checkpointer is None:
            checkpointer = default_checkpointer()
        if isinstance(checkpointer, CheckpointerBase):
            checkpointer = checkpointer.internal_checkpointer()
        if not isinstance(checkpointer, DefaultCheckpointer):
            raise left_out(f"support for the checkpointer {type(checkpointer).__name__}")
        self._port = operator.index(port) if port else unused_port()
        if self._port in services:
            raise RuntimeError(f"another server of this process has port {self._port}")
        checkpointer.load_latest(tables)
        for table in tables:
            table.live.is_stopped = False
        self._service = services[self._port] = Service(tables, checkpointer)
        ctrl_c.listen()

    @property
    def port(self) -> int:
        return self._port

    def stop(self) -> None:
        """Frees the port. Calls and datasets that wait for a rate limiter fail."""
        service = self._service
        if service is not None and services.get(self._port) is service:
            for table in service.tables.values():
                table.live.is_stopped = True
            services.pop(self._port, None)
        self._service = None

    def __del__(self) -> None:
        if services:  # While Python shuts down, it may be None.
            self.stop()

    def wait(self) -> None:
        """Returns when another thread has stopped the server. Ctrl-C stops it too."""
        try:
            while self._service is not None:
                time.sleep(POLL_SECONDS)
        finally:
            self.stop()

    def localhost_client(self) -> Client:
        return Client(f"localhost:{self._port}")

    in_process_client = localhost_client

    def __repr__(self) -> str:
        tables = list(self._service.tables) if self._service else "stopped"
        return f"Server(port={self._port}, tables={tables})"
