"""Saying that a wait for a rate limiter is not going to end."""

from __future__ import annotations

import logging
import sys
import threading
import time

from tfspecs._tensorflow import callbacks
from tfspecs.agents.local_reverb._items import Items
from tfspecs.agents.local_reverb._rate_limiters import RateLimiter

#: How long a call waits, with no change to its table, before it says so.
PATIENCE_SECONDS = 40.0
#: A call that waits looks much more often than this. After a longer gap, a new wait has begun.
_GAP_SECONDS = 5.0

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

    def __init__(self, table: str, limiter: RateLimiter, kind: tuple[str, str]) -> None:
        self._table, self._limiter, self._kind = table, limiter, kind
        self._state: object = None
        self._since = self._last_look = 0.0
        self._is_logged = False

    def note(self, items: Items) -> None:
        """Is told that a call still waits."""
        counts = len(items.numbers), items.inserts, items.samples
        # A dataset reads ahead, and nobody waits for it while the main thread moves on.
        state, now = (counts, callbacks.is_inside() and _main_place()), time.monotonic()
        if state != self._state or now - self._last_look > _GAP_SECONDS:
            self._state, self._since = state, now
        self._last_look = now
        if now - self._since >= PATIENCE_SECONDS and not self._is_logged:
            self._is_logged = True
            logging.getLogger("tfspecs").warning(
                "tfspecs: the rate limiter of table %r has blocked %s for %.0f s, and nobody else"
                " has used the table. It has %d items, after %d inserts and %d samples, and its"
                " limiter is %s: %r. %s The call goes on waiting.",
                *(self._table, self._kind[0], PATIENCE_SECONDS, *counts),
                *(type(self._limiter).__name__, self._limiter, self._kind[1]),
            )


def _main_place() -> object:
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    return frame and (frame.f_code, frame.f_lasti)
