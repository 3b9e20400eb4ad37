"""What is wrong with an `observation_and_action_constraint_splitter`."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest
from tfspecs.agents.error_hooks._hook import patch
from tfspecs.checks._container_hints import in_words
from tfspecs.convert import to_tensor_spec
from tfspecs.nest import flatten, flatten_with_tuple_paths, is_nested, map_structure
from tfspecs.nest._paths import listing, show_path

SPLITTER = "observation_and_action_constraint_splitter"


def leaves_of(observation: Nest) -> str:
    if not is_nested(observation):
        return f"The observation is {in_words(observation)}."
    paths = [show_path(path) for path, _ in flatten_with_tuple_paths(observation)]
    return f"The observation has the leaves {listing(paths, 8)}."


def count_actions(action_spec: Nest) -> int | None:
    """None unless the action is one bounded integer."""
    try:
        (action,) = flatten(action_spec)
        count = action.maximum.item() - action.minimum.item() + 1
    except (AttributeError, ValueError):
        return None
    return count if isinstance(count, int) else None


class Split:
    """What a splitter makes of a batch of zeros.

    Attributes:
        problem: what is wrong and the fix, or "".
        observation: the specs of the part for the network, if there is no problem.
    """

    def __init__(
        self,
        name: str,
        splitter: Callable[[Nest], Any],
        specs: Nest,
        count: int | None,
        fits_network: Callable[[Nest], bool] = lambda _: True,
    ) -> None:
        self.problem, self.observation, self.is_swapped = "", specs, False
        self._zeros = map_structure(lambda s: tf.zeros([1, *s.shape], s.dtype), specs)
        try:
            pair = splitter(self._zeros)
        except Exception as error:
            self.problem = (
                f"`{name}` fails on an observation, with {error!r:.200}. {leaves_of(specs)} It must"
                " take one and return (observation, mask)."
            )
            return
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            self.problem = f"`{name}` returns {in_words(pair)}: return (observation, mask)."
            return
        first, mask = pair
        self.observation = _specs_of(first)
        is_mask = _is_mask(mask, count) or _is_mask(mask, 1)
        fits_if_swapped = not fits_network(self.observation) and fits_network(_specs_of(mask))
        self.is_swapped = _is_mask(first, count) and (fits_if_swapped or not is_mask)
        if self.is_swapped:
            self.problem = (
                f"`{name}` returns its pair the wrong way round, with {self._named(first)} first"
                f" and {self._named(mask)} second: return (observation, mask)."
            )
        elif count is not None and not is_mask:
            shape = getattr(_specs_of(mask), "shape", None)
            found = f"is {in_words(mask)}" if shape is None else f"has shape {list(shape)}"
            self.problem = (
                f"The mask from {name} {found}, and action_spec has {count} actions: give the mask"
                f" shape [{count}]. The splitter returns {self._named(mask)} as the mask."
            )

    def _named(self, part: Nest) -> str:
        for path, leaf in flatten_with_tuple_paths(self._zeros):
            if leaf is part:
                return show_path(("observation", *path))
        return in_words(_specs_of(part))


def _specs_of(batch: Nest) -> Nest:
    return map_structure(
        lambda x: tf.TensorSpec(x.shape[1:], x.dtype) if hasattr(x, "shape") else x, batch
    )


def _is_mask(part: Nest, count: int | None) -> bool:
    shape = () if is_nested(part) else tuple(getattr(part, "shape", ()))
    return len(shape) > 1 and count in (None, shape[-1])


def refuses_specs(error: Exception, splitter: Callable[[Nest], object], specs: Nest) -> bool:
    """Whether calling the splitter with specs, as constructors do, gives this class of error."""
    try:
        splitter(specs)
    except Exception as again:
        return isinstance(error, type(again))
    return False


@patch.replace(
    "tf_agents.policies.random_tf_policy:RandomTFPolicy.__init__",
    "tf_agents.policies.random_py_policy:RandomPyPolicy.__init__",
)
def _warning_of_swap(original: Callable[..., None]) -> Callable[..., None]:
    """These policies draw from a mask of any size, so no error would follow."""

    @unconverted
    def __init__(self: Any, *args: object, **kwargs: object) -> None:
        original(self, *args, **kwargs)
        splitter = getattr(self, SPLITTER)
        if splitter is None or not tf.executing_eagerly():
            return
        with contextlib.suppress(Exception):  # These policies need no time_step_spec.
            specs = to_tensor_spec(self.time_step_spec.observation)
            split = Split(SPLITTER, splitter, specs, count_actions(self.action_spec))
            if split.is_swapped:
                logging.getLogger("tfspecs").warning("tfspecs: %s", split.problem)

    return __init__
