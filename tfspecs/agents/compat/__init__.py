"""Repairs that let TF-Agents 0.19 run beside newer libraries. Importing this applies none.

Each incompatibility is a module with a `REASON`, `is_needed()` and `apply()`.
"""

from __future__ import annotations

import threading

from tfspecs.agents.compat import (
    _array_into_scalar,
    _array_to_int,
    _bounds_arithmetic,
    _discretized_actions,
    _gym_precision,
    _gym_removed_names,
    _import_noise,
    _keras3_objects,
    _legacy_keras,
    _repeated_rewards,
    _reshape_keyword,
    _scalar_byte_order,
    _summary_steps,
    _thread_pools,
    _tracked_containers,
    _wrapping_bounds,
)

__all__: list[str] = []

# `_legacy_keras` is first, because it alone can refuse, and then nothing has changed.
_REPAIRS = {
    module.__name__.rpartition("._")[2]: module
    for module in (
        _legacy_keras,
        _keras3_objects,
        _import_noise,
        _thread_pools,
        _tracked_containers,
        _summary_steps,
        _bounds_arithmetic,
        _wrapping_bounds,
        _discretized_actions,
        _repeated_rewards,
        _array_to_int,
        _array_into_scalar,
        _reshape_keyword,
        _scalar_byte_order,
        _gym_precision,
        _gym_removed_names,
    )
}

_lock = threading.RLock()
#: The names of the repairs that have been applied. None before the first `apply_repairs`.
_applied: list[str] | None = None


def needed_repairs() -> list[tuple[str, str]]:
    """The name and the reason of each repair that the installed versions need."""
    return [(name, repair.REASON) for name, repair in _REPAIRS.items() if repair.is_needed()]


def apply_repairs() -> list[str]:
    """Applies the needed repairs once, and gives their names. They cannot be undone.

    It imports neither TensorFlow nor TF-Agents: a module is repaired now if it has been imported,
    and otherwise at the end of its import.
    """
    global _applied
    with _lock:
        if _applied is None:
            names = [name for name, _ in needed_repairs()]
            for name in names:
                _REPAIRS[name].apply()
            _applied = names
        return _applied
