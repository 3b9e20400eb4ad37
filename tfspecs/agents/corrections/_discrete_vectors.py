"""An actor network can give a vector of discrete actions.

Such a network gives a batch of `Categorical` distributions, and TF-Agents compares the action spec
with the shape of only one. Its losses sum over that batch, so nothing else has to change.

Evidence: `CategoricalProjectionNetwork` takes a spec of any shape whose elements have the same
number of actions, and gives that spec as its `sample_spec`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Spec
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices
from tfspecs.nest import map_structure

_UTILS = "tf_agents.distributions.utils"
_patch = Patch(
    __name__,
    reason="PPO and REINFORCE refuse TF-Agents' own actor network for a vector of discrete actions",
    wraps_own=True,
)


@_patch.replace(f"{_UTILS}:assert_specs_are_compatible")
def _accepting_batches(original: Callable[[Nest, Nest, str], None]) -> Callable[..., None]:
    @unconverted
    def compare(network_output_spec: Nest, spec: Nest, message_prefix: str) -> None:
        try:
            original(network_output_spec, spec, message_prefix)
        except ValueError:
            original(map_structure(sample_spec, network_output_spec), spec, message_prefix)
            _notices.say(_patch)

    return compare


def sample_spec(output: Any) -> Spec:
    """The spec of what a policy draws from one of the network's outputs."""
    utils = sys.modules[_UTILS]
    if not isinstance(output, utils.DistributionSpecV2):
        return output
    if not issubclass(output.parameters.type_, utils.tfp.distributions.Categorical):
        return output.event_spec
    parameters = output.parameters.params
    table = parameters["probs"] if parameters.get("logits") is None else parameters["logits"]
    return tf.TensorSpec(table.shape[:-1], output.event_spec.dtype)
