"""What both file formats share: their limits, and how names in a file become classes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from tfspecs import _imports
from tfspecs._tensorflow import classes, tf
from tfspecs._types import Path
from tfspecs.nest._interface import record_class, show_path

MAX_BYTES = 64 * 2**20
MAX_FILE_DEPTH = 100
TOO_DEEP = f"the specs are too deep: a file's depth limit is {MAX_FILE_DEPTH} levels"

#: The two entries of a saved policy's spec file.
POLICY_DATA, POLICY_STATE = "collect_data_spec", "policy_state_spec"

#: The only imports that a file can cause.
_AGENTS_MODULES = {
    "TimeStep": "tf_agents.trajectories.time_step",
    "Trajectory": "tf_agents.trajectories.trajectory",
    "PolicyStep": "tf_agents.trajectories.policy_step",
}

Records = Callable[[str, tuple[str, ...]], type]


def agents_class(name: str, fields: tuple[str, ...]) -> type:
    """TF-Agents' class of this name and these fields if there is one, else a look-alike."""
    module = _imports.optional(_AGENTS_MODULES[name]) if name in _AGENTS_MODULES else None
    real = getattr(module, name) if module else None
    return real if real is not None and real._fields == fields else record_class(name, fields)


def step_specs(specs: Any) -> Any:
    """A saved policy's specs without those of its state. Other specs are returned as they are."""
    is_policy = isinstance(specs, dict) and set(specs) == {POLICY_DATA, POLICY_STATE}
    return specs[POLICY_DATA] if is_policy else specs


def is_json_key(key: object) -> bool:
    return key is None or isinstance(key, str) or type(key) in (int, bool)


class PlacedError(ValueError):
    """Its message starts with a place in the file or in the nest."""


@contextlib.contextmanager
def at(path: Path) -> Iterator[None]:
    """Puts `path` in front of errors that have no place yet, and enforces the depth limit."""
    try:
        if len(path) > MAX_FILE_DEPTH:
            raise ValueError(TOO_DEEP)
        yield
    except PlacedError:
        raise
    except (TypeError, ValueError, ArithmeticError, NotImplementedError) as error:
        raise PlacedError(f"at {show_path(path)}: {error}") from None


def ragged_spec(
    shape: Any, dtype: Any, ragged_rank: Any, splits: Any, flat_values: object = None
) -> Any:
    """TensorFlow's constructor checks none of this."""
    if splits not in (tf.int32, tf.int64):
        raise ValueError(f"row splits are int32 or int64, not {splits.name}")
    if type(ragged_rank) is not int or not 0 <= ragged_rank <= MAX_FILE_DEPTH:
        raise ValueError(f"{ragged_rank!r:.40} is not a ragged rank")
    if shape is not None and ragged_rank >= len(shape):
        raise ValueError(f"a shape of {len(shape)} dims cannot have ragged rank {ragged_rank}")
    if flat_values is not None and not isinstance(flat_values, classes.TypeSpec):
        raise ValueError("the flat values of a ragged spec are one spec, not a container")
    return tf.RaggedTensorSpec(shape, dtype, ragged_rank, splits, flat_values)
