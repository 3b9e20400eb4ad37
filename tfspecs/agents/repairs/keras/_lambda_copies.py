"""Keras refuses to copy a model with a Lambda layer, as if the copy were loaded from a file."""

from __future__ import annotations

import sys
from collections.abc import Callable

from tfspecs._tensorflow import tf, unconverted
from tfspecs.agents._patching import Patch


@Patch(__name__).replace("tf_agents.networks.encoding_network:_copy_layer")
def _trusting_the_layer(original: Callable[[object], object]) -> Callable[[object], object]:
    @unconverted
    def _copy_layer(layer: object) -> object:
        serialization = sys.modules[tf.keras.layers.Lambda.__module__].serialization_lib
        with serialization.SafeModeScope(False):  # It holds for this thread only.
            return original(layer)

    return _copy_layer
