"""Whatever rounds a Python float to its spec rounds an `np.float64` alike, and no array."""

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import HAS_AGENTS
from tfspecs import SpecError, agents
from tfspecs.replay import Store

SPEC = {"number": tf.TensorSpec([]), "array": tf.TensorSpec([2])}


def through_store(item):
    store = Store(SPEC, 2)
    store.add(item)
    return store.sample(1).data


def through_buffer(name, *sizes):
    if not HAS_AGENTS:
        pytest.skip("TF-Agents is not installed")

    def through(item):
        buffer = getattr(agents, name)(dict(SPEC), *sizes)
        buffer.add(item)
        return buffer.gather_all()

    return through


@pytest.mark.parametrize(
    "make",
    [
        lambda: through_store,
        lambda: tfspecs.function(SPEC)(lambda item: item),
        lambda: through_buffer("PyUniformReplayBuffer", 2),
        lambda: through_buffer("TFUniformReplayBuffer", 1, 2),
    ],
    ids=["store", "function", "Python buffer", "TF buffer"],
)
def test_one_number_is_rounded_unless_it_overflows_and_an_array_is_refused(make):
    through, array = make(), np.zeros(2, np.float32)
    for number in (0.1, np.float64(0.1)):
        found = np.asarray(through({"number": number, "array": array})["number"])
        assert found.tobytes() == np.float32(0.1).tobytes()
    with pytest.raises(SpecError, match="number"):
        through({"number": np.float64(1e300), "array": array})
    with pytest.raises(SpecError, match="array"):
        through({"number": 0.1, "array": np.zeros(2)})
