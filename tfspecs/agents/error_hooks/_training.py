"""The errors of a `Learner`'s dataset, and of making transitions of what it gives."""

from __future__ import annotations

from typing import Any

from tfspecs._tensorflow import tf
from tfspecs._types import Nest
from tfspecs.agents._messages import reworded
from tfspecs.agents.error_hooks._hook import hook
from tfspecs.checks._container_hints import in_words
from tfspecs.nest import flatten_with_tuple_paths
from tfspecs.nest._paths import show_path

_PAIR_UP = "dataset.map(lambda experience: (experience, ()))"


@hook("tf_agents.train.learner:Learner.__init__")
def _explain_own_dataset(
    error: Exception, learner: Any, *_: object, **__: object
) -> Exception | None:
    return _explain_iterator(error, learner, learner._experience_iterator)


@hook("tf_agents.train.learner:Learner.single_train_step")
def _explain_iterator(error: Exception, learner: Any, iterator: Any) -> Exception | None:
    fix = f"Make the dataset, in `experience_dataset_fn` or for `iterator`, with {_PAIR_UP}."
    return _explain_element(error, iterator.element_spec, "each element of the dataset", fix)


@hook("tf_agents.train.learner:Learner.loss")
def _explain_loss(
    error: Exception,
    learner: Any,
    experience_and_sample_info: Nest = None,
    *_: object,
    **__: object,
) -> Exception | None:
    if experience_and_sample_info is None:
        return _explain_own_dataset(error, learner)
    name = "`experience_and_sample_info`"
    return _explain_element(error, experience_and_sample_info, name, "Pass (experience, ()).")


def _explain_element(error: Exception, element: Nest, name: str, fix: str) -> Exception | None:
    is_pair = isinstance(element, (tuple, list)) and len(element) == 2
    if is_pair or not isinstance(error, (ValueError, TypeError)):
        return None
    return reworded(
        error,
        f"`sample_info` is missing: a Learner takes pairs (experience, sample_info), and {name} is"
        f" {in_words(element)}. PyUniformReplayBuffer's datasets have no sample_info.\n{fix}",
    )


@hook("tf_agents.trajectories.trajectory:to_transition")
def _explain_transition(
    error: Exception, trajectory: Nest, next_trajectory: Nest = None
) -> Exception | None:
    if next_trajectory is not None:
        return None
    for path, leaf in flatten_with_tuple_paths(trajectory):
        if len(leaf.shape) < 2:
            return reworded(
                error if isinstance(leaf, tf.SparseTensor) else _error_of_slicing(leaf),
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
