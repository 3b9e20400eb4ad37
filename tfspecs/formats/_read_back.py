"""The check that `save` makes before it writes: the file gives back what it was given."""

from __future__ import annotations

from typing import Any

from tfspecs._types import Array, Path
from tfspecs.formats._errors import errors_at
from tfspecs.nest._kinds import kind_of
from tfspecs.specs._any_spec import bounds_of, own_choices
from tfspecs.specs._describe import describe


def require_same(given: object, loaded: object, path: Path = ()) -> None:
    """Raises a ValueError that names the first part of `given` that `loaded` has not kept."""
    with errors_at(path):
        kind, loaded_kind = kind_of(given), kind_of(loaded)
        if kind is None or loaded_kind is None:
            kept = _properties(loaded)
            for name, value in _properties(given).items():
                if kept[name] != value:
                    raise ValueError(f"this format cannot keep the spec's {name}")
            return
        entries = dict(zip(*loaded_kind.split(loaded)[:2]))
        for key, child in zip(*kind.split(given)[:2]):
            if key not in entries:
                raise ValueError(f"this format cannot keep the key {key!a:.60}")
            require_same(child, entries[key], (*path, key))


def _properties(spec: Any) -> dict[str, object]:
    flat_values = getattr(spec, "flat_values_spec", None)
    return {
        "dtype and shape": describe(spec),
        "name": getattr(spec, "name", None) or None,
        "bounds": [(bound.shape, _elements(bound)) for bound in bounds_of(spec) or ()],
        "mask or one-hot form": repr(own_choices(spec)),
        "flat values": None if flat_values is None else _properties(flat_values),
    }


def _elements(bound: Array) -> list[object]:
    """The elements in a form in which NaN equals NaN, and a string equals its bytes."""
    if bound.dtype.kind in "OSU":
        return [item.encode() if isinstance(item, str) else item for item in bound.flat]
    return [element if element == element else "nan" for element in bound.ravel().tolist()]
