"""A summary's step is converted to int64 only when the summary is written, as in TensorFlow 2.15.

TF-Agents' tutorials count steps in `tf.Variable(0)`, which is an int32, and have no writer. Every
agent gives that counter to `tf.summary`.
"""

from __future__ import annotations

from tfspecs.agents import _versions
from tfspecs.agents.compat._source_edits import edit

REASON = "TensorFlow 2.21 refuses an int32 step counter even where no summary is written"


def is_needed() -> bool:
    return _versions.release("tensorflow") >= (2, 21)


def apply() -> None:
    # Only the early checks drop the result. The call that a write makes stays, and checks the same.
    edit("tensorflow.python.ops.summary_ops_v2", r"(?m)^( +)_choose_step\(step\)$", r"\1pass")
