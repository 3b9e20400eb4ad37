"""What TF-Agents programs do with NumPy, which decides the bound of the extra `agents`."""

import numpy as np


def test_an_array_of_one_number_serves_as_a_number():
    action, reward, row = np.array([1]), np.array([2.0], np.float32), np.zeros(2)
    row[0] = reward
    assert (int(action), "%d" % reward, row[0]) == (1, "2", 2)  # noqa: UP031
