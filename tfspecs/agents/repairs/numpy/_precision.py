"""TF-Agents' arithmetic on scalars is done in 64 bits, as it was in NumPy 1.

In NumPy 2, `maximum - minimum + 1` is 0 for a uint8 spec from 0 to 255. For wider integers and for
float32 the result has another dtype than before, and so have the tensors that are made from it.
"""

from __future__ import annotations

from tfspecs.agents._patching import Patch
from tfspecs.agents.repairs.numpy._scalars import is_numpy2, widen

#: `a.maximum`, `a.maximum - a.minimum` or such a sum in brackets, before a Python number.
_BOUNDS = (
    r"([\w.]+\.maximum(?: - [\w.]+\.minimum)?(?= \+ (?:1|num_extra_actions))"
    r"|\([\w.]+\.maximum [-+] [\w.]+\.minimum\)(?= / 2))"
)
_MODULES = (
    "agents.dqn.dqn_agent",
    "agents.dqn.examples.v2.train_eval",
    "agents.ppo.ppo_actor_network",
    "bandits.networks.heteroscedastic_q_network",
    "bandits.policies.bernoulli_thompson_sampling_policy",
    "bandits.policies.categorical_policy",
    "bandits.policies.greedy_multi_objective_neural_policy",
    "bandits.policies.reward_prediction_base_policy",
    "environments.tf_wrappers",
    "environments.wrappers",
    "examples.dqn.dqn_train_eval",
    "examples.dqn.dqn_train_eval_rnn",
    "examples.dqn.mnih15.dqn_train_eval_atari",
    "networks.categorical_projection_network",
    "networks.categorical_q_network",
    "networks.normal_projection_network",
    "networks.q_network",
    "networks.q_rnn_network",
    "policies.categorical_q_policy",
    "policies.q_policy",
    "policies.random_tf_policy",
    "policies.utils",
    "train.utils.test_utils",
    "utils.common",
)
#: `array_spec` spells it differently.
_OTHERS = {
    "specs.array_spec": r"(np\.broadcast_to\(self\.maximum.*\n.*self\.minimum.*\))(?=\s+\+ 1)",
}

_bounds = Patch(
    __name__,
    "bounds_arithmetic",
    "NumPy 2 computes maximum - minimum + 1 in the spec's dtype, which gives 0 for 0 to 255",
    when=is_numpy2,
)
for _module, _pattern in {**dict.fromkeys(_MODULES, _BOUNDS), **_OTHERS}.items():
    _bounds.edit(f"tf_agents.{_module}", _pattern, r"{helper}(\1)", widen)
_bounds.edit(
    "tf_agents.specs.tensor_spec",
    r"(?<=maxval = )(maxval)(?= \+ 1)",
    r"{helper}(\1)",
    widen,
    unless="maxval = int(maxval) + 1",
)

_WRAPPERS = "tf_agents.environments.wrappers"

Patch(
    __name__,
    "discretized_actions",
    "NumPy 2's linspace gives float32 for float32 bounds, which moves discretized actions",
    when=is_numpy2,
).edit(_WRAPPERS, r"(?<=np\.linspace\()(\w+), (\w+)", r"{helper}(\1), {helper}(\2)", widen)

Patch(
    __name__,
    "repeated_rewards",
    "NumPy 2 sums ActionRepeat's rewards in float32, which rounds at every step",
    when=is_numpy2,
).edit(_WRAPPERS, r"(?<=total_reward \+= )(time_step\.reward)", r"{helper}(\1)", widen)
