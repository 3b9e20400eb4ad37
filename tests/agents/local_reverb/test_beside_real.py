"""The same calls on the real Reverb and on the local one give the same results and errors."""

import collections
import importlib
import inspect
import random

import numpy as np
import pytest
import tensorflow as tf
import tree

from tests.agents.local_reverb.support import local, real_reverb, table, write_windows
from tfspecs.agents.local_reverb._modules import MODULES

real = real_reverb()
S = tf.TensorSpec


def plain(value):
    def leaf(x):
        if isinstance(x, (np.ndarray, np.generic, tf.Tensor)):
            x = np.asarray(x, object if getattr(x, "dtype", None) == tf.string else None)
            return f"{x.dtype} {x.shape} {x.tolist()}"
        return x

    return [(path, leaf(x)) for path, x in tree.flatten_with_path(value)]


def without_key(sample):
    return plain([sample.info[1:], sample.data])


def outcome(function):
    try:
        return plain(function())
    except Exception as error:
        kinds = [c for c in type(error).__mro__ if c.__name__ not in ("NoTableError",)]
        return kinds[0].__name__


def counts(info):
    limiter = info.rate_limiter_info
    return (
        info.current_size,
        info.num_episodes,
        info.num_deleted_episodes,
        info.num_unique_samples,
        limiter.insert_stats.completed,
        limiter.sample_stats.completed,
    )


def random_calls(reverb, serve, seed):
    rng = random.Random(seed)
    ordered = ["Fifo", "Lifo", "MinHeap", "MaxHeap"]
    limiters = [("MinSize", 1), ("MinSize", 3), ("Queue", 4), ("SampleToInsertRatio", 1.5, 2, 3.0)]
    subject = table(
        reverb,
        ordered[seed % 4],
        rng.choice(ordered),
        rng.randint(4, 7),
        limiters[seed // 4 % 4],
        max_times_sampled=rng.choice([0, 1, 3]),
    )
    client = serve(subject, reverb=reverb)
    writer, keys, log, steps = client.trajectory_writer(4), [], [], 0
    for number in range(120):
        roll = rng.random()
        if roll < 0.3 or not steps:
            step = {"x": np.full(2, number, np.float32), "n": number, "s": b"%d" % number}
            if rng.random() < 0.3:
                writer.append({"n": step.pop("n")}, partial_step=True)
            writer.append(step)
            steps += 1
        elif roll < 0.6 and subject.can_insert(1):
            history, length = writer.history, rng.randint(1, min(steps, 4))
            parts = [history["x"][-length:], history["n"][-1], history["s"][[-length]]]
            writer.create_item("t", rng.randint(0, 4), parts[: rng.randint(1, 3)])
            writer.flush()
        elif roll < 0.85 and subject.can_sample(1):
            (sample,) = client.sample("t", emit_timesteps=False)
            keys += [] if sample.info.key in keys else [sample.info.key]
            log.append((keys.index(sample.info.key), without_key(sample)))
        elif 0.85 <= roll < 0.93 and keys:
            deletes = [rng.choice(keys)] if rng.random() < 0.4 else []
            client.mutate_priorities("t", {rng.choice(keys[-3:]): rng.randint(0, 9)}, deletes)
        elif 0.93 <= roll < 0.98:
            clear = rng.random() < 0.6
            writer.end_episode(clear_buffers=clear)
            steps *= not clear
        elif roll >= 0.98:
            client.reset("t")
        allowed = [(subject.can_sample(n), subject.can_insert(n)) for n in (1, 2, 5)]
        log.append((number, counts(subject.info), allowed, writer.episode_steps))
    return log


@pytest.mark.parametrize("seed", range(16))
def test_seeded_calls(serve, seed):
    assert random_calls(local, serve, seed) == random_calls(real, serve, seed)


@pytest.mark.parametrize("sampler", ["Uniform", "Prioritized"])
def test_random_selectors_report_and_follow_the_same_probabilities(serve, sampler):
    reported = []
    for reverb in (real, local):
        client = serve(table(reverb, sampler, max_size=5), reverb=reverb)
        for number in range(8):
            client.insert(number, {"t": number % 4 * 2.0})
        dataset = reverb.TimestepDataset(
            client.server_address, "t", tf.int64, tf.TensorShape([]), 500
        )
        info, data = next(dataset.batch(4000).as_numpy_iterator())
        reported.append(dict(zip(data, info.probability)))
        for number, count in collections.Counter(data).items():
            expected = 4000 * reported[-1][number]
            assert abs(count - expected) < 6 * expected**0.5
            assert sorted(info.times_sampled[data == number]) == list(range(1, count + 1))
    assert reported[1] == pytest.approx(reported[0])


def filled(client, steps=3, keep=2, **options):
    writer = client.trajectory_writer(keep, **options)
    for number in range(steps):
        writer.append({"a": np.float32(number), "b": np.array([number, 1], np.int32)})
    return writer


def item(client, make, name="t", priority=1.0, **options):
    writer = filled(client, **options)
    writer.create_item(name, priority, make(writer.history))
    writer.flush(timeout_ms=2000)
    return [without_key(s) for s in client.sample(name, emit_timesteps=False)]


def last_two(history):
    return {key: column[-2:] for key, column in history.items()}


def inserted(client, value):
    client.insert(value, {"t": 1.0})
    return without_key(next(client.sample("t"))[0])


def stale(reverb, client):
    writer = filled(client)
    column = writer.history["a"][-2:]
    writer.end_episode()
    writer.create_item("t", 1.0, column)


def grown(reverb, client):
    writer = filled(client, keep=4)
    writer.append({"a": np.float32(7), "c": [1.5, True]})
    history = writer.history
    return tree.map_structure(len, history), history["c"][0][-1].numpy(), history["a"][1:].numpy()


def column_shapes(reverb, client):
    writer = filled(client)
    return [(x.shape, x[0].shape, str(x.dtype)) for x in last_two(writer.history).values()]


def set_twice(reverb, client):
    writer = client.trajectory_writer(2)
    writer.append({"a": 1}, partial_step=True)
    writer.append({"a": 2})


def full_queue(reverb, client):
    writer = filled(client)
    for priority in range(3):
        writer.create_item("queue", priority, writer.history["a"][-1:])
    results = [outcome(lambda n=n: writer.flush(n, timeout_ms=200)) for n in (1, 0)]
    results += [outcome(lambda: writer.end_episode(timeout_ms=50))]
    results += [next(client.sample("queue"))[0].info.priority for _ in range(3)]
    return results, writer.flush(timeout_ms=2000)


def older_writer(reverb, client, steps=2, name="t"):
    with client.writer(3) as writer:
        writer.append_sequence([np.arange(4.0), np.eye(4, dtype=np.uint8)])
        writer.create_item(name, steps, 2.0)
    return [without_key(step) for step in next(client.sample(name))]


def unlike_steps(client, *steps):
    with client.writer(1) as writer:
        for step in steps:
            writer.append(step)
            writer.create_item("t", 1, 1.0)
    return [without_key(x) for x in client.sample("t", len(steps), emit_timesteps=False)]


def mixed_column(reverb, client, other):
    writer = client.trajectory_writer(2)
    for number in range(2):
        writer.append({"a": number, "b": 10 + number, "c": 0.5})
    history = writer.history
    cells = [*history["a"][:1], *history[other][1:]]
    writer.create_item("t", 1.0, [reverb.TrajectoryColumn(cells), history["c"][:]])
    writer.flush()
    sample = next(client.sample("t", emit_timesteps=False))
    return without_key(sample), cells[0].shape, str(cells[0].dtype), history["b"].path()


def idle_iterator(reverb, client):
    shape = tf.TensorShape([1])
    samples = reverb.TrajectoryDataset(client.server_address, "queue", tf.int64, shape, 8, 1)
    iterator, writer = iter(samples.batch(2)), client.trajectory_writer(1)
    for number in range(4):
        writer.append(number)
        writer.create_item("queue", 1.0, writer.history[-1:])
    writer.flush(timeout_ms=10_000)
    return [next(iterator).data for _ in range(2)]


def version_1_methods(reverb, client):
    write_windows(client, 3)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        samples = reverb.TrajectoryDataset(
            client.server_address, "t", tf.int64, tf.TensorShape([2]), 1, max_samples=1
        )
        iterator = samples.make_initializable_iterator()
        session.run(iterator.initializer)
        return without_key(session.run(iterator.get_next())), str(samples.output_shapes)


def dataset(reverb, client, kind="TrajectoryDataset", dtype=tf.int64, shape=(2,), **options):
    write_windows(client, 5)
    options = {"rate_limiter_timeout_ms": 100, "num_workers_per_iterator": 1, **options}
    samples = getattr(reverb, kind)(
        client.server_address, "t", [dtype], [tf.TensorShape(shape)], 1, **options
    )
    return str(samples.element_spec), [without_key(sample) for sample in samples]


def from_signature(reverb, client, name):
    writer = filled(client)
    writer.create_item("signed", 1.0, last_two(writer.history))
    writer.flush()
    samples = reverb.TrajectoryDataset.from_table_signature(
        client.server_address, name, 1, max_samples=1
    )
    return [without_key(sample) for sample in samples]


def tf_calls(reverb, client, wrap):
    ours = reverb.TFClient(client.server_address)

    def calls():
        step = [tf.constant([1, 2]), tf.constant("x")]
        ours.insert(step, tf.constant(["heap"]), tf.constant([3.0], tf.float64))
        first = ours.sample("heap", {"a": tf.int32, "b": tf.string})
        ours.update_priorities("heap", first.info.key[None], tf.constant([5.0], tf.float64))
        return first, ours.sample("heap", [tf.int32, tf.string])

    return [without_key(sample) for sample in wrap(calls)()]


def tf_sample(reverb, client, dtype, length=1, name="t"):
    write_windows(client, 2, length)
    return without_key(reverb.TFClient(client.server_address).sample(name, [dtype]))


def settings(reverb, client):
    def fields(info):
        options, limiter = info.sampler_options, info.rate_limiter_info
        return (
            (info.name, info.max_size, info.max_times_sampled, str(info.signature)),
            (options.is_deterministic, options.fifo, options.lifo, options.uniform),
            (options.heap.min_heap, options.prioritized.priority_exponent),
            options.WhichOneof("distribution"),
            (
                limiter.samples_per_insert,
                limiter.min_size_to_sample,
                limiter.min_diff,
                limiter.max_diff,
            ),
        )

    replaced = reverb.Table.stack("s", 3).replace(name="r", max_times_sampled=2)
    tables = client.server_info()
    return [fields(tables[name]) for name in sorted(tables)], fields(replaced.info)


VALUES = [1, 2.5, True, "é", b"a\0b", np.array(["a", "bc"]), np.uint64(2**63), np.float16(1), 1j]
CASES = {
    **{f"insert {value!r}": lambda r, c, value=value: inserted(c, value) for value in VALUES},
    "insert a tensor": lambda r, c: inserted(c, {"b": tf.ones(2), "a": np.zeros((0, 3))}),
    "insert nowhere": lambda r, c: c.insert(1, {}),
    "insert into no table": lambda r, c: c.insert(1, {"none": 1.0}),
    "insert against a signature": lambda r, c: c.insert(1, {"signed": 1.0}),
    "signature fits": lambda r, c: item(c, last_two, "signed"),
    "signature, too few": lambda r, c: item(c, lambda h: h["a"][-2:], "signed"),
    "signature, shape": lambda r, c: item(c, lambda h: [h["a"][-1:], h["b"][-1:]], "signed"),
    "signature, dtype": lambda r, c: item(c, lambda h: [h["b"][-1], h["b"][-2:]], "signed"),
    "signature unchecked": lambda r, c: item(
        c, lambda h: h["a"][-1], "signed", validate_items=False
    ),
    "item for no table": lambda r, c: item(c, last_two, "none"),
    "item of an array": lambda r, c: item(c, lambda h: np.ones(2)),
    "item of nothing": lambda r, c: item(c, lambda h: []),
    "item of no steps": lambda r, c: item(c, lambda h: h["a"][-1:-1]),
    "item beyond keep": lambda r, c: item(c, lambda h: h["a"][-3:]),
    "item beyond start": lambda r, c: item(c, lambda h: h["a"][-4:], keep=9),
    "item of all": lambda r, c: item(c, lambda h: h["a"][:], keep=9),
    "item of all, beyond keep": lambda r, c: item(c, lambda h: h["a"][:]),
    "item by stride": lambda r, c: item(c, lambda h: [h["a"][::2], h["b"][1:2], h["a"][0]], keep=9),
    "item of cells": lambda r, c: item(c, lambda h: r.TrajectoryColumn(list(h["a"][-2:])[::-1])),
    "priority NaN": lambda r, c: item(c, last_two, priority=np.nan),
    "stale column": stale,
    "history grows": grown,
    "history too early": lambda r, c: c.trajectory_writer(1).history,
    "column's shape": column_shapes,
    "set twice": set_twice,
    "other dtype": lambda r, c: filled(c).append({"a": 1.0}),
    "other shape": lambda r, c: filled(c).append({"b": np.zeros(3, np.int32)}),
    "keep 0": lambda r, c: c.trajectory_writer(0),
    "full queue": full_queue,
    "older writer": older_writer,
    "older writer, too many": lambda r, c: older_writer(r, c, 4),
    "older writer, shapes": lambda r, c: unlike_steps(c, np.ones(2), np.ones((3, 1)), 4),
    "older writer, leaves": lambda r, c: unlike_steps(c, [1], [1, 2]),
    "mixed column": lambda r, c: mixed_column(r, c, "b"),
    "mixed column, dtype": lambda r, c: mixed_column(r, c, "c"),
    "empty column": lambda r, c: len(r.TrajectoryColumn([])),
    "priority in an array": lambda r, c: item(c, last_two, priority=np.full(1, 2.0)),
    "address with a scheme": lambda r, c: sorted(
        r.Client(f"dns:///{c.server_address}").server_info()
    ),
    "idle iterator": idle_iterator,
    "TensorFlow 1": version_1_methods,
    "sample no table": lambda r, c: next(c.sample("none")),
    "reset no table": lambda r, c: c.reset("none"),
    "mutate no table": lambda r, c: c.mutate_priorities("none", {1: 1.0}),
    "mutate no key": lambda r, c: c.mutate_priorities("t", {1: 1.0}, [2]),
    "dataset": dataset,
    "dataset, any length": lambda r, c: dataset(r, c, shape=[None]),
    "dataset, max_samples": lambda r, c: dataset(r, c, max_samples=3),
    "dataset, steps": lambda r, c: dataset(r, c, "TimestepDataset", shape=[], max_samples=3),
    "dataset, dtype": lambda r, c: dataset(r, c, dtype=tf.int32),
    "dataset, shape": lambda r, c: dataset(r, c, shape=[3]),
    "dataset, max_samples 0": lambda r, c: dataset(r, c, max_samples=0),
    **{
        f"from_table_signature {n}": lambda r, c, n=n: from_signature(r, c, n)
        for n in ("signed", "t", "none")
    },
    "TFClient": lambda r, c: tf_calls(r, c, lambda function: function),
    "TFClient traced": lambda r, c: tf_calls(r, c, tf.function),
    "TFClient, dtype": lambda r, c: tf_sample(r, c, tf.int32),
    "TFClient, two steps": lambda r, c: tf_sample(r, c, tf.int64, 2),
    "TFClient, no table": lambda r, c: tf_sample(r, c, tf.int64, name="none"),
    "settings": settings,
    "no tables": lambda r, c: r.Server([]),
    "same names": lambda r, c: r.Server([table(r), table(r)]),
    "max_size 0": lambda r, c: table(r, max_size=0),
    "signature of arrays": lambda r, c: table(r, signature=[np.ones(2)]),
    "MinSize 0": lambda r, c: r.rate_limiters.MinSize(0),
    "narrow buffer": lambda r, c: r.rate_limiters.SampleToInsertRatio(4, 1, 3),
    "high buffer": lambda r, c: r.rate_limiters.SampleToInsertRatio(1, 1, (2, 9)),
}


@pytest.mark.parametrize("name", CASES)
def test_same_outcome(serve, name):
    outcomes = []
    for reverb in (real, local):
        client = serve(
            table(reverb, max_times_sampled=1),
            table(
                reverb,
                "Prioritized",
                name="signed",
                signature={"a": S([2]), "b": S([None, 2], tf.int32)},
            ),
            table(reverb, "MinHeap", name="heap"),
            reverb.Table.queue("queue", 2),
            reverb=reverb,
        )
        outcomes.append(outcome(lambda: CASES[name](reverb, client)))  # noqa: B023
    assert outcomes[1] == outcomes[0]
    assert outcomes[0] not in ("AttributeError", "NameError", "KeyError")


def test_a_checkpoint_of_the_real_one_is_refused_and_kept(serve, tmp_path):
    checkpointer = real.checkpointers.DefaultCheckpointer(str(tmp_path))
    path = serve(table(real), reverb=real, checkpointer=checkpointer).checkpoint()
    with pytest.raises(ValueError, match="checkpoint of the real Reverb") as caught:
        serve(table(), checkpointer=local.checkpointers.DefaultCheckpointer(str(tmp_path)))
    assert path in str(caught.value)


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


def test_the_public_names_and_their_arguments_are_the_same():
    exported = {}
    exec("from reverb import *", exported)
    lacking = set(exported) - set(local.__all__)
    assert lacking <= {"__builtins__", "PatternDataset", "cc", "libpybind"}
    for name in MODULES.keys() - {f"reverb.{x}" for x in ("pattern_dataset", "structured_writer")}:
        for label, theirs in vars(importlib.import_module(name)).items():
            if label.startswith("_") or getattr(theirs, "__module__", None) != name:
                continue
            ours = getattr(MODULES[name], label)
            for member in (x for x in dir(theirs) if not x.startswith("_")):
                own = getattr(ours, member)
                if inspect.isfunction(method := getattr(theirs, member)):
                    assert parameters(own) == parameters(method), (label, member)
