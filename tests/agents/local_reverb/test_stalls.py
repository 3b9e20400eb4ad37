"""A wait that nobody ends says so once, and goes on."""

import logging
import threading

import pytest

from tests.agents.local_reverb.support import local
from tfspecs.agents.local_reverb import _stalls


def insert(client):
    client.insert([1], {"walks": 1.0})


def sample(client):
    next(client.sample("walks"))


@pytest.mark.parametrize(
    ("items", "blocked", "other", "words"),
    [(1, insert, sample, "an insert or a flush"), (0, sample, insert, "a sample")],
)
def test_a_blocked_call_says_so_once(items, blocked, other, words, serve, monkeypatch, caplog):
    monkeypatch.setattr(_stalls, "PATIENCE_SECONDS", 0)
    said = threading.Event()
    monkeypatch.setattr(logging.getLogger("tfspecs"), "filters", [lambda _: said.set() or True])
    client = serve(local.Table.queue("walks", 1))
    for _ in range(items):
        insert(client)
    thread = threading.Thread(target=blocked, args=[client], daemon=True)
    thread.start()
    assert said.wait(60)
    thread.join(0.2)
    assert thread.is_alive()
    other(client)
    thread.join()
    (message,) = caplog.messages
    assert f"table 'walks' has blocked {words}" in message
    assert "Queue" in message
