"""Declaring a patch, and making each of its changes."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar

from tfspecs._tensorflow import pass_through
from tfspecs.agents._patching._missing_modules import Provided, missing_modules
from tfspecs.agents._patching._source_edits import edit_functions
from tfspecs.agents._patching._stock import is_programs_own, note_replacement

_F = TypeVar("_F", bound=Callable[..., object])

#: The folders that hold patches. For one target, each wraps those before it.
KINDS = ("repairs", "corrections", "fast_paths", "error_hooks")
_INHERITED = object()

#: Every patch whose module has been imported.
patches: list[Patch] = []


@pass_through
class PatchError(ImportError):
    """A library lacks what a patch is to change."""


class Replacement(NamedTuple):
    """An attribute that a patch has set."""

    owner: object
    name: str
    before: object
    after: object

    def undo(self) -> None:
        if vars(self.owner).get(self.name) is not self.after:
            return  # The program has put something of its own there since.
        if self.before is _INHERITED:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, self.before)


class Change(NamedTuple):
    """What a patch does to one module, once that is imported."""

    module: str
    make: Callable[[ModuleType], Replacement | None]


class Patch:
    """Some changes to other libraries that have one reason.

    Args:
        module: the `__name__` of the module that declares it. Its folder is the patch's kind.
        name: by default, the module's name.
        reason: by default, the first line of the module's docstring.
        when: whether the installed versions need it. It must import neither TensorFlow nor
            TF-Agents.
        permanent: whether it holds without `install` and after `uninstall`. By default, repairs do.
        wraps_own: whether it also wraps a function that the program has put at a target. Repairs
            and error hooks always do. It suits a correction of only arguments or results.

    Attributes:
        is_active: whether it is applied. A program can still hold a replacement after `uninstall`.
    """

    def __init__(
        self,
        module: str,
        name: str | None = None,
        reason: str | None = None,
        *,
        when: Callable[[], bool] = lambda: True,
        permanent: bool | None = None,
        wraps_own: bool = False,
    ) -> None:
        (self.kind,) = set(KINDS).intersection(module.split("."))
        self.name = name or module.rpartition(".")[2].lstrip("_")
        self.reason = reason or (sys.modules[module].__doc__ or "").partition("\n")[0]
        self._module = module
        self.is_needed = when
        self.is_permanent = self.kind == "repairs" if permanent is None else permanent
        self.is_active = False
        self._wraps_own = wraps_own or self.kind in ("repairs", "error_hooks")
        self.changes: list[Change] = []
        patches.append(self)

    @property
    def evidence(self) -> str:
        """The paragraph of its module's docstring that starts with "Evidence:", or "".

        A module with several patches has one for each, which goes on with "for `name`,".
        """
        text = sys.modules[self._module].__doc__ or ""
        for paragraph in text.split("\n\n"):
            found = re.fullmatch(r"Evidence: (?:for `(\w+)`, )?(.+)", " ".join(paragraph.split()))
            if found and found[1] in (None, self.name):
                return found[2]
        return ""

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        # cloudpickle copies a replacement that a program holds, with the globals that it reads.
        from tfspecs.agents._patching._registry import find

        return find, (self.kind, self.name)

    def replace(self, *targets: str, with_owner: bool = False) -> Callable[[_F], _F]:
        """Decorates `make`, so that each target becomes `make(original)`.

        A target is written `"package.module:Class.attribute"`. A function that `make` defines takes
        the original's name, and so do the names that the same package has imported it under.

        Args:
            with_owner: call `make(original, owner)`, with the target's class or module.
        """

        def declare(make: _F) -> _F:
            for target in targets:
                module, _, path = target.partition(":")
                self.changes.append(
                    Change(module, functools.partial(self._replace, path, make, with_owner))
                )
            return make

        return declare

    def add(self, *targets: str) -> Callable[[_F], _F]:
        """Decorates `make`, so that each target becomes `make(owner)`. It need not exist yet."""

        def change(path: str, make: Callable[..., object], module: ModuleType) -> Replacement:
            *parents, name = path.split(".")
            try:
                owner = functools.reduce(getattr, parents, module)
            except AttributeError:
                raise self._error(f"{module.__name__} has no {'.'.join(parents)}") from None
            return _set(owner, name, make(owner))

        def declare(make: _F) -> _F:
            for target in targets:
                module, _, path = target.partition(":")
                self.changes.append(Change(module, functools.partial(change, path, make)))
            return make

        return declare

    def provide(
        self, name: str, only_if: Callable[[], bool] = lambda: True, cached: bool = True
    ) -> Callable[[_F], _F]:
        """Decorates `load`, so that `import name` gives `load()` where there is no such module.

        `load` gives any module, or raises an ImportError. `only_if` is asked at each search. A
        module that is not `cached` stays out of `sys.modules`, so each import is a new search.
        """

        def declare(load: Any) -> Any:
            self.run(lambda: missing_modules.add(name, Provided(load, only_if, cached)))
            return load

        return declare

    def edit(
        self,
        module: str,
        pattern: str,
        replacement: str,
        helper: Callable[..., object] | None = None,
        *,
        unless: str | None = None,
    ) -> None:
        """Replaces a regular expression in a module's functions. That cannot be undone.

        The replacement must keep the number of lines. In it, `{helper}` is the name of `helper`.
        A module whose source has the text `unless` holds its own fix, and is left alone.
        """

        def make(imported: ModuleType) -> None:
            if unless is not None and unless in inspect.getsource(imported):
                return
            if not edit_functions(imported, pattern, replacement, helper):
                raise self._error(f"no function of {module} has the text that it changes")

        assert self.is_permanent
        self.changes.append(Change(module, make))

    def run(self, function: Callable[[], None]) -> Callable[[], None]:
        """Decorates a function that changes the process: a variable or a warning filter."""
        assert self.is_permanent
        self.changes.append(Change("sys", lambda _: function()))
        return function

    def _replace(
        self, path: str, make: Callable[..., object], with_owner: bool, module: ModuleType
    ) -> Replacement | None:
        *parents, name = path.split(".")
        try:
            owner: Any = functools.reduce(getattr, parents, module)
            original = getattr(owner, name)
        except AttributeError:
            raise self._error(f"{module.__name__} has no {path}") from None
        if not self._wraps_own and is_programs_own(original):
            return None
        value = make(original, owner) if with_owner else make(original)
        if value is original:
            return None
        if isinstance(value, FunctionType) and "<locals>" in value.__qualname__:
            # AutoGraph must treat it as its own mark says, and not as the original's does.
            own = dict(vars(value))
            functools.update_wrapper(value, original, updated=())
            vars(value).update(own)
        note_replacement(original, value)
        return _set(owner, name, value)

    def _error(self, cause: str) -> PatchError:
        return PatchError(
            f"tfspecs cannot apply its patch {self.kind}/{self.name}: {cause}. That version has not"
            " been tested; `tfspecs doctor` says what to install."
        )


def _set(owner: object, name: str, value: object) -> Replacement:
    replacement = Replacement(owner, name, vars(owner).get(name, _INHERITED), value)
    setattr(owner, name, value)
    return replacement
