"""A progress bar, which appears only on a terminal."""

from __future__ import annotations

from typing import Any

from tfspecs.cli._log_filter import unfiltered_stderr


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
