"""What the other packages of tfspecs may import from `tracing`, besides its public names."""

from tfspecs.tracing._traced_function import TracedFunction, as_input, signature_spec

__all__ = [
    "TracedFunction",
    "as_input",
    "signature_spec",
]
