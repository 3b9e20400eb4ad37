"""Building a container around new children, and the error when its class does not allow it."""

from __future__ import annotations

from collections.abc import Sequence

from tfspecs._tensorflow import pass_through
from tfspecs._types import Nest, Path
from tfspecs.nest._kinds import Keys, Kind
from tfspecs.nest._paths import shorten, show_path

#: The classes whose only argument is a message. Any other exception is raised unchanged.
_REWORDED = (
    AssertionError,
    AttributeError,
    IndexError,
    KeyError,
    NotImplementedError,
    RuntimeError,
    TypeError,
    ValueError,
)


def rebuild(
    kind: Kind, keys: Keys, children: Sequence[object], meta: object, path: Path = ()
) -> Nest:
    """`kind.build`. An error keeps its class, and gains the container's class and path."""
    try:
        return kind.build(keys, children, meta)
    except _REWORDED as cause:
        if type(cause) not in _REWORDED:
            raise
        error = pass_through(type(cause)())
        _describe(error, kind.plain.name, path, f"{shorten(str(cause), 600)}. {_advice(kind)}")
        raise error from cause


def add_parent_key(error: Exception, key: object) -> None:
    """Puts `key` in front of the path of an error from `rebuild`, and leaves others alone.

    A walk that calls this as the error passes need not keep a path while all goes well.
    """
    parts = vars(error).get("_rebuild_parts")
    if parts is not None:
        name, path, explanation = parts
        _describe(error, name, (key, *path), explanation)


def _describe(error: Exception, name: str, path: Path, explanation: str) -> None:
    vars(error)["_rebuild_parts"] = name, path, explanation
    error.args = (f"cannot rebuild the {name} at {show_path(path)}: {explanation}",)


def _advice(kind: Kind) -> str:
    name = kind.plain.name
    if kind.plain.tag == "R":
        return "The unflatten function given to tfspecs.register_node must take any leaves"
    return f"Say how to build one with tfspecs.register_node({name}, flatten, unflatten)"
