"""A wait for a rate limiter that nobody ends says so once, and goes on, with either Reverb."""

import logging
import threading

import pytest
import tensorflow as tf

from tfspecs.agents import _stalls


def insert(reverb, client):
    client.insert([1.0], {"walks": 1.0})


def sample(reverb, client):
    next(client.sample("walks"))


def read(reverb, client):
    dataset = reverb.TimestepDataset(
        client.server_address, "walks", (tf.float64,), (tf.TensorShape([]),), 1, max_samples=1
    )
    next(iter(dataset))


@pytest.mark.parametrize(
    ("items", "blocked", "other", "words"),
    [
        (1, insert, sample, "an insert"),
        (0, sample, insert, "a sample"),
        (0, read, insert, "a sample"),
    ],
)
def test_a_blocked_call_says_so_once(items, blocked, other, words, reverb, monkeypatch, caplog):
    monkeypatch.setattr(_stalls, "PATIENCE_SECONDS", 0.2)
    said = threading.Event()
    monkeypatch.setattr(logging.getLogger("tfspecs"), "filters", [lambda _: said.set() or True])
    server = reverb.Server([reverb.Table.queue("walks", 1)])
    client = server.localhost_client()
    for _ in range(items):
        insert(reverb, client)
    thread = threading.Thread(target=blocked, args=[reverb, client], daemon=True)
    thread.start()
    assert said.wait(60)
    thread.join(0.3)
    assert thread.is_alive()
    other(reverb, client)
    thread.join()
    server.stop()
    (message,) = [text for text in caplog.messages if "rate limiter" in text]
    assert f"table 'walks' has blocked {words}" in message
    assert "max_diff=1" in message


def test_reading_ahead_is_not_a_blocked_call(monkeypatch, caplog):
    monkeypatch.setattr(_stalls, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(_stalls, "_LIBRARIES", ())  # No thread waits for the dataset.
    _stalls.Stall("walks", "Queue", _stalls.SAMPLE).note(0, 0, 0, is_in_background=True)
    assert caplog.messages == []
