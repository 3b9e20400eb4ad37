"""The errors of a network that cannot be built for the specs that it is given."""

from __future__ import annotations

from typing import Any

from tfspecs._tensorflow import tf
from tfspecs._types import Nest
from tfspecs.agents._messages import first_words, is_explained, reworded
from tfspecs.agents.error_hooks._hook import hook, is_a
from tfspecs.agents.error_hooks._origins import may_be_mismatch
from tfspecs.agents.error_hooks._splitters import leaves_of
from tfspecs.checks._container_hints import in_words
from tfspecs.nest import assert_shallow_structure, flatten, is_nested

_FLATTEN_EACH = "tf.nest.map_structure(lambda _: tf.keras.layers.Flatten(), observation_spec)"
_COMBINE = (
    f"Give the network preprocessing_layers={_FLATTEN_EACH} and"
    " preprocessing_combiner=tf.keras.layers.Concatenate()."
)
_COMBINE_IN_SEQUENCE = (
    f"Start the layers with networks.NestMap({_FLATTEN_EACH}), networks.NestFlatten() and"
    " tf.keras.layers.Concatenate()."
)


@hook("tf_agents.networks.encoding_network:EncodingNetwork.__init__")
def _explain_preprocessing(
    error: Exception,
    network: object,
    input_tensor_spec: Nest,
    preprocessing_layers: Nest = None,
    preprocessing_combiner: object = None,
    *_: object,
    **__: object,
) -> Exception | None:
    specs = input_tensor_spec
    try:
        assert_shallow_structure(preprocessing_layers, specs if is_nested(specs) else [specs])
    except (ValueError, TypeError):
        fix = f"`preprocessing_layers` must have its containers and keys, as {_FLATTEN_EACH} has."
        return reworded(error, f"{leaves_of(specs)} {fix}")
    if preprocessing_combiner is None and len(flatten(specs)) > 1:
        return reworded(error, f"{leaves_of(specs)} {_COMBINE}")
    return None


@hook("tf_agents.agents.ddpg.actor_network:ActorNetwork.__init__")
def _explain_actor(
    error: Exception, network: object, input_tensor_spec: Nest, *_: object, **__: object
) -> Exception | None:
    if len(flatten(input_tensor_spec)) < 2:
        return None
    fix = "Make them one with wrappers.FlattenObservationsWrapper(env)."
    return reworded(error, f"{leaves_of(input_tensor_spec)} {fix}")


@hook("tf_agents.agents.ddpg.critic_network:CriticNetwork.__init__")
def _explain_critic(
    error: Exception, network: object, input_tensor_spec: Nest, *_: object, **__: object
) -> Exception | None:
    return _explain_actor(error, network, input_tensor_spec[0])


@hook("tf_agents.networks.network:Network.create_variables")
def _explain_first_call(
    error: Exception, network: Any, input_tensor_spec: Nest = None, **_: object
) -> Exception | None:
    if is_explained(error) or not may_be_mismatch(error):
        return None
    specs = network.input_tensor_spec
    if is_a(network, "Sequential"):
        return _explain_first_layer(error, network.layers, specs)
    encoder = getattr(network, "_encoder", network)
    combiner = type(getattr(encoder, "_preprocessing_combiner", None)).__name__
    is_raw = getattr(encoder, "_flat_preprocessing_layers", ()) is None
    if isinstance(error, KeyError) and combiner == "Concatenate" and is_raw:
        lead = "Concatenate takes a list, and got a dict."
        return reworded(error, f"{leaves_of(specs)} {_COMBINE}", lead=lead)
    return None


def _explain_first_layer(error: Exception, layers: list[Any], specs: Nest) -> Exception | None:
    """Keras compares a layer's input with its `input_spec`, and then builds it."""
    place = next(place for place, layer in enumerate(layers) if not layer.built)
    wanted = layers[place].input_spec
    if not is_a(wanted, "InputSpec"):
        return None
    is_apart = all(is_a(one, "NestMap") or is_a(one, "NestFlatten") for one in layers[:place])
    if is_apart and len(flatten(specs)) > 1:
        lead = "A layer that takes one input got several."
        return reworded(error, f"{leaves_of(specs)} {_COMBINE_IN_SEQUENCE}", lead=lead)
    if wanted.min_ndim == 2 and getattr(specs, "shape", None) == ():
        fix = "The observation is a scalar: start the layers with tf.keras.layers.Flatten()."
        return reworded(error, fix)
    return None


@hook("tf_agents.networks.utils:check_single_floating_network_output")
def _explain_output(
    error: Exception, output_spec: Nest, expected_output_shape: tuple[int, ...], label: str
) -> Exception:
    (size,) = map(int, expected_output_shape)
    fix = f"end its layers with tf.keras.layers.Dense({size})"
    if isinstance(output_spec, tf.TensorSpec) and len(output_spec.shape) > 1:
        fix = f"end its layers with tf.keras.layers.Flatten() and tf.keras.layers.Dense({size})"
    fix += ", or give a stock network the agent's action_spec"
    lead = first_words(error).partition(";")[0]
    return reworded(
        error, f"For one observation, {label} gives {in_words(output_spec)}: {fix}.", lead=lead
    )
