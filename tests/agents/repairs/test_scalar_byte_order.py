import numpy as np
from tf_agents.specs import array_spec
from tf_agents.utils import example_encoding


def test_bytes_are_little_endian_and_come_back():
    spec = {"x": array_spec.ArraySpec((2,), np.int16)}
    value = {"x": np.array([1, 258], np.int16)}
    example = example_encoding.get_example_encoder(spec)(value)
    assert example.features.feature["x"].bytes_list.value == [b"\x01\x00\x02\x01"]
    decoded = example_encoding.get_example_decoder(spec)(example.SerializeToString())
    assert decoded["x"].numpy().tolist() == [1, 258]
