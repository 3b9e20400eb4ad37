"""The Philox4x32-10 generator in NumPy. It gives the same bits as TensorFlow's.

Salmon and others describe it in "Parallel random numbers: as easy as 1, 2, 3" (2011).
"""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from tfspecs._types import Array

_Words = TypeVar("_Words", int, Array)

_MASK = 0xFFFFFFFF
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_ROUNDS = 10
_FEW_COUNTERS = 8  # Up to this many, Python's integers are faster than arrays.
_CHUNK = 8192  # The arrays for this many counters fit in the processor's cache.


def random_bits(key: int, block: int, count: int) -> Array:
    """The first `count` uint64s of one block. `block` is the high half of the 128-bit counter."""
    counters = (count + 1) // 2
    if counters <= _FEW_COUNTERS:
        pairs = [_encrypt(key, counter, block) for counter in range(counters)]
        return np.array(pairs, np.uint64).reshape(-1)[:count]
    bits = np.empty((counters, 2), np.uint64)
    for start in range(0, counters, _CHUNK):
        stop = min(start + _CHUNK, counters)
        lows = np.arange(start, stop, dtype=np.uint64)
        bits[start:stop, 0], bits[start:stop, 1] = _encrypt(key, lows, np.full_like(lows, block))
    return bits.reshape(-1)[:count]


def _encrypt(key: int, low: _Words, high: _Words) -> tuple[_Words, _Words]:
    """The two random 64-bit words for each counter, which is given as its two halves."""
    a, b, c, d = low & _MASK, low >> 32, high & _MASK, high >> 32
    first_key, second_key = key & _MASK, key >> 32
    for _ in range(_ROUNDS):
        first, second = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, b = (second >> 32) ^ b ^ first_key, second & _MASK
        c, d = (first >> 32) ^ d ^ second_key, first & _MASK
        first_key = (first_key + _KEY_STEPS[0]) & _MASK
        second_key = (second_key + _KEY_STEPS[1]) & _MASK
    return a | (b << 32), c | (d << 32)
