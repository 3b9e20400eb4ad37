"""How often each method ran as a graph, for `tfspecs run --profile`."""

from __future__ import annotations

import collections
import dataclasses


@dataclasses.dataclass
class Tally:
    """The calls of one method of one class, and the last reason why one was not traced."""

    eager_calls: int = 0
    traced_calls: int = 0
    traces: int = 0
    reason: str | None = None

    def note_eager(self, reason: str | None = None) -> None:
        self.eager_calls += 1
        self.reason = reason or self.reason


#: By a name such as `DqnAgent.train`.
tallies: collections.defaultdict[str, Tally] = collections.defaultdict(Tally)
