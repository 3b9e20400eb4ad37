"""`load_function`: an export, or a policy that TF-Agents saved, as a checked function."""

from __future__ import annotations

import os
import pathlib

from tfspecs._tensorflow import require_tensorflow, unconverted
from tfspecs.formats._manifest import MANIFEST_FILE
from tfspecs.tracing._checked_function import CheckedFunction
from tfspecs.tracing._exported_function import open_export
from tfspecs.tracing._function import Function
from tfspecs.tracing._saved_models import MODEL_FILE, local_path, open_saved_model
from tfspecs.tracing._saved_policy import SavedPolicy, is_saved_policy


class _Loaded(Function):
    def __init__(self, checked: CheckedFunction) -> None:
        self._checked = checked
        self.__name__, self.__signature__ = checked.name, checked.parameters.signature


@unconverted
def load_function(path: str | os.PathLike[str]) -> Function:
    """Opens what `export` wrote, as a function that prunes, checks and batches as the original.

    It also opens what TF-Agents' `PolicySaver` wrote, and needs no TF-Agents for that. The result
    is then called as `policy(time_step, policy_state)`, and has `get_initial_state(batch_size)`,
    `time_step_spec`, `policy_state_spec` and `action_spec`. A time step may be a dict.

    A SavedModel is a program: load only one that you trust.

    These rules hold for a policy of TF-Agents:

    - A time step may also be any object with its four fields. With `[B, T]` input, a state does not
      pass from step to step.
    - The result also has `action`, `get_train_step` and any registered function, but no
      `distribution`. `action` takes no `seed`.
    - One that was saved with `batch_size` takes only that many rows. One that was saved with
      `input_fn_and_spec` takes that function's argument.

    Args:
        path: a local directory.

    Raises:
        FileNotFoundError: `path` has no SavedModel.
        ValueError: it is damaged, or is a SavedModel of another kind.

    >>> double = tfspecs.function({"x": tf.TensorSpec([])})(lambda nest: 2 * nest["x"])
    >>> tfspecs.export(double, "double")
    >>> float(load_function("double")({"x": 3.0, "debug": "ignored"}))
    6.0
    """
    require_tensorflow("tfspecs.load_function")
    directory = local_path(path)
    while True:  # If an export replaces the directory meanwhile, its files may not belong together.
        before = _identity(directory)
        try:
            function = _open(directory)
        except (OSError, ValueError):
            if _identity(directory) == before:
                raise
        else:
            if _identity(directory) == before:
                return function


def _identity(directory: pathlib.Path) -> tuple[int, int]:
    if not (directory / MODEL_FILE).is_file():
        cause = f"it has no {MODEL_FILE}" if directory.is_dir() else "there is no such directory"
        raise FileNotFoundError(f"{directory}: not an export or a saved policy: {cause}")
    status = (directory / MODEL_FILE).stat()
    return status.st_ino, status.st_mtime_ns


def _open(directory: pathlib.Path) -> Function:
    if (directory / MANIFEST_FILE).exists():
        return _Loaded(open_export(directory))
    saved = open_saved_model(directory)
    if not is_saved_policy(saved):
        raise ValueError(
            f"{directory}: this SavedModel has no {MANIFEST_FILE} and is not a saved policy. Write"
            " it with tfspecs.export, or open it with tf.saved_model.load."
        )
    return SavedPolicy(saved, directory)
