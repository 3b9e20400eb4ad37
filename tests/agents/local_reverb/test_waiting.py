"""Calls and datasets wait for rate limiters, and something can always end the wait."""

import concurrent.futures
import gc
import os
import signal
import subprocess
import sys

import pytest
import tensorflow as tf

from tests.agents.local_reverb.support import local, table, take, write_windows
from tests.support import ROOT


@pytest.fixture
def start():
    pool = concurrent.futures.ThreadPoolExecutor(8)
    yield pool.submit
    pool.shutdown(wait=False)


def is_waiting(future):
    return not concurrent.futures.wait([future], 0.15).done


def dataset(client, at_once=4, **options):
    shape = tf.TensorShape([1])
    samples = local.TrajectoryDataset(
        client.server_address, "t", tf.int64, shape, at_once, **options
    )
    return samples.map(lambda sample: sample.data[0])


def test_a_sample_waits_for_min_size_and_an_insert_for_room(serve, start):
    client = serve(table(limiter=("MinSize", 2)), local.Table.queue("q", 1))
    client.insert(1, {"t": 1, "q": 1})
    sample, insert = start(take, client), start(client.insert, 2, {"q": 1})
    assert is_waiting(sample)
    assert is_waiting(insert)
    client.insert(3, {"t": 1})
    assert (sample.result(30), take(client, 2, "q"), insert.result(30)) == ([[1]], [[1], [2]], None)


def test_a_small_queue_loses_and_reorders_nothing(serve, start):
    client = serve(local.Table.queue("t", 3))

    def produce(first):
        for number in range(first, first + 150):
            client.insert(number, {"t": 1})

    producers = [start(produce, first) for first in (0, 1000)]
    consumers = [
        start(lambda: [int(x) for x in dataset(client, max_samples=200)]),
        start(lambda: [x for (x,) in take(client, 100)]),
    ]
    seen = [consumer.result(60) for consumer in consumers]
    assert [producer.result(60) for producer in producers] == [None, None]
    assert sorted(seen[0] + seen[1]) == [*range(150), *range(1000, 1150)]
    for numbers in seen:
        for own in ([n for n in numbers if n < 1000], [n for n in numbers if n >= 1000]):
            assert own == sorted(own)


def test_a_dataset_keeps_to_the_ratio_and_each_iterator_has_its_own_limits(serve):
    subject = table(sampler="Uniform", limiter=("SampleToInsertRatio", 2.0, 1, (0, 40)))
    client = serve(subject)
    write_windows(client, 10, 1)
    limited = dataset(client, 64, max_samples=7, rate_limiter_timeout_ms=10)
    assert [len(list(limited)) for _ in range(4)] == [7, 7, 6, 0]
    assert subject.info.rate_limiter_info.sample_stats.completed == 20


def test_an_iterator_takes_no_more_than_may_be_in_flight(serve):
    subject = local.Table.queue("t", 100)
    client = serve(subject)
    write_windows(client, 50, 1)
    options = tf.data.Options()
    options.autotune.enabled = False  # It would add a prefetch.
    assert next(iter(dataset(client, 5).with_options(options))) == 0
    assert subject.info.current_size == 45


def test_a_writer_may_be_ahead_by_what_an_iterator_has_in_flight(serve):
    client = serve(local.Table.queue("t", 2))
    writer = client.trajectory_writer(1)

    def write(numbers):
        for number in numbers:
            writer.append(number)
            writer.create_item("t", 1, writer.history[-1:])

    write([0])
    options = tf.data.Options()
    options.autotune.enabled = False  # It would add a prefetch.
    iterator = iter(
        tf.data.Dataset.range(1).flat_map(lambda _: dataset(client)).with_options(options)
    )
    assert next(iterator) == 0
    gc.collect()  # The dataset that `flat_map` made is gone, and only the iterator counts.
    write(range(1, 7))
    writer.flush(timeout_ms=30_000)
    write([7])
    with pytest.raises(local.DeadlineExceededError):
        writer.flush(timeout_ms=0)
    del iterator
    tf.numpy_function(lambda: 0, [], tf.int64)  # TensorFlow lets go of arrays at such a call.
    with pytest.raises(local.DeadlineExceededError):
        writer.flush(4, timeout_ms=0)
    assert take(client, 7) == [[number] for number in range(1, 8)]


def test_stopping_the_server_ends_every_wait(serve, start):
    client = serve(table(), local.Table.queue("q", 1))
    client.insert(0, {"q": 1})
    traced = tf.function(lambda: local.TFClient(client.server_address).sample("t", tf.int64))
    calls = [start(take, client), start(client.insert, 1, {"q": 1})]
    graphs = [start(next, iter(dataset(client))), start(traced.get_concrete_function())]
    server_wait = start(serve.servers[0].wait)
    assert all(map(is_waiting, [*calls, *graphs, server_wait]))
    serve.servers[0].stop()
    assert server_wait.result(30) is None
    assert all(isinstance(call.exception(30), local.ReverbError) for call in calls)
    assert all("NoServerError" in graph.exception(30).message for graph in graphs)


def test_waiting_iterators_can_be_dropped_and_let_other_ops_run(serve, start):
    client = serve(local.Table.queue("t", 10))

    def run():
        write_windows(client, 1, 1)
        parallel = tf.data.Dataset.range(8).interleave(
            lambda _: dataset(client), 8, num_parallel_calls=8, deterministic=False
        )
        iterator = iter(parallel.prefetch(2))
        first = int(tf.function(lambda x: x + 1)(next(iterator)))
        del iterator
        write_windows(client, 2, 1)
        return first, list(dataset(client).prefetch(3).take(2).as_numpy_iterator())

    assert start(run).result(60) == (1, [0, 1])


PROGRAM = """
import threading
import tensorflow as tf
from tfspecs.agents.local_reverb import reverb

server = reverb.Server([reverb.Table.queue("t", 5)])
client = server.localhost_client()
samples = reverb.TimestepDataset(client.server_address, "t", tf.int64, tf.TensorShape([]), 1)
options = tf.data.Options()
options.autotune.enabled = False
inline = iter(samples.with_options(options))
traced = tf.function(lambda: reverb.TFClient(client.server_address).sample("t", tf.int64))
traced = traced.get_concrete_function()

options = tf.data.Options()
options.experimental_warm_start = False  # Else it would wait before the main thread does.
ahead = iter(samples.prefetch(2).with_options(options))

def announce():
    while not server._service.tables["t"].live._samplers:
        threading.Event().wait(0.01)
    print("waiting", flush=True)

for wait in [lambda: next(client.sample("t")), inline.get_next, traced, ahead.get_next]:
    threading.Thread(target=announce).start()
    try:
        wait()
    except BaseException as error:  # TensorFlow raises an error of its own, which names the cause.
        print("interrupted" if "KeyboardInterrupt" in f"{error!r} {error}" else error, flush=True)

threading.Thread(target=lambda: list(client.sample("t", 9)), daemon=True).start()
fifo = reverb.selectors.Fifo()
busy_server = reverb.Server([reverb.Table("t", fifo, fifo, 1, reverb.rate_limiters.MinSize(1))])
busy_server.localhost_client().insert(1, {"t": 1})
address = f"localhost:{busy_server.port}"
busy = reverb.TimestepDataset(address, "t", tf.int64, tf.TensorShape([]), 1)
left_running = iter(busy.prefetch(10**6))
next(left_running)
left_waiting = iter(busy.take(1).concatenate(samples).prefetch(9))
next(left_waiting)
again_and_again = tf.data.Dataset.counter().flat_map(lambda _: busy.take(1))
left_restarting = iter(again_and_again.prefetch(10**6))
next(left_restarting)
left_open = client.trajectory_writer(2)
left_open.append(1)
"""


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_ends_each_wait_and_the_process_exits_while_others_go_on(tmp_path):
    def restore_ctrl_c():  # A shell makes its background jobs ignore it.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with (
        (tmp_path / "errors").open("w") as errors,
        subprocess.Popen(
            [
                sys.executable,
                "-c",
                "import faulthandler as f; f.dump_traceback_later(300, exit=True)" + PROGRAM,
            ],
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            preexec_fn=restore_ctrl_c,
        ) as process,
    ):
        for _ in range(4):
            assert process.stdout.readline() == "waiting\n"
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "interrupted\n"
        assert process.wait(300) == 0
    assert "__del__" not in (tmp_path / "errors").read_text()
