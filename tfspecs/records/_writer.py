"""`Writer`."""

from __future__ import annotations

import contextlib
import functools
import os
import pathlib
import weakref
from typing import IO, Any, Literal

from tfspecs._storage.files import make_directory, replacing
from tfspecs._tensorflow import executing_eagerly, unconverted
from tfspecs._types import Nest
from tfspecs.checks import SpecError
from tfspecs.formats._record_specs import SPEC_SUFFIX, RecordsNote, record_spec_text, spec_file_of
from tfspecs.formats._tfrecord import framed
from tfspecs.nest._structure import flatten_with_structure
from tfspecs.records._appending import open_to_add
from tfspecs.records._encoder import example_encoder
from tfspecs.records._episodes import with_stacked_steps
from tfspecs.records._features import Schema, features_of
from tfspecs.records._file_end import FileEnd
from tfspecs.records._items import (
    has_lists,
    is_in_graph,
    when_graph_runs,
    with_lists,
    without_batch_of_one,
)
from tfspecs.records._opening import emptied, open_locked
from tfspecs.records._output import Output, finish_closing
from tfspecs.replay._step_validator import StepValidator


@unconverted
class Writer:
    """Writes nests to a TFRecord file, one `tf.train.Example` each, and the spec to `PATH.spec`.

    It takes and casts what `Store.add` does. An item that is refused leaves the file as it was.
    A record is in the file within a second. Several threads may share a writer, and a signal
    handler may call it. Array specs need no TensorFlow.

    - Bounds are not checked. Bools, integers, floats, bfloat16, complex numbers and strings come
      back bit for bit, and a `str` as its UTF-8 bytes.
    - "a" also works after a kill. It refuses damage that records follow.
    - In a worker of a `multiprocessing.Pool`, a record is in the file at once. Each process needs
      its own writer, and a file takes one at a time.
    - A full disk is an `OSError`. The file stays whole, and the call can be repeated.
    - `writer(item)` writes too. Like `TFRecordObserver`, it also takes a batch of one and runs in a
      `tf.function`.

    Args:
        path: a local file. Missing folders are made.
        specs: the specs or spaces of one item. A dim may be None, and a leaf may be ragged.
        mode: "x" refuses an existing file, "w" replaces it, and "a" goes on after its last whole
            record. With "a", the file must have the same spec, and keeps its compression.
        compression: "GZIP", or "" for none. None chooses GZIP for a name that ends in `.gz`.
        drop_extra_keys: ignore an item's keys that `specs` lacks.

    Raises:
        FileExistsError: the file exists, and `mode` is "x".
        BlockingIOError: another writer has it open.

    >>> with Writer("steps.tfrecord", {"reward": tfspecs.ArraySpec([], np.float64)}) as writer:
    ...     writer.write({"reward": 0.1})
    >>> [float(item["reward"]) for item in tfspecs.records.dataset("steps.tfrecord")]
    [0.1]
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        specs: Nest,
        mode: Literal["x", "w", "a"] = "x",
        *,
        compression: str | None = None,
        drop_extra_keys: bool = False,
    ) -> None:
        if "://" in os.fspath(path):
            raise ValueError(f"{path}: a writer takes only a local file: copy it there afterwards")
        file = pathlib.Path(path).absolute()
        if file.suffix == SPEC_SUFFIX:
            raise ValueError(f"{path}: {SPEC_SUFFIX} is for the spec's file: use another extension")
        if mode not in ("x", "w", "a"):
            raise ValueError(f'mode is "x", "w" or "a", not {mode!r:.40}')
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
        framed(b"")  # It imports a library, which a signal handler that writes must not interrupt.
        self._output = _open(file, schema, mode, bool(compression))
        self._finish = weakref.finalize(self, self._output.close)

    def write(self, item: Nest) -> None:
        """Adds one record. A `tf.data.Dataset` in the item counts as its elements, stacked.

        A tuple may stand for a list, as in the items of `dataset`.

        Raises:
            SpecError: the item does not match the spec. Nothing of it is written.

        >>> with Writer("words.tfrecord", tfspecs.ArraySpec([None], np.int32)) as writer:
        ...     writer.write([1, 2, 3])
        """
        self._output.add(framed(self._encode(self._leaves(item))))

    def __call__(self, item: Nest) -> Any:
        """`write` as a driver's observer. It also takes a batch of one, and a graph's tensors.

        >>> with Writer("seen.tfrecord", tf.TensorSpec([], tf.int32)) as writer:
        ...     writer(tf.constant([7]))
        >>> [int(item) for item in tfspecs.records.dataset("seen.tfrecord")]
        [7]
        """
        if not executing_eagerly():
            return when_graph_runs(self, item)
        self.write(without_batch_of_one(item, self._ranks))
        return None

    def flush(self) -> None:
        """Hands the records so far to the system at once, for readers or before a kill.

        >>> with Writer("early.tfrecord", tfspecs.ArraySpec([], np.int32)) as writer:
        ...     writer.write(7)
        ...     writer.flush()
        ...     os.path.getsize("early.tfrecord") > 0
        True
        """
        self._output.flush()

    def close(self) -> None:
        """Writes the rest to disk, and the number of records to the spec's file.

        The end of a `with` block calls it, and so does a normal exit. After an OSError, as on
        a full disk, it can be called again.

        >>> Writer("empty.tfrecord", tfspecs.ArraySpec([], np.int32)).close()
        """
        self._output.close()
        self._finish.detach()

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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


def _open(name: pathlib.Path, schema: Schema, mode: str, compresses: bool) -> Output:
    path, spec_file = pathlib.Path(os.path.realpath(name)), spec_file_of(name)
    note_text = functools.partial(record_spec_text, _storable(schema))
    unclosed = note_text(RecordsNote(None)).encode()

    def write_count(count: int) -> None:
        with replacing(spec_file) as stream:
            stream.write(note_text(RecordsNote(count)).encode())

    if path.is_dir():
        raise IsADirectoryError(f"{name} is a directory: give the name of a file")
    make_directory(path.parent)
    finish_closing(path)
    is_new = not path.exists()
    with contextlib.ExitStack() as on_error:
        file = on_error.enter_context(open_locked(path, mode == "x"))
        has_bytes = file.seek(0, os.SEEK_END) > 0
        if is_new and not has_bytes:
            on_error.callback(_remove, file, path)
        if mode == "a" and has_bytes:
            file, end = open_to_add(file, name, schema)
            on_error.enter_context(file)
            with replacing(spec_file) as stream:
                stream.write(unclosed)
        else:
            # The old records go only once the new spec has been written, and just before it counts.
            with replacing(spec_file) as stream:
                stream.write(unclosed)
                stream.flush()
                file = on_error.enter_context(emptied(file, path))
            end = FileEnd.of_empty_file(compresses)
        output = Output(file, path, end, write_count)
        output.flush()
        on_error.pop_all()
    return output


def _remove(file: IO[bytes], path: pathlib.Path) -> None:
    file.close()
    path.unlink(missing_ok=True)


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
