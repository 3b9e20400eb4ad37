import io
import types

import gym
import numpy as np
import pytest
from gym.wrappers.monitoring import video_recorder


def test_acrobot_steps():
    environment = gym.make("Acrobot-v1")
    environment.reset(seed=0)
    for _ in range(20):
        environment.step(0)
    expected = [0.06152925677996137, -0.3272452290691313, -0.28595671751211627, 0.13190750476155022]
    assert environment.unwrapped.state.tolist() == pytest.approx(expected, rel=1e-9)


def test_a_frame_is_written_as_bytes():
    frame = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    # The constructor would start ffmpeg.
    encoder = object.__new__(video_recorder.ImageEncoder)
    encoder.frame_shape, encoder.proc = frame.shape, types.SimpleNamespace(stdin=io.BytesIO())
    encoder.capture_frame(frame)
    assert encoder.proc.stdin.getvalue() == bytes(range(12))
