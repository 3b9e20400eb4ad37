"""What a store is made with: checking the arguments, and their form in a file."""

from __future__ import annotations

import dataclasses
import math
import numbers
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfspecs._types import Nest, Path, Shape, Spec
from tfspecs.checks._report import plain_path
from tfspecs.formats._file_formats import specs_from_json, specs_to_json
from tfspecs.nest._errors import with_path
from tfspecs.nest._lookup import PathParser
from tfspecs.nest._paths import show_path
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.replay._step_spec import StepSpec
from tfspecs.specs._describe import show_shape
from tfspecs.specs._dtypes import as_dtype

SETTINGS_FILE = "store.json"
_FORMAT = "tfspecs.replay"
#: A directory of version 2 has checksums, which a release that reads only version 1 would outdate.
_SAVED_VERSION, DIRECTORY_VERSION = 1, 2
_MAX_CAPACITY = 2**40
_MAX_ENVS = 2**20


class LeafLayout(NamedTuple):
    """How one leaf is stored. Each key of the path is an int or a str.

    `ragged_rank` and `row_splits_dtype` are None unless its spec is ragged.
    """

    path: Path
    dtype: str
    shape: Shape
    frame_axis: int | None
    ragged_rank: int | None = None
    row_splits_dtype: str | None = None

    @property
    def is_ragged(self) -> bool:
        return self.ragged_rank is not None

    @property
    def takes_rows(self) -> bool:
        """Whether its values may come and go as rows of different lengths."""
        return self.is_ragged or None in self.shape

    @property
    def has_uneven_rows(self) -> bool:
        """Whether the rows of one step may differ in length. Any other step is one array."""
        return self.is_ragged and None in self.shape[1:]

    def __str__(self) -> str:
        return f"{'ragged ' * self.has_uneven_rows}{self.dtype} {show_shape(self.shape)}"


@dataclasses.dataclass(frozen=True)
class Settings:
    """`spec_json` is None if the spec has a container that a spec file cannot hold.

    `leaves_json` then has a dict of the leaves' specs, by the `ascii` of their paths.
    """

    capacity: int
    num_envs: int
    alpha: float | None
    leaves: tuple[LeafLayout, ...]
    spec_json: str | None
    leaves_json: str | None

    def __post_init__(self) -> None:
        if self.capacity > _MAX_CAPACITY or self.num_envs > _MAX_ENVS:
            raise ValueError("a store takes a capacity of at most 2**40, and 2**20 environments")
        if self.capacity < self.num_envs:
            raise ValueError(
                f"a capacity of {self.capacity} cannot hold one step of each of"
                f" {self.num_envs} environments: it counts the steps of all of them"
            )

    @classmethod
    def from_arguments(
        cls,
        spec: StepSpec,
        capacity: object,
        num_envs: object,
        alpha: object,
        frame_stacks: Mapping[object, int] | None,
    ) -> Settings:
        layouts = layouts_of(spec, frame_stacks)
        spec_json = _json_or_none(spec.arrays)
        return cls(
            as_count(capacity, "capacity"),
            as_count(num_envs, "num_envs"),
            None if alpha is None else as_exponent(alpha, "alpha"),
            layouts,
            spec_json,
            None if spec_json else _json_or_none(_by_path(spec.arrays)),
        )

    def leaf_specs(self) -> list[Spec] | None:
        """The spec of each of `leaves`, if they were recorded."""
        if self.spec_json is not None:
            specs = _by_path(self.specs())
        else:
            specs = specs_from_json(self.leaves_json) if self.leaves_json else {}
        paths = [ascii(leaf.path) for leaf in self.leaves]
        return [specs[path] for path in paths] if all(path in specs for path in paths) else None

    def specs(self) -> Nest:
        if self.spec_json is None:
            raise ValueError("its spec has a container of your own class, so pass the spec")
        return specs_from_json(self.spec_json)

    def with_ragged_forms(self, leaves: Sequence[LeafLayout]) -> tuple[LeafLayout, ...]:
        """The layouts of `specs()`, which are all dense, made ragged where the own leaves are."""
        own = {leaf.path: (leaf.ragged_rank, leaf.row_splits_dtype) for leaf in self.leaves}
        forms = (own.get(leaf.path, (None, None)) for leaf in leaves)
        return tuple(
            leaf._replace(ragged_rank=rank, row_splits_dtype=splits)
            for leaf, (rank, splits) in zip(leaves, forms)
        )

    def to_json(self, version: int = _SAVED_VERSION) -> dict[str, object]:
        leaves = [leaf._asdict() for leaf in self.leaves]
        return {"format": _FORMAT, "version": version, **vars(self), "leaves": leaves}

    @classmethod
    def from_json(cls, data: Any) -> Settings:
        if not isinstance(data, dict) or data.get("format") != _FORMAT:
            raise ValueError("it does not describe a replay store")
        if not isinstance(data.get("version"), (int, float)):
            raise ValueError("its settings are damaged (the version is no number)")
        if data["version"] not in (_SAVED_VERSION, DIRECTORY_VERSION):
            raise ValueError(
                f"it has format version {data['version']}, and this tfspecs reads"
                f" up to version {DIRECTORY_VERSION}: upgrade tfspecs"
            )
        try:
            leaves = tuple(map(_layout_from_json, data["leaves"]))
            texts = data["spec_json"], data.get("leaves_json")
            if not all(isinstance(text, (str, type(None))) for text in texts):
                raise TypeError("spec_json is no text")
            alpha = None if data["alpha"] is None else as_exponent(data["alpha"], "alpha")
            counts = (as_count(data[name], name) for name in ("capacity", "num_envs"))
            return cls(next(counts), next(counts), alpha, leaves, *texts)
        except KeyError as error:
            raise ValueError(f"its settings are damaged ({error} is missing)") from None
        except TypeError as error:
            raise ValueError(f"its settings are damaged ({error})") from None

    def require_same(self, saved: Settings) -> None:
        """Raises unless the saved store has these settings. Its leaves are not compared."""
        for name in ("capacity", "num_envs", "alpha"):
            if getattr(saved, name) != getattr(self, name):
                raise ValueError(
                    f"it was made with {name}={getattr(saved, name)}, not {getattr(self, name)}"
                )


def _json_or_none(specs: Nest) -> str | None:
    try:
        return specs_to_json(specs)
    except ValueError:
        return None


def _by_path(specs: Nest) -> dict[str, Spec]:
    structure, leaves = flatten_with_structure(specs)
    return {ascii(tuple(plain_path(path))): leaf for path, leaf in zip(structure.paths, leaves)}


def _layout_from_json(data: Any) -> LeafLayout:
    leaf = LeafLayout(tuple(data["path"]), data["dtype"], tuple(data["shape"]), None)
    are_keys = all(isinstance(key, (str, int)) for key in leaf.path)
    are_dims = all(size is None or type(size) is int for size in leaf.shape)
    rank, splits = data.get("ragged_rank"), data.get("row_splits_dtype")
    is_ragged = type(rank) is int and 0 <= rank < len(leaf.shape) and splits in ("int32", "int64")
    has_form = is_ragged or (rank is None and splits is None)
    if not (are_keys and are_dims and has_form and isinstance(leaf.dtype, str)):
        raise TypeError(f"{data!r:.100} describes no leaf")
    leaf = leaf._replace(ragged_rank=rank, row_splits_dtype=splits)
    return leaf if data["frame_axis"] is None else _with_frames(leaf, data["frame_axis"])


def as_count(value: object, name: str) -> int:
    """A whole number of 1 or more. It may be written as a float, such as 1e6."""
    if type(value) is int and value > 0:
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r:.40}")
    count = operator.index(value)
    if count < 1:
        raise ValueError(f"{name} must be at least 1, not {count}")
    return count


def as_exponent(value: object, name: str) -> float:
    if type(value) is not float:
        if not isinstance(value, numbers.Real) and getattr(value, "shape", None) != ():
            raise TypeError(f"{name} must be a number, not {value!r:.40}")
        value = float(value)  # type: ignore[arg-type]
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} must be finite and not negative, but is {value}")
    return value


def as_generator(seed: int | Sequence[int] | None) -> np.random.Generator:
    try:
        return np.random.Generator(np.random.PCG64(seed))
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"seed must be a whole number of 0 or more, a list of them, or None, not {seed!r:.40}"
        ) from None


def layouts_of(spec: StepSpec, frame_stacks: Mapping[object, int] | None) -> tuple[LeafLayout, ...]:
    structure, leaves = flatten_with_structure(spec.arrays)
    if not leaves:
        raise ValueError("the spec has no leaf, so there is nothing to store")
    if frame_stacks is not None and not isinstance(frame_stacks, Mapping):
        raise TypeError('frame_stacks maps a path to an axis, as in {"observation": -1}')
    parser = PathParser(spec.arrays)
    axes = {parser.existing(path): axis for path, axis in (frame_stacks or {}).items()}
    layouts = []
    for path, leaf in zip(structure.paths, spec.leaves):
        prefixes = [path[:depth] for depth in range(len(path) + 1) if path[:depth] in axes]
        try:
            if leaf.shape is None:
                raise ValueError("a stored leaf needs a rank: write None for each unknown dim")
            layout = LeafLayout(
                tuple(plain_path(path)), as_dtype(leaf.dtype).name, leaf.shape, None
            )
            if leaf.splits is not None:
                layout = layout._replace(
                    ragged_rank=leaf.ragged_rank, row_splits_dtype=leaf.splits.name
                )
            layouts.append(_with_frames(layout, axes[prefixes[-1]]) if prefixes else layout)
        except (TypeError, ValueError) as error:
            raise with_path(path, error) from None
    paths = [layout.path for layout in layouts]
    if len(set(paths)) < len(paths):
        twice = next(path for path in paths if paths.count(path) > 1)
        raise ValueError(f"two leaves have keys that print as {show_path(twice)}: rename one")
    return tuple(layouts)


def _with_frames(leaf: LeafLayout, axis: int) -> LeafLayout:
    if leaf.dtype == "string" or None in leaf.shape or 0 in leaf.shape:
        raise ValueError(f"frame_stacks takes numbers of a fixed shape, not {leaf}")
    if not hasattr(axis, "__index__"):
        raise TypeError(f"frame_stacks takes the index of an axis, not {axis!r:.40}")
    if not -len(leaf.shape) <= operator.index(axis) < len(leaf.shape):
        raise ValueError(f"frame_stacks names axis {axis}, which {leaf} does not have")
    return leaf._replace(frame_axis=operator.index(axis) % len(leaf.shape))
