"""What TF-Agents relies on in TensorFlow 2.15 and the packages that it came with."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable

from tfspecs._tensorflow import classes
from tfspecs.agents._packages._versions import has
from tfspecs.agents._patching import Patch

# TF-Agents' tutorials count steps in `tf.Variable(0)`, which is an int32, and have no writer. Only
# the early checks drop the result. The call that a write makes stays, and checks the same.
Patch(
    __name__,
    "summary_steps",
    "TensorFlow 2.21 refuses an int32 step counter even where no summary is written",
    when=lambda: has("tensorflow>=2.21"),
).edit("tensorflow.python.ops.summary_ops_v2", r"(?m)^( +)_choose_step\(step\)$", r"\1pass")


def _reads_wrappers_statically() -> bool:
    return (sys.version_info >= (3, 12) or has("typing-extensions>=4.6")) and not has("wrapt>=2.2")


_containers = Patch(
    __name__,
    "tracked_containers",
    "with wrapt before 2.2, saving a policy raises a TypeError about _DictWrapper",
    when=_reads_wrappers_statically,
)


@_containers.replace("inspect:_check_instance")
def _passing_over_wrappers(original: Callable[[object, str], object]) -> Callable[..., object]:
    """Makes `isinstance` work on TensorFlow's wrappers of dicts and tuples.

    TensorFlow asks whether each input and output of a traced function follows a protocol. Since
    Python 3.12 and typing-extensions 4.6, that reads the object's `__dict__` with
    `inspect.getattr_static`, which raises a TypeError for a wrapper of an older wrapt. The
    wrappers' classes cannot be given another `__dict__` once they exist.
    """

    def _check_instance(value: object, attribute: str) -> object:
        try:
            return original(value, attribute)
        except TypeError:
            if not issubclass(type(value), classes.Proxy):
                raise
            return vars(inspect)["_sentinel"]  # As for any object that has no `__dict__`.

    return _check_instance
