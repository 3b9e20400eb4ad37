"""The examples in the docstrings of `tfspecs.agents`."""

import doctest
import inspect

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
import tfspecs.agents


@pytest.mark.parametrize("name", tfspecs.agents.__all__)
def test_each_public_name_has_an_example_that_runs(name):
    if name.startswith("Reverb"):
        pytest.importorskip("reverb")
    public = getattr(tfspecs.agents, name)
    names = {**vars(inspect.getmodule(public)), "np": np, "tf": tf, "tfspecs": tfspecs}
    test = doctest.DocTestParser().get_doctest(public.__doc__, names, name, None, 0)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted and not result.failed
