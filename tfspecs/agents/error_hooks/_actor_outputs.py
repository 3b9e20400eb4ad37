"""An actor network's output against the action spec, as PPO and `ActorPolicy` compare them.

TF-Agents refuses its own actor networks for a vector of discrete actions: they give a batch of
`Categorical` distributions, and it compares only the shape of one. Its losses sum over that batch,
so the output is accepted here.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Spec
from tfspecs.agents._upstream import upstream
from tfspecs.agents.error_hooks._explain import hook, mismatch, patch, reworded
from tfspecs.checks import Fault
from tfspecs.nest import map_structure

_STOCK_NETWORK = "ActorDistributionNetwork(observation_spec, action_spec)"
_HINTS = {
    "dtype": f"give its distribution the action's dtype; for discrete actions use {_STOCK_NETWORK}",
    "shape": (
        "its distribution's event_shape must be the action's shape: wrap it in"
        " tfp.distributions.Independent, or give the environment and the network a flat action"
    ),
}


def _sample_spec(output: Any) -> Spec:
    """The spec of what a policy draws from one of the network's outputs."""
    utils = upstream("distributions.utils")
    if not isinstance(output, utils.DistributionSpecV2):
        return output
    if output.parameters.type_ is not utils.tfp.distributions.Categorical:
        return output.event_spec
    parameters = output.parameters.params
    table = parameters["probs"] if parameters.get("logits") is None else parameters["logits"]
    return tf.TensorSpec(table.shape[:-1], output.event_spec.dtype)


@patch.replace("tf_agents.distributions.utils:assert_specs_are_compatible")
def _accepting_batches(original: Callable[[Nest, Nest, str], None]) -> Callable[..., None]:
    @unconverted
    def compare(network_output_spec: Nest, spec: Nest, message_prefix: str) -> None:
        try:
            original(network_output_spec, spec, message_prefix)
        except ValueError:
            original(map_structure(_sample_spec, network_output_spec), spec, message_prefix)

    return compare


@hook("tf_agents.distributions.utils:assert_specs_are_compatible")
def _explain_outputs(
    error: Exception, network_output_spec: Nest, spec: Nest, message_prefix: str
) -> Exception | None:
    outputs = map_structure(_sample_spec, network_output_spec)
    return mismatch(
        error, outputs, spec, 0, "The network's output", spec_name="`action_spec`", hint=_hint
    )


def _hint(fault: Fault) -> str:
    general = f"it must give one distribution for each action, as {_STOCK_NETWORK} does"
    return _HINTS.get("shape" if fault.kind == "outer" else fault.kind, general)


@hook("tf_agents.networks.categorical_projection_network:CategoricalProjectionNetwork.__init__")
def _explain_bounds(
    error: Exception, network: object, sample_spec: Any, *_: object, **__: object
) -> Exception | None:
    maxima = np.broadcast_to(sample_spec.maximum, sample_spec.shape)
    if "Bounds on discrete actions" not in str(error) or len(np.unique(maxima)) < 2:
        return None
    return reworded(
        error,
        f"The action {sample_spec.name or ''!r} has the maxima {maxima.tolist()}. Give the"
        " environment one scalar action for each:\n"
        f"    tuple(BoundedArraySpec((), np.{tf.as_dtype(sample_spec.dtype).name}, 0, maximum)"
        f" for maximum in {maxima.ravel().tolist()})",
    )
