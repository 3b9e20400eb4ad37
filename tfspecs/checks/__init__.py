"""Checking values against specs, explaining what differs, and repairing it.

An array or a tensor needs exactly the spec's dtype. A Python scalar fits any dtype that holds it:
`1` fits int64 and float32, and `0.5` fits no integer. An object array counts as strings; its items
are not read. A masked array that hides an element is a fault, and the batch operations refuse it
too. A `keras.Variable` is a value like any other. A `keras.Input`, or a spec given as a value, has
no elements, so its bounds are not checked and it is never cast. The code in a hint is for the
leaf's own library: `np.transpose` for an array, and `tf.transpose` for a tensor.

Each function that takes values follows one of five policies for casts, and each policy allows all
that those before it allow. Under every policy, a cast is refused if an element would overflow or an
integer would change. Text is never cast.

- No cast: `check`, `explain`, `contains`, `project`, `is_batched_nested_tensors`, `function`, and
  `ravel` when it compares values with their specs.
- An integer to an integer or a float, and a float to a wider float: the policies, buffers and
  observers of `tfspecs.agents`.
- A float to any float: `conform`, and `stack` with `specs`.
- A bool to any number, and any number to a complex one: `ravel`, to the vector's dtype.
- Any number to any number, where a float is rounded to the nearest integer: `unravel`.

In a graph, what the trace can decide raises `SpecError` and adds no op, and `except SpecError`
works around the `tf.function` call. An assertion op raises `tf.errors.InvalidArgumentError`, and
also runs in a `tf.data` map whose result is ignored. Under XLA, shapes are checked when compiling,
and the error names an op `tfspecs_shape_mismatch_at_<path>`. Bounds, masks, overflow in a cast and
the range of an index are not checked there.

The checks and the batch operations work inside `strategy.run`. They also take the per-replica
elements of a distributed dataset, one replica at a time.
"""

from tfspecs.checks._api import check, contains, explain, project
from tfspecs.checks._batched import is_batched_nested_tensors
from tfspecs.checks._conform import conform
from tfspecs.checks._report import Fault, Report, SpecError

__all__ = [
    "Fault",
    "Report",
    "SpecError",
    "check",
    "conform",
    "contains",
    "explain",
    "is_batched_nested_tensors",
    "project",
]
