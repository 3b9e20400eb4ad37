"""The error of a `Learner` whose dataset gives no pairs of experience and sample info."""

from __future__ import annotations

from typing import Any

from tfspecs._types import Nest
from tfspecs.agents.error_hooks._explain import hook, reworded
from tfspecs.checks._container_hints import in_words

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
    if is_pair or not any(words in str(error) for words in ("values to unpack", "cannot unpack")):
        return None
    return reworded(
        error,
        f"`sample_info` is missing: a Learner takes pairs (experience, sample_info), and {name} is"
        f" {in_words(element)}. PyUniformReplayBuffer's datasets have no sample_info.\n{fix}",
    )
