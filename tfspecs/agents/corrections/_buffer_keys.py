"""`PyUniformReplayBuffer` stores each leaf under its own key, or refuses the items.

Evidence: `ReplayBuffer` documents `data_spec` as the description of an item, and the TF buffer
refuses items of another structure.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.agents._messages import find_faults
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.checks import explain
from tfspecs.checks._report import report_error
from tfspecs.nest._structure import flatten_with_structure, without_wrappers

_BUFFER = "tf_agents.replay_buffers.py_uniform_replay_buffer:PyUniformReplayBuffer"
_patch = Patch(
    __name__,
    reason="PyUniformReplayBuffer ignores the keys of an item, and so can mix up its leaves",
    wraps_own=True,
)
#: For each buffer, the last structure of items whose leaves were in the order of its spec.
_in_order: weakref.WeakKeyDictionary[object, object] = weakref.WeakKeyDictionary()


@_patch.replace(f"{_BUFFER}._add_batch")
def _by_key(original: Callable[[object, Nest], None]) -> Callable[[object, Nest], None]:
    def add_batch(self: object, items: Nest) -> None:
        return original(self, _in_order_of_spec(self, items))

    return add_batch


@unconverted
def _in_order_of_spec(buffer: Any, items: Nest) -> Nest:
    """The items with their leaves where the buffer, which ignores keys, must find them."""
    structure, leaves = flatten_with_structure(items)
    is_hashable = type(buffer).__hash__ is object.__hash__
    if is_hashable and _in_order.get(buffer) is structure:
        return items
    wanted = flatten_with_structure(buffer._data_spec)[0]
    if structure is wanted or structure.paths == wanted.paths:
        if is_hashable:
            _in_order[buffer] = structure
        return items
    # A subclass's `_encode` may take any nest. For too many leaves the original raises.
    if not getattr(buffer._encode, "__module__", "").startswith("tf_agents."):
        return items
    if len(leaves) > wanted.num_leaves:
        return items
    if set(structure.paths) == set(wanted.paths):
        _notices.say(_patch)
        by_path = dict(zip(structure.paths, leaves))
        return without_wrappers(wanted).pack([by_path[path] for path in wanted.paths])
    if would_misplace(items, buffer._data_spec):
        _notices.say(_patch)
        report = find_faults(items, buffer._data_spec, 1, ignore=("dtype",))
        raise report_error(report, "The buffer would store leaves under the wrong keys")
    return items


def would_misplace(values: Nest, specs: Nest) -> bool:
    """Whether a store that pairs leaves by position would put one under another's key.

    A sequence, or a namedtuple with other names, says only where its leaves go, and passes.
    """
    given, wanted = (flatten_with_structure(nest)[0].paths for nest in (values, specs))
    if given == wanted:
        return False
    if len(given) != len(wanted):
        return True
    places = {path: place for place, path in enumerate(wanted)}
    if any(places.get(path, place) != place for place, path in enumerate(given)):
        return True
    return any(
        fault.kind == "missing"
        and not isinstance(fault.path[-1], int)
        and any(path[: len(fault.path)] == fault.path for path in wanted)
        for fault in explain(values, specs, bounds=False).faults
    )
