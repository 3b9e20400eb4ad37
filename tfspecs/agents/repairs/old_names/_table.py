"""What has been moved or removed since 2019.

A key is a module, `"module:name"` or `"module:Class.attribute"`. An entry counts only where the
installed release lacks the name. Those of TF-Agents come from comparing each of its releases, and
its history in 2019, with 0.19.
"""

from __future__ import annotations

import sys
from typing import NamedTuple

from tfspecs.agents._packages._versions import has

_OWN = "tfspecs.agents.repairs.old_names._equivalents:"
_METHODS = "tfspecs.agents.repairs.old_names._drawing_and_tables:"
_V1 = "tensorflow:compat.v1"
#: The package that is `tf.keras`.
_KERAS = "tf_keras" if has("keras>=3") else "keras"


def _each(old: str, new: str, names: str) -> dict[str, str]:
    """An entry for each of the names, which stands in place of `{}`."""
    return {old.format(name): new.format(name) for name in names.split()}


def _in_agents(entries: dict[str, str]) -> dict[str, str]:
    return {f"tf_agents.{old}": new for old, new in entries.items()}


_MOVED_IN_AGENTS = {
    "agents.dqn.q_network": "networks.q_network",
    "bandits.environments.mushroom_environment_utilities": "bandits.environments.dataset_utilities",
    "bandits.policies.policy_utilities": "policies.utils",
    "metrics.metric_utils": "eval.metric_utils",
    "policies.policy_step": "trajectories.policy_step",
    "replay_buffers.numpy_storage": "utils.numpy_storage",
    **_each("bandits.agents.{}", "bandits.policies.{}", "constraints loss_utils"),
    **_each("environments.{}", "trajectories.{}", "time_step trajectory"),
    **_each("networks.{}", "keras_layers.{}", "bias_layer dynamic_unroll_layer"),
    **_each(
        "experimental.{}",
        "{}",
        "train train.actor train.interval_trigger train.learner train.step_per_second_tracker"
        " train.triggers train.utils train.utils.replay_buffer_utils train.utils.spec_utils"
        " train.utils.strategy_utils train.utils.test_utils train.utils.train_utils",
    ),
    **_each(
        "agents.dqn.dqn_agent:element_wise_{}_loss",
        "utils.common:element_wise_{}_loss",
        "huber squared",
    ),
    "agents.ppo.ppo_agent:PPOAgent.get_epoch_loss": "agents.ppo.ppo_agent:PPOAgent.get_loss",
    "agents.sac.tanh_normal_projection_network:tanh_squash_to_spec": (
        "networks.normal_projection_network:tanh_squash_to_spec"
    ),
    "bandits.agents.utils:get_num_actions_from_tensor_spec": (
        "policies.utils:get_num_actions_from_tensor_spec"
    ),
    "bandits.policies.linalg:conjugate_gradient_solve": (
        "bandits.policies.linalg:conjugate_gradient"
    ),
    "environments.batched_py_environment:fast_map_structure": "utils.nest_utils:fast_map_structure",
    **_each(
        "environments.parallel_py_environment:{}",
        "utils.nest_utils:{}",
        "fast_map_structure fast_map_structure_flatten",
    ),
    "environments.py_environment:Base": "environments.py_environment:PyEnvironment",
    "environments.tf_environment:Base": "environments.tf_environment:TFEnvironment",
    "policies.py_policy:Base": "policies.py_policy:PyPolicy",
    "policies.tf_policy:Base": "policies.tf_policy:TFPolicy",
    "replay_buffers.py_uniform_replay_buffer:FrameBuffer": (
        "replay_buffers.py_hashed_replay_buffer:FrameBuffer"
    ),
    "replay_buffers.py_uniform_replay_buffer:NumpyStorage": "utils.numpy_storage:NumpyStorage",
    "specs:DistributionSpec": "specs.distribution_spec:DistributionSpec",
    "utils.common:create_counter": "utils.common:create_variable",
    "utils.common:scale_distribution_to_spec": "distributions.utils:scale_distribution_to_spec",
}

#: For each old name, the object that does the same today. `*` stands for any other public name.
MOVED = {
    **_in_agents({old: f"tf_agents.{new}" for old, new in _MOVED_IN_AGENTS.items()}),
    **_each("tf_agents.specs.array_spec:{}", _OWN + "{}", "update_spec_dtype update_spec_shape"),
    "tf_agents.environments.batched_py_environment:stack_time_steps": (
        "tf_agents.utils.nest_utils:stack_nested_arrays"
    ),
    "tf_agents.networks.utils:maybe_permanent_dropout": _OWN + "maybe_permanent_dropout",
    "tf_agents.train.actor:NullSummaryWriter": "contextlib:nullcontext",
    # TF-Agents' master has these.
    "tf_agents.environments.batched_py_environment:BatchedPyEnvironment.seed": _OWN + "seed_each",
    "tf_agents.utils.nest_utils:is_nested": "tensorflow:nest.is_nested",
    # NumPy
    **_each("numpy:{}", "builtins:{}", "bool complex float int object str"),
    "numpy:long": "builtins:int",
    "numpy:unicode": "builtins:str",
    **_each("numpy:{}", "numpy:inf", "Inf Infinity PINF infty"),
    **_each("numpy:{}", "numpy:nan", "NAN NaN"),
    **_each("numpy:{}", "numpy:complex128", "cfloat complex_"),
    **_each("numpy:{}", "numpy:clongdouble", "clongfloat longcomplex"),
    **_each("numpy:{}", "numpy:bytes_", "bytes0 string_"),
    **_each("numpy:{}", "numpy:str_", "str0 unicode_"),
    **_each("numpy:{}0", "numpy:{}p", "int uint"),
    "numpy:bool8": "numpy:bool_",
    "numpy:float_": "numpy:float64",
    "numpy:longfloat": "numpy:longdouble",
    "numpy:object0": "numpy:object_",
    "numpy:singlecomplex": "numpy:complex64",
    "numpy:void0": "numpy:void",
    "numpy:alltrue": "numpy:all",
    "numpy:cumproduct": "numpy:cumprod",
    "numpy:mat": "numpy:asmatrix",
    "numpy:product": "numpy:prod",
    "numpy:round_": "numpy:round",
    "numpy:row_stack": "numpy:vstack",
    "numpy:sometrue": "numpy:any",
    "numpy:trapz": "numpy:trapezoid",
    "numpy:typeDict": "numpy:sctypeDict",
    "numpy.lib:pad": "numpy:pad",
    **_each("numpy:{}", "{}", "math warnings"),
    **_each(
        "numpy:{}",
        "numpy.exceptions:{}",
        "AxisError ComplexWarning ModuleDeprecationWarning RankWarning TooHardError"
        " VisibleDeprecationWarning",
    ),
    **_each("numpy:{}", _OWN + "{}", "NINF NZERO PZERO asfarray asscalar in1d msort"),
    # TensorFlow
    "tensorflow:*": _V1,
    **_each(
        "tensorflow._api.v2.{}:*",
        _V1 + ".{}",
        "data image io math nn random saved_model summary test train",
    ),
    **_each(
        "tensorflow.estimator:{}",
        _V1 + ".train.{}",
        "SessionRunArgs SessionRunContext SessionRunHook SessionRunValues",
    ),
    # ale-py
    "ale_py:ALEInterface.getScreenRGB2": "ale_py:ALEInterface.getScreenRGB",
    # Pillow, Matplotlib, pandas and IPython
    "PIL.Image:ANTIALIAS": "PIL.Image:LANCZOS",
    **_each("PIL.Image:{}", "PIL.Image:BI{}", "CUBIC LINEAR"),
    "PIL.ImageDraw:ImageDraw.textsize": _METHODS + "textsize",
    **_each("PIL.ImageFont:{}.getsize", _METHODS + "getsize", "FreeTypeFont ImageFont"),
    "matplotlib.backend_bases:FigureCanvasBase.set_window_title": _METHODS + "set_window_title",
    "matplotlib.backends.backend_agg:FigureCanvasAgg.tostring_rgb": _METHODS + "tostring_rgb",
    "matplotlib.cm:get_cmap": "matplotlib.pyplot:get_cmap",
    "pandas:DataFrame.append": _METHODS + "append",
    **_each("pandas:{}.iteritems", _METHODS + "items", "DataFrame Series"),
    **_each("IPython.core.display:{}", "IPython.display:{}", "clear_output display update_display"),
    "IPython.display:set_matplotlib_formats": (
        "matplotlib_inline.backend_inline:set_matplotlib_formats"
    ),
    # setuptools
    "pkg_resources:DistributionNotFound": "importlib.metadata:PackageNotFoundError",
    "pkg_resources:packaging": "packaging",
    "pkg_resources:parse_version": "packaging.version:parse",
    **_each(
        "pkg_resources:{}",
        _OWN + "{}",
        "get_distribution resource_filename resource_stream resource_string",
    ),
    # Python
    **_each("base64:{}string", "base64:{}bytes", "decode encode"),
    **_each(
        "collections:{}",
        "collections.abc:{}",
        "AsyncGenerator AsyncIterable AsyncIterator Awaitable Callable Collection Container"
        " Coroutine Generator Hashable ItemsView Iterable Iterator KeysView Mapping MappingView"
        " MutableMapping MutableSequence MutableSet Reversible Sequence Set Sized ValuesView",
    ),
    "configparser:SafeConfigParser": "configparser:ConfigParser",
    "fractions:gcd": _OWN + "gcd",
    "imp:load_source": _OWN + "load_source",
    "imp:new_module": "types:ModuleType",
    "imp:reload": "importlib:reload",
    **_each("inspect:{}", _OWN + "{}", "ArgSpec getargspec"),
    "pipes:quote": "shlex:quote",
    "time:clock": "time:perf_counter" if sys.platform == "win32" else "time:process_time",
}

_MASTER = "is only in TF-Agents' master. Install that from its repository"
_GRAPHS = (
    "needs the graph mode of TensorFlow 1. Write `import tensorflow.compat.v1 as tf` and call"
    " `tf.disable_v2_behavior()`"
)
_MONITOR = (
    "was removed in gym 0.23. Write gym.wrappers.RecordVideo(env, folder) for videos, and"
    " gym.wrappers.RecordEpisodeStatistics(env) for returns"
)

#: For each name that nothing equals, what happened to it and what to write. A module here that has
#: names in `MOVED` can be imported, and has only those.
REMOVED = {
    **_in_agents(
        {
            "agents.dqn.dqn_agent:D3qnAgent": f"{_MASTER}, or write DdqnAgent",
            "networks.dueling_q_network": _MASTER,
            "environments.gymnasium_wrapper": (
                f"{_MASTER}, or write tfspecs.agents.GymnasiumEnvironment"
            ),
            "agents.ppo.ppo_actor_network:create_sequential_actor_net": (
                "was removed in TF-Agents 0.9. Write"
                " PPOActorNetwork().create_sequential_actor_net, whose standard deviation does not"
                " depend on the observation"
            ),
            **_each(
                "agents.tf_agent:{}",
                "was removed in 2018. Derive from tf_agent.TFAgent",
                "Base BaseV2",
            ),
            **_each(
                "agents.tf_agent:TFAgent.{}",
                "was removed in TF-Agents 0.8. Check the arguments in your own _train",
                "train_argspec validate_args",
            ),
            "bandits.agents.lin_ucb_agent:update_a_and_b_with_forgetting": (
                "is now in linear_bandit_agent, and no longer returns eigenvalues"
            ),
            "bandits.multi_objective.multi_objective_scalarizer:Scalarizer.call": (
                "was removed in TF-Agents 0.8. Call the scalarizer itself"
            ),
            "distributions.layers": (
                "was removed in 2019. Use the projection networks of tf_agents.networks"
            ),
            **_each(
                "{}",
                "was removed from TF-Agents after 0.7. Write tf.keras.Sequential or"
                " tf_agents.networks.Sequential",
                "keras_layers.sequential_layer keras_layers:SequentialLayer"
                " networks.sequential_layer",
            ),
            "policies.actor_policy:ActorPolicyKeras": "was removed in 2018. Write ActorPolicy",
            "policies.policy_saver:COLLECT_POLICY_SPEC": (
                "was removed in TF-Agents 0.6. The specs are in the file POLICY_SPECS_PBTXT"
            ),
            "replay_buffers.reverb_utils:ReverbAddEpisodeObserver.write_cached_steps": (
                "was removed in TF-Agents 0.8. Write reset(write_cached_steps=True)"
            ),
            "replay_buffers.tfrecord_replay_buffer": (
                "was removed in 2019. Use TFRecordObserver and load_tfrecord_dataset of"
                " tf_agents.utils.example_encoding_dataset"
            ),
            "utils.nest_utils:matching_dtypes_and_inner_shapes": (
                "was removed in TF-Agents 0.6. Write assert_matching_dtypes_and_inner_shapes,"
                " which raises an error"
            ),
            **_each(
                "utils.tensor_normalizer:TensorNormalizer.{}",
                "was removed in TF-Agents 0.8. Make another normalizer from the same spec",
                "copy nested",
            ),
            "utils.rnn_utils": "was removed in 2018. Write tf_agents.keras_layers.DynamicUnroll",
            "utils.training": (
                "was removed in TF-Agents 0.6. Call optimizer.apply_gradients, and then add 1 to"
                " the step counter"
            ),
        }
    ),
    # NumPy 2 explains its own removals.
    "numpy:alen": "was removed in NumPy 1.23. Write len",
    "numpy:rank": "was removed in NumPy 1.18. Write np.ndim",
    # TensorFlow and Keras
    **_each(
        "tensorflow:{}", _GRAPHS, "InteractiveSession Session placeholder placeholder_with_default"
    ),
    "tensorflow.contrib": (
        "was removed in TensorFlow 2. Write tf.nest for contrib.framework.nest, tf.summary for"
        " contrib.summary, tf.function for contrib.eager.defun, and tf.keras.layers for"
        " contrib.layers and contrib.slim"
    ),
    "tensorflow.estimator": "was removed in TensorFlow 2.16. Use tf.keras, or TensorFlow 2.15",
    **_each(
        "{}.mixed_precision:experimental",
        "was removed in Keras 2.9. Write tf.keras.mixed_precision.set_global_policy, Policy or"
        " LossScaleOptimizer",
        f"tensorflow.keras {_KERAS}.api._v2.keras",
    ),
    "tensorflow.keras.wrappers": "was removed in Keras 2.13. The package scikeras has its classes",
    # gym
    "gym.wrappers:Monitor": _MONITOR,
    "gym.wrappers.monitor": _MONITOR,
    "gym.wrappers:FlattenDictWrapper": (
        "was removed in gym 0.15. Write FlattenObservation(FilterObservation(env, keys))"
    ),
    **_each(
        "{}:GoalEnv",
        "was removed in gym 0.22. Derive from gym.Env, with a Dict space",
        "gym gym.core",
    ),
    "gym.envs.classic_control.rendering": (
        "was removed in gym 0.22. Draw with pygame, as gym's environments do"
    ),
    "gym.envs.robotics": (
        "was removed in gym 0.22. The package gymnasium-robotics has its environments"
    ),
    "gym.envs.toy_text.discrete": (
        "was removed in gym 0.22. Derive from gym.Env, as FrozenLakeEnv does"
    ),
    "gym.spaces.prng": "was removed in gym 0.11. Write space.seed(seed)",
    # setuptools and Python
    "pkg_resources": "was removed from setuptools. Use importlib.metadata and importlib.resources",
    "asyncio:coroutine": "was removed in Python 3.11. Write `async def`",
    "imp": "was removed in Python 3.12. Use importlib",
    "inspect:formatargspec": "was removed in Python 3.11. Write str(inspect.signature(function))",
    "pipes": "was removed in Python 3.13. Use subprocess",
    **_each(
        "platform:{}",
        "was removed in Python 3.8. Use the package distro",
        "dist linux_distribution",
    ),
}

_OPTIMIZER = f"{_KERAS}.src.optimizers.optimizer:_BaseOptimizer"
MOVED[f"{_OPTIMIZER}._decayed_lr"] = _OWN + "decayed_lr"
# An entry shows in `dir`, and TensorFlow calls `get_slot_names` if it finds that name there.
REMOVED |= _each(
    _OPTIMIZER + ".{}",
    "was removed in Keras 2.11. The optimizers of tf.keras.optimizers.legacy have it",
    "_get_hyper _set_hyper add_slot get_gradients get_slot get_updates get_weights",
)


class Dropped(NamedTuple):
    """An argument that has no successor."""

    #: The values that ask for what always happens today. None stands for all values.
    harmless: tuple[object, ...] | None
    advice: str = ""


_INPUT = {"observation_spec": "input_tensor_spec"}
_ACTOR = {**_INPUT, "action_spec": "output_tensor_spec"}
_PAIRS = Dropped((), "Pass (network, loss) pairs as objective_network_and_loss_fn_sequence")
_NOISE = Dropped((), "Its noise is now Gaussian: pass exploration_noise_std")

#: For each function of TF-Agents, the present name of each old keyword argument.
ARGUMENTS: dict[str, dict[str, str | Dropped]] = {
    "agents.ddpg.actor_network:ActorNetwork.__init__": {**_ACTOR},
    "agents.ddpg.actor_rnn_network:ActorRnnNetwork.__init__": {**_ACTOR},
    "agents.td3.td3_agent:Td3Agent.__init__": {
        "dqda_clipping": Dropped((None,), "To limit the gradients, pass gradient_clipping"),
        "ou_damping": _NOISE,
        "ou_stddev": _NOISE,
    },
    "agents.tf_agent:TFAgent.__init__": {
        "policy_state_spec": Dropped(((),), "The policies declare their own state"),
        "train_argspec": Dropped(None),
        "validate_args": Dropped(None),
    },
    "bandits.agents.greedy_multi_objective_neural_agent:GreedyMultiObjectiveNeuralAgent.__init__": {
        "error_loss_fn": _PAIRS,
        "objective_networks": _PAIRS,
    },
    "bandits.agents.linear_bandit_agent:LinearBanditVariableCollection.__init__": {
        "num_actions": "num_models"
    },
    "environments.atari_preprocessing:AtariPreprocessing.__init__": {"environment": "env"},
    "environments.wrappers:FlattenObservationsWrapper.__init__": {
        "observations_whitelist": "observations_allowlist"
    },
    "networks.actor_distribution_network:ActorDistributionNetwork.__init__": {**_ACTOR},
    "networks.actor_distribution_rnn_network:ActorDistributionRnnNetwork.__init__": {
        **_ACTOR,
        "categorical_projection_net": "discrete_projection_net",
        "normal_projection_net": "continuous_projection_net",
    },
    "networks.normal_projection_network:NormalProjectionNetwork.__init__": {
        "std_initializer_value": "std_bias_initializer_value"
    },
    "networks.q_network:QNetwork.__init__": {**_INPUT},
    "networks.q_rnn_network:QRnnNetwork.__init__": {**_INPUT},
    "networks.value_network:ValueNetwork.__init__": {**_INPUT},
    "networks.value_rnn_network:ValueRnnNetwork.__init__": {**_INPUT},
    "train.ppo_learner:PPOLearner.__init__": {"num_batches": "num_samples"},
    "utils.common:assert_members_are_not_overridden": {
        "black_list": "denylist",
        "white_list": "allowlist",
    },
}
