"""Old calls that the table cannot express, such as those with a value that is now refused."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Set
from typing import Any

import numpy as np

from tfspecs._tensorflow import unconverted
from tfspecs.agents._packages._versions import has
from tfspecs.agents._patching import Patch
from tfspecs.agents.repairs.old_names._lookup import used

_floats = Patch(
    __name__,
    "random_floats",
    "Python 3.12 refuses a whole float as a bound, as in random.randint(0, width / 2)",
    when=lambda: sys.version_info >= (3, 12),
)


@_floats.replace("random:_index")
def _taking_whole_floats(original: Callable[[Any], int]) -> Callable[[Any], int]:
    @unconverted
    def index(value: Any) -> int:
        try:
            return original(value)
        except TypeError:
            if not isinstance(value, numbers.Real) or value % 1 != 0:
                raise
        used["random.randrange(float)"] = "int"
        return int(float(value))

    return index


_sets = Patch(
    __name__,
    "random_sets",
    "Python 3.11 refuses a set in random.sample",
    when=lambda: sys.version_info >= (3, 11),
)


@_sets.replace("random:Random.sample")
def _taking_sets(original: Callable[..., object]) -> Callable[..., object]:
    @unconverted
    def sample(self: object, population: object, *args: object, **kwargs: object) -> object:
        if isinstance(population, Set) and not hasattr(population, "__getitem__"):
            used["random.sample(set)"] = "tuple"
            population = tuple(population)
        return original(self, population, *args, **kwargs)

    return sample


@_sets.replace("random:sample")
def _bound_again(original: Any) -> object:
    return original.__self__.sample if hasattr(original, "__self__") else original


_yaml = Patch(
    __name__,
    "yaml_loader",
    "PyYAML 6 refuses yaml.load without a Loader",
    when=lambda: has("pyyaml>=6"),
)


@_yaml.replace("yaml:load", "yaml:load_all", with_owner=True)
def _with_default_loader(original: Callable[..., object], yaml: Any) -> Callable[..., object]:
    def load(stream: object, Loader: object = None) -> object:
        if Loader is None:
            used[f"yaml.{original.__name__}()"] = "Loader=yaml.FullLoader"
        return original(stream, Loader or yaml.FullLoader)

    return load


_styles = Patch(
    __name__,
    "seaborn_styles",
    "Matplotlib 3.6 has renamed its styles from seaborn to seaborn-v0_8",
    when=lambda: has("matplotlib>=3.6"),
)


@_styles.replace("matplotlib.style:library")
def _with_old_styles(library: dict[str, object]) -> dict[str, object]:
    for name, style in list(library.items()):
        library.setdefault(name.replace("seaborn-v0_8", "seaborn"), style)
    return library


_bytes = Patch(
    __name__,
    "binary_fromstring",
    "NumPy 2.3 refuses bytes in fromstring, with which environments read a figure's pixels",
    when=lambda: has("numpy>=2.3"),
)


@_bytes.replace("numpy:fromstring")
def _reading_bytes(original: Callable[..., object]) -> Callable[..., object]:
    def fromstring(
        string: str | bytes, dtype: Any = float, count: int = -1, sep: str = "", **kwargs: object
    ) -> object:
        if sep:
            return original(string, dtype, count, sep=sep, **kwargs)
        used["numpy.fromstring(bytes)"] = "numpy.frombuffer"
        data = string.encode() if isinstance(string, str) else string
        return np.frombuffer(data, dtype, count).copy()

    return fromstring


_roms = Patch(
    __name__,
    "atari_roms",
    "ale-py 0.9 has removed the games' names, as in `from ale_py.roms import Breakout`",
    when=lambda: has("ale-py>=0.9"),
)


@_roms.add("ale_py.roms:__getattr__")
def _rom_by_name(roms: Any) -> Callable[[str], object]:
    def get(name: str) -> object:
        for game in roms.get_all_rom_ids():
            if game.title().replace("_", "") == name:
                used[f"ale_py.roms.{name}"] = f"get_rom_path({game!r})"
                return roms.get_rom_path(game)
        raise AttributeError(f"module 'ale_py.roms' has no attribute {name!r}")

    return get
