"""`tfspecs.function`: a `tf.function` that checks its arguments against specs."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Iterable

from tfspecs._tensorflow import (
    SIGNATURE_CHILD,
    Saveable,
    captured_objects,
    require_tensorflow,
    tf,
    track_while_saving,
    unconverted,
    with_autograph,
)
from tfspecs._types import Nest, Tensor
from tfspecs.checks._checker import checker_for
from tfspecs.nest._errors import map_flat
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.specs._algebra import as_rank
from tfspecs.specs._describe import Leaf
from tfspecs.tracing._checked_function import CheckedFunction, Options
from tfspecs.tracing._parameters import Parameters
from tfspecs.tracing._python_calls import refuse_python_calls
from tfspecs.tracing._signatures import named_signature


@unconverted
class Function(Saveable):
    """A decorated function or method, which can be called and given to `tf.saved_model.save`."""

    autograph_info__ = None
    _checked: CheckedFunction

    def __call__(self, /, *args: Nest, **kwargs: Nest) -> Nest:
        return self._checked(args, kwargs)

    def get_concrete_function(self) -> Callable[..., dict[str, Tensor]]:
        """A signature for `tf.saved_model.save`: batched inputs and outputs, named by path."""
        inputs, trace = self._checked.inputs, self._checked.trace(self._checked.usual_key)
        refuse_python_calls(trace.concrete(), f"cannot save {self._checked.name}()")

        def call(values: Nest) -> Nest:
            return trace.outputs.pack(trace(flatten_with_structure(values)[1]))

        return named_signature(call, inputs.pack(trace.specs))

    def _children(self, for_saved_model: bool) -> dict[str, object]:
        """What a SavedModel stores, so that it can be called with nests or by its signature."""
        if not for_saved_model:
            return {}
        checked = self._checked
        trace = checked.trace(checked.usual_key)
        objects = captured_objects([trace.concrete()])
        call = tf.function(
            lambda *args: checked(args, {}),
            input_signature=checked.inputs.as_arguments(checked.inputs.pack(trace.specs)),
            autograph=False,
        )
        variables = {f"variable_{index}": found for index, found in enumerate(objects)}
        return {**variables, "__call__": call, SIGNATURE_CHILD: self.get_concrete_function()}


class _Bound(Function):
    """A decorated method, bound to an instance."""

    def __init__(self, checked: CheckedFunction, instance: object) -> None:
        self._checked = checked
        self.__self__ = instance  # This keeps it alive, since `checked` holds it only weakly.


@unconverted
class _Decorated(Function):
    """What the decorator returns. As an attribute of a class, it binds like a method."""

    def __init__(
        self, function: Callable[..., Nest], specs: tuple[Nest, ...], options: Options
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.name = getattr(function, "__name__", type(function).__name__)
        self.specs, self._options = specs, options
        self._function = function
        self._attribute: str | None = None
        self._by_instance: dict[int, CheckedFunction] = {}

    @functools.cached_property
    def _checked(self) -> CheckedFunction:  # type: ignore[override]
        return self._new_checked(self._function, inspect.signature(self._function))

    def _new_checked(
        self, function: Callable[..., Nest], signature: inspect.Signature
    ) -> CheckedFunction:
        parameters = Parameters(self.name, signature, len(self.specs))
        return CheckedFunction(with_autograph(function), parameters, self.specs, self._options)

    def __set_name__(self, owner: type, name: str) -> None:
        if getattr(self._function, "__qualname__", "").startswith(f"{owner.__qualname__}."):
            self._attribute = name

    def __call__(self, /, *args: Nest, **kwargs: Nest) -> Nest:
        if self._attribute is not None and args:  # Class.method(instance, ...)
            return self.__get__(args[0])(*args[1:], **kwargs)
        return self._checked(args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        if instance is None:
            return self
        checked = self._by_instance.get(id(instance))
        if checked is None:
            method = functools.partial(self._function, weakref.proxy(instance))
            checked = self._by_instance[id(instance)] = self._new_checked(
                _weak_method(self._function, instance), inspect.signature(method)
            )
            weakref.finalize(instance, self._by_instance.pop, id(instance))
        bound = _Bound(checked, instance)
        track_while_saving(instance, self._attribute or self.name, bound)
        return bound


def _weak_method(function: Callable[..., Nest], instance: object) -> Callable[..., Nest]:
    reference, converted = weakref.ref(instance), with_autograph(function)
    return unconverted(lambda *args, **kwargs: converted(reference(), *args, **kwargs))


def checked_function_of(function: object) -> CheckedFunction:
    """What runs a decorated function, a bound method or an object whose `__call__` is one."""
    if not isinstance(function, Function) and callable(function):
        function = function.__call__ if isinstance(function.__call__, Function) else function
    if not isinstance(function, Function):
        raise TypeError(
            f"a {type(function).__name__} has no specs: give a function or method that is"
            " decorated with @tfspecs.function(specs)"
        )
    if isinstance(function, _Decorated) and function._attribute is not None:
        raise TypeError(f"{function.name} is a method: take it from an instance, not its class")
    return function._checked


def _require_rank(spec: Leaf) -> None:
    if spec.shape is None:
        raise ValueError("a spec needs a rank, to tell a batch from an item")


@unconverted
def function(
    *specs: Nest,
    shared: str | Iterable[str] = (),
    outer_rank: int | None = None,
    jit_compile: bool = False,
) -> Callable[[Callable[..., Nest]], _Decorated]:
    """A decorator like `tf.function`, which checks each call against `specs`.

    The body sees tensors, and only the specs' keys. A caller may pass extra keys and NumPy arrays.
    Results are tensors. A mismatch is a SpecError. The shapes of a call decide what the body sees:

    - With one outer dim, each argument as it is, also one that is unbatched beside the batch.
    - With none, a batch of one of each argument that is not shared.
    - With several, such as `[B, T]`, one batch of `B * T` rows.

    The results that have the batch axis get the call's outer dims in its place. Arguments after
    those with specs are Python arguments: as with `tf.function`, each value has its own trace.
    The later values of a float that keeps changing share one where that gives the same numbers.

    `export` takes the decorated function. So does `tf.saved_model.save`, or a module that has it.

    It needs TensorFlow, and imports it when it is called. Without it, that is an ImportError.

    Args:
        *specs: one nest of specs for each argument that holds arrays (not for `self`), without
            outer dims. They may be TensorFlow's specs or `ArraySpec`s, each of a known rank.
        shared: the names of the arguments that never have outer dims, such as a temperature.
        outer_rank: how many outer dims the body wants, if not one. The first is the batch, which
            a call may leave out or give as several dims.
        jit_compile: whether to compile with XLA.

    >>> @function({"x": tf.TensorSpec([2])})
    ... def total(observation):
    ...     return tf.reduce_sum(observation["x"], axis=1)
    >>> float(total({"x": np.float32([1, 2]), "debug": "ignored"}))
    3.0
    """
    require_tensorflow("tfspecs.function")
    if len(specs) == 1 and inspect.isroutine(specs[0]):
        raise TypeError("tfspecs.function needs specs: write @tfspecs.function(spec)")
    checkers = list(map(checker_for, specs))
    for checker in checkers:
        map_flat(checker.structure, _require_rank, checker.described)
    snapshots = tuple(checker.nest for checker in checkers)
    names = (shared,) if isinstance(shared, str) else tuple(shared)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"shared takes the names of arguments, not {shared!r}")
    options = Options(names, 1 if outer_rank is None else as_rank(outer_rank), jit_compile)
    return unconverted(lambda python_function: _Decorated(python_function, snapshots, options))
