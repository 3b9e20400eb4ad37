"""The inputs and the first layer of a Keras 3 model, from specs.

Importing this package lets `keras.saving.load_model` find `Encode`.
"""

from tfspecs.keras._encode import Encode
from tfspecs.keras._inputs import inputs

__all__ = ["Encode", "inputs"]
