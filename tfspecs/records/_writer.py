"""`Writer`."""

from __future__ import annotations

import os
import pathlib
import threading
import weakref
from typing import Any

from tfspecs._storage.files import replacing
from tfspecs._tensorflow import executing_eagerly, unconverted
from tfspecs._types import Nest
from tfspecs.checks import SpecError
from tfspecs.formats._interface import (
    SPEC_SUFFIX,
    RecordsNote,
    framed,
    record_spec_text,
    spec_file_of,
)
from tfspecs.nest._interface import flatten_with_structure
from tfspecs.records._encoder import example_encoder
from tfspecs.records._episodes import with_stacked_steps
from tfspecs.records._features import Schema, features_of
from tfspecs.records._items import (
    has_lists,
    is_in_graph,
    when_graph_runs,
    with_lists,
    without_batch_of_one,
)
from tfspecs.records._output import Output
from tfspecs.replay._interface import StepValidator


@unconverted
class Writer:
    """Writes nests to a TFRecord file, one `tf.train.Example` each, and the spec to `PATH.spec`.

    It takes and casts what `Store.add` does. An item that is refused leaves the file as it was.
    Several threads may share a writer. Array specs need no TensorFlow.

    Args:
        path: a local file, which is replaced. Missing folders are made.
        specs: the specs or spaces of one item. A dim may be None, and a leaf may be ragged.
        compression: "GZIP", or "" for none. None chooses GZIP for a name that ends in `.gz`.
        drop_extra_keys: ignore an item's keys that `specs` lacks.

    >>> with Writer("steps.tfrecord", {"reward": tfspecs.ArraySpec([], np.float64)}) as writer:
    ...     writer.write({"reward": 0.1})
    >>> [float(item["reward"]) for item in tfspecs.records.dataset("steps.tfrecord")]
    [0.1]
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        specs: Nest,
        *,
        compression: str | None = None,
        drop_extra_keys: bool = False,
    ) -> None:
        if "://" in os.fspath(path):
            raise ValueError(f"{path}: a writer takes only a local file: copy it there afterwards")
        self._path = file = pathlib.Path(path).absolute()
        if file.suffix == SPEC_SUFFIX:
            raise ValueError(f"{path}: {SPEC_SUFFIX} is for the spec's file: use another extension")
        if compression is None:
            compression = "GZIP" if file.suffix.lower() == ".gz" else ""
        if not isinstance(compression, str) or compression.upper() not in ("", "GZIP"):
            raise ValueError(f'compression is "GZIP", or "" for none, not {compression!r:.40}')
        schema = Schema.of(specs)
        self._validator = StepValidator(schema.arrays, drop_extra_keys, schema.leaves)
        self._list_specs = schema.arrays if has_lists(schema.arrays) else None
        paths = self._validator.structure.paths
        self._ranks = {path: len(leaf.shape) for path, leaf in zip(paths, schema.leaves)}
        self._encode = example_encoder(features_of(schema.leaves))
        self._lock = threading.RLock()  # A signal's handler may close the writer during a write.
        spec_file, stored = spec_file_of(file), _storable(schema)
        # The old records go only once their new spec has been written, and just before it counts.
        with replacing(spec_file) as stream:
            stream.write(record_spec_text(stored, RecordsNote(None)).encode())
            self._output = Output(file, bool(compression))
        self._finish = weakref.finalize(self, _finish, self._output, spec_file, stored, self._lock)

    def write(self, item: Nest) -> None:
        """Adds one record. A `tf.data.Dataset` in the item counts as its elements, stacked.

        A tuple may stand for a list, as in the items of `dataset`.

        Raises:
            SpecError: the item does not match the spec. Nothing of it is written.

        >>> with Writer("words.tfrecord", tfspecs.ArraySpec([None], np.int32)) as writer:
        ...     writer.write([1, 2, 3])
        """
        record = framed(self._encode(self._leaves(item)))
        with self._lock:
            self._require_open()
            self._output.add(record)

    def __call__(self, item: Nest) -> Any:
        """`write` as a driver's observer. It also takes a batch of one, and a graph's tensors.

        >>> with Writer("steps.tfrecord", tf.TensorSpec([], tf.int32)) as writer:
        ...     writer(tf.constant([7]))
        >>> [int(item) for item in tfspecs.records.dataset("steps.tfrecord")]
        [7]
        """
        if not executing_eagerly():
            return when_graph_runs(self, item)
        self.write(without_batch_of_one(item, self._ranks))
        return None

    def flush(self) -> None:
        """Hands the records so far to the system. They stay readable if the process is killed.

        >>> with Writer("steps.tfrecord", tfspecs.ArraySpec([], np.int32)) as writer:
        ...     writer.write(7)
        ...     writer.flush()
        ...     [int(item) for item in tfspecs.records.dataset("steps.tfrecord")]
        [7]
        """
        with self._lock:
            self._require_open()
            self._output.flush()

    def close(self) -> None:
        """Writes the rest to disk, and the number of records to the spec's file.

        The end of a `with` block calls it, and so does a normal exit. A second call does nothing.

        >>> Writer("empty.tfrecord", tfspecs.ArraySpec([], np.int32)).close()
        """
        self._finish()

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_open(self) -> None:
        if not self._finish.alive:
            raise ValueError(f"{self._path}: the writer is closed")

    def _leaves(self, item: Nest) -> list[Any]:
        try:
            return self._checked(item)
        except SpecError:
            stacked = with_stacked_steps(item)
            if stacked is None:
                raise
        except TypeError:
            if is_in_graph(item):
                raise TypeError("write cannot run inside a graph: call writer(item)") from None
            raise
        return self._checked(stacked)

    def _checked(self, item: Nest) -> list[Any]:
        if self._list_specs is not None:
            item = with_lists(item, self._list_specs)
        return self._validator.leaves_of_step(item)


def _finish(output: Output, spec_file: pathlib.Path, specs: Nest, lock: threading.RLock) -> None:
    with lock:
        if output.close():
            with replacing(spec_file) as stream:
                stream.write(record_spec_text(specs, RecordsNote(output.flushed)).encode())


def _storable(schema: Schema) -> Nest:
    """The specs, or dicts with the same paths if a spec file cannot hold a container or a key."""
    try:
        record_spec_text(schema.specs, RecordsNote(None))
    except ValueError:
        root: dict[object, Nest] = {}
        for leaf, spec in zip(schema.leaves, flatten_with_structure(schema.specs)[1]):
            node, keys = root, (None, *leaf.path)
            for key in keys[:-1]:
                node = node.setdefault(key, {})
            node[keys[-1]] = spec
        return root[None]
    return schema.specs
