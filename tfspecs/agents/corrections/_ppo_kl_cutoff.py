"""`PPOKLPenaltyAgent` trains with its default of no KL cutoff.

Evidence: its docstring says that the cutoff is off by default, and that `kl_cutoff_factor` matters
only with a `kl_cutoff_coef` above 0. Training compares the default, None, with a number.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf
from tfspecs._types import Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents.corrections import _notices

_patch = Patch(__name__, reason="`PPOKLPenaltyAgent` cannot train without a `kl_cutoff_factor`")


@_patch.replace("tf_agents.agents.ppo.ppo_agent:PPOAgent.kl_cutoff_loss")
def _loss(original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def kl_cutoff_loss(self: Any, *args: object, **kwargs: object) -> Tensor:
        if self._kl_cutoff_factor is not None:
            return original(self, *args, **kwargs)
        _notices.say(_patch)
        return tf.zeros([])

    return kl_cutoff_loss
