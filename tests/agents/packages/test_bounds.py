"""The bounds of the extras, and the lock files."""

import configparser
import re

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from tests.support import ROOT
from tfspecs.agents._packages._requirements import TESTED_BELOW
from tfspecs.agents._packages._simulators import EXTRAS
from tools import run

SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")
LOCKS = sorted(run.LOCKS.glob("*.txt"))


def requirements(section, name):
    return [Requirement(line) for line in SETUP[section][name].splitlines() if line]


def upper_bounds(extra):
    return {
        requirement.name: limit.version
        for requirement in requirements("options.extras_require", extra)
        for limit in requirement.specifier
        if limit.operator == "<"
    }


def test_the_install_with_numpy_alone_is_unbounded():
    limits = [limit for r in requirements("options", "install_requires") for limit in r.specifier]
    assert {limit.operator for limit in limits} == {">="}


@pytest.mark.parametrize("extra", SETUP["options.extras_require"])
def test_all_that_an_extra_names_has_an_upper_bound(extra):
    for requirement in requirements("options.extras_require", extra):
        assert "9999" not in requirement.specifier, requirement


def test_our_commands_keep_to_the_bounds_of_the_extra():
    assert upper_bounds("agents") == {**TESTED_BELOW, "pygame-ce": TESTED_BELOW["pygame"]}


@pytest.mark.parametrize("extra", EXTRAS)
def test_the_command_for_a_simulator_keeps_to_its_extra(extra):
    listed = {(r.name, r.specifier) for r in requirements("options.extras_require", extra)}
    assert {(need.name, SpecifierSet(need.releases)) for need in EXTRAS[extra]} <= listed


def test_the_two_builds_of_tensorflow_have_the_same_bounds():
    bounds = upper_bounds("tensorflow")
    assert upper_bounds("cpu") == {**bounds, "tensorflow-cpu": bounds["tensorflow"]}


@pytest.mark.parametrize("lock", LOCKS, ids=lambda path: path.stem)
def test_a_lock_has_only_names_and_versions_and_all_that_tfspecs_needs(lock):
    lines = lock.read_text().splitlines()
    assert [line for line in lines if not re.fullmatch(r"[a-z0-9-]+==[\w.]+", line)] == []
    versions = dict(line.split("==") for line in lines)
    for requirement in requirements("options", "install_requires"):
        assert versions[requirement.name] in requirement.specifier, "Run python3 tools/run.py lock"
