"""`tfspecs run --profile`: where the time went, what was traced, and which patches took effect."""

from __future__ import annotations

import atexit
import collections
import linecache
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from types import FrameType

from tfspecs.agents._patching import declared
from tfspecs.agents.corrections._notices import reached
from tfspecs.agents.fast_paths.tracing._origins import Origin, origin_of
from tfspecs.agents.fast_paths.tracing._tally import Tally, tallies
from tfspecs.agents.repairs.old_names._lookup import used

_SECONDS_BETWEEN_SAMPLES = 0.005
_LINES_SHOWN = 12


def start() -> None:
    """Samples the main thread from now on, and prints the report when the process exits."""
    seconds: collections.defaultdict[tuple[str, int], float] = collections.defaultdict(float)
    main, process, stop = threading.get_ident(), os.getpid(), threading.Event()

    def sample() -> None:
        last = time.perf_counter()
        while not stop.wait(_SECONDS_BETWEEN_SAMPLES):
            line, now = _programs_line(sys._current_frames().get(main)), time.perf_counter()
            seconds[line] += now - last
            last = now

    def report() -> None:
        if os.getpid() == process:
            stop.set()
            sampler.join()
            print(*_report(seconds), sep="\n", file=sys.stderr)

    # Otherwise a sample waits for the next op, which then gets the time of the Python before it.
    sys.setswitchinterval(0.0001)
    sampler = threading.Thread(target=sample, name="tfspecs profile", daemon=True)
    sampler.start()
    atexit.register(report)


def _programs_line(frame: FrameType | None) -> tuple[str, int]:
    """The innermost line that is the program's own, and not an installed package's."""
    while frame is not None:
        module, file = frame.f_globals.get("__name__"), frame.f_code.co_filename
        is_own = origin_of(module) is Origin.PROGRAM and "-packages" not in file and file[0] != "<"
        if is_own or (module == "__main__" and frame.f_back is not None):
            return file, frame.f_lineno or 0
        frame = frame.f_back
    return "", 0


def _report(seconds: dict[tuple[str, int], float]) -> Iterator[str]:
    total = sum(seconds.values())
    yield f"\ntfspecs profile: {total:.1f} s"
    lines = sorted(seconds.items(), key=lambda item: -item[1])[:_LINES_SHOWN]
    yield from _section(
        "Time, by the program's line",
        ((f"{spent:.2f} s", f"{spent / total:.0%}", *_describe(*line)) for line, spent in lines),
    )
    yield from _section(
        "Calls that the program made eagerly",
        (
            (name, f"{one.traced_calls} traced", f"{one.eager_calls} eager", _why(one))
            for name, one in tallies.items()
            if one.traced_calls or one.eager_calls or one.reason
        ),
    )
    applied = [
        patch
        for patch in declared("repairs")
        if patch.is_active and any(change.module in sys.modules for change in patch.changes)
    ]
    yield from _section("Repairs", ((patch.name, patch.reason) for patch in applied))
    yield from _section("Old names", used.items())
    yield from _section("Corrections", ((patch.name, patch.reason) for patch in reached.values()))


def _describe(file: str, number: int) -> tuple[str, str]:
    if not file:
        return "", "starting and exiting"
    return f"{os.path.basename(file)}:{number}", linecache.getline(file, number).strip()[:70]


def _why(tally: Tally) -> str:
    if tally.reason:
        return f"not traced: {tally.reason}"
    return "" if tally.traces else "not traced: too few calls had the same shapes"


def _section(title: str, rows: Iterable[tuple[str, ...]]) -> Iterator[str]:
    table = list(rows)
    yield f"{title}:" if table else f"{title}: none"
    widths = [max(map(len, column)) for column in zip(*table)]
    for row in table:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
