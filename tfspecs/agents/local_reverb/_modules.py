"""The modules that `import reverb` gives. Each name is imported when it is first used."""

from __future__ import annotations

import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType

from tfspecs.agents.local_reverb._errors import left_out

_CHECKPOINTERS = "CheckpointerBase DefaultCheckpointer TempDirCheckpointer"

#: For each of Reverb's modules, its names by the file here that has them. Parents come first.
_NAMES: dict[str, dict[str, str]] = {
    "reverb": {
        "_client": "Client",
        "_datasets": "TimestepDataset TrajectoryDataset",
        "_errors": "DeadlineExceededError ReverbError",
        "_history": "TrajectoryColumn",
        "_info": "ReplaySample SampleInfo",
        "_server": "Server",
        "_table": "Table",
        "_tf_client": "TFClient",
        "_trajectory_writer": "TrajectoryWriter",
        "_writer": "Writer",
    },
    "reverb.client": {"_client": "Client", "_writer": "Writer"},
    "reverb.errors": {"_errors": "DeadlineExceededError ReverbError"},
    "reverb.item_selectors": {"_selectors": "Fifo Lifo MaxHeap MinHeap Prioritized Uniform"},
    "reverb.pattern_dataset": {},
    "reverb.platform": {},
    "reverb.platform.checkpointers_lib": {"_checkpointers": _CHECKPOINTERS},
    "reverb.platform.default": {},
    "reverb.platform.default.checkpointers": {
        "_checkpointers": f"{_CHECKPOINTERS} default_checkpointer"
    },
    "reverb.pybind": {},
    "reverb.rate_limiters": {
        "_rate_limiters": "MinSize Queue RateLimiter SampleToInsertRatio Stack"
    },
    "reverb.replay_sample": {"_info": "ReplaySample SampleInfo"},
    "reverb.reverb_types": {
        "_info": "SpecNest TableInfo",
        "_selectors": "Fifo Heap Lifo Prioritized SelectorType Uniform",
    },
    "reverb.server": {"_server": "Server", "_table": "Table TableExtensionBase"},
    "reverb.structured_writer": {},
    "reverb.tf_client": {"_tf_client": "TFClient"},
    "reverb.timestep_dataset": {"_datasets": "TimestepDataset"},
    "reverb.trajectory_dataset": {"_datasets": "TrajectoryDataset"},
    "reverb.trajectory_writer": {
        "_history": "TrajectoryColumn",
        "_trajectory_writer": "TrajectoryWriter",
    },
}
_ALIASES = {
    "checkpointers": "reverb.platform.default.checkpointers",
    "selectors": "reverb.item_selectors",
    "structured": "reverb.structured_writer",
}


def _module(name: str) -> ModuleType:
    module = ModuleType(name, "A part of the local Reverb of tfspecs.")
    files = {each: file for file, names in _NAMES[name].items() for each in names.split()}

    def get(attribute: str) -> object:
        if attribute.startswith("__"):
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        if attribute not in files:
            raise left_out(f"{name}.{attribute}")
        source = importlib.import_module(f"{__package__}.{files[attribute]}")
        vars(module)[attribute] = getattr(source, attribute)
        return vars(module)[attribute]

    vars(module).update(
        __getattr__=get,
        __dir__=lambda: sorted({*vars(module), *files}),
        __all__=sorted(files),
        __path__=[],
        __spec__=ModuleSpec(name, None, is_package=True),
    )
    return module


def _modules() -> dict[str, ModuleType]:
    modules = {name: _module(name) for name in _NAMES}
    for name, module in modules.items():
        parent, _, child = name.rpartition(".")
        if parent:
            _add(modules[parent], child, module)
    for alias, name in _ALIASES.items():
        _add(modules["reverb"], alias, modules[name])
    return modules


def _add(parent: ModuleType, name: str, child: ModuleType) -> None:
    setattr(parent, name, child)
    parent.__all__.append(name)


MODULES = _modules()
