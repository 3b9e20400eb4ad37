"""The core, beside tf.nest, dm-tree, optree and TF-Agents."""

import collections
import functools
import itertools
import tracemalloc
from collections.abc import Iterator

import optree
import tensorflow as tf
import tree
from tf_agents.utils import nest_utils

import tfspecs
from tfspecs import nest
from tools.benchmark.data import BATCH, SPEC, tensors
from tools.benchmark.timing import Peer, Row

call = functools.partial
AT_MOST_HALF_AGAIN = 0.67


def same(leaf):
    return leaf


def usual() -> Iterator[Row]:
    x = tensors(BATCH)
    leaves, found, layout = nest.flatten(x), tfspecs.structure(x), optree.tree_structure(x)
    yield Row(
        "`nest.map_structure`",
        call(nest.map_structure, same, x),
        [
            Peer("tf.nest", call(tf.nest.map_structure, same, x), 5),
            Peer("optree", call(optree.tree_map, same, x), 1.5),
            Peer("dm-tree", call(tree.map_structure, same, x)),
        ],
    )
    yield Row(
        "`nest.pack_sequence_as`",
        call(nest.pack_sequence_as, x, leaves),
        [
            Peer("tf.nest", call(tf.nest.pack_sequence_as, x, leaves), 6),
            Peer("dm-tree", call(tree.unflatten_as, x, leaves)),
        ],
    )
    unflatten = Peer("optree", call(layout.unflatten, leaves), 1.5)
    yield Row("`Structure.pack`", call(found.pack, leaves), [unflatten])
    yield Row(
        "`nest.flatten`",
        call(nest.flatten, x),
        [
            Peer("tf.nest", call(tf.nest.flatten, x), 1),
            Peer("optree", call(optree.tree_leaves, x)),
            Peer("dm-tree", call(tree.flatten, x)),
        ],
    )
    wide = tfspecs.set_in(x, "observation/debug", x.reward)
    for name, args, target in (
        ("is_batched_nested_tensors", (x, SPEC), 5),
        ("prune_extra_keys", (SPEC, wide), 3),
    ):
        peer = Peer("TF-Agents", call(getattr(nest_utils, name), *args), target)
        yield Row(f"`{name}`", call(getattr(tfspecs, name), *args), [peer])


def records(leaves: int) -> list:
    return [{"a": 0, "b": (1, 2), "c": 3} for _ in range(leaves // 4)]


def branches(levels: int):
    """More containers than leaves: the worst case for a walk in Python."""
    return {"left": branches(levels - 1), "right": [branches(levels - 1)]} if levels else 0


def unfavourable() -> Iterator[Row]:
    x = tensors(BATCH)

    def unseen(index: int):  # It differs from all others only deep inside.
        sensors = {"lidar": 0, "contact": 0, f"imu{index}": 0}
        return x._replace(observation={**x.observation, "sensors": sensors})

    cases = {
        # More than the cache counts, so that it never takes one for a structure that recurs.
        "seen once": [unseen(index) for index in range(20_000)],
        "50 in rotation": [unseen(-index) for index in range(1, 51)],
        "1 leaf": [{"a": 0}],
        **{f"{size:,} leaves": [records(size)] for size in (1_000, 10_000, 100_000)},
    }
    cases["4,096 leaves in 8,190 containers"] = [branches(12)]
    cases["500 OrderedDicts"] = [[collections.OrderedDict(a=0, b=1) for _ in range(500)]]
    for label, nests in cases.items():
        flat = tf.nest.flatten(nests[0])
        for name, before, after in (
            ("flatten", (), ()),
            ("map_structure", (same,), ()),
            ("pack_sequence_as", (), (flat,)),
            ("assert_same_structure", (), None),
        ):
            ours, theirs = (
                in_turn(getattr(module, name), before, nests, after) for module in (nest, tf.nest)
            )
            yield Row(f"`{name}`, {label}", ours, [Peer("tf.nest", theirs, AT_MOST_HALF_AGAIN)])


def in_turn(function, before: tuple, nests: list, after):
    """Calls `function` on each nest in turn. With `after=None`, the nest comes twice."""
    arguments = itertools.cycle(
        [(*before, one, *((one,) if after is None else after)) for one in nests]
    )
    return lambda: function(*next(arguments))


def memory() -> str:
    held = []
    tracemalloc.start()
    for index in range(1, 100_001):
        nest.map_structure(same, {f"key{index}": (0, 1), "other": [2]})
        if index % 25_000 == 0:
            held.append(f"{tracemalloc.get_traced_memory()[0] // 1024} KiB after {index:,}")
    tracemalloc.stop()
    return f"Memory held over distinct structures: {', '.join(held)}."
