"""Reading any library's specs and spaces. To support another library, add to `_READERS`."""

from __future__ import annotations

from tfspecs._tensorflow import classes, require_tensorflow, unconverted
from tfspecs._types import Nest, Path, Spec
from tfspecs.convert import _gym, _torchrl
from tfspecs.convert._writing import array_dtype
from tfspecs.nest._interface import check_depth, kind_of, map_leaves, rebuild, show_path, with_path
from tfspecs.specs import ArraySpec
from tfspecs.specs._interface import as_array_spec, as_type_spec, is_spec, map_specs

#: The keys are the package and the name of a base class. A reader gives an array spec, or a
#: container whose children are read in turn.
_READERS = {
    ("gymnasium", "Space"): _gym.read,
    ("gym", "Space"): _gym.read,
    ("torchrl", "TensorSpec"): _torchrl.read,
}


@unconverted
def to_tensor_spec(x: Nest) -> Nest:
    """A nest of TensorFlow's specs, with the same keys, dtypes, bounds and names.

    Args:
        x: any nest of Gymnasium or Gym spaces, or of the specs of tfspecs, TF-Agents, dm_env,
            TorchRL or TensorFlow. A part with no equivalent is an error that names its path.

    >>> to_tensor_spec({"a": tfspecs.ArraySpec([3], np.float32, "a")})
    {'a': TensorSpec(shape=(3,), dtype=tf.float32, name='a')}
    """
    require_tensorflow("tfspecs.to_tensor_spec")
    return map_leaves(as_type_spec, as_specs(x))


def as_array_specs(x: Nest) -> Nest:
    """A nest of `tfspecs.ArraySpec`s for any specs or spaces. It needs no TensorFlow.

    A spec that no array can fit, such as a sparse one, is an error that names its path.
    """
    return map_specs(_as_array_spec, as_specs(x))


def _as_array_spec(spec: Spec) -> ArraySpec:
    array_dtype(spec)
    return as_array_spec(spec)


def as_specs(x: Nest) -> Nest:
    """`x` with array specs in place of spaces and TorchRL's specs. Other specs are kept."""
    check_depth(x)
    return _convert(x, ())


def _convert(node: object, path: Path) -> object:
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
