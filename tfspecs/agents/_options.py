"""The arguments of `install` that are in force."""

from __future__ import annotations

import dataclasses


@dataclasses.dataclass
class Options:
    local_reverb: bool | None = None
    trace_policies: bool = False
    exact: bool = False
    #: Only `tfspecs run` sets this, since it must come before any import of Keras.
    keras2: bool = False


#: `install` changes its attributes, so read them at each use.
options = Options()
