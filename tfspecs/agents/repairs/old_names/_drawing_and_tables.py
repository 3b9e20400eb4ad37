"""Methods that Pillow, Matplotlib and pandas have removed, written with what exists today.

Environments render with the first two, and programs keep their results in the third.
"""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np


def getsize(
    self: Any,
    text: str,
    direction: str | None = None,
    features: list[str] | None = None,
    language: str | None = None,
    stroke_width: int = 0,
) -> tuple[int, int]:
    """The height is counted from the top of the line, and not from the top of the letters."""
    left, _, right, bottom = self.getbbox(text, "L", direction, features, language, stroke_width)
    return right - left, bottom + (stroke_width if hasattr(self, "getmetrics") else 0)


def textsize(
    self: Any, text: str, font: object = None, spacing: int = 4, *args: Any, **kwargs: Any
) -> tuple[int, int]:
    font = font or self.getfont()
    sizes = [getsize(font, line, *args, **kwargs) for line in text.split("\n")]
    if len(sizes) == 1:
        return sizes[0]
    line_height = getsize(font, "A", *args, **kwargs)[1] + spacing
    return max(width for width, _ in sizes), len(sizes) * line_height - spacing


def tostring_rgb(self: Any) -> bytes:
    return np.asarray(self.buffer_rgba())[..., :3].tobytes()


def set_window_title(self: Any, title: str) -> None:
    if self.manager is not None:
        self.manager.set_window_title(title)


def append(
    self: Any,
    other: Any,
    ignore_index: bool = False,
    verify_integrity: bool = False,
    sort: bool = False,
) -> object:
    pandas = importlib.import_module("pandas")
    if isinstance(other, dict):
        other = pandas.Series(other)
    if isinstance(other, pandas.Series):
        if other.name is None and not ignore_index:
            raise TypeError("to append a dict or a Series without a name, pass ignore_index=True")
        other = other.to_frame().T.infer_objects().rename_axis(self.index.names)
    elif isinstance(other, list) and other and not isinstance(other[0], pandas.DataFrame):
        other = pandas.DataFrame(other)
    frames = [self, *other] if isinstance(other, (list, tuple)) else [self, other]
    # A frame with no rows gives only its columns. Today it would turn floats into objects.
    joined = pandas.concat(
        [frame for frame in frames if len(frame)] or frames,
        ignore_index=ignore_index,
        verify_integrity=verify_integrity,
    )
    columns = pandas.concat([frame.iloc[:0] for frame in frames], sort=sort).columns
    return joined.reindex(columns=columns)


def items(self: Any) -> object:
    return self.items()
