"""The errors of writing to an `EpisodicReplayBuffer` or a `TFRecordObserver`."""

from __future__ import annotations

from typing import Any

from tfspecs._types import Nest, Shape
from tfspecs.agents.error_hooks._explain import find_faults, hook, mismatch
from tfspecs.agents.error_hooks._origins import harmless_kinds, may_be_mismatch
from tfspecs.specs._describe import describe


@hook("tf_agents.replay_buffers.episodic_replay_buffer:EpisodicReplayBuffer.add_batch")
def _explain_batch(
    error: Exception, buffer: Any, items: Nest, episode_ids: Nest
) -> Exception | None:
    return _explain_items(error, buffer, items, episode_ids, describe(episode_ids).shape or (None,))


@hook("tf_agents.replay_buffers.episodic_replay_buffer:EpisodicReplayBuffer.add_sequence")
def _explain_items(
    error: Exception, buffer: Any, items: Nest, episode_id: Nest, outer: Shape = (None,)
) -> Exception | None:
    if not may_be_mismatch(error):
        return None
    name, ignore = "the buffer's `data_spec`", harmless_kinds(error)
    return mismatch(error, items, buffer.data_spec, outer, "`items`", spec_name=name, ignore=ignore)


@hook("tf_agents.utils.example_encoding_dataset:TFRecordObserver.__call__")
def _explain_record(error: Exception, observer: Any, data: Nest) -> Exception | None:
    if not may_be_mismatch(error):
        return None
    specs, ignore = observer._array_data_spec, harmless_kinds(error)
    agreed = find_faults(data, specs, None, ignore=ignore)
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
        spec_name="the observer's `tensor_data_spec`",
        ignore=ignore,
        hint=lambda _: fix,
    )
