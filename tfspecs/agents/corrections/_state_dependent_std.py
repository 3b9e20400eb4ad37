"""`NormalProjectionNetwork(state_dependent_std=True)` gives actions of the shape of its spec.

Evidence: its `output_spec` gives `loc` and `scale` the shape of `sample_spec`, as they have
without that option.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._stand_in import StandIn

_patch = Patch(
    __name__,
    reason="with state_dependent_std, NormalProjectionNetwork pairs the mean of a scalar action"
    " with the deviation of every row",
)


@_patch.replace("tf_agents.networks.normal_projection_network:NormalProjectionNetwork.call")
def _call(original: Callable[..., Nest]) -> Callable[..., Nest]:
    # Keras reads the names of these parameters.
    def call(
        self: object, inputs: Tensor, outer_rank: int, training: bool = False, mask: Nest = None
    ) -> Nest:
        return original(_reshaping(self), inputs, outer_rank, training, mask)

    return call


@unconverted
def _reshaping(network: Any) -> object:
    shape = network._sample_spec.shape
    if not network._state_dependent_std or shape.rank == 1:
        return network
    _notices.say(_patch)

    def project(inputs: Tensor, training: bool) -> Tensor:
        flat = network._stddev_projection_layer(inputs, training=training)
        return tf.reshape(flat, [-1, *shape])

    return StandIn(network, _stddev_projection_layer=project)
