"""Guarding all that a watched call can read, or refusing what cannot be guarded.

The search starts at some roots and at the globals of the program's functions, and follows only
attributes that code which ran has named. A value is exposed if a line of the program can reach it.
An exposed value must have no state that a guard cannot see. The frameworks may hold such values,
as locks and handles, unless a call or `next` would get something new from them.
"""

from __future__ import annotations

import argparse
import builtins
import collections
import functools
import pathlib
import random
import sys
import types
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tfspecs._tensorflow import classes, private, tf
from tfspecs.agents.fast_paths.tracing._bookkeeping import bookkeeping
from tfspecs.agents.fast_paths.tracing._bytecode import WHOLE
from tfspecs.agents.fast_paths.tracing._guard import Guard
from tfspecs.agents.fast_paths.tracing._origins import ADJUSTED, Origin, origin_of, origin_of_class
from tfspecs.agents.fast_paths.tracing._refusal import Place, Refusal, refusing_errors
from tfspecs.agents.fast_paths.tracing._watch import Code, Watch

#: Checking a guard of this size takes about two milliseconds, as a small eager call does.
_MAX_SIZE = 65_536

_IMPURE_BUILTINS = frozenset(
    "__import__ breakpoint compile delattr dir eval exec getattr globals hasattr id input"
    " locals open print setattr vars".split()
)
_NUMBERS_AND_TEXT = (type(None), bool, int, float, complex, str, bytes, np.generic)
_IMMUTABLE = (
    *_NUMBERS_AND_TEXT,
    *(
        range,
        slice,
        type(...),
        type(NotImplemented),
        pathlib.PurePath,
        np.dtype,
        np.ufunc,
        np.finfo,
    ),
    *(types.GetSetDescriptorType, types.MemberDescriptorType, types.CodeType, type(np.sum)),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.ClassMethodDescriptorType),
    type(collections.namedtuple("Pair", "first").first),  # type: ignore[attr-defined]
)
_SEQUENCES = (list, set, collections.deque, bytearray)
#: Their state is in their elements and their attributes.
_TRANSPARENT = (object, tuple, frozenset, dict, collections.OrderedDict, collections.defaultdict)
_TRANSPARENT += (*_SEQUENCES, types.SimpleNamespace, argparse.Namespace, np.ndarray)  # type: ignore[assignment]
_BOUND_BUILTINS = (types.BuiltinFunctionType, types.MethodWrapperType)
_HOLDERS = {
    functools.partial: ("func", "args", "keywords"),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    functools.cached_property: ("func",),
}
_DEFINITIONS = (types.ModuleType, types.FunctionType, type)
#: TensorFlow's functions that return a global which a program can replace.
_GETTERS = frozenset(["get_global_generator"])
#: Where Keras 2 notes a call of `set_learning_phase`, for each thread.
_PHASE = "_DUMMY_EAGER_GRAPH"


class _Gin:
    @property
    def scope(self) -> str:
        return sys.intern(sys.modules["gin.config"].current_scope_str())


@functools.cache
def _fixed_classes() -> tuple[type, ...]:
    """TensorFlow's classes whose objects mean the same for as long as they live."""
    found = (tf.Tensor, tf.TypeSpec, tf.DType, tf.TensorShape, tf.Graph, tf.Operation)
    others = (tf.distribute.Strategy, tf.types.experimental.Callable, tf.CriticalSection)
    return (*found, *others, private.Function, tf.summary.SummaryWriter)


@refusing_errors()
def guard_reachable(roots: Mapping[str, object], watch: Watch) -> Guard:
    """Raises a `Refusal`, or gives a guard of all that the watched call can read."""
    search = _Search(watch)
    for name, root in roots.items():
        search.reach(root, name, is_exposed=False)
    return search.finish()


class _Search:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._guard = watch, Guard()
        self._pending: collections.deque[tuple[Any, str, bool]] = collections.deque()
        self._seen: dict[tuple[int, object], object] = {}
        #: The ids of the code of the program's functions that the search has come to.
        self._found: set[int] = set()
        self._called = {one.code.co_name for one in watch.codes.values()}
        self._library_names: set[object] = set()
        for one in watch.codes.values():
            if one.origin is not Origin.PROGRAM:
                self._library_names.update(one.code.co_names)
                self._library_names.update(x for x in one.code.co_consts if type(x) is str)
        # `tf.Module.variables` looks at every attribute.
        self._takes_all_of_modules = "_flatten_module" in self._called
        self._takes_all_fields = not self._called.isdisjoint(["asdict", "astuple"])

    def reach(self, value: object, name: str, is_exposed: bool) -> None:
        if not issubclass(type(value), _NUMBERS_AND_TEXT):
            self._pending.append((value, name, is_exposed))

    def finish(self) -> Guard:
        watch = self._watch
        for one in list(watch.codes.values()):
            if one.origin is Origin.PROGRAM:
                self._visit_globals(one)
            elif one.module.partition(".")[0] in ADJUSTED or one.code.co_name in _GETTERS:
                self._visit_settings(one)
        if watch.has_run("gin."):
            self.reach(sys.modules["gin.config"]._CONFIG, "gin's bindings", is_exposed=False)
            self._guard.add_attribute(_Gin(), "scope", "gin's scope")
        if watch.has_run("tensorflow.python.ops.summary_ops_v2", "get_step"):
            self._guard.add_attribute(private.summary_state, "step", "the step for summaries")
        while self._pending:
            value, name, is_exposed = self._pending.popleft()
            key = id(value), is_exposed
            if key not in self._seen or issubclass(type(value), types.ModuleType):
                self._seen[key] = value
                self._visit(value, name, is_exposed)
                if self._guard.size > _MAX_SIZE:
                    raise self._watch.refusal_of(name, "is too large to check at each call")
        for number, one in watch.codes.items():
            if one.origin is Origin.PROGRAM and number not in self._found:
                reason = f"a library calls {one.code.co_name}, and no guard would notice a swap"
                raise Refusal(reason, Place(one.code.co_filename, one.code.co_firstlineno))
        return self._guard.seal()

    def _visit_globals(self, function: Code) -> None:
        for name in sorted(self._watch.globals.get(id(function.code), ())):
            if name in function.globals:
                self._take(function.globals, name, name, is_exposed=True)
            elif name in vars(builtins):
                self.reach(vars(builtins)[name], name, is_exposed=True)

    def _visit_settings(self, function: Code) -> None:
        """A framework's function in its module, and the values that it reads there."""
        own, names = function.code.co_name, function.globals
        for name in (own, *function.code.co_names):
            if name in names and (name == own or not issubclass(type(names[name]), _DEFINITIONS)):
                self._guard.add_item(names, name, f"{function.module}.{name}")
        if own.endswith(("learning_phase", "learning_phase_is_set")) and _PHASE in names:
            if names[_PHASE].learning_phase_is_set:
                raise Refusal("Keras' learning phase is set; pass `training=` instead")
            self._guard.add_attribute(names[_PHASE], "learning_phase_is_set", "the learning phase")

    def _take(self, mapping: Mapping[str, object], key: str, name: str, is_exposed: bool) -> None:
        if not any(mapping is kept and key == own for kept, own in self._watch.kept_results):
            self._guard.add_item(mapping, key, name)
            self.reach(mapping[key], name, is_exposed)

    def _visit(self, value: Any, name: str, is_exposed: bool) -> None:
        cls = type(value)  # `isinstance` would ask a proxy or a lazy module for its class.
        if cls is types.FunctionType:
            self._visit_function(value, name, is_exposed)
        elif issubclass(cls, _IMMUTABLE) or issubclass(cls, _fixed_classes()):
            pass
        elif issubclass(cls, classes.Variable):
            self._guard.add_attribute(value, "trainable", f"{name}.trainable")
        elif issubclass(cls, classes.Proxy):
            self.reach(value.__wrapped__, name, is_exposed)
        elif issubclass(cls, weakref.ref):
            self.reach(value(), name, is_exposed)
        elif issubclass(cls, types.ModuleType):
            self._visit_module(value, name, is_exposed)
        elif issubclass(cls, type):
            if is_exposed and origin_of(value.__module__) is Origin.SUPPORT:
                raise self._watch.refusal_of(name, f"is a class of {value.__module__}")
            self._visit_class(value)
        elif cls is types.MethodType:
            self.reach(value.__func__, name, is_exposed)
            is_own = origin_of(getattr(value.__func__, "__module__", None)) is not Origin.FRAMEWORK
            self.reach(value.__self__, name if is_exposed else f"{name}.__self__", is_own)
        elif cls in _BOUND_BUILTINS:
            self._visit_builtin(value, name)
        elif cls in _HOLDERS:
            for part in _HOLDERS[cls]:
                self.reach(getattr(value, part), name, is_exposed or part in ("args", "keywords"))
        else:
            self._visit_elements(value, name, is_exposed)
            self._visit_object(value, name, is_exposed)

    def _visit_function(self, function: Any, name: str, is_exposed: bool) -> None:
        code, module = function.__code__, function.__globals__.get("__name__")
        origin, has_run = origin_of(module), id(code) in self._watch.codes
        if origin is Origin.SUPPORT and (is_exposed or has_run):
            raise self._watch.refusal_of(name, f"is a function of {module}")
        is_programs = origin is Origin.PROGRAM
        if is_programs:
            self._visit_attributes(vars(function), name, self._watch.names)
        if not has_run:
            return
        if is_programs:
            self._find(code)
            for part in ("__code__", "__defaults__", "__kwdefaults__"):
                self._guard.add_attribute(function, part, name)
                self.reach(getattr(function, part), f"a default of {code.co_name}", is_exposed=True)
        elif "__wrapped__" in vars(function):
            self.reach(function.__wrapped__, name, is_exposed)
        if is_programs or "<locals>" in function.__qualname__:
            for free, cell in zip(code.co_freevars, function.__closure__ or ()):
                try:
                    self.reach(cell.cell_contents, free, is_programs)
                except ValueError:  # It is empty, so no line that ran has read it.
                    continue
                self._guard.add_attribute(cell, "cell_contents", free)

    def _find(self, code: types.CodeType) -> None:
        self._found.add(id(code))
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                self._find(constant)

    def _visit_builtin(self, function: Any, name: str) -> None:
        owner = function.__self__
        if owner is not None and not issubclass(type(owner), types.ModuleType):
            self.reach(owner, name, is_exposed=True)
            return
        module = function.__module__ or getattr(owner, "__name__", None)
        is_impure = module == "builtins" and function.__name__ in _IMPURE_BUILTINS
        if is_impure or origin_of(module) not in (Origin.PURE, Origin.FRAMEWORK):
            raise self._watch.refusal_of(name, "would be called only once in a graph")

    def _visit_module(self, module: types.ModuleType, name: str, is_exposed: bool) -> None:
        names = object.__getattribute__(module, "__dict__")
        origin = origin_of(names.get("__name__"))
        if origin is Origin.FRAMEWORK or not (is_exposed or origin is Origin.PROGRAM):
            return
        if origin is Origin.SUPPORT:
            raise self._watch.refusal_of(name, "would be called only once in a graph")
        taken: Iterable[str] = self._watch.names.get(name.rpartition(".")[2], {WHOLE})
        if origin is Origin.PROGRAM:
            taken = {WHOLE}
            self._guard.add_size(names, f"an attribute of {name}")
        for key in names.keys() & (self._watch.names if WHOLE in taken else taken):
            if (id(names), key) not in self._seen:
                self._seen[id(names), key] = names
                self._take(names, key, f"{name}.{key}", is_exposed=True)

    def _visit_class(self, cls: type) -> None:
        for base in cls.__mro__:
            members, origin = vars(base), origin_of_class(base)
            if origin is Origin.PROGRAM:
                self._guard.add_attribute(base, "__mro__", base.__name__)
                self._visit_attributes(members, base.__name__, self._library_names, self._called)
            elif base.__module__.partition(".")[0] in ADJUSTED:
                self._visit_methods(cls, members)

    def _visit_methods(self, cls: type, members: Mapping[str, Any]) -> None:
        """What a program could replace in a framework's class, as `cls` finds it."""
        for key, member in list(members.items()):
            is_function = type(member) in (types.FunctionType, property)
            if key in self._watch.names or (is_function and key in self._called):
                name = f"{cls.__name__}.{key}"
                if getattr(cls, key, None) is member:
                    self._guard.add_attribute(cls, key, name)
                else:
                    self._guard.add_item(members, key, name)
                if not is_function:
                    self.reach(member, name, is_exposed=True)
            if type(member) is types.FunctionType and id(member.__code__) in self._watch.globals:
                self._take(members, key, f"{cls.__name__}.{key}", is_exposed=True)

    def _visit_elements(self, value: Any, name: str, is_exposed: bool) -> None:
        cls = type(value)
        views: list[Any] = []
        if issubclass(cls, np.ndarray):
            if value.dtype.hasobject:
                raise self._watch.refusal_of(name, "is an array of objects")
            self._guard.add_array(value, name)
        elif issubclass(cls, (tuple, frozenset)):
            for element in value:
                self.reach(element, name, is_exposed)
        elif issubclass(cls, dict):
            base = collections.OrderedDict if issubclass(cls, collections.OrderedDict) else dict
            views = [base.keys(value), base.values(value)] if dict.__len__(value) else [value]
        elif issubclass(cls, _SEQUENCES) and origin_of(cls.__module__) is not Origin.FRAMEWORK:
            views = [value]  # TensorFlow's list keeps its elements in an attribute.
        for view in views:
            self._guard.add_elements(view, name)
            for element in list(view) if len(view) <= _MAX_SIZE else ():
                self.reach(element, name, is_exposed)

    def _visit_object(self, value: Any, name: str, is_exposed: bool) -> None:
        cls = type(value)
        if cls in _TRANSPARENT and not cls.__dictoffset__:
            return
        hidden = next(filter(_has_hidden_state, cls.__mro__), None)
        if hidden is not None:
            gives_more = issubclass(
                cls, (random.Random, np.random.RandomState, np.random.Generator)
            )
            if is_exposed or gives_more or callable(value) or hasattr(cls, "__next__"):
                raise self._watch.refusal_of(
                    name, f"is a {cls.__name__}, whose state no guard can see"
                )
            return
        self.reach(cls, cls.__name__, is_exposed=False)
        origins = {origin_of_class(base) for base in cls.__mro__ if not _is_plain_base(base)}
        if Origin.PROGRAM in origins:
            self._guard.add_attribute(value, "__class__", name)
        # A plain object that only the program's lines reach is not read by libraries.
        is_plain = is_exposed and origins <= {Origin.PROGRAM}
        wanted = set() if is_plain else self._library_names
        if self._takes_all_fields:
            fields = getattr(cls, "__dataclass_fields__", ())
            wanted = {*wanted, *fields, *(one.name for one in getattr(cls, "__attrs_attrs__", ()))}
        for base in cls.__mro__:
            for key, member in vars(base).items():
                is_slot = type(member) is types.MemberDescriptorType and key != "__dict__"
                if is_slot and (key in wanted or key in self._watch.names) and hasattr(value, key):
                    self._guard.add_attribute(value, key, f"{name}.{key}")
                    self.reach(getattr(value, key), f"{name}.{key}", key in self._watch.names)
        try:
            attributes = object.__getattribute__(value, "__dict__")
        except AttributeError:
            return
        if self._takes_all_of_modules and issubclass(cls, tf.Module):
            held = [key for key, one in attributes.items() if type(one) not in _NUMBERS_AND_TEXT]
            self._visit_attributes(attributes, name, wanted, held)
        else:
            self._visit_attributes(attributes, name, wanted)
        if is_exposed and Origin.PURE in origins:  # A `ChainMap` hands its maps to the program.
            for key in attributes.keys() & wanted:
                self.reach(attributes[key], f"{name}.{key}", is_exposed=True)

    def _visit_attributes(self, attributes: Mapping[str, Any], name: str, *wanted: Any) -> None:
        """Those that the program names or that are in one of `wanted`, and their number."""
        self._guard.add_size(attributes, f"an attribute of {name}")
        ignored = bookkeeping(attributes)
        for key in list(attributes):
            is_exposed = key in self._watch.names
            if is_exposed or (key not in ignored and any(key in names for names in wanted)):
                self._take(attributes, key, f"{name}.{key}", is_exposed)


def _is_plain_base(cls: type) -> bool:
    """Whether it has no attributes of its own to read."""
    is_abstract = cls.__module__ in ("abc", "collections.abc", "typing", "typing_extensions")
    return cls in _TRANSPARENT or (is_abstract and origin_of_class(cls) is not Origin.PROGRAM)


def _has_hidden_state(cls: type) -> bool:
    slots = (types.WrapperDescriptorType, types.MethodDescriptorType)
    is_native = any(
        type(member) in slots and member.__objclass__ is cls for member in vars(cls).values()
    )
    return not _is_plain_base(cls) and (is_native or origin_of(cls.__module__) is Origin.SUPPORT)
