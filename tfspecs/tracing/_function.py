"""`tfspecs.function`: a `tf.function` that checks its arguments against specs."""

from __future__ import annotations

import functools
import inspect
import re
import weakref
from collections.abc import Callable, Sequence

from tfspecs._tensorflow import (
    SIGNATURE_CHILD,
    Saveable,
    require_tensorflow,
    tf,
    track_while_saving,
    unconverted,
    with_autograph,
)
from tfspecs._types import Nest, Operand, Tensor
from tfspecs.checks import SpecError
from tfspecs.checks._interface import checker_for, report_error
from tfspecs.nest._interface import map_flat, show_path
from tfspecs.ops._interface import unbatch_leaf
from tfspecs.specs._interface import Leaf, add_axis, describe, show_shape
from tfspecs.tracing._traced_function import TracedFunction, signature_spec


@unconverted
class _CheckedFunction:
    """Checks a call's arguments and runs the trace. A method has one for each instance."""

    def __init__(
        self, function: Callable[..., Nest], signature: inspect.Signature, decorated: _Decorated
    ) -> None:
        self.name = decorated.name
        self._signature, self._count = signature, len(decorated.specs)
        names = _parameter_names(self.name, signature, self._count)
        # With one argument, paths start inside it. With more, they start with its name.
        self._names = None if self._count == 1 else names
        self._checker = checker_for(self._as_nest(decorated.specs))
        converted = with_autograph(function)
        self.traced_function = TracedFunction(
            lambda nest: converted(*self._as_arguments(nest)),
            self._checker.structure,
            [signature_spec(leaf, (None,)) for leaf in self._checker.specs],
            decorated.jit_compile,
            re.sub(r"[^A-Za-z0-9_]", "", decorated.name) or "function",
        )

    def _as_nest(self, arguments: Sequence[Nest]) -> Nest:
        return arguments[0] if self._names is None else dict(zip(self._names, arguments))

    def _as_arguments(self, nest: Nest) -> list[Nest]:
        return [nest] if self._names is None else [nest[name] for name in self._names]

    def __call__(self, args: tuple[Nest, ...], kwargs: dict[str, Nest]) -> Nest:
        if kwargs or len(args) != self._count:
            args = self._bind(args, kwargs)
        values, traced_function = self._as_nest(args), self.traced_function
        try:
            leaves, outer, _ = self._checker.validate(values, None, allow_extra=True)
            if outer is None or len(outer) > 1:  # Only one outer dim is allowed.
                leaves, outer, _ = self._checker.validate(values, 1, allow_extra=True)
        except SpecError as error:
            raise report_error(error.report, f"{self.name}()") from None
        if outer:
            results = traced_function(leaves)
        else:
            batch_of_one = list(map(add_axis, self._checker.with_typed_scalars(leaves)))
            results = self._unbatched(traced_function(batch_of_one))
        return traced_function.outputs.pack(results)

    def _unbatched(self, results: list[Operand]) -> list[Operand]:
        """The results of a batch of one, without the batch axis.

        If the graph does not tell whether a result has that axis, the first call decides. So a
        result has the same rank in every call.
        """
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
                path = show_path(self.traced_function.outputs.paths[index])
                raise ValueError(
                    f"{self.name}(): the result at {path} has shape"
                    f" {show_shape(shape)}, but an earlier call gave it one row, which was taken"
                    " for the batch. Pass a batch, so that no result loses a dim."
                )
        return results

    def _bind(self, args: tuple[Nest, ...], kwargs: dict[str, Nest]) -> tuple[Nest, ...]:
        """The arguments that have specs, in order and with their defaults filled in."""
        bound = self._signature.bind(*args, **kwargs)
        given = len(bound.args) + len(bound.kwargs)
        named = list(bound.arguments)[: self._count]
        bound.apply_defaults()
        specified = list(self._signature.parameters)[: self._count]
        if given > self._count or len(bound.args) < self._count or not {*named} <= {*specified}:
            raise TypeError(f"{self.name}() takes the {self._count} arguments that have specs")
        return bound.args[: self._count]

    def saved_children(self) -> dict[str, object]:
        """What a SavedModel stores, so that it can be called with nests or by its signature."""
        traced_function = self.traced_function
        variables = {
            f"variable_{i}": variable for i, variable in enumerate(traced_function.variables())
        }
        call = tf.function(
            lambda *args: self(args, {}),
            input_signature=self._as_arguments(traced_function.inputs.pack(traced_function.specs)),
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
    """A decorated function or method, which can be called and given to `tf.saved_model.save`."""

    autograph_info__ = None
    _checked: _CheckedFunction

    def __call__(self, /, *args: Nest, **kwargs: Nest) -> Nest:
        return self._checked(args, kwargs)

    def get_concrete_function(self) -> Callable[..., dict[str, Tensor]]:
        """A signature for `tf.saved_model.save`: batched inputs and outputs, named by path."""
        return self._checked.traced_function.named_signature()

    def _children(self, for_saved_model: bool) -> dict[str, object]:
        return self._checked.saved_children() if for_saved_model else {}


class _Bound(_Callable):
    """A decorated method, bound to an instance."""

    def __init__(self, checked: _CheckedFunction, instance: object) -> None:
        self._checked = checked
        self.__self__ = instance  # This keeps it alive, since `checked` holds it only weakly.


@unconverted
class _Decorated(_Callable):
    """What the decorator returns. As an attribute of a class, it binds like a method."""

    def __init__(
        self, function: Callable[..., Nest], specs: tuple[Nest, ...], jit_compile: bool
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.name = getattr(function, "__name__", type(function).__name__)
        self.specs, self.jit_compile = specs, jit_compile
        self._function = function
        self._attribute: str | None = None
        self._by_instance: dict[int, _CheckedFunction] = {}

    @functools.cached_property
    def _checked(self) -> _CheckedFunction:  # type: ignore[override]
        return _CheckedFunction(self._function, inspect.signature(self._function), self)

    def __set_name__(self, owner: type, name: str) -> None:
        if getattr(self._function, "__qualname__", "").startswith(f"{owner.__qualname__}."):
            self._attribute = name

    def __call__(self, /, *args: Nest, **kwargs: Nest) -> Nest:
        if self._attribute is not None and args:  # Class.method(instance, ...)
            return self.__get__(args[0])(*args[1:], **kwargs)
        return self._checked(args, kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> _Callable:
        if instance is None:
            return self
        checked = self._by_instance.get(id(instance))
        if checked is None:
            method = functools.partial(self._function, weakref.proxy(instance))
            checked = self._by_instance[id(instance)] = _CheckedFunction(
                _weak_method(self._function, instance), inspect.signature(method), self
            )
            weakref.finalize(instance, self._by_instance.pop, id(instance))
        bound = _Bound(checked, instance)
        track_while_saving(instance, self._attribute or self.name, bound)
        return bound


def _weak_method(function: Callable[..., Nest], instance: object) -> Callable[..., Nest]:
    reference, converted = weakref.ref(instance), with_autograph(function)
    return unconverted(lambda *args: converted(reference(), *args))


def _require_rank(spec: Leaf) -> None:
    if spec.shape is None:
        raise ValueError("a spec needs a rank, to tell a batch from an item")


@unconverted
def function(
    *specs: Nest, jit_compile: bool = False
) -> Callable[[Callable[..., Nest]], _Decorated]:
    """A decorator like `tf.function`, which traces once and checks each call against `specs`.

    The function always sees batched tensors, with an unknown batch size and only the
    specs' keys. A caller may pass extra keys, NumPy arrays and any batch size. If the
    caller passes unbatched values, the results that have the batch axis lose it again.
    Results are tensors. A mismatch is a SpecError.

    `tf.saved_model.save` takes the decorated function, or a module that has it.

    It needs TensorFlow, and imports it when it is called. Without it, that is an ImportError.

    Args:
        *specs: one nest of specs for each argument (not for `self`), without outer dims.
            They may be TensorFlow's specs or `ArraySpec`s, and each must have a known rank.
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
    return unconverted(lambda python_function: _Decorated(python_function, snapshots, jit_compile))
