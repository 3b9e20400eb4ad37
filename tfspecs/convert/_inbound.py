"""Reading any library's specs and spaces. To support another library, add to `_READERS`."""

from __future__ import annotations

from tfspecs._tensorflow import classes, require_tensorflow, unconverted
from tfspecs._types import Nest, Path, Spec
from tfspecs.convert import _gym, _torchrl
from tfspecs.convert._registry import library_name, registration_for
from tfspecs.convert._rows import Rows, column_specs
from tfspecs.convert._writing import array_dtype
from tfspecs.nest._errors import map_leaves, with_path
from tfspecs.nest._kinds import kind_of
from tfspecs.nest._paths import show_path
from tfspecs.nest._rebuild import rebuild
from tfspecs.nest._walk import check_depth
from tfspecs.specs import ArraySpec
from tfspecs.specs._any_spec import as_array_spec, as_type_spec, is_spec, map_specs

#: The keys are the package and the name of a base class. A reader gives an array spec, or
#: `Rows` or a container, whose contents are read in turn.
_READERS = {
    ("gymnasium", "Space"): _gym.read,
    ("gym", "Space"): _gym.read,
    ("torchrl", "TensorSpec"): _torchrl.read,
}
_MAX_REGISTERED_DEPTH = 32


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


def is_space(node: object) -> bool:
    """Whether it is one of Gymnasium's or Gym's spaces, or of a registered class."""
    return _gym.is_a(node, "Space") or registration_for(node) is not None


def _convert(node: object, path: Path, depth: int = 0) -> object:
    """`depth` counts the registered spaces that `node` is inside."""
    if registration := registration_for(node):
        function = f"{show_path(path)}: the spec function of {type(node).__name__}"
        if depth == _MAX_REGISTERED_DEPTH:
            raise ValueError(f"{function} keeps giving registered spaces: give specs or others")
        try:
            given = registration.spec(node)
        except Exception as error:
            raise ValueError(f"{function} raised {error!r}") from error
        if given is None:
            raise TypeError(f"{function} gave None, and not a nest of specs or spaces")
        check_depth(given)
        return _convert(given, path, depth + 1)
    try:
        for base in type(node).__mro__:
            package, name = library_name(base)
            if reader := _READERS.get((package, name)):
                node = reader(node, package)
                break
    except (TypeError, ValueError) as error:
        raise with_path(path, error) from None
    if isinstance(node, Rows):
        item_specs = _convert(node.item, path, depth)
        try:
            return column_specs(item_specs)
        except (TypeError, ValueError) as error:
            raise with_path(path, error) from None
    kind = kind_of(node)
    if kind is None and (is_spec(node) or isinstance(node, classes.TypeSpec)):
        return node
    if kind is None:
        raise TypeError(
            f"{show_path(path)}: a {type(node).__name__} is not a spec or a space;"
            " tfspecs.spec_of makes specs from values, and tfspecs.register_space adds a space"
        )
    keys, children, meta = kind.split(node)
    converted = [_convert(child, (*path, key), depth) for key, child in zip(keys, children)]
    return rebuild(kind, keys, converted, meta, path)
