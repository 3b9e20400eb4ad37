"""`tfspecs.agents` can be imported without TensorFlow."""

import numpy as np

import tfspecs.agents


def test_the_public_names_are_listed_before_they_are_imported():
    assert set(tfspecs.agents.__all__) <= set(dir(tfspecs.agents))


def test_uninstall_does_nothing_before_install():
    assert tfspecs.agents.uninstall() is None


def test_arrays_are_stacked_and_unstacked():
    nest_utils = tfspecs.agents.nest_utils
    batch = nest_utils.stack_nested_arrays([{"x": np.float32(1)}, {"x": np.float32(2)}])
    assert batch["x"].tolist() == [1, 2]
    assert nest_utils.unstack_nested_arrays(batch) == [{"x": 1}, {"x": 2}]
