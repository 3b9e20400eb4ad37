"""The client for TensorFlow code, eager or traced."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import tree

from tfspecs._tensorflow import callbacks, tf, unconverted
from tfspecs._types import Array, Nest, Tensor
from tfspecs.agents.local_reverb._addresses import port_of, service_at
from tfspecs.agents.local_reverb._client import Client
from tfspecs.agents.local_reverb._errors import NoTableError
from tfspecs.agents.local_reverb._info import ReplaySample, SampleInfo
from tfspecs.agents.local_reverb._items import Samples
from tfspecs.agents.local_reverb._signatures import Signature


def text(value: object) -> str:
    """The string in a value that TensorFlow has passed to Python."""
    return cast(bytes, np.asarray(value, object).item()).decode()


def _run(
    function: Callable[..., list[Array]], inputs: Sequence[Nest], dtypes: list[object], name: str
) -> Nest:
    """Calls `function` on the values of `inputs`: now, or whenever the graph runs."""
    tensors = [tf.convert_to_tensor(value) for value in inputs]
    if not tf.executing_eagerly():
        callbacks.end_at_exit()
        return tf.numpy_function(
            lambda *values: callbacks.run(function, *values) or None, tensors, dtypes, name=name
        )
    try:
        results = function(*(tensor.numpy() for tensor in tensors))
    except ValueError as error:
        raise tf.errors.InvalidArgumentError(None, None, str(error)) from None
    except NoTableError as error:
        raise tf.errors.NotFoundError(None, None, str(error)) from None
    return [tf.convert_to_tensor(result, dtype) for result, dtype in zip(results, dtypes)] or None


@unconverted
class TFClient:
    """Samples, inserts and sets priorities with tensors, also inside `tf.function`."""

    def __init__(
        self, server_address: str, shared_name: str | None = None, name: str = "reverb"
    ) -> None:
        port_of(server_address)
        self._address, self._name = server_address, name

    @property
    def server_address(self) -> str:
        return self._address

    def sample(self, table: str, data_dtypes: Nest, name: str | None = None) -> ReplaySample:
        """The first time step of one item, in the structure of `data_dtypes`."""
        specs = tree.map_structure(lambda dtype: tf.TensorSpec(None, dtype), data_dtypes)
        signature, address = Signature(specs, "data_dtypes"), self._address

        def sample(table: Array) -> list[Array]:
            live = service_at(address).table(text(table)).live
            samples = live.sample(1, check=lambda layout: signature.check(layout.step_leaves()))
            info, columns, _ = cast(Samples, samples)
            return [field[0, ...] for field in info] + [column[0, 0, ...] for column in columns]

        info_dtypes = SampleInfo.tf_dtypes()
        dtypes = [*info_dtypes, *(spec.dtype for spec in tree.flatten(specs))]
        results = _run(sample, [table], dtypes, name or f"{self._name}_sample")
        info = SampleInfo._make(tf.ensure_shape(x, []) for x in results[: len(info_dtypes)])
        return ReplaySample(info, tree.unflatten_as(data_dtypes, results[len(info) :]))

    def insert(
        self, data: Sequence[Tensor], tables: Tensor, priorities: Tensor, name: str | None = None
    ) -> object:
        """Makes an item of one step in each of `tables`, and waits until all are in."""
        for label, value, dtype in (
            ("tables", tables, tf.string),
            ("priorities", priorities, tf.float64),
        ):
            if value.dtype != dtype or value.shape.rank != 1:
                raise ValueError(f"{label} must be a vector of {dtype.name}, got {value!r}")
        if not tables.shape.is_compatible_with(priorities.shape):
            _require_same_length("tables", tables.shape, priorities.shape)
        client = Client(self._address)

        def insert(tables: Array, priorities: Array, *step: Array) -> list[Array]:
            _require_same_length("tables", tables.shape, priorities.shape)
            with client.writer(1) as writer:
                writer.append(step)
                for table, priority in zip(tables, priorities):
                    writer.create_item(text(table), 1, priority)
            return []

        return _run(insert, [tables, priorities, *data], [], name or f"{self._name}_insert")

    def update_priorities(
        self, table: str, keys: Tensor, priorities: Tensor, name: str | None = None
    ) -> object:
        """Sets the float64 priorities of the items with these uint64 keys."""
        address = self._address

        def update(table: Array, keys: Array, priorities: Array) -> list[Array]:
            _require_same_length("keys", keys.shape, priorities.shape)
            live = service_at(address).table(text(table)).live
            live.mutate(zip(keys.tolist(), priorities.tolist()), ())
            return []

        # TensorFlow 2.22 ends the process when it is asked to convert such a number.
        for key in tree.flatten(keys):
            if isinstance(key, (int, np.integer)) and not 0 <= int(key) < 2**64:
                raise ValueError(f"keys must be uint64, which cannot hold {key}")
        inputs = [
            table,
            _typed("keys", keys, tf.uint64),
            _typed("priorities", priorities, tf.float64),
        ]
        return _run(update, inputs, [], name or f"{self._name}_update_priorities")


def _require_same_length(label: str, shape: Sequence[int], priorities: Sequence[int]) -> None:
    if len(shape) != 1 or shape != priorities:
        raise ValueError(
            f"{label} and priorities must be vectors of one length, "
            f"but have the shapes {shape} and {priorities}"
        )


def _typed(label: str, value: object, dtype: object) -> Tensor:
    tensor: Tensor = tf.convert_to_tensor(value, dtype_hint=dtype)
    if tensor.dtype != dtype:
        message = f"{label} must have the dtype {dtype!r}, got {tensor.dtype!r}"
        if tf.executing_eagerly():
            raise tf.errors.InvalidArgumentError(None, None, message)
        raise TypeError(message)
    return tensor
