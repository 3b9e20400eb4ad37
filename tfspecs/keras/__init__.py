"""The inputs and the first layer of a Keras 3 model, from specs.

Importing this package lets `keras.saving.load_model` find `Encode`.

It needs the TensorFlow backend, and so TensorFlow 2.16 or later. `fit` takes nests, or a
`tf.data.Dataset` of them. Keras sets these limits:

- A `keras.Model` casts data to the dtypes of its inputs before any layer sees it: 2.5 becomes the
  integer 2, and 257 the uint8 1. Pass data of other dtypes through `conform`, which refuses both.
  `fit` and `predict` round float64 arrays to float32.
- Keras saves the keys of a model's inputs as strings, so a loaded `keras.Model` takes `"0"` where
  the spec has `0`. `keras.Sequential` takes no integer keys.
- The inputs of a `keras.Model` cannot be a dataclass, or a dict with both strings and integers for
  keys, and are not saved as a `LazyStack`. `Encode` takes all three, so give the model
  `tfspecs.structure(spec).flatten(inputs)`, and its data in the same way.
"""

from tfspecs.keras._encode import Encode
from tfspecs.keras._inputs import inputs

__all__ = ["Encode", "inputs"]
