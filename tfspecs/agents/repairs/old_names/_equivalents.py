"""Small functions that have been removed, written with what exists today."""

from __future__ import annotations

import importlib
import inspect
import math
import os
import sys
from types import ModuleType
from typing import IO, Any, NamedTuple

import numpy as np

from tfspecs._tensorflow import tf, unconverted
from tfspecs._types import Array

NINF, NZERO, PZERO = -math.inf, -0.0, 0.0


def update_spec_dtype(spec: Any, dtype: object) -> object:
    return spec.replace(dtype=dtype)


def update_spec_shape(spec: Any, shape: object) -> object:
    return spec.replace(shape=shape)


def maybe_permanent_dropout(
    rate: float, noise_shape: object = None, seed: int | None = None, permanent: bool = False
) -> object:
    from tf_agents.keras_layers.permanent_variable_rate_dropout import PermanentVariableRateDropout

    return PermanentVariableRateDropout(rate, permanent, noise_shape=noise_shape, seed=seed)


def seed_each(self: Any, seed: object) -> list[object]:
    return [environment.seed(seed) for environment in self.envs]


@unconverted
def decayed_lr(self: Any, var_dtype: object) -> object:
    rate = self._learning_rate
    is_schedule = isinstance(rate, tf.keras.optimizers.schedules.LearningRateSchedule)
    return tf.cast(rate(self.iterations) if is_schedule else self.learning_rate, var_dtype)


def asfarray(a: object, dtype: Any = float) -> Array:
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else float)


def asscalar(a: Array) -> object:
    return a.item()


def in1d(ar1: Any, ar2: Any, *args: Any, **kwargs: Any) -> Array:
    return np.isin(ar1, ar2, *args, **kwargs).ravel()


def msort(a: Array) -> Array:
    return np.sort(a, axis=0)


class Distribution(NamedTuple):
    project_name: str
    version: str
    location: str


def get_distribution(dist: str) -> Distribution:
    from importlib import metadata

    found = metadata.distribution(dist)
    return Distribution(found.metadata["Name"], found.version, str(found.locate_file("")))


def resource_filename(package_or_requirement: str, resource_name: str) -> str:
    folder = os.path.dirname(str(importlib.import_module(package_or_requirement).__file__))
    return os.path.join(folder, *resource_name.split("/"))


def resource_stream(package_or_requirement: str, resource_name: str) -> IO[bytes]:
    return open(resource_filename(package_or_requirement, resource_name), "rb")


def resource_string(package_or_requirement: str, resource_name: str) -> bytes:
    with resource_stream(package_or_requirement, resource_name) as stream:
        return stream.read()


def gcd(a: int, b: int) -> int:
    """Unlike `math.gcd`, it takes fractions, and the result has the sign of `b`."""
    return gcd(b, a % b) if b else a


def load_source(name: str, pathname: str) -> ModuleType:
    from importlib import machinery, util

    loader = machinery.SourceFileLoader(name, pathname)
    spec: Any = util.spec_from_file_location(name, pathname, loader=loader)
    module = sys.modules[name] = util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[object, ...] | None


def getargspec(func: object) -> ArgSpec:
    full = inspect.getfullargspec(func)
    if full.kwonlyargs:
        raise ValueError(f"{func!r} has keyword-only parameters. Use inspect.signature.")
    return ArgSpec(full.args, full.varargs, full.varkw, full.defaults)
