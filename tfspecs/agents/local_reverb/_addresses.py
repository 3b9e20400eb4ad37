"""Finding a server of this process by its address. A port is only a number: no socket is opened."""

from __future__ import annotations

import functools
import os
import platform
import random
import re
from collections.abc import Sequence

from tfspecs.agents.local_reverb._checkpointers import DefaultCheckpointer
from tfspecs.agents.local_reverb._errors import REAL_REVERB, NoServerError, NoTableError
from tfspecs.agents.local_reverb._table import Table

_LOCAL_HOSTS = {"localhost", "127.0.0.1", "0.0.0.0", "[::1]", "[::]"}
#: What gRPC allows in front of a host.
_SCHEME = re.compile(r"^(dns:///|dns:|ipv4:|ipv6:)")


class Service:
    """A running server. Clients hold this and not the `Server`, which stops when it is dropped."""

    def __init__(self, tables: Sequence[Table], checkpointer: DefaultCheckpointer) -> None:
        self.tables = {table.name: table for table in tables}
        self.checkpointer = checkpointer

    def table(self, name: str) -> Table:
        try:
            return self.tables[name]
        except KeyError:
            known = sorted(self.tables)
            raise NoTableError(f"the server has no table {name!r}; it has {known}") from None


services: dict[int, Service] = {}
if hasattr(os, "register_at_fork"):
    # A child has only copies of the tables, so what it wrote would never reach the parent.
    os.register_at_fork(after_in_child=services.clear)


def unused_port() -> int:
    """It is random, so that a child process is unlikely to have a server at its parent's port."""
    while (port := random.SystemRandom().randrange(15000, 65536)) in services:
        pass
    return port


@functools.lru_cache(maxsize=256)
def port_of(address: str) -> int:
    if not isinstance(address, str):
        raise TypeError(f"a server's address is a string such as 'localhost:8000', got {address!r}")
    host, _, port = _SCHEME.sub("", address).rpartition(":")
    if not port.isdecimal() or host.lower() not in {*_LOCAL_HOSTS, platform.node().lower()}:
        raise no_server(address)
    return int(port)


def service_at(address: str) -> Service:
    service = services.get(port_of(address))
    if service is None:
        raise no_server(address)
    return service


def no_server(address: str) -> NoServerError:
    running = ", ".join(f"localhost:{port}" for port in list(services)) or "none"
    return NoServerError(
        f"{address!r} is not a running server of this process (those are: {running}). The local "
        "Reverb of tfspecs opens no socket, so it reaches no other process, not even a parent. "
        f"For several processes or machines, use {REAL_REVERB}."
    )
