"""Signal handlers, finalizers and forks can come at any point, and find every table whole."""

import collections
import ctypes
import faulthandler
import gc
import itertools
import os
import signal
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest

from tests.agents.local_reverb.support import local, table, take
from tests.support import ROOT
from tfspecs.agents.local_reverb._waiting import LOCK

Checkpointer = local.checkpointers.DefaultCheckpointer
SELECTORS = ["Fifo", "Lifo", "MinHeap", "Uniform", "Prioritized"]
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def run_with_event_at(line, event, function):
    """Calls `event` before that line of tfspecs, counted as they run. False if there are fewer."""
    lines = itertools.count(1)

    def trace(frame, kind, _):
        if not frame.f_globals.get("__name__", "").startswith("tfspecs."):
            return None
        if kind == "line" and next(lines) == line:
            event()
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(earlier)
    return next(lines) > line


class Job:
    """Each item is a pair of equal steps, whose value is its priority."""

    def __init__(self, serve, subject, folder=None):
        self.subject, self.numbers = subject, itertools.count(1)
        self.client = serve(subject, checkpointer=folder and Checkpointer(folder))
        self.writer = self.client.trajectory_writer(2)

    def write(self, writer=None):
        writer, number = writer or self.writer, next(self.numbers)
        for _ in range(2):
            writer.append([number, np.full(600, number)])
        writer.create_item("t", number, [column[-2:] for column in writer.history])
        return number

    def sample(self):
        (sample,) = self.client.sample("t", emit_timesteps=False)
        assert all((column == sample.info.priority).all() for column in sample.data)
        return sample.info

    def work(self):
        self.write()
        self.write()
        info = self.sample()
        self.client.mutate_priorities("t", {info.key: info.priority}, [info.key + 1])
        self.writer.end_episode()

    def drain(self):
        """Takes out every item, which leaves nothing behind."""
        while self.subject.info.current_size:
            self.client.mutate_priorities("t", deletes=[self.sample().key])
        assert self.subject.info.num_episodes == 0
        assert not any(map(len, self.subject.live.items().pools.values()))


@pytest.fixture
def handle():
    """Sets the handler of SIGINT, and gives a function that sends that signal."""
    earlier = signal.getsignal(signal.SIGINT)

    def install(handler):
        signal.signal(signal.SIGINT, handler)
        return lambda: signal.raise_signal(signal.SIGINT)

    yield install
    signal.signal(signal.SIGINT, earlier)


def raise_interrupt():
    """As a debugger can, which is no signal and so cannot be put off."""
    raise KeyboardInterrupt


@pytest.mark.parametrize("is_signal", [True, False])
@pytest.mark.parametrize(("kind", "times"), list(zip(SELECTORS, [1, 0, 2, 0, 1])))
def test_an_interrupt_anywhere_leaves_the_table_whole(serve, handle, kind, times, is_signal):
    send = handle(signal.default_int_handler)
    ctrl_c = send if is_signal else raise_interrupt
    job = Job(serve, table(sampler=kind, remover=kind, max_size=3, max_times_sampled=times))
    thresholds = gc.get_threshold()
    for line in itertools.count(1 + SELECTORS.index(kind), 5):
        job.work()
        try:
            assert not run_with_event_at(line, ctrl_c, job.work), "the interrupt was lost"
            break
        except KeyboardInterrupt:
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
            assert (gc.get_threshold(), LOCK.is_held()) == (thresholds, False)
        job.work()
        job.drain()
    assert line > 500


@pytest.mark.parametrize("is_signal", [True, False])
def test_a_queue_keeps_its_order_and_its_room_under_interrupts(serve, handle, is_signal):
    send, job = handle(signal.default_int_handler), Job(serve, local.Table.queue("t", 2))
    ctrl_c = send if is_signal else raise_interrupt

    def work():
        for _ in range(3):
            job.write()
        job.sample()
        job.client.reset("t")

    for line in itertools.count(1, 3):
        try:
            assert not run_with_event_at(line, ctrl_c, work)
            break
        except KeyboardInterrupt:
            left = []
        while job.subject.can_sample(1):
            left.append(job.sample().priority)
        assert left == sorted(set(left))
        assert (job.subject.can_insert(2), job.subject.can_insert(3)) == (True, False)
        job.drain()
    assert line > 500


def test_a_handler_can_write_sample_and_save_anywhere(serve, handle, tmp_path):
    job, written = Job(serve, table(sampler="Lifo", max_size=3), tmp_path), []

    def preempt(*_):
        with job.client.trajectory_writer(2) as writer:
            written.append(job.write(writer))
        assert job.sample().priority == written[-1]
        job.client.checkpoint()

    send = handle(preempt)
    for line in itertools.count(1, 13):
        if not run_with_event_at(line, send, job.work):
            break
        loaded = Job(serve, table(sampler="Lifo", max_size=3), tmp_path)
        assert loaded.sample().priority == written[-1]
        loaded.drain()
    assert len(written) == line // 13 > 50


def test_each_handler_runs_even_if_an_earlier_one_raises(serve, handle):
    ctrl_c, job, seen = handle(signal.default_int_handler), Job(serve, table()), []
    earlier = signal.signal(signal.SIGTERM, lambda *_: seen.append(True))
    try:
        with pytest.raises(KeyboardInterrupt):
            LOCK.run(lambda: (ctrl_c(), signal.raise_signal(signal.SIGTERM), job.write()))
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert (seen, job.subject.info.current_size) == ([True], 1)


@needs_posix
def test_a_handler_in_c_stays_installed_also_during_a_call(serve, handle, tmp_path):
    job, seen = Job(serve, table()), []
    send = handle(lambda *_: seen.append(True))
    with (tmp_path / "stacks").open("w") as stream:
        faulthandler.register(signal.SIGINT, stream, all_threads=False, chain=True)
        try:
            job.work()
            LOCK.run(send)
            send()
        finally:
            faulthandler.unregister(signal.SIGINT)
    assert ((tmp_path / "stacks").read_text().count("Stack ("), len(seen)) == (2, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's struct sigaction")
def test_system_calls_still_restart_after_siginterrupt(serve, handle):
    def restarts():
        action, flags, sa_restart = (ctypes.c_uint32 * 64)(), 34, 0x10000000
        ctypes.CDLL(None).sigaction(int(signal.SIGINT), None, action)
        return bool(action[flags] & sa_restart)

    handle(lambda *_: None)
    assert not restarts()
    signal.siginterrupt(signal.SIGINT, False)  # asyncio does so for its handlers.
    Job(serve, table()).work()
    assert restarts()


@pytest.mark.filterwarnings("error")
def test_a_handler_that_replaces_itself_stays_replaced(serve, handle):
    job = Job(serve, table())
    for line in itertools.count(1):
        send = handle(lambda *_: signal.signal(signal.SIGINT, signal.SIG_IGN))
        if not run_with_event_at(line, send, lambda: job.subject.can_sample(1)):
            break
        assert signal.getsignal(signal.SIGINT) is signal.SIG_IGN
        send()
    assert line > 20


def test_a_program_can_turn_collection_off_while_a_thread_is_in_a_call():
    inside, go_on = threading.Event(), threading.Event()
    thread = threading.Thread(target=LOCK.run, args=[lambda: (inside.set(), go_on.wait(30))])
    thread.start()
    try:
        assert inside.wait(30)
        assert gc.isenabled()
        gc.disable()
        go_on.set()
        thread.join()
        assert not gc.isenabled()
    finally:
        go_on.set()
        gc.enable()


def test_a_finalizer_can_use_a_table(serve):
    job, calls = Job(serve, table(sampler="Uniform", max_size=3)), collections.Counter()

    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            job.write(job.client.trajectory_writer(2))
            job.sample()
            calls["finished"] += 1

    earlier = gc.get_threshold()
    gc.set_threshold(1, 10**6, 10**6)
    try:
        for line in itertools.count(1, 7):
            if not run_with_event_at(line, Garbage, job.work):
                break
    finally:
        gc.set_threshold(*earlier)
    gc.collect()
    job.drain()
    assert calls["finished"] == line // 7 > 50


SAVES_AT_EXIT = """
import sys, threading, time
import numpy as np
from tfspecs.agents.local_reverb import reverb
from tfspecs.agents.local_reverb._waiting import LOCK

class Job:
    def __init__(self):
        sampler, fifo = reverb.selectors.Prioritized(1), reverb.selectors.Fifo()
        self.table = reverb.Table("t", sampler, fifo, 5, reverb.rate_limiters.MinSize(1))
        folder = reverb.checkpointers.DefaultCheckpointer(sys.argv[1])
        self.server = reverb.Server([self.table], checkpointer=folder)
        self.client = self.server.localhost_client()

    def __del__(self):
        self.client.insert([2, "text", np.zeros(999)], {"t": 1})
        self.client.checkpoint()

job = Job()
job.client.insert(1, {"t": 1})
threading.Thread(target=LOCK.run, args=(time.sleep, 600), daemon=True).start()
while LOCK.acquire(blocking=False):
    LOCK.release()
    time.sleep(0.01)
job.table.live._is_changing = True  # As that thread would leave it in the middle of a write.
"""


def test_a_finalizer_saves_at_exit_though_a_daemon_thread_was_in_a_call(serve, tmp_path):
    command = [sys.executable, "-c", SAVES_AT_EXIT, str(tmp_path)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, timeout=120, check=True)
    assert result.stderr.decode() == ""
    client = serve(table(max_times_sampled=1), checkpointer=Checkpointer(tmp_path))
    assert take(client, 2) == [[1], [2]]


def in_child(function):
    """The line that `function` gives in a forked child."""
    reader, writer = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The process has threads.
        child = os.fork()
    if not child:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os.write(writer, repr(function()).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as stream:
        text = stream.read()
    os.waitpid(child, 0)
    return text


@needs_fork
def test_forked_children_have_keys_and_samples_of_their_own(serve):
    subject = table(sampler="Uniform", max_size=1000)
    client = serve(subject)
    for number in range(100):
        client.insert(number, {"t": 1})

    def new_key():
        own = serve(table())
        own.insert(1, {"t": 1})
        return next(own.sample("t"))[0].info.key

    for function in (new_key, lambda: take(serve(subject), 20)):
        assert len({"", in_child(function), in_child(function)}) == 3


@needs_fork
def test_a_child_has_a_whole_table_though_a_thread_was_writing(serve):
    job, stop = Job(serve, table(sampler="Uniform", max_size=5)), threading.Event()

    def work():
        while not stop.is_set():
            job.work()

    thread = threading.Thread(target=work)
    thread.start()
    try:
        results = [in_child(lambda: Job(serve, job.subject).drain()) for _ in range(10)]
    finally:
        stop.set()
        thread.join()
    assert results == ["None"] * 10
