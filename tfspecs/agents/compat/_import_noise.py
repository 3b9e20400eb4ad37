"""Importing TF-Agents prints no `SyntaxWarning`, and no advice to replace gym.

Python warns whenever it compiles three of TF-Agents' files. That is at the first import after an
installer that does not compile, and at every import from a folder that cannot be written. It warns
again for AutoGraph's copies of their functions. gym says that it does not support NumPy 2, which
other repairs see to, and that it should be upgraded, which would break TF-Agents.
"""

from __future__ import annotations

import warnings

from tfspecs._import_hooks import when_imported

REASON = "importing TF-Agents prints SyntaxWarnings, and gym's advice to upgrade, which breaks it"


def is_needed() -> bool:
    return True


def apply() -> None:
    # The compiler gives the file's path as the module.
    files = r"(.*[/\\])?(tf_agents[/\\.]|__autograph_generated_file)"
    warnings.filterwarnings("ignore", '"is', SyntaxWarning, files)
    when_imported("gym_notices.notices", lambda module: module.notices.clear())
