"""`export`: a decorated function as a SavedModel."""

from __future__ import annotations

import os
from collections.abc import Callable
from inspect import Parameter

from tfspecs._tensorflow import captured_objects, require_tensorflow, tf, unconverted
from tfspecs._types import Nest, Operand
from tfspecs.checks import SpecError
from tfspecs.checks._checker import checker_for
from tfspecs.checks._float64 import with_python_floats
from tfspecs.formats._directories import replacing_directory
from tfspecs.formats._file_formats import specs_to_json
from tfspecs.formats._files import EXPORT_SPECS_FILE
from tfspecs.formats._manifest import Manifest, PythonParameter, SavedTrace, write_manifest
from tfspecs.tracing._checked_function import CheckedFunction, TraceKey
from tfspecs.tracing._function import checked_function_of
from tfspecs.tracing._plain_calls import is_storable, nest_call, serving_signatures
from tfspecs.tracing._python_arguments import text_of
from tfspecs.tracing._python_calls import refuse_python_calls
from tfspecs.tracing._replaceable import require_replaceable
from tfspecs.tracing._results import Trace
from tfspecs.tracing._saved_models import local_path
from tfspecs.tracing._traced_function import as_input, signature_spec
from tfspecs.tracing._variants import variants


@unconverted
def export(function: Callable[..., Nest], path: str | os.PathLike[str]) -> None:
    """Writes a decorated function as a SavedModel, with the variables and tables that it uses.

    `load_function` opens it. So does `tf.saved_model.load`, without tfspecs, and it has a serving
    signature. `load` and `tfspecs show` give the specs of its arguments.

    A Python argument keeps its default, both values of a bool, any value of a float, and each
    value that the function has been called with.

    It also keeps each value of an enum or a `Literal`. An annotation that is text is not evaluated,
    so there an enum needs a default. A float keeps every value only if one trace can serve all. Any
    other value is an error that lists those that were kept.

    `serving_default` has the Python arguments' defaults, and a batch of each other argument that is
    not shared. Each other combination has a signature that is named after it. In a signature, a
    character that TensorFlow forbids in a name becomes `_`.

    `tf.saved_model.save` also takes a decorated function, or a module that has one, with
    `signatures=module.act.get_concrete_function()`. It saves only the defaults, and no specs.

    An earlier export is replaced in one step, after the new one is complete. Where the file system
    cannot swap two directories, as on Windows, it takes two renames, and a process that is killed
    between them leaves the earlier export beside `path`, as `.*.old`.

    - A namedtuple comes back as a look-alike. A result of any other class of yours needs that class
      to be defined where it is loaded.
    - At most 32 combinations of Python arguments are exported without having been called. With more
      than five arguments that have specs, call the function first with those unbatched that will
      be.

    Args:
        function: a function or a bound method that is decorated with `tfspecs.function`.
        path: a local directory. An earlier export there is replaced whole or not at all.

    Raises:
        FileExistsError: `path` holds something that `export` did not write.
        ValueError: the function calls `tf.py_function` or `tf.numpy_function`, or a spec file
            cannot hold some part of the specs.

    >>> gain = tf.Variable(2.0)
    >>> @tfspecs.function({"x": tf.TensorSpec([2])})
    ... def act(observation):
    ...     return gain * observation["x"]
    >>> export(act, "policy")
    >>> tf.saved_model.load("policy")({"x": tf.ones([1, 2])}).numpy()
    array([[2., 2.]], dtype=float32)
    """
    require_tensorflow("tfspecs.export")
    checked, directory = checked_function_of(function), local_path(path)
    if tf.config.functions_run_eagerly():
        tf.config.run_functions_eagerly(False)
        try:
            return export(function, path)
        finally:
            tf.config.run_functions_eagerly(True)
    require_replaceable(directory)
    try:
        specs = specs_to_json(checked.inputs.checker.nest)
        traces = variants(checked)
        manifest = _manifest(checked, traces)
    except (ValueError, NotImplementedError) as error:
        raise ValueError(f"cannot export {checked.name}(): {error}") from error
    for trace in traces.values():
        refuse_python_calls(trace.concrete(), f"cannot export {checked.name}()")
    root = tf.Module()
    root.traces = [trace.concrete() for trace in traces.values()]
    root.captured = captured_objects(root.traces)
    root.defaults = _default_values(checked)
    root.__call__ = nest_call(checked, traces)
    with replacing_directory(directory) as draft:
        tf.saved_model.save(root, str(draft), serving_signatures(checked, traces))
        (draft / EXPORT_SPECS_FILE).write_text(specs, encoding="utf-8")
        write_manifest(manifest, draft)
        require_replaceable(directory)


def _manifest(checked: CheckedFunction, traces: dict[TraceKey, Trace]) -> Manifest:
    parameters = checked.parameters
    return Manifest(
        checked.name,
        bool(checked.options.jit_compile),
        parameters.names,
        [
            PythonParameter(name, parameter.kind is Parameter.KEYWORD_ONLY, _default(parameter))
            for name, parameter in parameters.others.items()
        ],
        any(p.kind is Parameter.VAR_KEYWORD for p in parameters.signature.parameters.values()),
        [
            SavedTrace(list(unbatched), python.texts(), str(trace.outputs), trace.outer_ranks())
            for (unbatched, python), trace in traces.items()
        ],
        list(checked.options.shared),
        checked.options.outer_rank,
    )


def _default(parameter: Parameter) -> dict[str, object]:
    default = parameter.default
    if default is Parameter.empty:
        return {}
    default = float(default) if isinstance(default, float) else default
    return {"value": default} if is_storable(default) else {"text": text_of(default)}


def _default_values(checked: CheckedFunction) -> dict[str, Callable[[], list[Operand]]]:
    """For each argument with a spec and a default that fits it, a function for those leaves."""
    functions = {}
    specs = checked.inputs.as_arguments(checked.inputs.checker.nest)
    for name, spec in reversed(list(zip(checked.parameters.names, specs))):
        parameter, checker = checked.parameters.signature.parameters.get(name), checker_for(spec)
        if parameter is None or parameter.default is Parameter.empty:
            break
        default = with_python_floats(parameter.default)
        try:
            leaves, outer, _ = checker.validate(default, None, allow_extra=True)
        except SpecError:
            break
        wanted = [signature_spec(leaf, outer or ()) for leaf in checker.specs]
        tensors = list(map(as_input, leaves, wanted))
        functions[name] = tf.function(tensors.copy, autograph=False).get_concrete_function()
    return functions
