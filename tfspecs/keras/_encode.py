"""`Encode`, the Keras layer.

A `.keras` file holds the layer as `tfspecs>Encode`. Its config has `leaves`, with `version`, the
`paths` as JSON text, and their `specs` as the text of a spec file.
"""

from __future__ import annotations

from typing import Any

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest, Shape, Tensor
from tfspecs.checks._checker import checker_for
from tfspecs.keras._encoder import Encoder
from tfspecs.keras._keras3 import keras
from tfspecs.specs._dtypes import as_dtype

#: A model records each call of a layer, and saves only some keys and containers as they are. So
#: the call that it sees has the leaves in a list, under this key. Saved models contain it.
_LEAVES = "tfspecs.leaves"


@keras.saving.register_keras_serializable("tfspecs")
@unconverted
class Encode(keras.layers.Layer):
    """A Keras layer that turns a nest into one vector of floats, as Gymnasium's `flatten` does.

    The leaves follow each other in flatten order. Those that `tfspecs.to_one_hot` converts are
    one-hot from their minimum, and the others keep their values. Outer dims are kept.

    The result is `[B, n]`, or `[B, T, n]` for `[B, T]` input. Floats, unbounded integers, pixels
    (uint8, 0 to 255) and flags (int8, 0 to 1) are in row-major order, neither scaled nor clipped.
    Bools are 0 and 1, and a spec that is one-hot already keeps its vectors. Strings, complex
    numbers, sparse or ragged leaves and `None` dims are refused by path: `exclude` such a leaf, and
    give it a layer of its own.

    This is what Gymnasium's `flatten` gives, with two exceptions. The keys of a dict are always in
    sorted order, also where a `Dict` space has another. And a spec does not tell a `Box` of
    integers with other bounds than those above from a `MultiDiscrete`, so it is one-hot: to keep
    its values, give it a spec without bounds. Likewise, a `MultiDiscrete` with the dtype and bounds
    of pixels or flags keeps its values.

    A discrete value that is out of bounds or not whole is refused by its path. So are a vector that
    should be one-hot and is not, and a number too large for the result's dtype. So that this is
    checked, Keras does not use XLA for a model whose `Encode` has such a leaf. Your own
    `tf.function(jit_compile=True)` can raise nothing, so there that leaf's entries are NaN in that
    row.

    Args:
        specs: a nest of dense specs of bools, integers or floats, with fixed shapes.
        **kwargs: those of any layer, such as `name`, or `dtype` for that of the result.

    Raises:
        SpecError: when called with other paths or shapes, or a value that has no encoding. In a
            graph, such a value is a `tf.errors.InvalidArgumentError`.

    >>> specs = {"gear": tfspecs.BoundedArraySpec([], int, 1, 3), "v": tfspecs.ArraySpec([], float)}
    >>> Encode(specs)({"gear": np.array([3, 1]), "v": np.array([0.5, 2])}).numpy()
    array([[0. , 0. , 1. , 0.5],
           [1. , 0. , 0. , 2. ]], dtype=float32)
    """

    def __init__(self, specs: Nest, **kwargs: object) -> None:
        if keras.backend.backend() != "tensorflow":
            raise RuntimeError("Encode needs Keras' TensorFlow backend: KERAS_BACKEND=tensorflow")
        super().__init__(**{**kwargs, "autocast": False})
        if not as_dtype(self.compute_dtype).is_floating:
            raise TypeError(f"Encode gives floats, not {self.compute_dtype}")
        if not isinstance(specs, Encoder):
            checker = checker_for(specs)
            specs = Encoder(checker.structure.paths, checker.specs)
        self._encoder = specs
        self.built = True
        # Keras then compiles no model with XLA, which would drop the checks of values.
        self.supports_jit = not specs.checks_values(as_dtype(self.compute_dtype))

    def __call__(self, inputs: Nest, *args: object, **kwargs: object) -> Tensor:
        return super().__call__({_LEAVES: self._leaves(inputs)}, *args, **kwargs)

    def _leaves(self, inputs: Nest) -> list[Tensor]:
        if isinstance(inputs, dict) and list(inputs) == [_LEAVES]:
            return list(inputs[_LEAVES])
        return self._encoder.leaves(inputs)

    def call(self, inputs: Nest) -> Tensor:
        """The vectors. Keras calls this; call the layer itself."""
        return self._encoder.encode(self._leaves(inputs), as_dtype(self.compute_dtype))

    def compute_output_spec(self, inputs: Nest) -> object:
        """The symbolic result, for Keras."""
        outer = self._encoder.outer_dims(self._leaves(inputs))
        return keras.KerasTensor((*outer, self._encoder.size), self.compute_dtype)

    def compute_output_shape(self, input_shape: Nest) -> Shape:
        """The shape of the result for a nest of shapes, for Keras."""
        inputs = keras.tree.map_shape_structure(keras.KerasTensor, input_shape)
        return (*self._encoder.outer_dims(self._leaves(inputs)), self._encoder.size)

    def get_config(self) -> dict[str, object]:
        """What a `.keras` file keeps of the layer."""
        return {**super().get_config(), "leaves": self._encoder.to_config()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Encode:
        """The layer that `get_config` describes."""
        options = {name: value for name, value in config.items() if name != "leaves"}
        return cls(Encoder.from_config(config.get("leaves")), **options)
