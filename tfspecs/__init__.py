"""Fast, checked nests of tensors and specs, for TensorFlow and TF-Agents.

The names are imported at first use, so that `tfspecs --help` need not load NumPy.
"""

from typing import TYPE_CHECKING

from tfspecs._imports import lazy_names as _lazy_names

__version__ = "0.1.0"

__all__ = [
    "ArraySpec",
    "BoundedArraySpec",
    "BoundedTensorSpec",
    "Composite",
    "Fault",
    "LazyStack",
    "Report",
    "SpecError",
    "Structure",
    "add_outer_dims",
    "batch",
    "check",
    "concat",
    "conform",
    "contains",
    "exclude",
    "explain",
    "export",
    "from_flat_dict",
    "from_one_hot",
    "function",
    "gather",
    "get_in",
    "is_batched_nested_tensors",
    "items",
    "keys",
    "load",
    "load_function",
    "merge",
    "merge_outer",
    "nbytes",
    "nest",
    "outer_rank",
    "outer_shape",
    "pad",
    "project",
    "prune_extra_keys",
    "ravel",
    "records",
    "register_node",
    "register_space",
    "remove_empty_entries",
    "remove_outer_dims",
    "rename",
    "replay",
    "sample",
    "save",
    "scatter",
    "select",
    "set_in",
    "spec_of",
    "split",
    "split_outer",
    "stack",
    "structure",
    "tile",
    "to_array_spec",
    "to_dm_env_spec",
    "to_flat_dict",
    "to_gym_space",
    "to_gymnasium_space",
    "to_one_hot",
    "to_tensor_spec",
    "to_torchrl_spec",
    "unbatch",
    "unravel",
    "unstack",
    "values",
    "where",
    "with_dtype",
    "zeros",
]


def load_ipython_extension(shell: object) -> None:
    """IPython calls this for `%load_ext tfspecs`, which does `tfspecs.agents.install()`."""
    from tfspecs.agents._ipython import load

    load(shell.user_ns)  # type: ignore[attr-defined]


if TYPE_CHECKING:
    from tfspecs import keras as keras  # Not in `__all__`, where it would hide Keras itself.
    from tfspecs import nest, records, replay
    from tfspecs.checks import (
        Fault,
        Report,
        SpecError,
        check,
        conform,
        contains,
        explain,
        is_batched_nested_tensors,
        project,
    )
    from tfspecs.convert import (
        register_space,
        to_array_spec,
        to_dm_env_spec,
        to_gym_space,
        to_gymnasium_space,
        to_tensor_spec,
        to_torchrl_spec,
    )
    from tfspecs.formats import load, save
    from tfspecs.nest import (
        Composite,
        Structure,
        exclude,
        from_flat_dict,
        get_in,
        items,
        keys,
        merge,
        prune_extra_keys,
        register_node,
        remove_empty_entries,
        rename,
        select,
        set_in,
        structure,
        to_flat_dict,
        values,
    )
    from tfspecs.ops import (
        batch,
        concat,
        from_one_hot,
        gather,
        merge_outer,
        outer_rank,
        outer_shape,
        pad,
        ravel,
        scatter,
        split,
        split_outer,
        stack,
        tile,
        to_one_hot,
        unbatch,
        unravel,
        unstack,
        where,
    )
    from tfspecs.specs import (
        ArraySpec,
        BoundedArraySpec,
        BoundedTensorSpec,
        LazyStack,
        add_outer_dims,
        nbytes,
        remove_outer_dims,
        sample,
        spec_of,
        with_dtype,
        zeros,
    )
    from tfspecs.tracing import export, function, load_function
else:
    # `specs` comes first, so that `Structure.parse` knows the letter of `LazyStack`.
    __getattr__, __dir__ = _lazy_names(
        globals(),
        [
            "specs",
            "nest",
            "checks",
            "ops",
            "tracing",
            "formats",
            "convert",
            "replay",
            "records",
            "keras",
        ],
    )
