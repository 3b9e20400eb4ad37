"""Colour and progress bars, which appear only on a terminal."""

from __future__ import annotations

import os
import sys
from typing import Any

from tfspecs.cli._log_filter import unfiltered_stderr

BOLD, RED, GREEN, YELLOW = 1, 31, 32, 33


def progress_bar(label: str, total: int, unit: str) -> Any:
    from tqdm import tqdm  # Imported late, since most commands show no bar.

    stream = unfiltered_stderr()
    is_hidden = stream is None or not stream.isatty()
    return tqdm(
        desc=label,
        total=total,
        unit=unit,
        unit_scale=True,
        file=stream,
        disable=is_hidden,
        leave=False,
    )


def paint(text: str, colour: int) -> str:
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{colour}m{text}\x1b[0m" if text and is_wanted and sys.stdout.isatty() else text
