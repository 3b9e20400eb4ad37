"""Giving the result of `tf.saved_model.load` the specs that `PyTFEagerPolicy` asks a policy for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Nest, Spec, Tensor
from tfspecs.agents._patching import Patch
from tfspecs.agents._upstream import upstream

_SPECS = ("time_step_spec", "action_spec", "policy_state_spec", "info_spec")

_patch = Patch(
    __name__,
    reason="PyTFEagerPolicy refuses a policy from tf.saved_model.load, which has no specs",
    permanent=False,
)


@_patch.replace("tf_agents.policies.py_tf_eager_policy:PyTFEagerPolicy.__init__")
def _accepting_loaded_policies(original: Callable[..., None]) -> Callable[..., None]:
    def __init__(self: object, *args: object, **kwargs: object) -> None:
        args, kwargs = with_policy_specs(args, kwargs)
        original(self, *args, **kwargs)

    return __init__


@unconverted
def with_policy_specs(
    args: tuple[object, ...], kwargs: dict[str, object]
) -> tuple[tuple[object, ...], dict[str, object]]:
    """The arguments of `PyTFEagerPolicy`, with a `LoadedPolicy` for a policy that needs one."""
    policy = args[0] if args else kwargs.get("policy")
    is_loaded = hasattr(getattr(policy, "action", None), "concrete_functions")
    if not is_loaded or all(hasattr(policy, name) for name in _SPECS):
        return args, kwargs
    if args:
        return (LoadedPolicy(policy), *args[1:]), kwargs
    return args, {**kwargs, "policy": LoadedPolicy(policy)}


@unconverted
class LoadedPolicy:
    """A policy that `PolicySaver` saved, with specs read from the signature of its `action`.

    A signature has no bounds, so these specs have none. Any other attribute is the loaded object's.
    """

    def __init__(self, loaded: Any) -> None:
        self._loaded = loaded
        step_class = upstream("trajectories.time_step").TimeStep
        concrete = loaded.action.concrete_functions[0]
        time_step, *rest = concrete.structured_input_signature[0]
        if getattr(time_step, "_fields", None) != step_class._fields or not rest:
            raise TypeError(
                "The action of this saved policy does not take a time step and a state, so "
                "PyTFEagerPolicy cannot call it. Save the policy without input_fn_and_spec, or "
                "call its action directly."
            )
        state, result = rest[0], concrete.structured_outputs
        if not all(leaf.shape[1:].is_fully_defined() for leaf in tf.nest.flatten(result)):
            # The graph does not record the shapes of its results, so one call must show them.
            result = loaded.action(*tf.nest.map_structure(_zeros, (time_step, state)))
        self.time_step_spec = step_class(*tf.nest.map_structure(_without_batch, time_step))
        self.policy_state_spec, self.action_spec, self.info_spec = tf.nest.map_structure(
            _without_batch, (state, result.action, result.info)
        )

    def __getattr__(self, name: str) -> object:
        # `copy` and pickle ask for attributes before `_loaded` is set.
        return getattr(object.__getattribute__(self, "_loaded"), name)

    def get_initial_state(self, batch_size: int | None) -> Nest:
        function = self._loaded.get_initial_state
        args, kwargs = function.concrete_functions[0].structured_input_signature
        # A policy that was saved for one batch size does not take it as an argument.
        if any(isinstance(spec, tf.TensorSpec) for spec in (*args, *kwargs.values())):
            return function(batch_size)
        return function()

    def variables(self) -> list[Tensor]:
        return list(self._loaded.model_variables)


def _without_batch(leaf: Spec) -> Spec:
    return tf.TensorSpec(leaf.shape[1:], leaf.dtype)


def _zeros(spec: Spec) -> Tensor:
    return tf.zeros([1 if dim is None else dim for dim in spec.shape], spec.dtype)
