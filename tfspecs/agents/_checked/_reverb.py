"""Reverb tables from specs, and observers that check by key. Reverb checks by position."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Spec
from tfspecs.agents._buffers._observers import writes_whole_steps
from tfspecs.agents._checked._reverb_steps import StepChecker
from tfspecs.agents._upstream import upstream
from tfspecs.convert import to_tensor_spec
from tfspecs.formats._namedtuples import agents_class
from tfspecs.formats._pbtxt import ProtoDecoder, encode_proto
from tfspecs.nest import flatten
from tfspecs.nest._errors import map_leaves
from tfspecs.nest._paths import join_path
from tfspecs.nest._structure import flatten_with_structure, without_wrappers

_observers = upstream("replay_buffers.reverb_utils")
_TrajectoryObserver: Any = _observers.ReverbAddTrajectoryObserver
_SequenceObserver: Any = _observers.ReverbTrajectorySequenceObserver
_EpisodeObserver: Any = _observers.ReverbAddEpisodeObserver

#: The shortest wait that Reverb allows. The originals never wait for the server.
_SERVER_TIMEOUT_SECONDS = 1


@unconverted
def reverb_signature(specs: Nest, sequence_length: int | None = None) -> Nest:
    """The `signature` of a `reverb.Table` whose items are sequences of steps of `specs`.

    Each leaf is named by its path.

    Args:
        specs: the specs of one step. They must be dense, and of known rank.
        sequence_length: how many steps an item has. None allows any number.

    >>> reverb_signature({"x": tf.TensorSpec([3])}, sequence_length=2)
    {'x': TensorSpec(shape=(2, 3), dtype=tf.float32, name='x')}
    """

    def require_dense(spec: Spec) -> Spec:
        if not isinstance(spec, tf.TensorSpec) or spec.shape.rank is None:
            raise ValueError("Reverb stores only dense tensors of known rank")
        return spec

    structure, leaves = flatten_with_structure(map_leaves(require_dense, to_tensor_spec(specs)))
    return without_wrappers(structure).pack(
        [
            tf.TensorSpec([sequence_length, *spec.shape], spec.dtype, join_path(path) or None)
            for path, spec in zip(structure.paths, leaves)
        ]
    )


@unconverted
class _CheckedObserver:
    """Checks each step before the observer sees it, so that a wrong one sends nothing."""

    _py_client: Any
    _table_names: Sequence[str]

    def __init__(
        self, *args: object, spec: object = None, drop_extra_keys: bool = False, **kwargs: object
    ) -> None:
        super().__init__(*args, **kwargs)
        reads_step_type = not isinstance(self, _SequenceObserver)
        self._step_checker = StepChecker(spec, drop_extra_keys, reads_step_type)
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
                is_known = leaves and all(isinstance(leaf, tf.TensorSpec) for leaf in leaves)
                if is_known and writes_whole_steps(self):
                    # Reverb gives plain namedtuples. Decoding restores TF-Agents' classes.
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


class ReverbAddTrajectoryObserver(_CheckedObserver, _TrajectoryObserver):
    """TF-Agents' observer that writes sequences of steps within each episode.

    A step that does not fit is a SpecError, and no part of it is sent. The observer takes
    the arguments of TF-Agents' class, and two more keywords.

    Args:
        spec: the specs of one step, which must agree with the table's signature. With neither
            a spec nor a signature, the first step gives the spec.
        drop_extra_keys: ignore keys that the spec lacks.

    >>> tfspecs.agents.install()  # It provides `reverb` where that is missing.
    >>> import reverb
    >>> server = reverb.Server([reverb.Table.queue("steps", max_size=10)])
    >>> spec = {"x": tf.TensorSpec([2])}
    >>> observer = ReverbAddTrajectoryObserver(
    ...     server.localhost_client(), "steps", sequence_length=2, spec=spec
    ... )
    >>> try:
    ...     observer({"x": np.zeros(3, np.float32)})
    ... except tfspecs.SpecError as error:
    ...     print(error.report.faults[0].path)
    ('x',)
    >>> observer.close()
    >>> server.stop()
    """


class ReverbTrajectorySequenceObserver(_CheckedObserver, _SequenceObserver):
    """TF-Agents' observer that writes sequences of any nests, across episodes.

    A step that does not fit is a SpecError, and no part of it is sent. The observer takes
    the arguments of TF-Agents' class, and two more keywords.

    Args:
        spec: the specs of one step, which must agree with the table's signature. With neither
            a spec nor a signature, the first step gives the spec.
        drop_extra_keys: ignore keys that the spec lacks.

    >>> tfspecs.agents.install()  # It provides `reverb` where that is missing.
    >>> import reverb
    >>> server = reverb.Server([reverb.Table.queue("steps", max_size=10)])
    >>> spec = {"x": tf.TensorSpec([2])}
    >>> observer = ReverbTrajectorySequenceObserver(
    ...     server.localhost_client(), "steps", sequence_length=2, spec=spec
    ... )
    >>> try:
    ...     observer({"x": np.zeros(3, np.float32)})
    ... except tfspecs.SpecError as error:
    ...     print(error.report.faults[0].path)
    ('x',)
    >>> observer.close()
    >>> server.stop()
    """


class ReverbAddEpisodeObserver(_CheckedObserver, _EpisodeObserver):
    """TF-Agents' observer that writes each episode as one item.

    A step that does not fit is a SpecError, and no part of it is sent. The observer takes
    the arguments of TF-Agents' class, and two more keywords.

    Args:
        spec: the specs of one step, which must agree with the table's signature. With neither
            a spec nor a signature, the first step gives the spec.
        drop_extra_keys: ignore keys that the spec lacks.

    >>> tfspecs.agents.install()  # It provides `reverb` where that is missing.
    >>> import reverb
    >>> server = reverb.Server([reverb.Table.queue("steps", max_size=10)])
    >>> spec = {"x": tf.TensorSpec([2])}
    >>> observer = ReverbAddEpisodeObserver(
    ...     server.localhost_client(), "steps", max_sequence_length=9, spec=spec
    ... )
    >>> try:
    ...     observer({"x": np.zeros(3, np.float32)})
    ... except tfspecs.SpecError as error:
    ...     print(error.report.faults[0].path)
    ('x',)
    >>> observer.close()
    >>> server.stop()
    """
