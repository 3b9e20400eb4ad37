"""C51 weighs each example, and learns nothing from the pair of steps that joins two episodes.

Evidence: `CategoricalDqnAgent._loss` documents `weights` as importance weights. `DqnAgent`, its
base class, applies them and leaves out each transition that starts at an episode's last step.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from types import ModuleType

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._module_views import view
from tfspecs.agents.corrections import _notices

_MODULE = "tf_agents.agents.categorical_dqn.categorical_dqn_agent"
#: `StepType.LAST`.
_LAST = 2
_patch = Patch(
    __name__,
    reason="C51 ignores importance weights, and learns from the pair of steps that joins two"
    " episodes",
)


class _Thread(threading.local):
    #: The step types and the weights of the loss that this thread is computing.
    batch: tuple[Tensor, Nest] | None = None


_thread = _Thread()


@_patch.replace(f"{_MODULE}:CategoricalDqnAgent._loss")
def _loss(original: Callable[..., Nest]) -> Callable[..., Nest]:
    def loss(self: object, experience: Nest, *args: object, **kwargs: object) -> Nest:
        with _computing(experience, args, kwargs):
            return original(self, experience, *args, **kwargs)

    return loss


@unconverted
@contextlib.contextmanager
def _computing(experience: Nest, args: tuple, kwargs: dict) -> Iterator[None]:
    outer = _thread.batch
    try:
        _thread.batch = experience.step_type, args[3] if len(args) > 3 else kwargs.get("weights")
        yield
    finally:
        _thread.batch = outer


@_patch.replace(f"{_MODULE}:tf")
def _with_weighted_entropy(library: ModuleType) -> ModuleType:
    """The cross entropy is the only value for each step that the original lets another see."""
    v1 = library.compat.v1

    @unconverted
    def cross_entropy(*args: object, **kwargs: object) -> Tensor:
        losses = v1.nn.softmax_cross_entropy_with_logits_v2(*args, **kwargs)
        return losses if _thread.batch is None else _weighted(losses, *_thread.batch)

    nn = view(v1.nn, softmax_cross_entropy_with_logits_v2=cross_entropy)
    return view(library, compat=view(library.compat, v1=view(v1, nn=nn)))


def _weighted(losses: Tensor, step_types: Tensor, weights: Nest) -> Tensor:
    """`losses` is `[B]`, or `[B, T - 1]` for a recurrent network."""
    first = step_types[:, 0] if losses.shape.rank == 1 else step_types[:, :-1]
    factors = tf.cast(tf.not_equal(first, _LAST), losses.dtype)
    if weights is not None:
        weights = tf.cast(weights, losses.dtype)
        if weights.shape.rank:
            rows = tf.shape(weights)[0]
            weights = tf.reshape(weights, [rows] if losses.shape.rank == 1 else [rows, -1])
        factors *= weights
    elif tf.executing_eagerly() and factors.numpy().all():
        return losses
    _notices.say(_patch)
    return tf.math.multiply_no_nan(losses, factors)
