"""The examples in the manual and in the docstrings, and the links as GitHub resolves them."""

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
#: The tutorial's blocks are files with titles, which tests/programs/test_tutorial.py runs.
PAGES_WITH_EXAMPLES = [page for page in PAGES if BLOCK.search(page.read_text())]


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch, request):
    blocks = BLOCK.findall(page.read_text())
    if not HAS_KERAS_3:
        blocks = [block for block in blocks if "tfspecs.keras" not in block[1]]
    if USES_AGENTS.search("".join(text for _, text in blocks)):
        if not HAS_AGENTS:
            pytest.skip("needs TF-Agents")
        request.addfinalizer(importlib.import_module("tfspecs.agents").uninstall)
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


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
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
    folders = ROOT, ROOT / "tfspecs", ROOT / "tfspecs" / "agents"
    for page in PAGES:
        for name in re.findall(r"`((?:\w+/)+\w*(?:\.py)?)`", page.read_text()):
            if name.endswith((".py", "/")):
                assert any((folder / name).exists() for folder in folders), name
