"""The attributes that libraries keep in an object, and that no result depends on."""

from __future__ import annotations

from collections.abc import Mapping

#: Those of Python, Keras and checkpoints.
_USUAL = frozenset(
    "__annotations__ __dataclass_fields__ __dataclass_params__ __doc__ __module__"
    " __orig_bases__ __slotnames__ _abc_impl _inbound_nodes_value _outbound_nodes_value"
    " _obj_reference_counts_dict _self_unconditional_checkpoint_dependencies"
    " _self_unconditional_dependency_names _self_unconditional_deferred_dependencies"
    " _self_name_based_restores _self_update_uid _self_saveable_object_factories"
    " _saved_model_inputs_spec _saved_model_args_spec _saved_model_kwargs_spec"
    " _build_input_shape _auto_config".split()
)


def bookkeeping(attributes: Mapping[str, object]) -> frozenset[str]:
    """The names that need no guard in an object with these attributes."""
    if "cell" in attributes and "state_spec" in attributes:
        # Keras' `RNN` makes its `state_spec` anew in each call, and tracks it beside its cell.
        return _USUAL | {"state_spec", "_self_tracked_trackables"}
    if "_salt" in attributes and attributes.get("_seed", 0) is None:
        # TensorFlow Probability's `SeedStream` counts its calls, also if it has no seed.
        return _USUAL | {"_counter"}
    return _USUAL
