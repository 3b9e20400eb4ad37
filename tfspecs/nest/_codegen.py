"""Generated Python for one structure: a function to match it and one to pack it.

The source holds only names made up here. Keys and classes reach it as constants in
its namespace.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tfspecs._types import Nest, Path
from tfspecs.nest._kinds import LEAF_TYPES, NamedTupleKind, ProxyKind
from tfspecs.nest._rebuild import rebuild
from tfspecs.nest._walk import Node

Match = Callable[[object], "list[Any] | None"]
Pack = Callable[[Sequence[object]], Nest]


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.leaves: list[str] = []
        self._numbers = itertools.count()
        self._constants: dict[str, object] = {
            "LEAF_TYPES": LEAF_TYPES,
            "new": tuple.__new__,
            "attribute": object.__getattribute__,
        }

    def variable(self) -> str:
        return f"v{next(self._numbers)}"

    def constant(self, value: object) -> str:
        name = f"c{next(self._numbers)}"
        self._constants[name] = value
        return name

    def reject_if(self, condition: str) -> None:
        self.lines.append(f"if {condition}: return None")

    def unpack(self, source: str, count: int) -> list[str]:
        names = [self.variable() for _ in range(count)]
        self.lines.append(f"[{', '.join(names)}] = {source}")
        return names

    def finish(self, result: str) -> Any:
        body = "".join(f"    {line}\n" for line in [*self.lines, f"return {result}"])
        self._constants["__name__"] = __name__
        exec(compile(f"def generated(x):\n{body}", "<string>", "exec"), self._constants)
        return self._constants.pop("generated")


def generate_match(root: Node) -> Match:
    """A function that gives the leaves of a nest exactly like `root`, and else None.

    It verifies every container's class, size, keys and key order, and that every leaf
    is of a class known to be one. It needs nodes with no `meta`.
    """
    writer = _Writer()
    _write_match(writer, root, "x")
    if writer.leaves:
        first, *others = writer.leaves
        writer.reject_if(f"(usual := type({first})) not in LEAF_TYPES")
        for leaf in others:  # Most have the first leaf's class, which is the quicker test.
            writer.reject_if(f"type({leaf}) is not usual and type({leaf}) not in LEAF_TYPES")
    # A container of another size fails to unpack.
    body = [f"    {line}" for line in writer.lines]
    writer.lines = ["try:", *body, "except ValueError: return None"]
    return writer.finish(f"[{', '.join(writer.leaves)}]")


def _write_match(writer: _Writer, node: Node | None, name: str) -> None:
    if node is None:
        writer.leaves.append(name)
        return
    kind, size = node.kind, len(node.keys)
    writer.reject_if(f"type({name}) is not {writer.constant(kind.cls)}")
    while isinstance(kind, ProxyKind):
        kind = kind.inner
        writer.lines.append(f"{name} = attribute({name}, '__wrapped__')")
        writer.reject_if(f"type({name}) is not {writer.constant(kind.cls)}")
    keys = children = name
    if not kind.inline:
        keys, children, meta = writer.unpack(f"{writer.constant(kind.split)}({name})", 3)
        writer.reject_if(f"{meta} is not None")
    if kind.is_mapping:
        for actual, key in zip(writer.unpack(keys, size), node.keys):
            # The class is compared too, since 1 == True == 1.0 and a str equals its subclasses.
            wanted, cls = writer.constant(key), writer.constant(type(key))
            writer.reject_if(
                f"{actual} is not {wanted}"
                f" and (type({actual}) is not {cls} or {actual} != {wanted})"
            )
    if kind.inline == "dict":
        by_key = {key: writer.variable() for key in node.keys}
        writer.lines += [f"{by_key[key]} = {name}[{writer.constant(key)}]" for key in node.keys]
    else:
        by_key = dict(zip(node.keys, writer.unpack(children, size)))
    for key, child in zip(node.order, node.children):
        _write_match(writer, child, by_key[key])


def generate_pack(root: Node, miscount: Callable[[Sequence[object]], Exception]) -> Pack:
    """A function from leaves to a nest like `root`; it raises `miscount(leaves)` if need be."""
    writer = _Writer()
    result = _write_pack(writer, root, ())
    writer.lines[:0] = [
        f"try: [{', '.join(writer.leaves)}] = x",
        f"except ValueError: raise {writer.constant(miscount)}(x) from None",
    ]
    return writer.finish(result)


def _write_pack(writer: _Writer, node: Node | None, path: Path) -> str:
    if node is None:
        writer.leaves.append(writer.variable())
        return writer.leaves[-1]
    below = zip(node.order, node.children)
    children = node.inserted([_write_pack(writer, child, (*path, key)) for key, child in below])
    kind, items = node.kind, "".join(f"{child}, " for child in children)
    if kind.is_fixed:
        kind = kind.plain
    if kind.cls is dict:
        pairs = (f"{writer.constant(key)}: {child}" for key, child in zip(node.keys, children))
        return f"{{{', '.join(pairs)}}}"
    if kind.cls is list:
        return f"[{items}]"
    if kind.cls is tuple:
        return f"({items})"
    if isinstance(kind, NamedTupleKind) and kind.is_stock:
        return f"new({writer.constant(kind.cls)}, ({items}))"
    if not kind.can_fail:
        build, keys, meta = map(writer.constant, (kind.build, node.keys, node.meta))
        return f"{build}({keys}, [{items}], {meta})"
    build, how, keys, meta, at = map(writer.constant, (rebuild, kind, node.keys, node.meta, path))
    return f"{build}({how}, {keys}, [{items}], {meta}, {at})"
