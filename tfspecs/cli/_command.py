"""What a command consists of."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import NamedTuple

#: The exit statuses.
MATCH, DIFFERENCE, BAD_INPUT = 0, 1, 2


class Command(NamedTuple):
    """One command of the command line.

    `run` gives the exit status and the text to print, which must be JSON if `options.json` is
    set. If it raises, the message is printed and the status is `BAD_INPUT`.
    """

    name: str
    summary: str
    add_arguments: Callable[[argparse.ArgumentParser], None]
    run: Callable[[argparse.Namespace], tuple[int, str]]
