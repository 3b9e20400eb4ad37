"""Signal handlers and finalizers that use a store in the middle of a call, and forks."""

import itertools
import os
import pathlib
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest

import tfspecs
from tests.numpy_only.replay.support import (
    ID,
    PLAIN,
    RICH,
    assert_whole_steps,
    step_of,
    steps_of,
    store_of,
)
from tests.numpy_only.replay.test_interruptions import CALLS, SOURCE, needs_fork, run_python
from tfspecs.replay import Store


def handled_at_each_line(prepared, call, handler, stride=1):
    """Gives each store on which `handler` has run in the middle of `call`."""
    for line in itertools.count(0, stride):
        store, lines, before = prepared(), itertools.count(), sys.gettrace()

        def trace(frame, event, _, store=store, lines=lines, line=line):
            if event == "line" and next(lines) == line:
                handler(store)
            return trace if frame.f_code.co_filename.startswith(SOURCE) else None

        sys.settrace(trace)
        try:
            call(store)
        except ValueError as error:
            assert "closed" in str(error)
        finally:
            sys.settrace(before)
        if next(lines) <= line:
            return
        yield store


def full_store(spec, **options):
    store = store_of(spec, 5, alpha=1.0, seed=0, **options)
    store.extend(steps_of(spec, range(1, 6)))
    store.extend(steps_of(spec, [6, 7, 8]), last=[0, 1, 0])
    return store


def ids_in(store, spec):
    batch = store.sample(80 if spec is PLAIN else 40)
    assert_whole_steps(spec, batch)
    return len(store), sorted(set(zip(batch.keys.tolist(), batch.data["id"].tolist())))


@pytest.mark.parametrize(
    ("name", "spec"), [*((name, PLAIN) for name in CALLS), ("add", RICH), ("extend", RICH)]
)
def test_a_handler_saves_the_store_as_it_was_before_or_after_the_call(name, spec):
    call, finished, seen = CALLS[name](spec), full_store(spec), []
    call(finished)
    before, after = ids_in(full_store(spec), spec), ids_in(finished, spec)
    episodes = len(finished.episodes())

    def handler(store):
        seen.append(pickle.dumps(store))
        store.episodes()

    for store in handled_at_each_line(lambda: full_store(spec), call, handler, 1 + (spec is RICH)):
        assert ids_in(pickle.loads(seen[-1]), spec) in (before, after)
        assert (ids_in(store, spec), len(store.episodes())) == (after, episodes)
    assert len(seen) > 15


@pytest.mark.parametrize("name", ["add", "extend", "sample"])
def test_a_step_that_a_handler_adds_is_whole_and_loses_no_other(name):
    def handler(store):
        step = step_of(PLAIN, 50)
        store.add(step, True)
        step["pair"][:] = 0

    added = {"add": [9], "extend": [9, 10], "sample": []}[name]
    for store in handled_at_each_line(lambda: full_store(PLAIN), CALLS[name](PLAIN), handler):
        ids = [number for _, number in ids_in(store, PLAIN)[1]]
        assert ids[-len(added) - 2 :] in ([8, *added, 50], [8, 50, *added])


def test_a_directory_that_a_handler_closes_opens_again(tmp_path):
    def opened():
        return Store(ID, 3, directory=tmp_path)

    numbers = itertools.count()
    for _ in handled_at_each_line(opened, lambda x: x.add(next(numbers)), Store.close, 2):
        with opened() as store:
            assert len(store) <= 3
    assert next(numbers) > 10


def draws_of_children(store, count):
    draws = []
    for _ in range(count):
        read, write = os.pipe()
        if not (child := os.fork()):
            try:
                threading.Timer(20, os._exit, [1]).start()
                batch = store.sample(20)
                assert_whole_steps(RICH, batch)
                os.write(write, batch.keys.tobytes())
            finally:
                os._exit(0)
        os.close(write)
        draws.append(tuple(np.frombuffer(os.read(read, 999), np.int64)))
        os.waitpid(child, 0)
    assert all(draws)
    return draws


def fork_while_a_thread_adds():
    draws = draws_of_children(full_store(RICH), 3)
    assert len(set(draws)) == 3 and draws == draws_of_children(full_store(RICH), 3)
    store = full_store(RICH)

    def add():
        for number in itertools.count():
            store.extend(steps_of(RICH, [number, number + 1]))

    threading.Thread(target=add, daemon=True).start()
    draws_of_children(store, 10)
    os._exit(0)


@needs_fork
def test_a_forked_child_has_a_whole_copy_and_a_random_stream_of_its_own(tmp_path):
    run_python(f"import {__name__} as tests; tests.fork_while_a_thread_adds()", tmp_path)


AT_EXIT = """
import sys, threading, time, types, numpy as np, tfspecs.replay
store = tfspecs.replay.Store({"x": tfspecs.ArraySpec([], np.int64)}, 10)
store.add({"x": np.int64(1)})

class Saver:
    def __del__(self, store=store, step={"x": np.int64(2)}, path=sys.argv[1]):
        store.add(step)
        store.save(path)

sys.modules["holder"] = types.ModuleType("holder")
sys.modules["holder"].saver = Saver()
inside = threading.Event()
wait = lambda: (inside.set(), time.sleep(600))
threading.Thread(target=store._lock.read, args=[wait], daemon=True).start()
inside.wait()
"""


def test_a_finalizer_saves_at_exit_though_a_daemon_thread_was_in_a_call(tmp_path):
    command = [sys.executable, "-c", AT_EXIT, str(tmp_path / "store")]
    subprocess.run(command, check=True, timeout=60, cwd=pathlib.Path(tfspecs.__file__).parents[1])
    assert len(Store.load(tmp_path / "store")) == 2
