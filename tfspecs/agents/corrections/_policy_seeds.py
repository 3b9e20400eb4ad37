"""Every random number that a policy draws follows from the seed that it was given.

Evidence: `TFPolicy.action` and `PyPolicy.action` document `seed` as the seed for their sampling,
and `RandomTFPolicy` uses it where there is no mask.

The masked random policy, Thompson sampling, Boltzmann-Gumbel exploration, NeuralLinUCB, ranking and
mixtures all draw without it, some in a method that takes no seed. So during a call with a seed,
each such draw gets an op seed that is made from it.
"""

from __future__ import annotations

import contextlib
import functools
import numbers
import random
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest
from tfspecs.agents._patching import Patch
from tfspecs.agents._patching._module_views import view
from tfspecs.agents.corrections import _notices
from tfspecs.agents.corrections._stand_in import StandIn

_Method = Callable[..., Nest]
_BANDITS = "tf_agents.bandits.policies"
_patch = Patch(
    __name__,
    reason="masked random policies and several bandit policies ignore their seed",
    wraps_own=True,
)


class _Thread(threading.local):
    #: The source of op seeds, while this thread is in a call with a seed.
    seeds: random.Random | None = None


_thread = _Thread()


@_patch.replace("tf_agents.policies.tf_policy:TFPolicy.action")
def _tf_policy(original: _Method) -> _Method:
    def action(self: object, time_step: Nest, policy_state: Nest = (), seed: Nest = None) -> Nest:
        if seed is None:
            return original(self, time_step, policy_state, seed)
        with _seeding_ops(seed):
            return original(self, time_step, policy_state, seed)

    return action


@unconverted
@contextlib.contextmanager
def _seeding_ops(seed: object) -> Iterator[None]:
    outer = _thread.seeds
    try:
        if _patch.is_active and isinstance(seed, numbers.Integral):
            _thread.seeds = random.Random(int(seed))
        yield
    finally:
        _thread.seeds = outer


@unconverted
def _next_seed(is_for_draw: bool = True) -> int | None:
    if _thread.seeds is None:
        return None
    if is_for_draw:
        _notices.say(_patch)
    return _thread.seeds.getrandbits(31)


class _Seeded:
    """Stands for a policy or a distribution that is called without a seed."""

    @unconverted
    def __init__(self, inner: Nest) -> None:
        self._inner = inner

    def action(self, *args: object) -> Nest:
        return self._inner.action(*args, seed=_next_seed(is_for_draw=False))

    def sample(self, *args: object, seed: Nest = None) -> Nest:
        return self._inner.sample(*args, seed=_next_seed() if seed is None else seed)


@_patch.replace(
    "tf_agents.policies.epsilon_greedy_policy:EpsilonGreedyPolicy._action",
    f"{_BANDITS}.mixture_policy:MixturePolicy._action",
)
def _wrapper(original: _Method) -> _Method:
    def action(self: object, time_step: Nest, policy_state: Nest, seed: Nest = None) -> Nest:
        return original(_with_seeded_parts(self), time_step, policy_state, seed)

    return action


@unconverted
def _with_seeded_parts(policy: Any) -> object:
    if _thread.seeds is None:
        return policy
    if hasattr(policy, "_greedy_policy"):
        return StandIn(policy, _greedy_policy=_Seeded(policy._greedy_policy))
    choice, parts = _Seeded(policy._mixture_distribution), list(map(_Seeded, policy._policies))
    return StandIn(policy, _mixture_distribution=choice, _policies=parts)


@_patch.replace("tf_agents.distributions.masked:MaskedCategorical.sample")
def _masked(original: _Method) -> _Method:
    @unconverted
    def sample(
        self: object, sample_shape: Nest = (), seed: Nest = None, *args: object, **kwargs: object
    ) -> Nest:
        return original(self, sample_shape, _next_seed() if seed is None else seed, *args, **kwargs)

    return sample


def _with_seeded(name: str, distributions: ModuleType) -> ModuleType:
    """`name` is a class that one module makes only to draw a sample."""

    @unconverted
    def make(*args: object, **kwargs: object) -> object:
        distribution = getattr(distributions, name)(*args, **kwargs)
        return distribution if _thread.seeds is None else _Seeded(distribution)

    return view(distributions, **{name: make})


for _module, _name in [
    ("bernoulli_thompson_sampling_policy", "Beta"),
    ("linear_bandit_policy", "Normal"),
    ("ranking_policy", "Categorical"),
]:
    _patch.replace(f"{_BANDITS}.{_module}:tfd")(functools.partial(_with_seeded, _name))


@_patch.replace(f"{_BANDITS}.boltzmann_reward_prediction_policy:tfp")
def _seeded_gumbel(library: ModuleType) -> ModuleType:
    return view(library, distributions=_with_seeded("Gumbel", library.distributions))


@_patch.replace(f"{_BANDITS}.neural_linucb_policy:tf")
def _seeded_uniform(library: ModuleType) -> ModuleType:
    @unconverted
    def uniform(*args: object, **kwargs: object) -> Nest:
        return library.random.uniform(*args, **{"seed": _next_seed(), **kwargs})

    return view(library, random=view(library.random, uniform=uniform))


@_patch.replace("tf_agents.policies.random_py_policy:RandomPyPolicy._action")
def _python_policy(original: _Method) -> _Method:
    def action(self: Any, time_step: Nest, policy_state: Nest, seed: int | None = None) -> Nest:
        if seed is not None:
            _notices.say(_patch)
            self = StandIn(self, _seed=seed, _rng=np.random.RandomState(seed))
        step = original(self, time_step, policy_state, seed)
        split = self.observation_and_action_constraint_splitter
        if split is None or self._seed is None:
            return step
        _notices.say(_patch)
        allowed = np.asarray(split(time_step.observation)[1], bool)
        chosen = np.argmax(self._rng.random_sample(allowed.shape) + allowed, -1)
        chosen = np.reshape(chosen, step.action.shape) + self.action_spec.minimum
        return step._replace(action=tf.cast(chosen, step.action.dtype))

    return action
