"""Steps that a dataset of `ReverbReplayBuffer` would fail on, or misread, are refused early.

Reverb takes any step, and finds out only inside a dataset's op that it cannot be sampled, where it
names a leaf by its number. So once a process has both written to a table and made a dataset of it,
the observer's first step is compared with the buffer's spec, and Reverb's error is raised early.

Evidence: `ReverbReplayBuffer` documents `data_spec` and `sequence_length` as those of the items in
its table.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import is_tensor, tf, unconverted
from tfspecs._types import Nest, Spec
from tfspecs.agents._buffers._observers import explain_batch, writes_whole_steps
from tfspecs.agents._messages import find_faults, reworded
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._buffer_keys import would_misplace
from tfspecs.nest import flatten, map_structure, pack_sequence_as
from tfspecs.specs import spec_of

_patch = Patch(
    __name__,
    reason="a Reverb observer writes steps that the ReverbReplayBuffer cannot read, or misreads",
    wraps_own=True,
)
_OBSERVERS = (
    "ReverbAddEpisodeObserver",
    "ReverbAddTrajectoryObserver",
    "ReverbTrajectorySequenceObserver",
)
OBSERVER_CALLS = [f"tf_agents.replay_buffers.reverb_utils:{name}.__call__" for name in _OBSERVERS]
_INCOMPATIBLE = "Received incompatible tensors."
_DATA_SPEC = "the `data_spec` of the ReverbReplayBuffer"

#: By the id of each observer that has had a step: the observer, and that step's specs or None.
_writers: dict[int, tuple[weakref.ref[Any], Nest]] = {}
#: The buffers that have made a dataset, by their ids.
_readers: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


@_patch.replace(
    "tf_agents.replay_buffers.reverb_replay_buffer:ReverbReplayBuffer._as_dataset",
    "tf_agents.replay_buffers.reverb_replay_buffer:ReverbReplayBuffer._single_deterministic_pass_dataset",
)
def _checking_writers(original: Callable[..., object]) -> Callable[..., object]:
    def as_dataset(self: object, *args: object, **kwargs: object) -> object:
        dataset = original(self, *args, **kwargs)
        _add_reader(self)
        return dataset

    return as_dataset


@_patch.replace(*OBSERVER_CALLS)
def _checking_first_step(original: Callable[[object, Nest], None]) -> Callable[..., None]:
    def call(self: object, trajectory: Nest) -> None:
        if id(self) not in _writers:
            _add_writer(self, trajectory)
        return original(self, trajectory)

    return call


@unconverted
def _add_reader(buffer: Any) -> None:
    for observer, specs in list(_writers.values()):
        _require_fit(observer(), specs, buffer)
    _readers[id(buffer)] = buffer


@unconverted
def _add_writer(observer: Any, step: Nest) -> None:
    try:
        specs = map_structure(stored_spec, step)
    except (TypeError, ValueError):
        specs = None  # Reverb judges what no spec describes.
    for buffer in list(_readers.values()):
        _require_fit(observer, specs, buffer)
    key, writers = id(observer), _writers
    writers[key] = (weakref.ref(observer, lambda _: writers.pop(key, None)), specs)


def first_step_of(observer: object) -> Nest:
    """The specs of the observer's first step."""
    return _writers[id(observer)][1]


def stored_spec(leaf: object) -> Spec:
    from tfspecs.agents.local_reverb._leaves import as_stored  # Few programs need that package.

    return spec_of(leaf if is_tensor(leaf) else as_stored(leaf))


def _require_fit(observer: Any, specs: Nest, buffer: Any) -> None:
    """Raises if the buffer's datasets would get this observer's items, and fail or misread them."""
    address = getattr(getattr(observer, "_py_client", None), "server_address", None)
    table = buffer._table_name
    if specs is None or buffer.data_spec is None or address != buffer._server_address:
        return
    if not writes_whole_steps(observer) or table not in observer._table_names:
        return
    error = tf.errors.InvalidArgumentError(None, None, _INCOMPATIBLE)
    wanted, given = buffer.data_spec, specs
    if not would_misplace(specs, wanted):
        given = pack_sequence_as(wanted, flatten(specs))
    report = find_faults(given, wanted, 0)
    if not report.ok:
        report, fix = explain_batch(given, wanted) or (report, "")
        text = f"The steps written to table {table!r} do not match {_DATA_SPEC}: {report}\n{fix}"
        _notices.say(_patch)
        raise reworded(error, text, report=report)
    written, read = getattr(observer, "_sequence_length", None), buffer._sequence_length
    if None not in (written, read) and written != read:
        _notices.say(_patch)
        raise reworded(
            error,
            f"The observer of table {table!r} has sequence_length={written}, and the"
            f" ReverbReplayBuffer has sequence_length={read}: give both the same.",
        )
