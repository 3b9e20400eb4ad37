"""Traced functions that check their arguments, and their SavedModels. They need TensorFlow."""

from tfspecs.tracing._export import export
from tfspecs.tracing._function import function
from tfspecs.tracing._load_function import load_function

__all__ = ["export", "function", "load_function"]
