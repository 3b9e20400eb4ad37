"""Keeping TensorFlow's log lines out of stderr."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import TextIO

#: A program that copies its input to stderr, leaving out TensorFlow's log lines that are not fatal.
_LOG_FILTER = r"""
import re, sys
log_line = re.compile(
    rb"[IWE]\d{4} [\d:. ]+ \S+:\d+\] |[\d-]+ [\d:.]+: [IWE] |WARNING:tensorflow:"
    rb"|WARNING: All log messages before|To enable the following instructions"
)
for line in sys.stdin.buffer:
    if not log_line.match(line):
        sys.stderr.buffer.write(line)
        sys.stderr.flush()
"""

#: While the filter runs, this has the stream that stderr was before.
_unfiltered: list[TextIO] = []


def unfiltered_stderr() -> TextIO | None:
    """For output that needs the terminal itself."""
    return _unfiltered[-1] if _unfiltered else sys.stderr


@contextlib.contextmanager
def without_tensorflow_logs() -> Iterator[None]:
    """Keeps TensorFlow's log out of stderr, unless TF_CPP_MIN_LOG_LEVEL=0 asks for it.

    TensorFlow writes some lines before it reads that variable. The filter is a process of
    its own, so that the reason for an abort inside TensorFlow still reaches the user.
    """
    level = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if level == "0" or "tensorflow" in sys.modules or sys.stderr is None:
        yield
        return
    command = [sys.executable, "-I", "-S", "-c", _LOG_FILTER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as log_filter:
        assert log_filter.stdin is not None
        stderr = os.dup(2)
        os.dup2(log_filter.stdin.fileno(), 2)
        _unfiltered.append(os.fdopen(stderr, "w", errors="backslashreplace"))
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(stderr, 2)
            _unfiltered.pop().close()
