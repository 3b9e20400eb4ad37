"""What the other packages of tfspecs may import from `convert`, besides its public names."""

from tfspecs.convert._arrays import array_spec_of
from tfspecs.convert._codec import is_listing
from tfspecs.convert._codecs import codec_for
from tfspecs.convert._inbound import as_array_specs, as_specs
from tfspecs.convert._registry import registration_for
from tfspecs.convert._space_steps import step_encoder

__all__ = [
    "array_spec_of",
    "as_array_specs",
    "as_specs",
    "codec_for",
    "is_listing",
    "registration_for",
    "step_encoder",
]
