"""The errors of a network or a splitter that does not fit the specs of its agent or policy.

TF-Agents gives each kind of part the same name everywhere, so one set of rules reads the arguments
of a constructor that has failed, or the attributes of an object whose later call has.
"""

from __future__ import annotations

import functools
import inspect
import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any

from tfspecs._tensorflow import tf
from tfspecs._types import Nest
from tfspecs.agents._messages import find_faults, first_words, is_explained, reworded
from tfspecs.agents.corrections import _discrete_vectors
from tfspecs.agents.error_hooks._hook import hook, is_a
from tfspecs.agents.error_hooks._origins import came_from, may_be_mismatch
from tfspecs.agents.error_hooks._splitters import (
    SPLITTER,
    Split,
    count_actions,
    leaves_of,
    refuses_specs,
)
from tfspecs.checks import Report
from tfspecs.checks._container_hints import in_words
from tfspecs.convert import to_tensor_spec
from tfspecs.nest import flatten, flatten_with_tuple_paths, is_nested, map_structure
from tfspecs.nest._paths import show_path

#: The classes that use such a part themselves. The others pass it on to one of these.
_CLASSES = (
    "agents.behavioral_cloning.behavioral_cloning_agent:BehavioralCloningAgent",
    "agents.categorical_dqn.categorical_dqn_agent:CategoricalDqnAgent",
    "agents.ddpg.ddpg_agent:DdpgAgent",
    "agents.dqn.dqn_agent:DqnAgent",
    "agents.ppo.ppo_agent:PPOAgent",
    "agents.ppo.ppo_policy:PPOPolicy",
    "agents.reinforce.reinforce_agent:ReinforceAgent",
    "agents.sac.sac_agent:SacAgent",
    "agents.td3.td3_agent:Td3Agent",
    "bandits.agents.dropout_thompson_sampling_agent:DropoutThompsonSamplingAgent",
    "bandits.agents.greedy_multi_objective_neural_agent:GreedyMultiObjectiveNeuralAgent",
    "bandits.agents.greedy_reward_prediction_agent:GreedyRewardPredictionAgent",
    "bandits.agents.linear_bandit_agent:LinearBanditAgent",
    "bandits.agents.neural_linucb_agent:NeuralLinUCBAgent",
    "bandits.agents.ranking_agent:RankingAgent",
    "bandits.policies.constraints:NeuralConstraint",
    "bandits.policies.greedy_multi_objective_neural_policy:GreedyMultiObjectiveNeuralPolicy",
    "bandits.policies.linear_bandit_policy:LinearBanditPolicy",
    "bandits.policies.neural_linucb_policy:NeuralLinUCBPolicy",
    "bandits.policies.reward_prediction_base_policy:RewardPredictionBasePolicy",
    "policies.actor_policy:ActorPolicy",
    "policies.categorical_q_policy:CategoricalQPolicy",
    "policies.q_policy:QPolicy",
)
#: The attribute in which an error keeps its message from before this module added to it.
_BEFORE = "_tfspecs_before_parts"
_ARM_NETWORKS = "tf_agents.bandits.networks.global_and_arm_feature_network:create_feed_forward"
_PER_ARM_KEYS = {"global", "per_arm"}


def _explain_constructor(
    target: str, error: Exception, owner: object, *args: object, **kwargs: object
) -> Exception | None:
    """The outermost constructor has the last word, because the user wrote its arguments."""
    signature = inspect.signature(pkgutil.resolve_name(target))
    parts = signature.bind_partial(owner, *args, **kwargs).arguments
    return _explain(error, owner, parts, is_constructing=True)


for _target in (f"tf_agents.{name}.__init__" for name in _CLASSES):
    hook(_target)(functools.partial(_explain_constructor, _target))


def explain_parts(error: Exception, owner: object) -> Exception | None:
    """For a call of a policy or an agent. The innermost has the last word: it holds the network."""
    if hasattr(error, _BEFORE) or is_a(owner, "CEMPolicy"):  # Its `q_network` is a critic.
        return None
    parts = {name.lstrip("_"): value for name, value in vars(owner).items()}
    if not type(owner).__module__.startswith("tf_agents."):  # It may feed its networks anything.
        parts = {name: part for name, part in parts.items() if "_net" not in name}
    try:
        return _explain(error, owner, parts, is_constructing=False)
    except Exception:  # Then the caller's other explanations still apply.
        return None


def explain_mask_splitter(error: Exception, network: Any, inputs: Nest) -> Exception | None:
    if not (is_a(network, "MaskSplitterNetwork") and may_be_mismatch(error)):
        return None
    specs = map_structure(lambda x: tf.TensorSpec(x.shape[1:], x.dtype), inputs)
    fits = functools.partial(_takes, network._wrapped_network)
    problem = Split("splitter_fn", network._splitter_fn, specs, None, fits).problem
    return _with_problem(error, problem, keeps_report=False) if problem else None


def _explain(
    error: Exception, owner: object, parts: Mapping[str, Any], is_constructing: bool
) -> Exception | None:
    if not may_be_mismatch(error):
        return None
    observation = specs = to_tensor_spec(parts["time_step_spec"].observation)
    networks, count = list(_networks(parts)), count_actions(parts.get("action_spec"))
    if (splitter := parts.get(SPLITTER)) is not None:
        split = Split(
            SPLITTER, splitter, specs, count, lambda x: all(_takes(n, x) for _, n in networks)
        )
        problem, observation = split.problem, split.observation
        if not problem and is_constructing and refuses_specs(error, splitter, specs):
            problem = (
                f"`{SPLITTER}` is also called with the observation's specs, and fails on them. Let"
                " it only pick leaves, or return two specs when it is given specs."
            )
        if problem:
            return _with_problem(error, problem, keeps_report=False)
    problems = [_observation_problem(owner, parts, observation)]
    problems += [_input_problem(*pair, parts, observation) for pair in networks]
    if not any(problems):
        problems = [_output_problem(*pair, parts, count) for pair in networks]
    if is_constructing:
        problems += [
            f"`{name}` fails on its first input, of {_shapes(observation)}. Give it layers for"
            " these shapes: a convolution takes [height, width, channels], and Flatten takes any."
            for name, network in networks
            if came_from(error, network)
        ]
    problem = next(filter(None, problems), "")
    return _with_problem(error, problem) if problem else None


def _with_problem(error: Exception, problem: str, keeps_report: bool = True) -> Exception:
    """With `keeps_report`, what a hook further in has said stays in front of the problem."""
    before = first_words(error)
    if keeps_report and is_explained(error):
        before = getattr(error, _BEFORE, str(error).partition("\n  In call to configurable")[0])
    explained = reworded(error, problem, lead=before, report=getattr(error, "report", None))
    vars(explained)[_BEFORE] = before
    return explained


def _shapes(observation: Nest) -> str:
    leaves = flatten_with_tuple_paths({"observation": observation})
    return ", ".join(f"{show_path(path)} {in_words(spec)}" for path, spec in leaves[:8])


def _networks(parts: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, part in parts.items():
        if "_net" in name:
            for index, one in enumerate(part if isinstance(part, (list, tuple)) else [part]):
                network = one[0] if isinstance(one, tuple) else one  # It may come with its loss.
                if isinstance(network, tf.keras.layers.Layer):
                    label = name.removesuffix("_1")
                    yield label if one is part else f"{label}[{index}]", network


def _per_arm_problem(subject: str, observation: Nest) -> str:
    if isinstance(observation, Mapping) and set(observation) >= _PER_ARM_KEYS:
        return ""
    return (
        f"{subject} needs the keys 'global' and 'per_arm'. {leaves_of(observation)} Declare it with"
        " create_per_arm_observation_spec, of tf_agents.bandits.specs.utils."
    )


@hook(*(f"{_ARM_NETWORKS}_{kind}_network" for kind in ("common_tower", "dot_product")))
def _explain_arm_network(
    error: Exception, observation_spec: Nest, *_: object, **__: object
) -> Exception | None:
    problem = _per_arm_problem("`observation_spec`", observation_spec)
    return reworded(error, problem) if problem else None


def _observation_problem(owner: object, parts: Mapping[str, Any], observation: Nest) -> str:
    if parts.get("accepts_per_arm_features"):
        return _per_arm_problem("With `accepts_per_arm_features`, the observation", observation)
    is_linear = is_a(owner, "LinearBanditAgent") or is_a(owner, "LinearBanditPolicy")
    if is_linear and (is_nested(observation) or len(observation.shape) > 1):
        return (
            "A linear bandit takes one vector as the observation of `time_step_spec`."
            f" {leaves_of(observation)} Make it one vector with"
            f" wrappers.FlattenObservationsWrapper(env), or pick one with `{SPLITTER}`."
        )
    return ""


def _input_faults(network: Any, given: Nest) -> Report:
    specs = getattr(network, "input_tensor_spec", None)
    if specs is None:
        return Report()
    options: dict[str, Any] = {"allow_extra_fields": True, "ignore": ("dtype",)}
    return find_faults(given, to_tensor_spec(specs), 0, hint=lambda _: "see below", **options)


def _takes(network: Any, given: Nest) -> bool:
    return None not in flatten(given) and _input_faults(network, given).ok


def _input_problem(name: str, network: Any, parts: Mapping[str, Any], given: Nest) -> str:
    if not is_a(network, "Network"):
        return f"`{name}` is a Keras layer or model: pass networks.Sequential([{name}])."
    source = "time_step_spec.observation"
    if parts.get(SPLITTER) is not None:
        source = f"{SPLITTER}({source})[0]"
    if "critic" in name:
        given, source = (given, to_tensor_spec(parts["action_spec"])), f"({source}, action_spec)"
    if (report := _input_faults(network, given)).ok:
        return ""
    return (
        f"`{name}` was made for other inputs than it gets: {report}\n"
        f"Make it with input_tensor_spec={source}."
    )


def _output_problem(name: str, network: Any, parts: Mapping[str, Any], count: int | None) -> str:
    output = getattr(network, "_network_output_spec", None)
    if output is None:
        return ""
    if "actor" in name:
        actions = map_structure(_discrete_vectors.sample_spec, output)
        report = find_faults(actions, parts["action_spec"], 0, hint=lambda _: "see below")
        if report.ok:
            return ""
        return (
            f"`{name}` gives other actions than `action_spec`: {report}\n"
            "Make it with output_tensor_spec=action_spec."
        )
    shape = tuple(output.shape) if isinstance(output, tf.TensorSpec) else None
    if "encoding" in name and shape != (size := parts["encoding_dim"],):
        due = f"`encoding_dim` is {size}: end it with a layer of {size} units"
    elif ("value" in name or "critic" in name) and shape != ():
        due = "one number is due: end it with Dense(1) and tf.keras.layers.Reshape(())"
    elif any(kind in name for kind in ("q_net", "reward", "objective", "constraint_net")):
        if shape is None or count is None or shape[:1] == (count,):
            return ""
        due = f"`action_spec` has {count} actions: make it with this action_spec"
    else:
        return ""
    return f"`{name}` gives {in_words(output)} for one input, and {due}."
