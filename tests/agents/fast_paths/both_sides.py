"""Running one program on stock TF-Agents and after `install()`, and comparing what it gives."""

import collections.abc

import numpy as np
import tensorflow as tf

from tfspecs import agents


def exactly(value):
    """Every class, key, dtype, shape and element of a nest, as something that `==` can compare."""
    if isinstance(value, collections.abc.Mapping):
        return type(value), [(key, exactly(value[key])) for key in value]
    if isinstance(value, (list, tuple)):
        return type(value), [exactly(child) for child in value]
    if isinstance(value, (np.ndarray, np.generic, tf.Tensor)):
        array = np.asarray(value)
        return type(value), str(value.dtype), array.shape, repr(array.tolist())
    return type(value), value


def attempt(call, *args, **kwargs):
    """What a call gives, or the name of the class that it raises, leaving out tfspecs' classes."""
    try:
        return call(*args, **kwargs)
    except Exception as error:
        return next(c.__name__ for c in type(error).__mro__ if "tfspecs" not in c.__module__)


def same_on_both_sides(program, exact=False):
    """Requires that the generator function yields the same, and gives what it yields."""
    expected = [exactly(value) for value in program()]
    found = []
    with agents.installed(exact=exact):
        for value, wanted in zip(program(), expected):
            assert exactly(value) == wanted, f"value {len(found)} differs"
            found.append(value)
    assert len(found) == len(expected) > 0
    return found
