"""Saying that a correction has changed a result."""

from __future__ import annotations

import logging
import sys

from tfspecs._tensorflow import unconverted
from tfspecs.agents._patching import Patch

#: The corrections that the program has reached, by name.
reached: dict[str, Patch] = {}


@unconverted
def say(patch: Patch) -> None:
    """Logs one line, the first time that the program reaches the correction."""
    if patch.name not in reached:
        reached[patch.name] = patch
        message = "tfspecs corrects TF-Agents (%s): %s. `--exact` keeps the original."
        # A call that logs is not made a graph, but this line is for one call only.
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            logging.getLogger("tfspecs").warning(message, patch.name, patch.reason)
        finally:
            sys.settrace(tracer)
