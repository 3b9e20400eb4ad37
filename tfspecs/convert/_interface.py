"""What the other packages of tfspecs may import from `convert`, besides its public names."""

from tfspecs.convert._arrays import array_spec_of

__all__ = [
    "array_spec_of",
]
