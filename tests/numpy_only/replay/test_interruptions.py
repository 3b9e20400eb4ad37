"""Interrupts, threads, killed writers and second writers."""

import concurrent.futures
import contextlib
import copy
import itertools
import os
import pathlib
import random
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from tests.numpy_only.replay.support import (
    ID,
    PLAIN,
    RICH,
    assert_whole_steps,
    step_of,
    steps_of,
    store_of,
    windows_in,
)
from tfspecs import _storage, replay
from tfspecs.replay import Store

ROOT = pathlib.Path(__file__).parents[3]
SOURCE = os.path.dirname(replay.__file__), os.path.dirname(_storage.__file__)
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def interrupted(call, store, line):
    """Whether the call came as far as this line of the package, where it was interrupted."""
    lines, before = itertools.count(), sys.gettrace()

    def trace(frame, event, _):
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace if frame.f_code.co_filename.startswith(SOURCE) else None

    sys.settrace(trace)
    try:
        call(store)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


def view_of(store, spec):
    """What a user sees now and after one more step. Equal stores draw the same windows."""
    seen = [len(store), [episode["id"].tolist() for episode in store.episodes()]]
    for steps, pad in [(2, False), (3, True)]:
        batch = store.sample(60 if spec is PLAIN else 10, steps, pad=pad)
        assert_whole_steps(spec, batch)
        seen += [batch.data["id"].tolist(), batch.weights.tolist()]
        store.add(step_of(spec, 30 + steps))
    return seen


CALLS = {
    "add": lambda spec: lambda store: store.add(step_of(spec, 9), True),
    "extend": lambda spec: lambda store: store.extend(steps_of(spec, [9, 10])),
    "update": lambda spec: lambda store: store.update_priorities([4, 6], [0.25, 1.0]),
    "sample": lambda spec: lambda store: store.sample(1, 2),
    "episodes": lambda spec: lambda store: list(store.episodes()),
}


@pytest.mark.parametrize(
    ("name", "spec"), [*((name, PLAIN) for name in CALLS), ("add", RICH), ("extend", RICH)]
)
def test_an_interrupt_at_any_line_leaves_the_store_as_before_or_after(name, spec):
    def prepared():
        store = store_of(spec, 5, alpha=1.0, seed=0)
        store.extend(steps_of(spec, [1, 2, 3, 4, 5]), last=[0, 0, 1, 0, 1])
        store.sample(1, 2)
        store.episodes()
        store.extend(steps_of(spec, [6, 7, 8]), last=False)
        return store

    call, finished = CALLS[name](spec), prepared()
    call(finished)
    allowed = [view_of(prepared(), spec), view_of(finished, spec)]
    for line in itertools.count():
        store = prepared()
        if not interrupted(call, store, line):
            break
        assert view_of(store, spec) in allowed, line
    assert line > 15


def test_an_interrupted_add_leaves_the_same_steps_in_the_directory(tmp_path):
    with Store(ID, 3, directory=tmp_path) as store:
        store.add(0)
    ids = itertools.count(1)

    def ids_of_two():
        return np.array([next(ids), next(ids)])

    for call in (lambda store: store.add(next(ids)), lambda store: store.extend(ids_of_two())):
        for line in itertools.count():
            with Store(ID, 3, directory=tmp_path) as store:
                was_interrupted = interrupted(call, store, line)
                expected = windows_in(store, 2, pad=True)
            with Store(ID, 3, directory=tmp_path) as store:
                assert windows_in(store, 2, pad=True) == expected
            if not was_interrupted:
                break


@pytest.mark.parametrize("spec", [PLAIN, RICH], ids=["plain", "rich"])
def test_threads_add_sample_update_and_save_at_once(spec, tmp_path):
    store, done = store_of(spec, 30, alpha=0.6), threading.Event()
    store.extend(steps_of(spec, [0, 1, 2]), last=False)

    def add():
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count(3)):
            store.add(step_of(spec, number), number % 5 == 4)

    def check(some_store):
        batch = some_store.sample(8, 3)
        assert_whole_steps(spec, batch)
        assert (batch.data["id"] == batch.keys[:, None] + np.arange(3)).all()
        assert (batch.keys % 5 < 3).all()
        some_store.update_priorities(batch.keys, batch.keys % 3 + 1)

    def save():
        store.save(tmp_path / "saved")
        check(Store.load(tmp_path / "saved"))
        check(copy.copy(store))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        try:
            adding = pool.submit(add)
            for job in [
                pool.submit(check, store) if i % 15 else pool.submit(save) for i in range(90)
            ]:
                job.result()
        finally:
            done.set()
            sys.setswitchinterval(interval)
        adding.result()


def run_writer(spec, directory, first, ready):
    """Adds the numbers from `first` on, in episodes of 5, until it is killed."""
    store, number = store_of(spec, 40, alpha=1.0, directory=directory), first
    while True:
        store.extend(steps_of(spec, range(number, number + 3)), last=False)
        store.add(step_of(spec, number + 3))
        store.add(step_of(spec, number + 4), True)
        store.update_priorities(store.sample(1).keys, 2.0)
        number += 5
        if number == first + 45:
            os.write(ready, b".")


def kill_writers(folder, rounds):
    """This runs in a process without threads, since it forks."""
    for name, spec in [("plain", PLAIN), ("rich", RICH)]:
        directory, delays = os.path.join(folder, name), random.Random(0)
        for first in range(0, rounds * 10**5, 10**5):
            wait, ready = os.pipe()
            if not (writer := os.fork()):
                try:
                    run_writer(spec, directory, first, ready)
                finally:
                    os._exit(1)
            try:
                os.close(ready)
                assert os.read(wait, 1)
                os.close(wait)
                with pytest.raises(BlockingIOError, match="one writer"):
                    store_of(spec, 40, alpha=1.0, directory=directory)
                time.sleep(delays.uniform(0, 0.003))
            finally:
                os.kill(writer, signal.SIGKILL)
                os.waitpid(writer, 0)
            with store_of(spec, 40, alpha=1.0, directory=directory) as store:
                assert len(store) >= 37
                store.add(step_of(spec, 1), True)
                batch = store.sample(150, 2)
                assert_whole_steps(spec, batch)
                ids = batch.data["id"]
                assert (ids[:, 1] == ids[:, 0] + 1).all()
                assert (ids[:, 1] % 5 > 0).all()
                assert ids.min() >= first


def fork_with_an_open_store(directory):
    store = Store(ID, 5, directory=directory)
    (wait, ready), (stay, leave) = os.pipe(), os.pipe()
    if not (child := os.fork()):
        try:
            os.close(leave)
            with pytest.raises(ValueError, match="forked"):
                store.add(1)
            os.write(ready, b".")
            os.read(stay, 1)
        finally:
            os._exit(0)
    os.close(ready)
    assert os.read(wait, 1)
    with pytest.raises(BlockingIOError):
        Store(ID, 5, directory=directory)
    store.close()
    assert len(Store(ID, 5, directory=directory)) == 0
    os.close(leave)
    os.waitpid(child, 0)


def run_python(code, folder):
    code = f"from {__name__} import *\nfolder = sys.argv[1]\n{code}"
    command, env = [sys.executable, "-c", code, folder], {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


@needs_fork
def test_a_killed_writer_leaves_whole_steps_and_no_open_episode(tmp_path):
    run_python("kill_writers(folder, 10)", tmp_path)
    assert len(Store(PLAIN, 40, alpha=1.0, directory=tmp_path / "plain")) >= 38


@needs_fork
def test_a_forked_child_neither_writes_nor_keeps_the_directory(tmp_path):
    run_python("fork_with_an_open_store(folder)", tmp_path)
    assert len(Store(ID, 5, directory=tmp_path)) == 0


@pytest.mark.parametrize("ending", ["close", "drop", "error", "exit"])
def test_only_a_closed_directory_has_an_episode_to_continue(ending, tmp_path):
    if ending == "exit":
        run_python("store = Store(ID, 5, directory=folder); store.add(1)", tmp_path)
    elif ending == "drop":
        Store(ID, 5, directory=tmp_path).add(1)
    else:
        with contextlib.suppress(OSError), Store(ID, 5, directory=tmp_path) as store:
            store.add(1)
            with pytest.raises(BlockingIOError, match=tmp_path.name):
                Store(ID, 5, directory=tmp_path)
            if ending == "error":
                raise OSError
    with Store(ID, 5, directory=tmp_path) as store:
        store.continue_episodes()
        store.add(2)
        assert windows_in(store, 2, pad=True) == {
            (1, 1 if ending == "exit" else 2),
            (2, 2),
        }
