"""Traced functions that check their arguments, and their SavedModels. They need TensorFlow.

These rules hold for a call of a function from `function` or `load_function`:

- All batched leaves have the same outer dims: `[1]` beside `[B]`, or `[B]` beside `[B, T]`, is a
  `SpecError`. An error of the body says which outer dims it got, and how to change them.
- A result has the batch axis if its first dim has the batch's size, unless the graph shows that the
  size is fixed, or that the data decides it, as after `tf.boolean_mask`.
- Results are tensors, also for NumPy input. It works inside another `tf.function` and under
  `GradientTape`, and sees updates to variables.
- In errors and signatures, paths start inside the argument if there is one, and with its name if
  there are several.

An argument without a spec may be a bool, number, string, `None`, enum, function or frozen
dataclass, which the body gets as it is. It may also be a scalar tensor or variable, whose value the
body gets as a tensor, or a list, tuple or dict of all those. An array or any other object is a
`TypeError`: give an array a spec, and let the function close over an object.

A float that keeps changing stops causing traces after four values, and is still not rounded, if the
body only computes with it, gives it to TensorFlow's ops, and compares it in up to four ways that
raise no error. `tf.nn.dropout` raises one for some rates. A function keeps at most 64 traces.
Beyond that it warns and drops the oldest, so give any other number that keeps changing a spec.
"""

from tfspecs.tracing._export import export
from tfspecs.tracing._function import function
from tfspecs.tracing._load_function import load_function

__all__ = ["export", "function", "load_function"]
