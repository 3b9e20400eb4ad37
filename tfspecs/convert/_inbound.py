"""`to_tensor_spec`: any library's specs as TensorFlow's."""

from __future__ import annotations

from typing import Any

from tfspecs._tensorflow import classes, unconverted
from tfspecs._types import Path
from tfspecs.convert import _gym, _torchrl
from tfspecs.nest._interface import check_depth, kind_of, map_leaves, rebuild, show_path, with_path
from tfspecs.specs._interface import as_type_spec, is_spec

#: By a base class's package and name. Each gives a spec, or a container still to convert.
_READERS = {
    ("gymnasium", "Space"): _gym.read,
    ("gym", "Space"): _gym.read,
    ("torchrl", "TensorSpec"): _torchrl.read,
}


@unconverted
def to_tensor_spec(x: Any) -> Any:
    """A nest of TensorFlow specs, with the same keys, dtypes, bounds and names.

    `x` is any nest of Gymnasium or Gym spaces, or of TF-Agents, dm_env, TorchRL or
    TensorFlow specs. What has no equivalent is an error that names its path.

    >>> to_tensor_spec(tfspecs.to_array_spec({"a": tf.TensorSpec([3], name="a")}))
    {'a': TensorSpec(shape=(3,), dtype=FLOAT32, name='a')}
    """
    return map_leaves(as_type_spec, as_specs(x))


def as_specs(x: Any) -> Any:
    """`x` with specs in place of spaces. Array specs stay as they are."""
    check_depth(x)
    return _convert(x, ())


def _convert(node: Any, path: Path) -> Any:
    try:
        for base in type(node).__mro__:
            package = base.__module__.partition(".")[0]
            if reader := _READERS.get((package, base.__name__)):
                node = reader(node, package)
                break
    except (TypeError, ValueError) as error:
        raise with_path(path, error) from None
    kind = kind_of(node)
    if kind is None and (is_spec(node) or isinstance(node, classes.TypeSpec)):
        return node
    if kind is None:
        raise TypeError(
            f"{show_path(path)}: a {type(node).__name__} is not a spec or a space;"
            " tfspecs.spec_of makes specs from values"
        )
    keys, children, meta = kind.split(node)
    converted = [_convert(child, (*path, key)) for key, child in zip(keys, children)]
    return rebuild(kind, keys, converted, meta, path)
