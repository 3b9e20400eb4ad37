"""Spec files: TF-Agents' pbtxt, and a readable JSON.

Both formats keep bounds, names, unknown dims, empty containers, and sparse and ragged specs with
their `flat_values_spec`. A file may have 64 MiB. What a format cannot hold is refused by path.

- JSON also keeps key order, `OrderedDict`, `Composite`, `LazyStack`, keys that are integers, bools
  or `None`, and the limits of a `Text` space. It may have 100 levels.
- pbtxt holds any mapping as a dict in sorted order, and a `Text` as a plain string spec. It may
  have 30 levels when it is written, and 100 when it is read.
"""

from tfspecs.formats._files import load, save

__all__ = ["load", "save"]
