"""Saying that a wait for a rate limiter is not going to end, for either Reverb."""

from __future__ import annotations

import logging
import sys
import time

#: How long a call waits, with no change to its table, before it says so.
PATIENCE_SECONDS = 40.0
#: A wait is noted much more often than this. After a longer gap, a new wait has begun.
_GAP_SECONDS = 5.0
_LIBRARIES = ("tensorflow.", "reverb.", "tfspecs.")

INSERT = (
    "an insert or a flush",
    "Sample from another thread or between the inserts, allow more with a larger error_buffer or"
    " queue, or use rate_limiters.MinSize, which never blocks an insert. flush takes a timeout_ms.",
)
SAMPLE = (
    "a sample",
    "Insert more items first and flush their writer, insert from another thread, or lower"
    " min_size_to_sample. A dataset takes a rate_limiter_timeout_ms.",
)


class Stall:
    """One kind of wait, `INSERT` or `SAMPLE`, for one table. It is logged at most once."""

    def __init__(self, table: str, limiter: str, kind: tuple[str, str]) -> None:
        self._table, self._limiter, self._kind = table, limiter, kind
        self._counts: object = None
        self._callers: set[object] = set()
        self._since = self._last_look = 0.0
        self._is_logged = False

    def note(self, size: int, inserts: int, samples: int, is_in_background: bool) -> None:
        """Is told that a call still waits.

        A dataset reads ahead in the background. That wait counts only while some thread of the
        program stays inside one call of TensorFlow or Reverb.
        """
        if self._is_logged:
            return
        counts, now = (size, inserts, samples), time.monotonic()
        callers: set[object] = _threads_in_libraries() if is_in_background else {"the caller"}
        self._callers &= callers
        if counts != self._counts or not self._callers or now - self._last_look > _GAP_SECONDS:
            self._counts, self._callers, self._since = counts, callers, now
        self._last_look = now
        if self._callers and now - self._since >= PATIENCE_SECONDS:
            self._is_logged = True
            logging.getLogger("tfspecs").warning(
                f"tfspecs: the rate limiter of table {self._table!r} has blocked {self._kind[0]}"
                f" for {PATIENCE_SECONDS:.0f} s, and nobody else has used the table. Its size is"
                f" {size}, with inserts={inserts} and samples={samples} so far, and its limiter is"
                f" {self._limiter}. {self._kind[1]} The call goes on waiting."
            )


def _threads_in_libraries() -> set[object]:
    """Each thread whose last frame is a library's, with its instruction."""
    return {
        (thread, frame.f_code, frame.f_lasti)
        for thread, frame in sys._current_frames().items()
        if (module := frame.f_globals.get("__name__", "")).startswith(_LIBRARIES)
        and not module.startswith((__name__, "tfspecs.agents.local_reverb"))
    }
