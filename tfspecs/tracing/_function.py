"""`tfspecs.function`: a `tf.function` with specs as its door."""

from __future__ import annotations

import functools
import inspect
import re
import weakref
from collections.abc import Callable
from typing import Any

from tfspecs._tensorflow import (
    SIGNATURE_CHILD,
    Saveable,
    tf,
    track_while_saving,
    unconverted,
    with_autograph,
)
from tfspecs.checks import SpecError
from tfspecs.checks._interface import SpecChecker, checker_for, report_error
from tfspecs.nest._interface import show_path
from tfspecs.ops._interface import unbatch_leaf
from tfspecs.specs._interface import add_axis, describe, show_shape
from tfspecs.tracing._traced_function import TracedFunction, signature_spec


@unconverted
class _Traced:
    """A function with its parameters' specs, for one instance if it is a method."""

    def __init__(
        self, function: Callable[..., Any], signature: inspect.Signature, spec: _Decorated
    ) -> None:
        self.name = spec.name
        self._signature, self._count = signature, len(spec.specs)
        names = _parameter_names(self.name, signature, self._count)
        # With one argument, paths start inside it. With more, they start with its name.
        self._names = None if self._count == 1 else names
        self._checker: SpecChecker = checker_for(self._together(spec.specs))
        converted = with_autograph(function)
        self.traced_function = TracedFunction(
            lambda nest: converted(*self._apart(nest)),
            self._checker.structure,
            [signature_spec(leaf, (None,)) for leaf in self._checker.specs],
            spec.jit_compile,
            re.sub(r"[^A-Za-z0-9_]", "", spec.name) or "function",
        )

    def _together(self, arguments: tuple[Any, ...]) -> Any:
        return arguments[0] if self._names is None else dict(zip(self._names, arguments))

    def _apart(self, nest: Any) -> list[Any]:
        return [nest] if self._names is None else [nest[name] for name in self._names]

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if kwargs or len(args) != self._count:
            args = self._bind(args, kwargs)
        values, traced_function = self._together(args), self.traced_function
        try:
            leaves, outer, _ = self._checker.validate(values, None, True)
            if outer is None or len(outer) > 1:
                leaves, outer, _ = self._checker.validate(values, 1, True)
        except SpecError as error:
            raise report_error(error.report, f"{self.name}()") from None
        if outer:
            results = traced_function(leaves)
        else:
            results = self._unbatched(
                traced_function(list(map(add_axis, self._checker.with_typed_scalars(leaves))))
            )
        return traced_function.outputs.pack(results)

    def _unbatched(self, results: list[Any]) -> list[Any]:
        """The results of a batch of one, without that axis. Each has one rank in every call."""
        is_batched = self.traced_function.first_dims_are_batch()
        for index, leaf in enumerate(results):
            if is_batched[index] is False:
                continue
            shape = describe(leaf).shape
            has_one_row = shape is None or shape[:1] in ((1,), (None,))
            if is_batched[index] is None and (shape is not None and None not in shape[:1]):
                is_batched[index] = has_one_row
            if has_one_row:
                results[index] = unbatch_leaf(leaf)
            elif is_batched[index]:
                raise ValueError(
                    f"{self.name}(): the result at {show_path(self.traced_function.outputs.paths[index])} has shape"
                    f" {show_shape(shape)}, but an earlier call gave it one row, which was taken"
                    " for the batch. Pass a batch, so that no result loses a dim."
                )
        return results

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        bound = self._signature.bind(*args, **kwargs)
        given = len(bound.args) + len(bound.kwargs)
        named = list(bound.arguments)[: self._count]
        bound.apply_defaults()
        specified = list(self._signature.parameters)[: self._count]
        if given > self._count or len(bound.args) < self._count or not {*named} <= {*specified}:
            raise TypeError(f"{self.name}() takes the {self._count} arguments that have specs")
        return bound.args[: self._count]

    def saved_children(self) -> dict[str, Any]:
        """What a SavedModel needs, to call this with nests or by its signature."""
        traced_function = self.traced_function
        variables = {
            f"variable_{i}": variable for i, variable in enumerate(traced_function.variables())
        }
        call = tf.function(
            lambda *args: self(args, {}),
            input_signature=self._apart(traced_function.inputs.pack(traced_function.specs)),
            autograph=False,
        )
        return {**variables, "__call__": call, SIGNATURE_CHILD: traced_function.named_signature()}


def _parameter_names(name: str, signature: inspect.Signature, count: int) -> list[str]:
    try:
        bound = signature.bind(*range(count))
    except TypeError as error:
        raise TypeError(
            f"{name}() needs one spec for each argument, and got {count}: {error}"
        ) from None
    names = []
    for parameter, value in bound.arguments.items():
        names += [f"{parameter}_{i}" for i in value] if isinstance(value, tuple) else [parameter]
    return names


@unconverted
class _Callable(Saveable):
    """What callers and `tf.saved_model.save` see."""

    autograph_info__ = None
    _traced: _Traced

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._traced(args, kwargs)

    def get_concrete_function(self) -> Any:
        """A signature for `tf.saved_model.save`: batched inputs and outputs, named by path."""
        return self._traced.traced_function.named_signature()

    def _children(self, for_saved_model: bool) -> dict[str, Any]:
        return self._traced.saved_children() if for_saved_model else {}


class _Bound(_Callable):
    def __init__(self, traced: _Traced, instance: Any) -> None:
        self._traced = traced
        self.__self__ = instance  # `traced` holds it only weakly.


@unconverted
class _Decorated(_Callable):
    def __init__(self, function: Callable[..., Any], specs: tuple[Any, ...], jit_compile: bool):
        functools.update_wrapper(self, function, updated=())
        self.name = getattr(function, "__name__", type(function).__name__)
        self.specs, self.jit_compile = specs, jit_compile
        self._function = function
        self._attribute: str | None = None
        self._by_instance: dict[int, _Traced] = {}

    @functools.cached_property
    def _traced(self) -> _Traced:  # type: ignore[override]
        return _Traced(self._function, inspect.signature(self._function), self)

    def __set_name__(self, owner: type, name: str) -> None:
        if getattr(self._function, "__qualname__", "").startswith(f"{owner.__qualname__}."):
            self._attribute = name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._attribute is not None and args:  # Class.method(instance, ...)
            return self.__get__(args[0])(*args[1:], **kwargs)
        return self._traced(args, kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> _Callable:
        if instance is None:
            return self
        traced = self._by_instance.get(id(instance))
        if traced is None:
            method = functools.partial(self._function, weakref.proxy(instance))
            traced = self._by_instance[id(instance)] = _Traced(
                _weak_method(self._function, instance), inspect.signature(method), self
            )
            weakref.finalize(instance, self._by_instance.pop, id(instance))
        bound = _Bound(traced, instance)
        track_while_saving(instance, self._attribute or self.name, bound)
        return bound


def _weak_method(function: Callable[..., Any], instance: Any) -> Callable[..., Any]:
    reference, converted = weakref.ref(instance), with_autograph(function)
    return unconverted(lambda *args: converted(reference(), *args))


@unconverted
def function(*specs: Any, jit_compile: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """A decorator: `tf.function`, traced once, that checks its arguments against `specs`.

    The function always sees batched tensors, with an unknown batch size and only the
    specs' keys. A caller may pass extra keys, NumPy arrays and any batch size. If the
    caller passes unbatched values, the results that have the batch axis lose it again.
    Results are tensors. A mismatch is a SpecError.

    `tf.saved_model.save` takes the decorated function, or a module that has it.

    Args:
        *specs: one nest of specs for each argument (not for `self`), without outer dims.
        jit_compile: compile with XLA.

    >>> @function({"x": tf.TensorSpec([2])})
    ... def total(observation):
    ...     return tf.reduce_sum(observation["x"], axis=1)
    >>> float(total({"x": np.float32([1, 2]), "debug": "ignored"}))
    3.0
    """
    if len(specs) == 1 and inspect.isroutine(specs[0]):
        raise TypeError("tfspecs.function needs specs: write @tfspecs.function(spec)")
    checkers = list(map(checker_for, specs))
    for checker in checkers:
        for path, leaf in zip(checker.structure.paths, checker.described):
            if leaf.shape is None:
                raise ValueError(
                    f"{show_path(path)}: a spec needs a rank, to tell a batch from an item"
                )
    snapshots = tuple(checker.nest for checker in checkers)
    return unconverted(lambda python_function: _Decorated(python_function, snapshots, jit_compile))
