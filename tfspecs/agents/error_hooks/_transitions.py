"""The error of `trajectory.to_transition` for a trajectory that has no time axis."""

from __future__ import annotations

from tfspecs._types import Nest
from tfspecs.agents.error_hooks._explain import hook, reworded
from tfspecs.nest import flatten_with_tuple_paths
from tfspecs.nest._paths import show_path


@hook("tf_agents.trajectories.trajectory:to_transition")
def _explain(error: Exception, trajectory: Nest, next_trajectory: Nest = None) -> Exception | None:
    if next_trajectory is not None:
        return None
    for path, leaf in flatten_with_tuple_paths(trajectory):
        if len(leaf.shape) < 2:
            return reworded(
                _error_of_slicing(leaf) if "out of range for a tensor" in str(error) else error,
                f"`trajectory` needs the outer dims [batch, time], and {show_path(path)} has the"
                f" shape {list(leaf.shape)}. Sample it with sample_batch_size and num_steps=2, or"
                " give the steps that follow as `next_trajectory`.",
            )
    return None


def _error_of_slicing(leaf: Nest) -> Exception:
    """What TF-Agents' own `slice_from` raises. Ours raises a ValueError for every leaf."""
    try:
        leaf[:, 1:]
    except Exception as error:
        return error
    raise ValueError("the leaf has a time axis")
