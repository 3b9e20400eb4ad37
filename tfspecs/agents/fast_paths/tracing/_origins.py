"""Whose code a module is, which decides how far it is trusted."""

from __future__ import annotations

import enum
import functools
import os
import sys


class Origin(enum.Enum):
    #: Written to give the same in a graph as eagerly. Its objects are guarded, but not its lines.
    FRAMEWORK = enum.auto()
    #: Functions whose results depend only on their arguments, and classes that only hold data.
    PURE = enum.auto()
    #: The rest of Python's library, and what the frameworks are built on. Only they may call it.
    SUPPORT = enum.auto()
    #: Anything else, installed or not. Each line that it runs is checked.
    PROGRAM = enum.auto()


#: The frameworks whose functions and settings programs replace.
ADJUSTED = frozenset(["tf_agents", "keras", "tf_keras"])
_FRAMEWORKS = ADJUSTED | {"tensorflow", "tensorflow_probability", "tensorboard", "gin", "tfspecs"}
_PURE = frozenset(
    "abc _abc argparse attr attrs bisect _bisect builtins cmath collections _collections"
    " _collections_abc contextlib copy copyreg dataclasses decorator enum functools"
    " _functools itertools math ml_dtypes numbers numpy operator _operator six tree types"
    " typing weakref _weakrefset wrapt _wrappers".split()
)
_SUPPORT = frozenset(
    "_distutils_hack absl astunparse gast google opt_einsum optree packaging setuptools"
    " typing_extensions".split()
)
_HEAP_TYPE = 1 << 9
_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep


@functools.lru_cache(maxsize=4096)
def origin_of(module: object) -> Origin:
    """The origin of the module with this name."""
    name = str(module)
    package = name.partition(".")[0]
    if package in _FRAMEWORKS:
        return Origin.FRAMEWORK
    if name.startswith("numpy.random") or package in _SUPPORT:
        return Origin.SUPPORT
    if package in _PURE or package.startswith("namedtuple_"):
        return Origin.PURE
    return Origin.SUPPORT if _is_standard(package) else Origin.PROGRAM


def origin_of_class(cls: type) -> Origin:
    """A class that `exec` or `make_dataclass` has made names a module that does not hold it."""
    module = cls.__module__
    is_stray = (
        module in ("builtins", "types", "abc")
        and cls.__flags__ & _HEAP_TYPE
        and vars(sys.modules[module]).get(cls.__name__) is not cls
    )
    return Origin.PROGRAM if is_stray else origin_of(module)


def _is_standard(package: str) -> bool:
    if package in sys.builtin_module_names and package != "__main__":
        return True
    module = sys.modules.get(package)
    file = str(vars(module).get("__file__")) if module and package != "__main__" else ""
    is_installed = "site-packages" in file or "dist-packages" in file
    is_extension = os.path.basename(os.path.dirname(file)) in ("lib-dynload", "DLLs")
    return is_extension or (file.startswith(_STANDARD_FOLDER) and not is_installed)
