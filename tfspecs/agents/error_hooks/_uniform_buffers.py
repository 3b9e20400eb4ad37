"""The errors of adding to TF-Agents' uniform buffers, and the keys that the Python one ignores."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Shape
from tfspecs.agents.error_hooks._explain import (
    find_faults,
    hook,
    mismatch,
    patch,
    raise_explained,
    reworded,
)
from tfspecs.agents.error_hooks._origins import harmless_kinds, may_be_mismatch
from tfspecs.agents.error_hooks._positions import would_misplace
from tfspecs.checks._report import report_error
from tfspecs.nest import flatten
from tfspecs.nest._structure import flatten_with_structure, without_wrappers

_SPEC = "the buffer's `data_spec`"
_ADD_BATCH = (
    "add_batch takes a batch: for one step, pass"
    " tf.nest.map_structure(lambda x: np.expand_dims(x, 0), items)."
)
#: For each Python buffer, the last structure of items whose leaves were in the order of its spec.
_in_order: weakref.WeakKeyDictionary[object, object] = weakref.WeakKeyDictionary()


@patch.replace("tf_agents.replay_buffers.py_uniform_replay_buffer:PyUniformReplayBuffer._add_batch")
def _by_key(original: Callable[[object, Nest], None]) -> Callable[[object, Nest], None]:
    def add_batch(self: object, items: Nest) -> None:
        ordered = _in_order_of_spec(self, items)
        try:
            return original(self, ordered)
        except Exception as error:
            raise_explained(error, _explain_py_items, (self, items), {})
            raise

    return add_batch


@hook("tf_agents.replay_buffers.tf_uniform_replay_buffer:TFUniformReplayBuffer.__init__")
def _explain_array_specs(
    error: Exception, buffer: object, data_spec: Nest, *_: object, **__: object
) -> Exception | None:
    if "as_list" not in str(error) or all(isinstance(s, tf.TypeSpec) for s in flatten(data_spec)):
        return None
    return reworded(error, "This buffer takes TensorSpecs: pass tensor_spec.from_spec(data_spec).")


@hook("tf_agents.replay_buffers.py_uniform_replay_buffer:PyUniformReplayBuffer.__init__")
def _explain_tensor_specs(error: Exception, *_: object, **__: object) -> Exception | None:
    if not str(error).startswith("The data_spec parameter must be"):
        return None
    lead = str(error).partition(" Got:")[0]
    return reworded(error, "Pass tensor_spec.to_nest_array_spec(data_spec).", lead=lead)


@unconverted
def _in_order_of_spec(buffer: Any, items: Nest) -> Nest:
    """The items with their leaves where the buffer, which ignores keys, must find them."""
    structure, leaves = flatten_with_structure(items)
    is_hashable = type(buffer).__hash__ is object.__hash__
    if is_hashable and _in_order.get(buffer) is structure:
        return items
    wanted = flatten_with_structure(buffer._data_spec)[0]
    if structure is wanted or structure.paths == wanted.paths:
        if is_hashable:
            _in_order[buffer] = structure
        return items
    # A subclass's `_encode` may take any nest. For too many leaves the original raises.
    is_stock = getattr(buffer._encode, "__module__", "").startswith("tf_agents.")
    if not is_stock or len(leaves) > wanted.num_leaves:
        return items
    if set(structure.paths) == set(wanted.paths):
        by_path = dict(zip(structure.paths, leaves))
        return without_wrappers(wanted).pack([by_path[path] for path in wanted.paths])
    if would_misplace(items, buffer._data_spec):
        report = find_faults(items, buffer._data_spec, 1, ignore=("dtype",))
        raise report_error(report, "The buffer would store leaves under the wrong keys")
    return items


def _explain_py_items(error: Exception, buffer: Any, items: Nest) -> Exception | None:
    is_about_size = isinstance(error, NotImplementedError) and "batch size of 1" in str(error)
    if not (is_about_size or may_be_mismatch(error)):
        return None
    resize = (
        "This buffer holds the steps of one environment. Use"
        " TFUniformReplayBuffer(data_spec, batch_size={}), or one buffer for each environment."
    )
    return _explain_items(error, buffer, items, 1, resize)


@hook("tf_agents.replay_buffers.tf_uniform_replay_buffer:TFUniformReplayBuffer._add_batch")
def _explain_tf_items(error: Exception, buffer: Any, items: Nest) -> Exception | None:
    if not may_be_mismatch(error):
        return None
    size = int(buffer._batch_size)
    resize = (
        f"The buffer's batch_size is {size}. That is the number of environments, and not the size"
        " of a sample: make the buffer with batch_size={}."
    )
    return _explain_items(error, buffer, items, size, resize)


def _explain_items(
    error: Exception, buffer: Any, items: Nest, size: int, resize: str
) -> Exception | None:
    """`resize` is the fix for a batch of another size, with `{}` for that size."""
    ignore = harmless_kinds(error)
    agreed = find_faults(items, buffer._data_spec, None, ignore=ignore)
    found: Shape | None = agreed.outer_dims if agreed.ok else None
    problem = fix = ""
    if found == ():
        problem = "it lacks the batch axis"
        fix = _ADD_BATCH if size == 1 else f"{resize.format(1)}\n{_ADD_BATCH}"
    elif found and len(found) == 1:
        problem, fix = "its batch size is not the buffer's", resize.format(found[0])
    elif found:
        problem = "it has a spare outer axis"
        fix = (
            "add_batch takes one step of each environment: add the steps of a sequence one by one."
        )
    return mismatch(
        error,
        items,
        buffer._data_spec,
        (size,),
        "`items`",
        spec_name=_SPEC,
        fix=fix,
        ignore=ignore,
        hint=lambda fault: problem if fault.kind == "outer" else None,
    )
