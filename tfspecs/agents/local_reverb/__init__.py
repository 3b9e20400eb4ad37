"""A `reverb` for programs whose server and clients are in one process.

Importing this package changes nothing; `activate` does. docs/local-reverb.md is its manual.
"""

from __future__ import annotations

import logging
import sys
from types import ModuleType

from tfspecs.agents.local_reverb._modules import MODULES

#: The local `reverb` module, whether or not it is active.
reverb = MODULES["reverb"]

#: The modules of the real Reverb that `activate` has taken out of `sys.modules`.
_displaced: dict[str, ModuleType] = {}


def is_active() -> bool:
    """Whether `import reverb` gives the local one."""
    return sys.modules.get("reverb") is reverb


def activate() -> None:
    """Makes `import reverb` give the local one. Modules that have imported it keep theirs."""
    if is_active():
        return
    for name in list(sys.modules):
        if name.partition(".")[0] == "reverb":
            _displaced[name] = sys.modules.pop(name)
    sys.modules.update(MODULES)
    logging.getLogger("tfspecs").warning(
        "tfspecs: using the local Reverb, whose servers only this process can reach"
    )


def deactivate() -> None:
    """Undoes `activate`. Servers and clients that exist keep working."""
    if not is_active():
        return
    for name in MODULES:
        sys.modules.pop(name, None)
    sys.modules.update(_displaced)
    _displaced.clear()
