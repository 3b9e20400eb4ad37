"""The errors of calling a `Network`, and of what an actor network gives."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf
from tfspecs._types import Nest
from tfspecs.agents._messages import find_faults, mismatch, reworded
from tfspecs.agents.corrections import _discrete_vectors
from tfspecs.agents.error_hooks._hook import hook, is_a
from tfspecs.agents.error_hooks._input_reports import explain_arrays
from tfspecs.agents.error_hooks._origins import harmless_kinds, may_be_mismatch
from tfspecs.agents.error_hooks._parts import explain_mask_splitter
from tfspecs.checks import Fault, Report
from tfspecs.nest import flatten, map_structure

_NO_BATCH = "it lacks the batch axis"
_ADD_BATCH = "A network takes a batch: pass tf.nest.map_structure(lambda x: x[None], inputs)."
_STATE = (
    "Pass network_state=network.get_initial_state(batch_size={}), or the state that the network"
    " returned for this batch."
)
_STOCK_NETWORK = "ActorDistributionNetwork(observation_spec, action_spec)"
_OUTPUT_HINTS = {
    "dtype": f"give its distribution the action's dtype; for discrete actions use {_STOCK_NETWORK}",
    "shape": (
        "its distribution's event_shape must be the action's shape: wrap it in"
        " tfp.distributions.Independent, or give the environment and the network a flat action"
    ),
}


@hook("tf_agents.networks.network:Network.__call__")
def _explain_call(
    error: Exception, network: Any, inputs: Nest, *args: object, **kwargs: object
) -> Exception | None:
    is_normal = any(is_a(network, f"{kind}NormalProjectionNetwork") for kind in ("", "Tanh"))
    if is_normal and inputs.dtype != network._sample_spec.dtype:
        fix = f"declare the action_spec as {inputs.dtype.name}"
        return reworded(error, f"The network computes in another dtype than the action's: {fix}.")
    if of_splitter := explain_mask_splitter(error, network, inputs):
        return of_splitter
    if network.input_tensor_spec is None or not may_be_mismatch(error):
        return None
    arguments = inspect.signature(network.call).bind_partial(inputs, *args).arguments
    state = {**arguments, **kwargs}.get("network_state")

    def explained(argument: str, spec: str, report: Report, fix: str = "") -> Exception:
        owner = f"{type(network).__name__} {network.name!r}"
        text = f"`{argument}` does not match the `{spec}` of {owner}: {report}\n{fix}"
        return reworded(error, text, report=report)

    ignore, specs = harmless_kinds(error), network.input_tensor_spec
    report = find_faults(inputs, specs, None, allow_extra_fields=True, ignore=ignore)
    if not report.ok:
        return explained("inputs", "input_tensor_spec", report)
    outer = report.outer_dims
    if state is not None and flatten(state) and flatten(network.state_spec):
        size = outer[0] if outer else None
        report = find_faults(state, network.state_spec, (size,), ignore=ignore)
        if outer and not report.ok:
            return explained("network_state", "state_spec", report, _STATE.format(size or "..."))
    if outer == ():
        report = find_faults(
            inputs, specs, 1, allow_extra_fields=True, ignore=ignore, hint=lambda _: _NO_BATCH
        )
        return explained("inputs", "input_tensor_spec", report, _ADD_BATCH)
    # The network's own check accepts extra keys, but its layers may not.
    report = find_faults(inputs, specs, None, ignore=ignore)
    if not report.ok:
        return explained("inputs", "input_tensor_spec", report)
    return explain_arrays(error, inputs, "inputs")


@hook("tf_agents.distributions.utils:assert_specs_are_compatible")
def _explain_outputs(
    error: Exception, network_output_spec: Nest, spec: Nest, message_prefix: str
) -> Exception | None:
    outputs = map_structure(_discrete_vectors.sample_spec, network_output_spec)
    return mismatch(
        error, outputs, spec, 0, "The network's output", "`action_spec`", hint=_output_hint
    )


def _output_hint(fault: Fault) -> str:
    general = f"it must give one distribution for each action, as {_STOCK_NETWORK} does"
    return _OUTPUT_HINTS.get("shape" if fault.kind == "outer" else fault.kind, general)


@hook("tf_agents.networks.categorical_projection_network:CategoricalProjectionNetwork.__init__")
def _explain_bounds(
    error: Exception, network: object, sample_spec: Any, *_: object, **__: object
) -> Exception | None:
    maxima = np.broadcast_to(sample_spec.maximum, sample_spec.shape)
    if not tf.as_dtype(sample_spec.dtype).is_integer or len(np.unique(maxima)) < 2:
        return None
    return reworded(
        error,
        f"The action {sample_spec.name or ''!r} has the maxima {maxima.tolist()}. Give the"
        " environment one scalar action for each:\n"
        f"    tuple(BoundedArraySpec((), np.{tf.as_dtype(sample_spec.dtype).name}, 0, maximum)"
        f" for maximum in {maxima.ravel().tolist()})",
    )
