"""The errors of writing to TF-Agents' buffers and observers."""

from __future__ import annotations

from typing import Any

from tfspecs._tensorflow import tf
from tfspecs._types import Nest, Shape
from tfspecs.agents._buffers._observers import explain_batch
from tfspecs.agents._messages import find_faults, is_explained, mismatch, reworded
from tfspecs.agents.corrections._buffer_keys import would_misplace
from tfspecs.agents.corrections._reverb_first_step import OBSERVER_CALLS, first_step_of, stored_spec
from tfspecs.agents.error_hooks._hook import hook, is_a
from tfspecs.agents.error_hooks._origins import harmless_kinds, may_be_mismatch
from tfspecs.checks import SpecError
from tfspecs.nest import flatten, map_structure
from tfspecs.specs._describe import describe

_PY = "tf_agents.replay_buffers.py_uniform_replay_buffer:PyUniformReplayBuffer"
_TF = "tf_agents.replay_buffers.tf_uniform_replay_buffer:TFUniformReplayBuffer"
_SPEC = "the buffer's `data_spec`"
_ADD_BATCH = (
    "add_batch takes a batch: for one step, pass"
    " tf.nest.map_structure(lambda x: np.expand_dims(x, 0), items)."
)


@hook(f"{_TF}.__init__")
def _explain_array_specs(
    error: Exception, buffer: object, data_spec: Nest, *_: object, **__: object
) -> Exception | None:
    if not any(is_a(spec, "ArraySpec") for spec in flatten(data_spec)):
        return None
    return reworded(error, "This buffer takes TensorSpecs: pass tensor_spec.from_spec(data_spec).")


@hook(f"{_PY}.__init__")
def _explain_tensor_specs(
    error: Exception, buffer: object, data_spec: Nest, *_: object, **__: object
) -> Exception | None:
    if not any(isinstance(spec, tf.TypeSpec) for spec in flatten(data_spec)):
        return None
    return reworded(error, "Pass tensor_spec.to_nest_array_spec(data_spec).")


@hook(f"{_PY}._add_batch")
def _explain_py_items(error: Exception, buffer: Any, items: Nest) -> Exception | None:
    if isinstance(error, SpecError) and would_misplace(items, buffer._data_spec):
        return None  # The correction has named the leaf.
    if not (isinstance(error, NotImplementedError) or may_be_mismatch(error)):
        return None
    resize = (
        "This buffer holds the steps of one environment. Use"
        " TFUniformReplayBuffer(data_spec, batch_size={}), or one buffer for each environment."
    )
    return _explain_uniform_items(error, buffer, items, 1, resize)


@hook(f"{_TF}._add_batch")
def _explain_tf_items(error: Exception, buffer: Any, items: Nest) -> Exception | None:
    if not may_be_mismatch(error):
        return None
    size = int(buffer._batch_size)
    resize = (
        f"The buffer's batch_size is {size}. That is the number of environments, and not the size"
        " of a sample: make the buffer with batch_size={}."
    )
    return _explain_uniform_items(error, buffer, items, size, resize)


def _explain_uniform_items(
    error: Exception, buffer: Any, items: Nest, size: int, resize: str
) -> Exception | None:
    """`resize` is the fix for a batch of another size, with `{}` for that size."""
    agreed = find_faults(items, buffer._data_spec, None, ignore=("dtype",))
    found: Shape | None = agreed.outer_dims if agreed.ok else None
    problem = fix = ""
    if found == ():
        problem = "it lacks the batch axis"
        fix = _ADD_BATCH if size == 1 else f"{resize.format(1)}\n{_ADD_BATCH}"
    elif found and len(found) == 1 and found != (size,):
        problem, fix = "its batch size is not the buffer's", resize.format(found[0])
    elif found and len(found) > 1:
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
        _SPEC,
        fix,
        ignore=harmless_kinds(error),
        hint=lambda fault: problem if fault.kind == "outer" else None,
    )


@hook("tf_agents.replay_buffers.episodic_replay_buffer:EpisodicReplayBuffer.add_batch")
def _explain_episodic_batch(
    error: Exception, buffer: Any, items: Nest, episode_ids: Nest
) -> Exception | None:
    return _explain_episodic_items(
        error, buffer, items, episode_ids, describe(episode_ids).shape or (None,)
    )


@hook("tf_agents.replay_buffers.episodic_replay_buffer:EpisodicReplayBuffer.add_sequence")
def _explain_episodic_items(
    error: Exception, buffer: Any, items: Nest, episode_id: Nest, outer: Shape = (None,)
) -> Exception | None:
    if not may_be_mismatch(error):
        return None
    ignore = harmless_kinds(error)
    return mismatch(error, items, buffer.data_spec, outer, "`items`", _SPEC, ignore=ignore)


@hook("tf_agents.utils.example_encoding_dataset:TFRecordObserver.__call__")
def _explain_record(error: Exception, observer: Any, data: Nest) -> Exception | None:
    if not may_be_mismatch(error):
        return None
    specs = observer._array_data_spec
    agreed = find_faults(data, specs, None, ignore=("dtype",))
    fixes: dict[Shape, str] = {
        (): "for steps with no batch axis, make the observer with py_mode=True",
        (1,): "for a batch of 1, make the observer with py_mode=False",
    }
    several = "the observer writes one environment: call it on each of tfspecs.unstack(data), with"
    fix = fixes.get(agreed.outer_dims or (), f"{several} py_mode=True") if agreed.ok else None
    return mismatch(
        error,
        data,
        specs,
        () if observer._py_mode else (1,),
        "`data`",
        "the observer's `tensor_data_spec`",
        ignore=harmless_kinds(error),
        hint=lambda fault: fix if fault.kind == "outer" else None,
    )


@hook(*OBSERVER_CALLS)
def _explain_reverb_step(error: Exception, observer: Any, trajectory: Nest) -> Exception | None:
    if is_explained(error) or not may_be_mismatch(error):
        return None
    batch = explain_batch(trajectory)
    if batch and describe(trajectory.step_type).shape != (1,):  # An observer takes a batch of 1.
        report, fix = batch
        return reworded(error, f"`trajectory` is not one step: {report}\n{fix}", report=report)
    stored, first = map_structure(stored_spec, trajectory), first_step_of(observer)
    return mismatch(error, stored, first, 0, "`trajectory`", "this observer's first step")


@hook("tf_agents.replay_buffers.reverb_replay_buffer:ReverbReplayBuffer._verify_num_steps")
def _explain_num_steps(error: Exception, buffer: Any, num_steps: int) -> Exception:
    return reworded(
        error,
        f"Ask for num_steps={buffer._sequence_length}, or give the ReverbReplayBuffer and its"
        f" observer sequence_length={num_steps}.",
    )
