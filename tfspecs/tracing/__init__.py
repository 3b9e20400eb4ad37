"""`function`: traced functions that check their arguments. Making one needs TensorFlow."""

from tfspecs.tracing._function import function

__all__ = ["function"]
