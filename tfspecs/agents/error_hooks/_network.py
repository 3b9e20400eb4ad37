"""The errors of calling a `Network`."""

from __future__ import annotations

import inspect
from typing import Any

from tfspecs._types import Nest
from tfspecs.agents.error_hooks._arrays import explain_arrays
from tfspecs.agents.error_hooks._explain import find_faults, hook, reworded
from tfspecs.agents.error_hooks._origins import harmless_kinds, may_be_mismatch
from tfspecs.checks import Report
from tfspecs.nest import flatten

_NO_BATCH = "it lacks the batch axis"
_ADD_BATCH = "A network takes a batch: pass tf.nest.map_structure(lambda x: x[None], inputs)."
_STATE = (
    "Pass network_state=network.get_initial_state(batch_size={}), or the state that the network"
    " returned for this batch."
)


@hook("tf_agents.networks.network:Network.__call__")
def _explain_call(
    error: Exception, network: Any, inputs: Nest, *args: object, **kwargs: object
) -> Exception | None:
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
