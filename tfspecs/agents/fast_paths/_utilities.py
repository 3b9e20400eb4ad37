"""TF-Agents' `nest_utils`, `composite` and `tensor_spec` use the functions of ours."""

from __future__ import annotations

import functools
from types import ModuleType

from tfspecs.agents import composite, nest_utils, tensor_spec
from tfspecs.agents._options import options
from tfspecs.agents._patching import Patch

_patch = Patch(__name__)


def _ours(module: ModuleType, name: str, original: object) -> object:
    # Ours draw other numbers where the original's are outside the bounds or miss some values.
    return original if options.exact and name.startswith("sample_") else getattr(module, name)


for _theirs, _module in {
    "tf_agents.utils.nest_utils": nest_utils,
    "tf_agents.utils.composite": composite,
    "tf_agents.specs.tensor_spec": tensor_spec,
}.items():
    for _name in _module.__all__:
        _patch.replace(f"{_theirs}:{_name}")(functools.partial(_ours, _module, _name))
