"""Whether a store that pairs leaves by position would put each one under its own key."""

from __future__ import annotations

from tfspecs._types import Nest
from tfspecs.checks import explain
from tfspecs.nest._structure import flatten_with_structure


def would_misplace(values: Nest, specs: Nest) -> bool:
    """A sequence, or a namedtuple with other names, says only where its leaves go, and passes."""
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
