"""Where a server's checkpoints are: one directory for each, named by its time."""

from __future__ import annotations

import contextlib
import datetime
import os
import pathlib
import re
import tempfile
from collections.abc import Sequence

from tfspecs._storage.files import replacing
from tfspecs._tensorflow import unconverted
from tfspecs.agents.local_reverb._checkpoint_file import read_tables, write_tables
from tfspecs.agents.local_reverb._errors import REAL_REVERB, left_out
from tfspecs.agents.local_reverb._table import Table
from tfspecs.agents.local_reverb._waiting import LOCK

_FILE = "local_reverb.zip"
#: The real Reverb puts this file into a checkpoint when it is complete.
_REAL_MARK = "DONE"
_OWN_NAME = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\.\d{6}Z", re.ASCII)
_DATED = re.compile(r"\d{4}-\d\d-\d\dT")


class CheckpointerBase:
    """The base of checkpointers."""

    def internal_checkpointer(self) -> DefaultCheckpointer:
        """The one that does the work. A subclass gives that of a `DefaultCheckpointer`."""
        raise left_out(f"support for the checkpointer {type(self).__name__}")


@unconverted
class DefaultCheckpointer(CheckpointerBase):
    """Keeps the latest checkpoint under `path`.

    While there is none, a server starts from the checkpoint `fallback_checkpoint_path`.
    """

    def __init__(
        self, path: str, group: str = "", fallback_checkpoint_path: str | None = None
    ) -> None:
        if group:
            raise left_out("`group` for checkpoints")
        for place in (path, fallback_checkpoint_path):
            if place is not None and "://" in os.fspath(place):
                raise left_out(f"checkpoints outside the local file system, such as {place}")
        self.path, self.group = path, group
        self.fallback_checkpoint_path = fallback_checkpoint_path

    def internal_checkpointer(self) -> DefaultCheckpointer:
        return self

    def _checkpoints(self) -> list[pathlib.Path]:
        """The complete ones of either format, oldest first. Those that a user named come first."""
        root = pathlib.Path(self.path)
        found = filter(_is_checkpoint, root.iterdir()) if root.exists() else ()
        return sorted(found, key=lambda place: (bool(_DATED.match(place.name)), place.name))

    def save(self, tables: Sequence[Table]) -> str:
        return LOCK.run(self._save, tables)

    def _save(self, tables: Sequence[Table]) -> str:
        root = pathlib.Path(self.path)
        names = sorted(filter(_OWN_NAME.fullmatch, os.listdir(root) if root.exists() else ()))
        time = datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None)
        if names:  # A clock can be coarse, or be set back.
            day, _, clock = names[-1][:-1].partition("T")
            latest = datetime.datetime.fromisoformat(f"{day}T{clock.replace('-', ':')}")
            time = max(time, latest + datetime.timedelta(microseconds=1))
        # `strftime` imports a module, which a finalizer cannot do while Python shuts down.
        directory = root / f"{time.isoformat(timespec='microseconds').replace(':', '-')}Z"
        with replacing(directory / _FILE, drafts=root) as stream:
            write_tables(stream, tables)
        for name in names:
            # On Windows a reader may have it open. Or the user has put other files there.
            with contextlib.suppress(OSError):
                (root / name / _FILE).unlink(missing_ok=True)
                (root / name).rmdir()
        return str(directory)

    def load_latest(self, tables: Sequence[Table]) -> None:
        found = self._checkpoints()
        if not found and self.fallback_checkpoint_path:
            found = list(filter(_is_checkpoint, [pathlib.Path(self.fallback_checkpoint_path)]))
        if not found:
            return
        file = found[-1] / _FILE
        if not file.exists():
            raise ValueError(
                f"{found[-1]} is a checkpoint of the real Reverb, which has another format. "
                f"Give the checkpointer another directory, or use {REAL_REVERB}."
            )
        with file.open("rb") as stream:
            try:
                read_tables(stream, tables)
            except ValueError as error:
                raise ValueError(f"cannot load {file}: {error}") from None


def _is_checkpoint(directory: pathlib.Path) -> bool:
    return (directory / _FILE).exists() or (directory / _REAL_MARK).exists()


class TempDirCheckpointer(DefaultCheckpointer):
    """Saves in a new temporary directory, which is made only when it is needed."""

    def __init__(self) -> None:
        super().__init__(os.path.join(tempfile.gettempdir(), f"reverb-{os.urandom(12).hex()}"))

    def save(self, tables: Sequence[Table]) -> str:
        os.makedirs(self.path, mode=0o700, exist_ok=True)
        return super().save(tables)


def default_checkpointer(group: str | None = None) -> DefaultCheckpointer:
    """The checkpointer of a server that is given none."""
    return TempDirCheckpointer()
