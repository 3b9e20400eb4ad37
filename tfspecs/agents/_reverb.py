"""Reverb tables from specs, and observers that check by key. Reverb checks by position."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tfspecs._tensorflow import tf
from tfspecs.agents._reverb_steps import StepChecker
from tfspecs.agents._upstream import upstream
from tfspecs.convert import to_tensor_spec
from tfspecs.formats._interface import ProtoDecoder, agents_class, encode_proto
from tfspecs.nest import flatten
from tfspecs.nest._interface import flatten_with_structure, join_path, map_leaves, without_wrappers

_observers = upstream("replay_buffers.reverb_utils")

#: The shortest wait that Reverb allows. The originals never wait for the server.
_SERVER_TIMEOUT_SECONDS = 1


def reverb_signature(specs: Any, sequence_length: int | None = None) -> Any:
    """The `signature` of a `reverb.Table` whose items are sequences of steps of `specs`.

    Each leaf is named by its path. `sequence_length=None` allows items of any length.
    """

    def one(spec: Any) -> Any:
        if not isinstance(spec, tf.TensorSpec) or spec.shape.rank is None:
            raise ValueError("Reverb stores only dense tensors of known rank")
        return spec

    structure, leaves = flatten_with_structure(map_leaves(one, to_tensor_spec(specs)))
    return without_wrappers(structure).pack(
        [
            tf.TensorSpec([sequence_length, *spec.shape], spec.dtype, join_path(path) or None)
            for path, spec in zip(structure.paths, leaves)
        ]
    )


class _Checked:
    """Checks each step before the observer sees it, so that a wrong one sends nothing."""

    _py_client: Any
    _table_names: Sequence[str]

    def __init__(
        self, *args: Any, spec: object = None, drop_extra_keys: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._step_checker = StepChecker(spec, drop_extra_keys)
        self._steps_seen = 0
        #: While the server has not answered, the number of the step at which to ask again.
        self._next_request: int | None = 1
        self._read_signatures()

    def _read_signatures(self) -> None:
        try:
            tables = self._py_client.server_info(timeout=_SERVER_TIMEOUT_SECONDS)
        except Exception as error:
            # Either the server has not started, or the client has only a `trajectory_writer`.
            is_late = type(error).__name__ == "DeadlineExceededError"
            self._next_request = max(1, 10 * self._steps_seen) if is_late else None
            return
        if isinstance(tables, Mapping) and tables:
            for name in self._table_names:
                if name not in tables:
                    raise ValueError(f"the server has no table {name!r}; it has {sorted(tables)}")
                signature = getattr(tables[name], "signature", None)
                leaves = flatten(signature)
                if leaves and all(isinstance(leaf, tf.TensorSpec) for leaf in leaves):
                    # Through the protobuf and back, a Trajectory regains its class.
                    signature = ProtoDecoder(agents_class).decode(encode_proto(signature))
                    self._step_checker.add_signature(name, signature)
        self._next_request = None

    def __call__(self, trajectory: object) -> None:
        self._steps_seen += 1
        if self._next_request is not None and self._steps_seen >= self._next_request:
            self._read_signatures()
        super().__call__(self._step_checker.checked_copy(trajectory))  # type: ignore[misc]

    def close(self) -> None:
        """Closes the writer. The one that `open` makes may take steps of other shapes."""
        super().close()  # type: ignore[misc]
        self._step_checker.forget_first_step()


class ReverbAddTrajectoryObserver(_Checked, _observers.ReverbAddTrajectoryObserver):  # type: ignore[name-defined]
    """TF-Agents' observer, which raises SpecError for a step that does not fit.

    It takes two more keywords: `spec`, the specs of one step, which must agree with the
    table's signature; and `drop_extra_keys`. With neither a spec nor a signature, the first
    step gives the spec.
    """


class ReverbTrajectorySequenceObserver(_Checked, _observers.ReverbTrajectorySequenceObserver):  # type: ignore[name-defined]
    """As `ReverbAddTrajectoryObserver`, across episodes and for any nest."""


class ReverbAddEpisodeObserver(_Checked, _observers.ReverbAddEpisodeObserver):  # type: ignore[name-defined]
    """As `ReverbAddTrajectoryObserver`, with one item an episode."""
