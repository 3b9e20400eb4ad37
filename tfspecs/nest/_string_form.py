"""The string form of a structure, version 1.

`str(structure)` and `Structure.parse(text)` are inverses.

>>> from tfspecs import Structure, structure
>>> print(structure([[], {"a": (), "b c": 0, 1: 0}]))
L(L(),D(a:T(),"b c":*,1:*))
>>> Structure.parse("N(Point(x, y),*,*)").pack([1, 2])
Point(x=1, y=2)
>>> Structure.parse("L(*,,*)")  # doctest: +ELLIPSIS
Traceback (most recent call last):
ValueError: cannot parse the structure at position 4: expected '*' or a container ..., found ',*)'

```text
node    = "*"                                           a leaf
        | ("L" | "T" | "S") "(" [node {"," node}] ")"   list, tuple, LazyStack
        | ("D" | "O" | "C") "(" [entry {"," entry}] ")" dict, OrderedDict, Composite
        | "N(" name "(" [name {"," name}] ")" {"," node} ")"   namedtuple
        | "X(" class {"," node} ")"                     another sequence, attrs, dataclass
        | "M(" class {"," entry} ")"                    another mapping
        | "R(" class "," string {"," node} ")"          registered, with its to_text
entry   = key ":" node                                  in insertion order
key     = word | string | "b" string | number | "None" | "True" | "False"
        | "(" [key {"," key}] ")"
word    = [A-Za-z_][A-Za-z0-9_]*                        a string key that needs no quotes
string  = a JSON string
number  = an integer or a float as Python prints it, "+inf" or "-inf"
name    = a Python identifier
class   = a string, "module:qualified.name"
```

Spaces between tokens are ignored. Positions count from 0.

- Parsing is linear, and imports and evaluates nothing. The depth limit is 256.
- A `class` is looked up among those that the process has already defined.
- A namedtuple comes back as a look-alike, which `tf.nest` takes for the original.
- A `defaultdict` and `tf.Module`'s wrappers are written as the plain container; a `range` and a
  dict view as a list.
- Any other key, and a class with `meta` but no text pair, raises `NotImplementedError` when it is
  written.
"""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Callable
from typing import TypeVar

from tfspecs._types import Key
from tfspecs.nest import _kinds
from tfspecs.nest._class_names import class_name
from tfspecs.nest._kinds import TAGS_WITH_CLASS, Kind
from tfspecs.nest._walk import MAX_DEPTH, Node, make_node

_T = TypeVar("_T")

_CONSTANTS = {"None": None, "True": True, "False": False}
_MAX_KEY_DEPTH = 16
_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NAME = re.compile(r'[^\s(),:*"]+')
_NUMBER = re.compile(r"[+-]inf|-?[0-9]+(\.[0-9]+)?(e[+-][0-9]+)?")
_SPACE = re.compile(r"\s*")
_JSON = json.JSONDecoder()


def write(node: Node | None) -> str:
    if node is None:
        return "*"
    kind, parts = node.kind.plain, []
    if kind.tag == "N":
        parts.append(f"{kind.name}({', '.join(node.keys)})")
    elif kind.tag in TAGS_WITH_CLASS:
        parts.append(_quote(class_name(kind.cls)))
    if not kind.is_mapping and (text := kind.meta_to_text(node.meta)) is not None:
        parts.append(_quote(text))
    for key, child in node.entries():
        parts.append(f"{_write_key(key)}:{write(child)}" if kind.is_mapping else write(child))
    return f"{kind.tag}({','.join(parts)})"


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _write_key(key: Key, depth: int = 0) -> str:
    if isinstance(key, str):
        key = str.__str__(key)
        return key if _BARE.fullmatch(key) and key not in _CONSTANTS else _quote(key)
    if key is None or isinstance(key, bool):
        return str(key)
    if isinstance(key, numbers.Integral):
        return str(int(key))
    if isinstance(key, float) and key == key:
        return "+inf" if key == float("inf") else repr(float(key))
    if isinstance(key, bytes):
        return "b" + json.dumps(key.decode("latin-1"))
    if isinstance(key, tuple) and depth < _MAX_KEY_DEPTH:
        return f"({','.join(_write_key(part, depth + 1) for part in key)})"
    raise NotImplementedError(f"the {type(key).__name__} key {key!r} has no string form")


def parse(text: str) -> Node | None:
    if not isinstance(text, str):
        raise TypeError(f"a structure is parsed from a str, not {type(text).__name__}")
    parser = _Parser(text)
    root = parser.node(0)
    if parser.peek():
        raise parser.expected("the end of the text")
    return root


class _Parser:
    """Recursive descent with one character of look-ahead."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def error(self, cause: object, at: int) -> ValueError:
        return ValueError(f"cannot parse the structure at position {at}: {cause}")

    def expected(self, what: str) -> ValueError:
        found = repr(self.text[self.at : self.at + 12]) if self.peek() else "the end"
        return self.error(f"expected {what}, found {found}", self.at)

    def attempt(self, at: int, make: Callable[..., _T], *arguments: object) -> _T:
        try:
            return make(*arguments)
        except ValueError as error:
            raise self.error(error, at) from None

    def peek(self) -> str:
        if self.text[self.at : self.at + 1].isspace():
            self.match(_SPACE)
        return self.text[self.at : self.at + 1]

    def match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        if found is None:
            return ""
        self.at = found.end()
        return found.group()

    def accept(self, character: str) -> bool:
        is_next = self.peek() == character
        self.at += is_next
        return is_next

    def expect(self, character: str) -> None:
        if not self.accept(character):
            raise self.expected(repr(character))

    def more(self, is_first: bool) -> bool:
        """Steps to the next item of a list in brackets, or past its closing bracket."""
        if self.accept(")"):
            return False
        if not is_first and not self.accept(","):
            raise self.expected("',' or ')'")
        return True

    def node(self, depth: int) -> Node | None:
        if self.accept("*"):
            return None
        start = self.at
        if depth >= MAX_DEPTH:
            raise self.error(f"its depth passes the limit of {MAX_DEPTH} levels", start)
        kind = self.head()
        is_first = kind.tag not in f"N{TAGS_WITH_CLASS}"
        meta, children = None, []
        keys: dict[Key, None] = {}
        if kind.tag == "R":
            self.expect(",")
            meta = self.attempt(start, kind.meta_from_text, self.string())
        while self.more(is_first):
            is_first = False
            if kind.is_mapping:
                at, key = self.at, self.key(0)
                if key in keys:
                    raise self.error(f"the key {key!r:.40} is repeated", at)
                keys[key] = None
                self.expect(":")
            children.append(self.node(depth + 1))
        names = tuple(keys) if kind.is_mapping else kind.keys_for(len(children))
        if len(names) != len(children):
            cause = f"{kind.name:.40} has {len(names)} fields, but {len(children)} are given"
            raise self.error(cause, start)
        return make_node(kind, names, meta, children)

    def head(self) -> Kind:
        """Reads a tag, its opening bracket, and the class's name if the tag has one."""
        tag, start = self.peek(), self.at
        kind = _kinds.kind_tagged(tag)
        if kind is None and tag not in ("N", *TAGS_WITH_CLASS):
            raise self.expected("'*' or a container such as L(...)")
        self.at += 1
        self.expect("(")
        if tag == "N":
            name = self.name()
            fields: list[str] = []
            self.expect("(")
            while self.more(not fields):
                fields.append(self.name())
            return self.attempt(start, _kinds.record_kind, name, tuple(fields))
        if kind is None or tag in TAGS_WITH_CLASS:
            kind = self.attempt(start, _kinds.kind_named, self.string())
            if kind.tag != tag:
                raise self.error(f"{kind.name} is written {kind.tag}(...) here", start)
        return kind

    def name(self) -> str:
        self.peek()
        name = self.match(_NAME)
        if not name:
            raise self.expected("a name")
        return name

    def string(self) -> str:
        if self.peek() != '"':
            raise self.expected("a quoted string")
        try:
            text, self.at = _JSON.raw_decode(self.text, self.at)
        except json.JSONDecodeError as error:
            raise self.error("the quoted string is cut or malformed", error.pos) from None
        return text

    def key(self, depth: int) -> Key:
        character, start = self.peek(), self.at
        if character == '"':
            return self.string()
        if self.text.startswith('b"', start):
            self.at += 1
            return self.attempt(start, self.string().encode, "latin-1")
        if depth < _MAX_KEY_DEPTH and self.accept("("):
            parts: list[Key] = []
            while self.more(not parts):
                parts.append(self.key(depth + 1))
            return tuple(parts)
        if word := self.match(_BARE):
            return _CONSTANTS.get(word, word)
        if word := self.match(_NUMBER):
            return self.attempt(start, int if word.lstrip("-").isdigit() else float, word)
        raise self.expected("a key")
