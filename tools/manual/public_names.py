"""A MkDocs hook that fails the build unless the reference has each public name, with an example."""

import logging
import pathlib
import re

import griffe

ROOT = pathlib.Path(__file__).resolve().parents[2]
#: Every public name is in the `__all__` of one of these, or of a module that is listed there.
PUBLIC_MODULES = ["tfspecs", "tfspecs.agents", "tfspecs.keras"]
#: TensorFlow's own classes, which the introduction of the reference names.
TENSORFLOW_CLASSES = {"BoundedTensorSpec", "TensorSpec"}

log = logging.getLogger("mkdocs.hooks.public_names")


def public_objects(module):
    for name in module.exports:
        if name not in TENSORFLOW_CLASSES:
            member = module[name]
            yield from public_objects(member) if member.is_module else [member]


def on_page_content(html, page, **_):
    if page.file.src_uri != "reference.md":
        return
    source = griffe.load("tfspecs", search_paths=[ROOT], allow_inspection=False).modules_collection
    shown = {source[path].canonical_path for path in re.findall(r'id="(tfspecs\.[\w.]+)"', html)}
    for module in PUBLIC_MODULES:
        for member in public_objects(source[module]):
            if member.canonical_path not in shown:
                log.warning("docs/reference.md lacks %s", member.path)
            if not member.docstring or ">>> " not in member.docstring.value:
                log.warning("The docstring of %s has no example", member.path)
