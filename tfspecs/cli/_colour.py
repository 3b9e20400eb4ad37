"""Colour, for output that goes to a terminal."""

import os
import sys

BOLD, RED, GREEN, YELLOW = 1, 31, 32, 33


def paint(text: str, colour: int) -> str:
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{colour}m{text}\x1b[0m" if text and is_wanted and sys.stdout.isatty() else text
