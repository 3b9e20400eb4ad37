"""The exceptions of the local Reverb."""

from __future__ import annotations

from tfspecs._tensorflow import pass_through

REAL_REVERB = "the real Reverb (pip install dm-reverb; it needs Linux and Python 3.11 or older)"


@pass_through
class ReverbError(Exception):
    """The base of Reverb's own exceptions."""


@pass_through
class DeadlineExceededError(ReverbError):
    """A call did not finish within its timeout."""


@pass_through
class NoServerError(ReverbError, ConnectionError):
    """An address is not that of a running server of this process."""


@pass_through
class NoTableError(RuntimeError):
    """A server has no table of the given name."""


@pass_through
class LeftOutError(NotImplementedError, AttributeError):
    """A part of Reverb that the local one lacks. As an AttributeError it lets `hasattr` work."""


def left_out(name: str) -> LeftOutError:
    return LeftOutError(f"the local Reverb of tfspecs has no {name}. For that, use {REAL_REVERB}.")
