import collections

import numpy as np
import pytest

import tfspecs
from tests.agents.error_hooks.test_buffers_and_observers import py_buffer
from tfspecs import agents

Pair = collections.namedtuple("Pair", "speed position")


def test_the_python_buffer_stores_by_key_or_refuses():
    ones, twos = np.ones([1, 3], "f"), np.full([1, 3], 2, "f")
    renamed = collections.namedtuple("Renamed", "p s")
    with agents.installed():
        for items in (Pair(speed=twos, position=ones), (ones, twos), renamed(ones, twos)):
            buffer = py_buffer()
            buffer.add_batch(items)
            assert buffer.get_next()["speed"].tolist() == [2, 2, 2]
        for items in (
            {"speed": twos},
            {"velocity": ones, "speed": twos},
            {"p": ones, "speed": twos},
        ):
            with pytest.raises(tfspecs.SpecError, match="position +missing"):
                buffer.add_batch(items)
        assert buffer.size == 1


def test_a_later_item_is_stored_by_key_too():
    """The fast path takes over once the first item has made the buffer's arrays."""
    ones, twos = np.ones([1, 3], "f"), np.full([1, 3], 2, "f")
    with agents.installed():
        buffer = py_buffer()
        for _ in range(4):
            buffer.add_batch(Pair(speed=twos, position=ones))
        assert np.all(buffer.gather_all()["speed"] == 2)


def test_a_method_that_the_program_has_wrapped_stores_by_key_too(monkeypatch):
    buffer = py_buffer()
    stock = type(buffer)._add_batch
    monkeypatch.setattr(type(buffer), "_add_batch", lambda self, items: stock(self, items))
    with agents.installed():
        buffer.add_batch(Pair(speed=np.full([1, 3], 2, "f"), position=np.ones([1, 3], "f")))
        assert buffer.get_next()["speed"].tolist() == [2, 2, 2]
