"""`PyUniformReplayBuffer.gather_all` gives the items that the buffer holds, oldest first.

Evidence: `ReplayBuffer.gather_all` is documented to give the items that are in the buffer now,
along an axis of time, and the TF buffer does that.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._stand_in import StandIn

_patch = Patch(
    __name__,
    reason="PyUniformReplayBuffer.gather_all gives rows that were never written, and is out of"
    " order once the buffer has wrapped",
)


@_patch.replace(
    "tf_agents.replay_buffers.py_uniform_replay_buffer:PyUniformReplayBuffer._gather_all"
)
def _held_items(original: Callable[[object], Nest]) -> Callable[[object], Nest]:
    @unconverted
    def gather_all(self: Any) -> Nest:
        with self._lock:
            size, capacity = int(self._np_state.size), self._capacity
            oldest = (int(self._np_state.cur_id) - size) % capacity
            if (size, oldest) != (capacity, 0):
                _notices.say(_patch)
            rows = SimpleNamespace(get=lambda age: self._storage.get((oldest + age) % capacity))
            # The original cannot stack no rows.
            items = original(StandIn(self, _storage=rows, _capacity=max(size, 1)))
        return items if size else tf.nest.map_structure(lambda leaf: leaf[:, :0], items)

    return gather_all
