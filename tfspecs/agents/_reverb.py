"""Reverb tables from specs, and observers that check by key. Reverb checks by position."""

from __future__ import annotations

from typing import Any

from tfspecs._tf import tf
from tfspecs.agents._intake import Intake
from tfspecs.agents._upstream import upstream
from tfspecs.checks import explain
from tfspecs.checks._report import failure
from tfspecs.convert import to_tensor_spec
from tfspecs.formats._common import agents_class
from tfspecs.formats._pbtxt import Decoder, encode
from tfspecs.nest._paths import join
from tfspecs.nest._structure import scan
from tfspecs.specs import remove_outer_dims
from tfspecs.specs._leaves import map_leaves

_observers = upstream("replay_buffers.reverb_utils")

_SERVER_TIMEOUT_SECONDS = 30


def reverb_signature(specs: Any, sequence_length: int | None = None) -> Any:
    """The `signature` of a `reverb.Table` whose items are sequences of steps of `specs`.

    Each leaf is named by its path. `sequence_length=None` allows items of any length.
    """

    def one(spec: Any) -> Any:
        if not isinstance(spec, tf.TensorSpec) or spec.shape.rank is None:
            raise ValueError("Reverb stores only dense tensors of known rank")
        return spec

    found, leaves = scan(map_leaves(one, to_tensor_spec(specs)))
    return found._plain.pack(
        [
            tf.TensorSpec([sequence_length, *spec.shape], spec.dtype, join(path) or None)
            for path, spec in zip(found.paths, leaves)
        ]
    )


class _Checked:
    """Checks each step before the observer sees it, so that a wrong one sends nothing."""

    _py_client: Any
    _table_names: Any

    def __init__(
        self, *args: Any, spec: Any = None, drop_extra_keys: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        tables = self._py_client.server_info(timeout=_SERVER_TIMEOUT_SECONDS)
        for name in self._table_names:
            if name not in tables:
                raise ValueError(f"the server has no table {name!r}; it has {sorted(tables)}")
            if tables[name].signature is not None:
                # Through the protobuf and back, a Trajectory regains its class.
                signature = Decoder(agents_class).decode(encode(tables[name].signature))
                stored = remove_outer_dims(signature)
                spec = stored if spec is None else to_tensor_spec(spec)
                report = explain(spec, stored, 0, bounds=False)
                if not report.ok:
                    raise failure(report, f"The spec differs from the signature of table {name!r}")
        if spec is None:
            raise ValueError("the table has no signature: pass spec=, or use reverb_signature")
        self._intake = Intake(to_tensor_spec(spec), drop_extra_keys)

    def __call__(self, trajectory: Any) -> None:
        step = self._intake.structure.pack(self._intake.admit(trajectory, 0).leaves)
        super().__call__(step)  # type: ignore[misc]


class ReverbAddTrajectoryObserver(_Checked, _observers.ReverbAddTrajectoryObserver):  # type: ignore[name-defined]
    """TF-Agents' observer, which raises SpecError for a step that does not fit.

    It takes two more keywords: `spec`, the specs of one step, which defaults to the table's
    signature and must agree with it; and `drop_extra_keys`.
    """


class ReverbTrajectorySequenceObserver(_Checked, _observers.ReverbTrajectorySequenceObserver):  # type: ignore[name-defined]
    """As `ReverbAddTrajectoryObserver`, across episodes and for any nest."""


class ReverbAddEpisodeObserver(_Checked, _observers.ReverbAddEpisodeObserver):  # type: ignore[name-defined]
    """As `ReverbAddTrajectoryObserver`, with one item an episode."""
