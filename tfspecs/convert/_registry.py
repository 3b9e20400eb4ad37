"""Users' own spaces, and those of other libraries that need no registration."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.specs._array_spec import TextArraySpec

_Class = TypeVar("_Class", bound=type)
_ToSpec = Callable[[Any], Nest]
_Convert = Callable[[Any, Any], Nest]


class Registration(NamedTuple):
    """The arguments of `register_space`."""

    spec: _ToSpec
    encode: _Convert | None = None
    decode: _Convert | None = None


_registered: dict[type, Registration] = {}
_ANY_TEXT = Registration(lambda space: TextArraySpec(()))
_GYM_CLASSES = (
    *("Box", "Discrete", "MultiBinary", "MultiDiscrete", "Text"),
    *("Dict", "Tuple", "Sequence", "Graph"),
)
#: By the package and the name of a class, so that nothing is imported. `_gym` reads Gym's own.
_BUILT_IN: dict[tuple[str, str], Registration | None] = {
    ("minigrid", "MissionSpace"): _ANY_TEXT,
    ("gym_minigrid", "MissionSpace"): _ANY_TEXT,
    **{(package, name): None for package in ("gym", "gymnasium") for name in _GYM_CLASSES},
}


def library_name(cls: type) -> tuple[str, str]:
    """The package that defines a class, and the name of the class."""
    return str(cls.__module__).partition(".")[0], cls.__name__


def registration_for(space: object) -> Registration | None:
    """That of the nearest class, unless one of Gym's own classes is nearer."""
    for base in type(space).__mro__:
        if base in _registered:
            return _registered[base]
        if (name := library_name(base)) in _BUILT_IN:
            return _BUILT_IN[name]
    return None


@unconverted
def register_space(
    cls: _Class, spec: _ToSpec, encode: _Convert | None = None, decode: _Convert | None = None
) -> _Class:
    """Gives the spaces of class `cls` a spec wherever a space is taken, and returns `cls`.

    It holds for subclasses too, and the nearest class decides. A second call replaces the first.
    With neither `encode` nor `decode`, the space's values must fit its spec as they are.

    - The `to_*` functions, the environments, `suite_gym` and `Store` then take the space. Checks
      and `sample` take its specs, as from `to_array_spec`.
    - A store that is made from the space encodes what is added. `add_batch` and `extend` take a
      list of values there. A store that is made from specs takes encoded values, so for an
      environment's time steps make it from that environment's specs. Pass the space to `Store.load`
      to go on encoding.

    Args:
        cls: the class of the space. It may be one of Gymnasium's.
        spec: `spec(space)` gives a nest of any specs or of other spaces.
        encode: `encode(value, space)` gives a value of that nest for a value of the space.
            Observations need it, and so does a `Store` that is made from the space.
        decode: `decode(encoded, space)` is its inverse. Actions need it.

    >>> class Choice:
    ...     def __init__(self, *options):
    ...         self.options = options
    >>> _ = register_space(
    ...     Choice,
    ...     lambda space: tfspecs.BoundedArraySpec([], np.int64, 0, len(space.options) - 1),
    ...     encode=lambda value, space: space.options.index(value),
    ...     decode=lambda index, space: space.options[index],
    ... )
    >>> store = tfspecs.replay.Store({"move": Choice("left", "right")}, capacity=10)
    >>> store.add({"move": "right"})
    >>> store.sample(2).data
    {'move': array([1, 1])}
    """
    if not isinstance(cls, type):
        raise TypeError(f"register_space takes the class of a space, not a {type(cls).__name__}")
    if cls.__module__ == "builtins":
        raise TypeError(f"register_space takes the class of a space, not Python's {cls.__name__}")
    if not callable(spec):
        raise TypeError("spec must be a function of the space, such as lambda space: the_spec")
    for name, function in {"encode": encode, "decode": decode}.items():
        if function is not None and not callable(function):
            raise TypeError(f"{name} must be a function, not a {type(function).__name__}")
    _registered[cls] = Registration(spec, encode, decode)
    return cls
