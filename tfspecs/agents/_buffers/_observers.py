"""What the checked Reverb observers and the error hooks ask about an observer and its steps."""

from __future__ import annotations

import dataclasses

from tfspecs._tensorflow import unconverted
from tfspecs._types import Nest
from tfspecs.agents._patching._stock import is_stock
from tfspecs.checks import Report, explain
from tfspecs.nest import map_structure
from tfspecs.specs import remove_outer_dims, spec_of
from tfspecs.specs._describe import describe

_FIX = """\
A Reverb observer writes the steps of one environment, and this is a batch of {size}. Make a list \
`observers` with one observer for each environment, and give the driver this function instead:
    def observe(batch):
        for index, observer in enumerate(observers):
            observer(tf.nest.map_structure(lambda x: x[index], batch))"""


@unconverted
def writes_whole_steps(observer: object) -> bool:
    """False if the program has changed how steps become items, so that an item can be anything."""
    methods = (getattr(observer, name, None) for name in ("_write_cached_steps", "_get_writer"))
    return all(is_stock(getattr(method, "__func__", None)) for method in methods)


def explain_batch(step: Nest, specs: Nest = None) -> tuple[Report, str] | None:
    """The report and the fix, if `step` is a batch of steps. Without `specs`, its type tells."""
    if specs is None:
        if len(describe(getattr(step, "step_type", None)).shape or ()) != 1:
            return None
        try:
            specs = remove_outer_dims(map_structure(spec_of, step))
        except (TypeError, ValueError):
            return None
    batched = explain(step, specs, 1, allow_extra_fields=True, bounds=False)
    if not batched.outer_dims or any(fault.kind != "dtype" for fault in batched.faults):
        return None
    report = explain(step, specs, 0, allow_extra_fields=True, bounds=False)
    faults = [
        dataclasses.replace(fault, hint="it has a batch axis")
        for fault in report.faults
        if fault.kind == "outer"
    ]
    fix = _FIX.format(size=batched.outer_dims[0])
    return (dataclasses.replace(report, faults=faults), fix) if faults else None
