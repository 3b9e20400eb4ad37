"""Every cache of this package is explained here, and those for structures are kept here.

A cache only saves time: results are the same with it and without it. Each has a bound, and
none holds a leaf.

**Classes** (`_kinds.py`). The first instance of a class decides whether the class is a leaf or
a container, and the answer is kept: in `LEAF_TYPES`, or as a `Kind`. `SEQUENCE_TYPES` has the
container classes that a walk can simply iterate over. All three are emptied when they reach
2,048 classes, and when a class is registered. `_records.py` keeps the last 256 namedtuple
classes that it made for names read from text.

**Structures** (this file). A program flattens and packs the same few structures again and
again, so a structure that recurs gets two generated functions (`_codegen.py`). `match` returns
the leaves of a nest of exactly that structure, or None for any other nest. `pack` builds one.

1. `_counts` counts how often the general walk has met each structure.
2. At `USES_BEFORE_CODE`, the structure gets its functions and goes into `_with_code`. From then
   on every such nest gives the same `Structure` object. When the table is full, its oldest
   entry is dropped.
3. `RECENT` has, for each class of root, the last few structures with code that the walk has
   met. `flatten_with_structure` tries their `match` functions before it walks.
4. `FLATTEN_MATCHERS` has one `match` function for each class of root, for `flatten` alone. The
   walk of `flatten` is so quick that trying several would cost more than it saves. A function
   that fails is removed, and an occasional call of `flatten` looks for a new one.

An entry cannot go stale, because `match` checks every class, size and key of the nest at each
call. Only registering a class changes what a nest means, and that empties the tables.

A structure is never cached if it is large or deep, or if it is not simple (see `walk`): other
keys and `meta` could keep a tensor alive, or be equal without being the same.

**One `Structure`** (`_structure.py`). It keeps its paths, its hash and what `==` compares once
they are computed. It also generates `pack` for itself after `USES_BEFORE_CODE` calls, so one
that was parsed or unpickled gets faster too. All of this is freed with the object.

Threads read the tables without a lock. A race can lose a count or an entry, which costs only time.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfspecs._storage.locks import Lock
from tfspecs.nest._codegen import Match, generate_match
from tfspecs.nest._walk import USUAL_DEPTH, Node, descend

if TYPE_CHECKING:
    from tfspecs.nest._structure import Structure

#: Generating code takes about as long as it then saves in this many calls.
USES_BEFORE_CODE = 24
#: A structure with more containers and leaves than this gets no code.
MAX_NODES = 600
_MAX_COUNTS = 4096
_MAX_WITH_CODE = 256
_MAX_RECENT = 8

_lock = Lock()
#: The keys are hashes, so that a structure that is seen once is not kept alive.
_counts: dict[int, int] = {}
_with_code: dict[Node, Structure] = {}
RECENT: dict[type, tuple[Structure, ...]] = {}
FLATTEN_MATCHERS: dict[type, Match] = {}


def record_use(root: Node, structure: Structure) -> Structure:
    """Counts a walk that gave the simple `structure`. Returns its cached equal if there is one."""
    cached = _with_code.get(root)
    if cached is None:
        if not (_has_recurred(root) and is_small(root)):
            return structure
        cached = _add(root, structure)
    cls = root.kind.cls
    RECENT[cls] = (cached, *RECENT.get(cls, ())[: _MAX_RECENT - 1])
    return cached


def is_small(root: Node) -> bool:
    """Whether a structure is small and shallow enough to get generated code."""
    return all(
        count < MAX_NODES and len(path) <= USUAL_DEPTH
        for count, (path, _) in enumerate(descend(root))
    )


def forget_structures() -> None:
    with _lock:
        _with_code.clear()
        RECENT.clear()
        FLATTEN_MATCHERS.clear()


def _has_recurred(root: Node) -> bool:
    key = hash(root)
    if len(_counts) >= _MAX_COUNTS:
        _counts.clear()
    count = _counts[key] = _counts.get(key, 0) + 1
    if count < USES_BEFORE_CODE:
        return False
    _counts.pop(key, None)
    return True


def _add(root: Node, structure: Structure) -> Structure:
    structure._generate_pack(root)
    structure._match = generate_match(root)
    with _lock:
        if len(_with_code) >= _MAX_WITH_CODE:
            oldest = next(iter(_with_code))
            del _with_code[oldest]
            RECENT.pop(oldest.kind.cls, None)
            FLATTEN_MATCHERS.pop(oldest.kind.cls, None)
        return _with_code.setdefault(root, structure)
