"""Runs at the start of each Python that a program starts after `install`.

That can be any version of Python, so this file keeps to old syntax. In the program's own
environment, it calls `install` at the first import of a library that needs it.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_LIBRARIES = ("gym", "keras", "reverb", "tensorflow", "tf_agents")


class _Installer:
    """A finder, and the loader of the first of those libraries."""

    #: `install` reads this, and takes the finder off `sys.meta_path`.
    tfspecs_options = os.environ.get("TFSPECS_OPTIONS", "{}")

    def find_spec(self, name, path=None, target=None):  # type: ignore[no-untyped-def]
        if name not in _LIBRARIES:
            return None
        from importlib.machinery import ModuleSpec, PathFinder

        spec = ModuleSpec(name, None) if name == "reverb" else PathFinder.find_spec(name)
        if spec is not None:
            spec.loader = self
        return spec

    def create_module(self, spec):  # type: ignore[no-untyped-def]
        return None

    def exec_module(self, module):  # type: ignore[no-untyped-def]
        import importlib.util

        name = module.__name__
        sys.modules.pop(name, None)
        _import_tfspecs()
        importlib.import_module("tfspecs.agents").install()
        spec = None if name in sys.modules else importlib.util.find_spec(name)
        if spec is None:  # `install` has provided it, or there is none.
            importlib.import_module(name)
        else:
            module.__loader__ = module.__spec__.loader = spec.loader
            sys.modules[name] = module
            spec.loader.exec_module(module)


def _import_tfspecs():  # type: () -> None
    """The parent may have found it through a path that this process does not have."""
    root = os.path.dirname(os.path.dirname(os.path.dirname(_FOLDER)))
    sys.path.insert(0, root)
    try:
        __import__("tfspecs")
    finally:
        sys.path.remove(root)


def this_python():  # type: () -> str
    return os.pathsep.join([str(sys.hexversion), os.path.realpath(sys.prefix)])


if __name__ == "sitecustomize":
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _FOLDER]
    if os.environ.get("TFSPECS_PYTHON") == this_python():
        sys.meta_path.insert(0, _Installer())
    # The one that this file hides runs next. Python ignores the ImportError if there is none.
    _this_module = sys.modules.pop(__name__)
    __import__(__name__)
