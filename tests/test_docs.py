"""The examples in the manual and in the docstrings."""

import doctest
import functools
import importlib
import importlib.util
import re

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import HAS_AGENTS, HAS_KERAS_3, ROOT
from tools import reference

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```", re.DOTALL | re.MULTILINE)
USES_AGENTS = re.compile(r"tf_agents|tfspecs\.agents|import (agents|reverb)")
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "tfspecs").rglob("*.py"))
    if ">>> " in path.read_text()
]
#: The functions whose examples need a library that only some lanes have.
NEEDS = {"to_torchrl_spec": "torchrl"}
# The reference only repeats the examples of the docstrings.
PAGES_WITH_EXAMPLES = [p for p in PAGES if p != reference.PAGE and BLOCK.search(p.read_text())]


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch, request):
    blocks = BLOCK.findall(page.read_text())
    if not HAS_KERAS_3 and any("tfspecs.keras" in text for _, text in blocks):
        pytest.skip("needs Keras 3")
    others = [block for block in blocks if not USES_AGENTS.search(block[1])]
    if others != blocks:
        if HAS_AGENTS:
            request.addfinalizer(importlib.import_module("tfspecs.agents").uninstall)
        elif page.name == "README.md":  # Its other examples do not depend on those.
            blocks = others
        else:
            pytest.skip("needs TF-Agents")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": __name__}
    for index, (language, text) in enumerate(blocks):
        if language == "python":
            source = tmp_path / f"example{index}.py"  # AutoGraph reads the source from a file.
            source.write_text(text)
            exec(compile(text, source, "exec"), namespace)
        else:
            test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
            test.globs = namespace
            assert not doctest.DocTestRunner().run(test, clear_globs=False).failed


@pytest.mark.parametrize("module", MODULES)
def test_docstrings(module, tmp_path, monkeypatch, request):
    if module.startswith("tfspecs.keras") and not HAS_KERAS_3:
        pytest.skip("needs Keras 3")
    if module.startswith("tfspecs.agents"):
        if not HAS_AGENTS:
            pytest.skip("needs TF-Agents")
        request.addfinalizer(importlib.import_module("tfspecs.agents").uninstall)
    monkeypatch.chdir(tmp_path)
    names = {"np": np, "tf": tf, "tfspecs": tfspecs}
    runner = doctest.DocTestRunner(verbose=False)
    for test in doctest.DocTestFinder().find(importlib.import_module(module), extraglobs=names):
        library = NEEDS.get(test.name.rpartition(".")[2])
        if library is None or importlib.util.find_spec(library):
            runner.run(test)
    assert not runner.failures


def test_every_public_function_and_class_has_an_example():
    assert [entry.name for entry in reference.entries() if ">>> " not in entry.docstring] == []


def test_the_reference_is_current():
    is_current = reference.PAGE.read_text(encoding="utf-8") == reference.page()
    assert is_current, "Run python3 tools/reference.py"


def test_the_reference_has_every_public_name():
    text = reference.page()
    names = [*tfspecs.__all__, *tfspecs.nest.__all__]
    names += importlib.import_module("tfspecs.agents").__all__
    headings = set(re.findall(r"(?m)^#.*?(\w+)`?$", text))
    assert set(names) - headings == {"BoundedTensorSpec"}
    assert "tfspecs.BoundedTensorSpec(" in text


def test_links_lead_somewhere():
    for page in PAGES:
        prose = BLOCK.sub("", page.read_text())
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            assert not anchor or anchor in anchors(path), (page.name, target, anchor)


@functools.cache
def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings}


def test_the_files_that_the_manual_names_exist():
    for page in PAGES:
        for name in re.findall(r"`((?:\w+/)+\w*(?:\.py)?)`", page.read_text()):
            if name.endswith((".py", "/")):
                assert (ROOT / name).exists() or (ROOT / "tfspecs" / name).exists(), name
