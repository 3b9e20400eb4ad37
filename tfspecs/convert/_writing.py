"""The steps that are the same whichever library's specs are being made."""

from __future__ import annotations

from collections.abc import Callable

from tfspecs._types import Key, Nest, Path, Shape, Spec
from tfspecs.nest._errors import with_path
from tfspecs.nest._kinds import kind_of
from tfspecs.specs._any_spec import own_choices
from tfspecs.specs._describe import DENSE, describe, show_shape
from tfspecs.specs._dtypes import DType, as_dtype


def dense_shape(
    spec: Spec, library: str, *, allow_unknown: bool = False, allow_mask: bool = False
) -> Shape:
    """The shape of a dense spec. A ValueError says why `library` cannot express any other."""
    leaf = describe(spec)
    if leaf.form != DENSE:
        raise ValueError(f"{library} has nothing for a {type(spec).__name__}")
    if leaf.shape is None or (None in leaf.shape and not allow_unknown):
        raise ValueError(f"{library} needs every dim, and this has {show_shape(leaf.shape)}")
    if not allow_mask and getattr(own_choices(spec), "mask", None) is not None:
        raise ValueError(f"{library} cannot keep a mask: convert a spec that has none")
    return leaf.shape


def array_dtype(spec: Spec) -> DType:
    """The dtype of a spec, which must be one that a NumPy array can have."""
    dtype = as_dtype(spec.dtype)
    if dtype.numpy.kind == "O" and not dtype.is_string:
        raise TypeError(f"NumPy has no dtype for {dtype.name}")
    return dtype


def to_library_containers(
    specs: Nest,
    make_leaf: Callable[[Spec], object],
    make_mapping: Callable[[dict[Key, object]], object],
    make_sequence: Callable[[list[object]], object],
    make_whole: Callable[[Nest], object] | None = None,
) -> object:
    """Converts a nest into a library's own containers. A namedtuple becomes a mapping.

    `make_whole` may convert a container with all that is in it. It gives None for the others.
    """

    def convert(node: Nest, path: Path) -> object:
        kind = kind_of(node)
        if kind is None:
            return _make_at(path, make_leaf, node)
        if make_whole and (whole := _make_at(path, make_whole, node)) is not None:
            return whole
        keys, children, _ = kind.split(node)
        parts = [convert(child, (*path, key)) for key, child in zip(keys, children)]
        if isinstance(keys, range):
            return _make_at(path, make_sequence, parts)
        return _make_at(path, make_mapping, dict(zip(keys, parts)))

    return convert(specs, ())


def _make_at(path: Path, make: Callable[[Nest], object], argument: object) -> object:
    try:
        return make(argument)
    except (TypeError, ValueError) as error:
        raise with_path(path, error) from None
    except (AssertionError, AttributeError, RuntimeError) as error:
        # Gym and TorchRL refuse an argument with errors of these classes.
        raise with_path(path, ValueError(error)) from None
