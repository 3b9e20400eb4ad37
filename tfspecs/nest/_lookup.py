"""Following a path into a nest, and the error for a path that leads nowhere."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator

from tfspecs._tensorflow import pass_through
from tfspecs._types import Key, Nest, Path
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._paths import index_named, join_path, nearest, show_path
from tfspecs.nest._walk import check_depth


@pass_through
class _PathError(KeyError, ValueError):
    __str__ = ValueError.__str__  # KeyError's would put the message in quotes.


class _UnknownPathError(_PathError):
    """Searches the nest for the nearest path only if its message is read.

    So code that catches a KeyError for each of many keys does not pay for many searches.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        self.nest: object = None
        self.path: Path = ()

    @functools.cached_property
    def args(self) -> tuple[object, ...]:  # type: ignore[override]
        return super().args or (f"there is no path {show_path(self.path)}: {self._advice()}",)

    def _advice(self) -> str:
        try:
            check_depth(self.nest)
        except ValueError as error:
            return str(error)
        paths = (path for path, _ in children_first(self.nest))
        real = {join_path(path): path for path in paths if path and path != self.path}
        for name in nearest(join_path(self.path), real):
            spelling = (
                f", whose keys are {real[name]!r:.80}" if name == join_path(self.path) else ""
            )
            return f"the nearest is {show_path(real[name])}{spelling}"
        return "the nest has no entries"

    def __str__(self) -> str:
        return " ".join(map(str, self.args))

    def __repr__(self) -> str:
        return repr(_PathError(*self.args))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return _PathError, self.args


def unknown_path(nest: object, path: Path) -> Exception:
    """The error for a path under which nothing is stored."""
    if lookup(nest, path):
        return _PathError(
            f"{show_path(path)} is shared by a stack's members: name one by its index"
        )
    error = _UnknownPathError()
    error.nest, error.path = nest, path
    return error


def entries_of(node: object) -> dict[Key, Nest]:
    """A container's children by key, in insertion order. A leaf has none."""
    kind = kind_of(node)
    return dict(zip(*kind.split(node)[:2])) if kind else {}


def children_first(node: object, path: Path = ()) -> Iterator[tuple[Path, Nest]]:
    """Everything in `node` and then `node` itself, in insertion order."""
    for key, child in entries_of(node).items():
        yield from children_first(child, (*path, key))
    yield path, node


def lookup(node: object, path: Path) -> list[Nest]:
    """A list of what is at `path`: one item, or none if the path does not exist."""
    try:
        for key in path:
            kind = kind_of(node)
            if kind is None:
                return []
            node = kind.resolve(kind.child(node, key))
    except KeyError:
        return []
    return [node]


class PathParser:
    """Reads any number of paths into one nest, and lists no container more than once."""

    def __init__(self, nest: object) -> None:
        self._nest = nest
        #: Containers' entries by id. The container is kept too, so that its id is not reused.
        self._entries: dict[int, tuple[object, dict[Key, object]]] = {}
        self._keys_by_name: dict[int, dict[str, object]] = {}

    def parse(self, path: object) -> Path:
        """Any spelling of a path as a tuple. The path need not exist."""
        if isinstance(path, (tuple, list)):
            return tuple(path)
        if not isinstance(path, str) or self._stored(self._nest, path):
            return (path,)
        node, keys = self._nest, []
        for name in path.split("/"):
            keys.append(self._key_named(node, name))
            node = next(iter(self._stored(node, keys[-1])), None)
        return tuple(keys)

    def existing(self, path: object) -> Path:
        """`path` as a tuple, if it leads to something stored in the nest."""
        keys, node = self.parse(path), self._nest
        for key in keys:
            children = self._stored(node, key)
            if not children:
                raise unknown_path(self._nest, keys)
            node = children[0]
        return keys

    def _stored(self, node: object, key: object) -> list[object]:
        """A list of the child under `key`: one item, or none."""
        kind = kind_of(node)
        if kind is not None:
            with contextlib.suppress(KeyError):
                return [kind.stored(node, key) if kind.is_indexed else self._listed(node)[key]]
        return []

    def _key_named(self, node: object, name: str) -> object:
        """The key of `node` that prints as `name`; failing that, `name`."""
        if self._stored(node, name):
            return name
        index = index_named(name)
        if index is not None and self._stored(node, index):
            return index
        if id(node) not in self._keys_by_name:
            self._keys_by_name[id(node)] = {str(key): key for key in reversed(self._listed(node))}
        return self._keys_by_name[id(node)].get(name, name)

    def _listed(self, node: object) -> dict[Key, object]:
        if id(node) not in self._entries:
            self._entries[id(node)] = node, entries_of(node)
        return self._entries[id(node)][1]
