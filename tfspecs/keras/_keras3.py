"""Keras 3 itself. `tf.keras` is not used, since beside TF-Agents it is Keras 2."""

from typing import Any

from tfspecs._imports import require
from tfspecs._tensorflow import require_tensorflow

_ADVICE = "tfspecs.keras needs Keras 3, which comes with TensorFlow 2.16 and later"

require_tensorflow("tfspecs.keras")
keras: Any = require("keras", _ADVICE)
if int(keras.__version__.partition(".")[0]) < 3:
    raise ImportError(f"{_ADVICE}, and this is Keras {keras.__version__}")
