"""Keys and random numbers, which a forked child must not share with its parent or its siblings."""

from __future__ import annotations

import itertools
import os

import numpy as np


class _Source:
    """`new_id` numbers items and episodes. Its random start keeps it off a checkpoint's keys."""

    def __init__(self) -> None:
        self.reseed()

    def reseed(self) -> None:
        self.new_id = itertools.count(int.from_bytes(os.urandom(8), "big") >> 2).__next__
        self.generator = np.random.default_rng()


source = _Source()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=source.reseed)
