"""The lock's rules for calls that interrupt its holder."""

import threading

import pytest

from tfspecs._storage.locks import Lock


def test_a_change_from_inside_a_call_waits_for_its_end_even_after_an_error():
    lock, events = Lock(), []

    def call():
        lock.change(events.append, "inner")
        events.append("outer")
        raise SystemExit

    with pytest.raises(SystemExit):
        lock.read(call)
    assert events == ["outer", "inner"] and not lock.is_held()


@pytest.mark.parametrize("interrupts", [1, 2])
def test_a_reader_finds_an_interrupted_commit_complete(interrupts):
    lock, pair, errors = Lock(), [0, 0], [KeyboardInterrupt] * interrupts

    def assign():
        pair[0] = 1
        if errors:
            raise errors.pop()
        pair[1] = 1

    with pytest.raises(KeyboardInterrupt):
        lock.change(lock.commit, assign)
    assert lock.read(pair.copy) == [1, 1]


def test_a_handler_in_the_middle_of_a_commit_reads_its_result():
    lock, pair, seen, handlers = Lock(), [0, 0], [], [lambda: lock.read(pair.copy)]

    def assign():
        pair[0] = 1
        if handlers:
            seen.append(handlers.pop()())
        pair[1] = 1

    lock.change(lock.commit, assign)
    assert seen == [[1, 1]]


def test_a_wait_lets_another_thread_change_the_data():
    lock, items = Lock(), []
    changed = threading.Condition(lock)

    def take():
        threading.Thread(target=lock.change, args=(items.append, 1)).start()
        while not items:
            lock.wait(changed, 0.01)
        return lock.is_held()

    assert lock.read(take) and items == [1]
