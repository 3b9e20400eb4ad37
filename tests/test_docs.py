"""The examples in the manual and in the docstrings."""

import doctest
import importlib
import pkgutil
import re

import numpy as np
import pytest
import tensorflow as tf

import tfspecs
from tests.support import HAS_AGENTS, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```", re.DOTALL | re.MULTILINE)
MODULES = [
    module.name
    for module in pkgutil.walk_packages(tfspecs.__path__, "tfspecs.")
    if not module.name.startswith(("tfspecs.agents", "tfspecs.__main__"))
]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_page(page, tmp_path, monkeypatch, request):
    if page.name == "tf-agents.md":
        if not HAS_AGENTS:
            pytest.skip("needs TF-Agents")
        request.addfinalizer(importlib.import_module("tfspecs.agents").uninstall)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": __name__}
    for index, (language, text) in enumerate(BLOCK.findall(page.read_text())):
        if language == "python":
            source = tmp_path / f"example{index}.py"  # AutoGraph reads the source from a file.
            source.write_text(text)
            exec(compile(text, source, "exec"), namespace)
        else:
            test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
            test.globs = namespace
            assert not doctest.DocTestRunner().run(test, clear_globs=False).failed


def test_docstrings():
    names = {"np": np, "tf": tf, "tfspecs": tfspecs}
    results = [doctest.testmod(importlib.import_module(name), extraglobs=names) for name in MODULES]
    assert sum(result.attempted for result in results) > 50
    assert not any(result.failed for result in results)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_manual_has_every_public_name():
    text = "".join(page.read_text() for page in PAGES)
    names = [
        *tfspecs.__all__,
        *tfspecs.nest.__all__,
        *importlib.import_module("tfspecs.agents").__all__,
    ]
    assert [name for name in names if not re.search(rf"\b{name}\b", text)] == []
