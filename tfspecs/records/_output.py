"""Getting each record into its file once and soon, under threads, signals and forks.

A signal handler may add, flush or close between any two instructions of another call, which may
then go on. So a state is never changed. Each call offers a successor to the state that it started
from, the first offer counts, and a call that was too late starts again.
"""

from __future__ import annotations

import _thread
import contextlib
import functools
import os
import pathlib
import sys
import time
import weakref
from collections.abc import Callable
from typing import IO, Any, NamedTuple

from tfspecs._storage.locks import Lock
from tfspecs.records._file_end import FileEnd
from tfspecs.records._opening import close_locked

#: Records wait in memory until they have this many bytes, or for this long.
_BUFFER_BYTES, _BUFFER_SECONDS = 2**18, 0.5


class _State(NamedTuple):
    end: FileEnd
    waiting: Any  # None, or a pair: the newest record that `end` lacks, and those before it.
    size: int  # The bytes of the records that the file lacks.
    is_closed: bool
    successors: list[_State]


#: `_State._make`, without its call of Python code.
_new_state = functools.partial(tuple.__new__, _State)


class Output:
    """A locked file that is whole after each write to it.

    Args:
        on_close: gets the number of records, once they are on the disk.
    """

    def __init__(
        self, file: IO[bytes], path: pathlib.Path, end: FileEnd, on_close: Callable[[int], None]
    ) -> None:
        self._file, self._path, self._on_close = file, path, on_close
        self._state = _State(end, None, 0, False, [])
        self._lock, self._process = Lock(), os.getpid()
        self._being_written = memoryview(b"")
        self._flush_time, self._has_failed = 0.0, False
        self._flushes_each = False
        self._at_worker_exit: Any = None
        _outputs[id(self)] = self
        if (processes := sys.modules.get("multiprocessing")) and processes.parent_process():
            from multiprocessing import util

            # A worker does not run `atexit`, and a daemon, as in a pool, is ended with SIGTERM.
            self._at_worker_exit = util.Finalize(None, self.close, exitpriority=0)
            self._flushes_each = processes.current_process().daemon

    def add(self, record: bytes) -> None:
        """After an OSError, the record was not added."""
        with self._lock:
            while True:
                end, waiting, size, is_closed, successors = self._state
                if successors or is_closed or os.getpid() != self._process:
                    end, waiting, size, _, successors = self._open_state()
                if size >= _BUFFER_BYTES or self._has_failed:
                    self._flush()
                    continue
                new = _new_state((end, (record, waiting), size + len(record), False, []))
                successors.append(new)
                if successors[0] is new:
                    self._state = new
                    break
            if self._flushes_each:
                self._try_flush()
            elif (now := time.monotonic()) >= self._flush_time:
                try:  # `threading.Thread` takes locks that the interrupted code may hold.
                    _thread.start_new_thread(self._flush_later, ())
                    self._flush_time = now + _BUFFER_SECONDS
                except RuntimeError:  # Python is exiting, or has no thread to give.
                    self._try_flush()

    def flush(self) -> None:
        with self._lock:
            self._open_state()
            self._flush()

    def close(self) -> None:
        """After an OSError it takes no more records, and another call writes those that it has."""
        if os.getpid() != self._process:
            return
        with self._lock:
            while not (state := self._current()).is_closed:
                state.successors.append(state._replace(is_closed=True, successors=[]))
            try:
                self._flush()
                os.fsync(self._file.fileno())
                own = os.fstat(self._file.fileno())
                if self._path.exists() and os.path.samestat(own, self._path.stat()):
                    self._on_close(self._current().end.records)
                close_locked(self._file)
            except (OSError, ValueError):
                if not self._file.closed:  # If it is, another call has done all this.
                    raise
            if self._at_worker_exit is not None:
                self._at_worker_exit.cancel()

    def _current(self) -> _State:
        state = self._state
        while state.successors:
            state = state.successors[0]
        self._state = state
        return state

    def _open_state(self) -> _State:
        if os.getpid() != self._process:
            raise RuntimeError(
                f"{self._path}: another process opened this writer: give each process its own"
                " writer and file"
            )
        if (state := self._current()).is_closed:
            raise ValueError(f"{self._path}: the writer is closed")
        return state

    def _flush_later(self) -> None:
        time.sleep(_BUFFER_SECONDS)
        with self._lock:
            self._try_flush()

    def _try_flush(self) -> None:
        """If it fails, the next call tries again and raises the error."""
        try:
            self._flush()
        except OSError:
            self._has_failed = True

    def _flush(self) -> None:
        while (state := self._current()).waiting or state.end.unwritten:
            if state.waiting:
                end = state.end.with_records(_in_order(state.waiting))
                state.successors.append(state._replace(end=end, waiting=None, successors=[]))
                continue
            try:
                is_written = self._write(state, state.end.unwritten + state.end.ending)
            except OSError as error:
                if self._write(state, state.end.old_ending) and not state.successors:
                    self._file.truncate(state.end.position + len(state.end.old_ending))
                raise OSError(error.errno, error.strerror, str(self._path)) from None
            if is_written:
                end = state.end.written()
                state.successors.append(state._replace(end=end, size=0, successors=[]))
        self._has_failed = False

    def _write(self, state: _State, data: bytes) -> bool:
        """False if another call came between. Its bytes are not written over."""
        done = 0
        while done < len(data):
            self._being_written.release()  # The call that this one interrupted can't write now.
            self._being_written = view = memoryview(data)[done:]
            if state.successors:
                return False
            try:
                self._file.seek(state.end.position + done)
                done += self._file.write(view)
            except ValueError:
                if self._being_written is view:
                    raise
                return False
        return True


def _in_order(waiting: Any) -> list[bytes]:
    records = []
    while waiting:
        record, waiting = waiting
        records.append(record)
    return records[::-1]


#: By `id`. Its `valuerefs` can be read while another thread adds to it.
_outputs: weakref.WeakValueDictionary[int, Output] = weakref.WeakValueDictionary()


def _all_outputs() -> list[Output]:
    return [output for reference in _outputs.valuerefs() if (output := reference())]


def finish_closing(path: pathlib.Path) -> None:
    """Repeats a `close` of this file that failed, so that its records precede any new ones."""
    for output in _all_outputs():
        if output._path == path and output._current().is_closed:
            output.close()


def _close_inherited_files() -> None:
    """A child that kept a file open would keep its lock after the writer has been killed."""
    for output in _all_outputs():
        with contextlib.suppress(OSError):
            output._file.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited_files)
