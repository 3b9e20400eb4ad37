"""`example_encoding` asks a dtype for its little-endian form, instead of asking a scalar."""

from __future__ import annotations

from tfspecs.agents.compat._numpy import is_numpy2
from tfspecs.agents.compat._source_edits import edit

REASON = "NumPy 2 has removed a scalar's newbyteorder, which writing TFRecord files calls"

is_needed = is_numpy2


def apply() -> None:
    edit("tf_agents.utils.example_encoding", r"(?<=\(0\))(?=\.newbyteorder)", ".dtype")
