"""`TFUniformReplayBuffer` that checks before it writes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from tfspecs._tensorflow import SavedObject, tf, unconverted
from tfspecs._types import Nest
from tfspecs.agents._buffers._checkpoint_layout import (
    CheckedRestore,
    Layout,
    StoredLeaf,
    stored_path,
)
from tfspecs.agents._buffers._single_pass import for_single_pass
from tfspecs.agents._buffers._table_checkpoint import EagerAccess, restore_table
from tfspecs.agents._buffers._tables import has_stock_tables, is_stock_buffer, traced_add
from tfspecs.agents._buffers._whole_items import holding_mutex
from tfspecs.agents._checked._buffer_items import require_fixed_shapes
from tfspecs.agents._messages import find_faults
from tfspecs.agents._upstream import upstream, with_arguments_of
from tfspecs.checks import SpecError
from tfspecs.checks._report import report_error
from tfspecs.convert import to_tensor_spec
from tfspecs.nest import flatten
from tfspecs.replay._item_validator import ItemValidator
from tfspecs.specs._describe import describe
from tfspecs.tracing._traced_function import TracedFunction, as_input

_original = upstream("replay_buffers.tf_uniform_replay_buffer")
_Base: Any = _original.TFUniformReplayBuffer


@unconverted
class TFUniformReplayBuffer(CheckedRestore, _Base):
    """TF-Agents' `TFUniformReplayBuffer`, which checks a whole item before it writes any of it.

    A wrong key, shape or batch size, or a cast that could lose something, is a SpecError.
    From Python, `add_batch` is one call of a traced function, unless a `table_fn` or a
    subclass takes part in the write. Each of the two classes can restore the other's
    checkpoints. Arguments that are not listed here are as in TF-Agents.

    Args:
        data_spec: the nest of specs for one item.
        batch_size: how many environments give one item each to every `add_batch`.
        max_length: how many items to keep of each environment.
        drop_extra_keys: ignore keys that the spec lacks.

    >>> buffer = TFUniformReplayBuffer({"x": tf.TensorSpec([2])}, batch_size=4, max_length=10)
    >>> buffer.add_batch({"x": np.ones((4, 2), np.float32)})
    >>> int(buffer.num_frames())
    4
    """

    _GUARDED = ("_data_table", "_id_table", "_last_id")

    @with_arguments_of(_Base)
    def __init__(self, *args: object, drop_extra_keys: bool = False, **kwargs: object) -> None:
        data_spec = args[0] if args else kwargs.get("data_spec", _original.gin.REQUIRED)
        validator = None
        if data_spec is not _original.gin.REQUIRED:
            data_spec = to_tensor_spec(data_spec)
            validator = ItemValidator(data_spec, drop_extra_keys)
            if args:
                args = (data_spec, *args[1:])
            else:
                kwargs["data_spec"] = data_spec
        try:
            super().__init__(*args, **kwargs)
        finally:
            # If the parent failed on a spec, this names the leaf. Other tables may take any leaf.
            if has_stock_tables(self):
                require_fixed_shapes(self._data_spec)
        size = tf.get_static_value(self._batch_size)
        self._outer = (None if size is None else int(size),)
        self._validator = validator or ItemValidator(self._data_spec, drop_extra_keys)
        # The original repeats a scalar for each environment, which is right if there is one.
        self._takes_scalars = size == 1 and all(
            x.shape == () for x in self._validator.checker.described
        )
        self._writer: TracedFunction | None = None
        self._access = EagerAccess()
        self._is_traceable = (
            is_stock_buffer(self) and super()._add_batch.__func__ is _Base._add_batch
        )

    def __getstate__(self) -> dict[str, object]:
        # A copy must write to its own variables.
        return {**vars(self), "_writer": None, "_access": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state, _access=EagerAccess())

    def _stored_layout(self) -> Layout:
        leaves = [
            StoredLeaf(stored_path(path), leaf.dtype and leaf.dtype.name, leaf.shape or ())
            for path, leaf in zip(
                self._validator.structure.paths, self._validator.checker.described
            )
        ]
        sizes = {"capacity": int(self._capacity_value)}
        if self._outer[0] is not None:
            sizes["batch_size"] = self._outer[0]
        return Layout(leaves, sizes)

    def _prepare_to_save(self) -> None:
        is_distributed = isinstance(self._last_id, tf.distribute.DistributedValues)
        if has_stock_tables(self) and self._access.adding_threads and not is_distributed:
            tables = [*self._id_table.variables(), *self._data_table.variables()]
            self._access.prepare_to_save(self, [self._last_id, *tables])

    def _restore_leaves(self, saved: SavedObject) -> None:
        restore_table(saved, self._data_table, self._stored_layout())

    def _restore_guarded(self, saved: SavedObject) -> None:
        with self._access.lock:
            super()._restore_guarded(saved)
            self._access.forget_values()  # A restore too asks the variables what they would save.

    def _traced_function(self) -> TracedFunction:
        if self._writer is None:
            self._writer = traced_add(self, holding_mutex(_Base._add_batch), self._outer[0])
        return self._writer

    def _inherited(self, name: str) -> Callable[..., Nest]:
        """The next class's method. TF-Agents' own runs with the buffer's mutex held."""
        method = getattr(super(), name)
        if method.__func__ is not getattr(_Base, name) or not self._is_traceable:
            return method
        return functools.partial(holding_mutex(method.__func__), self)

    def add(self, item: Nest) -> object:
        """Adds one unbatched item, to a buffer of batch size 1."""
        return self.add_batch(self._validator.as_batch(item))

    def _with_batch_size_hint(self, error: SpecError, items: Nest) -> Exception:
        """The error, which points at `batch_size` if all leaves agree on another one."""
        specs = self._data_spec
        agreed = find_faults(items, specs, 1, allow_extra_fields=True, ignore=("dtype",))
        if not agreed.ok or None in self._outer or agreed.outer_dims in (self._outer, (None,)):
            return error
        (due,), found = self._outer, (agreed.outer_dims or (None,))[0]
        hint = (
            f"the batch size is {found}, where {due} is due. The buffer's batch_size is {due}, and"
            f" is the number of environments: make it with batch_size={found}"
        )
        faults = [replace(f, hint=hint) if f.kind == "outer" else f for f in error.report.faults]
        return report_error(replace(error.report, faults=faults))

    def _add_batch(self, items: Nest) -> object:
        if self._takes_scalars and all(describe(leaf).shape == () for leaf in flatten(items)):
            items = self._validator.as_batch(items)
        try:
            leaves, _, assertions = self._validator.validate(items, self._outer)
        except SpecError as error:
            raise self._with_batch_size_hint(error, items) from None
        self._access.note_add()
        if self._is_traceable and tf.executing_eagerly():
            with self._access.lock:
                self._traced_function()(leaves)
            return None
        with self._access.lock, tf.control_dependencies(assertions):
            tensors = list(map(as_input, leaves, self._traced_function().specs))
            written = self._inherited("_add_batch")(self._validator.structure.pack(tensors))
        if not tf.inside_function():
            return written
        with tf.control_dependencies([written]):  # A `tf.function` cannot return an op.
            return tf.constant(True)

    def _get_next(self, *args: object, **kwargs: object) -> Nest:
        with self._access.lock:
            return self._inherited("_get_next")(*args, **kwargs)

    def _gather_all(self) -> Nest:
        with self._access.lock:
            return self._inherited("_gather_all")()

    def _clear(self, clear_all_variables: bool = False) -> object:
        with self._access.lock:
            return super()._clear(clear_all_variables)

    def _single_deterministic_pass_dataset(self, *args: object, **kwargs: object) -> Iterable[Nest]:
        original: Any = super(TFUniformReplayBuffer, for_single_pass(self))
        return original._single_deterministic_pass_dataset(*args, **kwargs)
