"""Writes docs/reference.md from the signatures and docstrings: python3 tools/reference.py

It reads the source and imports nothing, so it gives the same text with any Python and needs no
other library.
"""

from __future__ import annotations

import ast
import functools
import pathlib
import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

ROOT = pathlib.Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "reference.md"
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
#: Public names that are TensorFlow's own classes. The introduction describes them.
TENSORFLOWS = {"BoundedTensorSpec", "TensorSpec"}
INTRODUCTION = """\
# Reference

`python3 tools/reference.py` writes this page from the docstrings; edit those. The examples run in
CI, with `np`, `tf`, `tfspecs` and the names of the function's own module imported. In a signature,
`Nest` is any [nest](nests.md).

`tfspecs.BoundedTensorSpec(shape, dtype, minimum, maximum, name=None)` is TensorFlow's own class,
which TF-Agents uses; see [Specs](specs.md). `tfspecs.agents.tensor_spec` has it too, and
`TensorSpec`. Every name under the heading nest is also in `tfspecs.nest`."""


class Definition(NamedTuple):
    """The statement that defines a name, and its module."""

    module: str
    node: ast.stmt


class Entry(NamedTuple):
    """A public name, as users write it, and the package under whose heading it stands."""

    name: str
    package: str
    definition: Definition

    @property
    def docstring(self) -> str:
        return docstring(self.definition)

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def heading(self) -> str:
        # Anchors ignore case, so "class" keeps that of `Structure` apart from that of `structure`.
        return "class " * isinstance(self.definition.node, ast.ClassDef) + f"`{self.name}`"

    @property
    def link(self) -> str:
        anchor = re.sub("[`.]", "", self.heading).replace(" ", "-").lower()
        return f"[`{self.short_name}`](#{anchor})"


def path_of(module: str) -> pathlib.Path | None:
    stem = ROOT.joinpath(*module.split("."))
    paths = [stem / "__init__.py", stem.with_suffix(".py")]
    # On some file systems, `Composite.py` would be found as `composite.py`.
    return next((path for path in paths if path.is_file() and module.islower()), None)


@functools.cache
def source(module: str) -> str:
    return path_of(module).read_text(encoding="utf-8")


@functools.cache
def statements(module: str) -> list[ast.stmt]:
    """The statements at the top of a module, with those under `if TYPE_CHECKING`."""
    body = ast.parse(source(module)).body
    return [inner for node in body for inner in (node.body if type(node) is ast.If else [node])]


def assigns(node: ast.stmt, name: str) -> bool:
    targets = [node.target] if isinstance(node, ast.AnnAssign) else getattr(node, "targets", [])
    return any(getattr(target, "id", None) == name for target in targets)


def find(module: str, name: str) -> Definition | None:
    """Follows a name through imports. None if it is not defined in tfspecs."""
    for node in reversed(statements(module)):
        if getattr(node, "name", None) == name or assigns(node, name):
            return Definition(module, node)
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("tfspecs"):
            for alias in node.names:
                if (alias.asname or alias.name) == name and node.module != module:
                    return find(node.module, alias.name)
    return None


def exported(module: str) -> list[str]:
    return ast.literal_eval(find(module, "__all__").node.value)


def entries() -> list[Entry]:
    """Every public function and class, once, under its shortest name."""
    by_definition: dict[Definition, Entry] = {}
    modules = ["tfspecs", "tfspecs.keras", "tfspecs.agents"]
    for module in modules:
        for name in exported(module):
            if name in TENSORFLOWS:
                continue
            if path_of(f"{module}.{name}"):
                modules.append(f"{module}.{name}")
                continue
            definition = find(module, name)
            if not definition or not isinstance(definition.node, (*FUNCTIONS, ast.ClassDef)):
                raise LookupError(f"{module}.{name} is not defined by a def or a class statement")
            home = ".".join(definition.module.split(".")[:2])
            package = module if home == "tfspecs.agents" else home
            by_definition.setdefault(definition, Entry(f"{module}.{name}", package, definition))
    return list(by_definition.values())


def docstring(definition: Definition) -> str:
    return ast.get_docstring(definition.node) or ""


def members(definition: Definition) -> dict[str, Definition]:
    """The functions in a class's body, and in those of its base classes in tfspecs."""
    module, node = definition
    result: dict[str, Definition] = {}
    for base in reversed(node.bases):
        base = base.value if isinstance(base, ast.Subscript) else base
        inherited = find(module, base.id) if isinstance(base, ast.Name) else None
        if inherited and isinstance(inherited.node, ast.ClassDef):
            result.update(members(inherited))
    for member in node.body:
        if isinstance(member, FUNCTIONS) and "setter" not in decorators(member):
            result[member.name] = Definition(module, member)
    return result


def decorators(node: ast.FunctionDef) -> set[str]:
    return {ast.unparse(decorator).rpartition(".")[2] for decorator in node.decorator_list}


def parameters(definition: Definition, is_method: bool) -> list[str]:
    """Each parameter as it is written in the source, but for `self`."""
    module, node = definition
    arguments = node.args

    def write(argument: ast.arg, default: ast.expr | None = None, stars: str = "") -> str:
        text = stars + argument.arg
        if argument.annotation:
            text += f": {written(module, argument.annotation)}"
        if default:
            text += (" = " if argument.annotation else "=") + written(module, default)
        return text

    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    texts = list(map(write, positional, defaults))
    if arguments.posonlyargs:
        texts.insert(len(arguments.posonlyargs), "/")
    if is_method and positional and "staticmethod" not in decorators(node):
        texts = texts[2:] if texts[1:2] == ["/"] else texts[1:]
    if arguments.vararg or arguments.kwonlyargs:
        texts.append(write(arguments.vararg, stars="*") if arguments.vararg else "*")
    texts += map(write, arguments.kwonlyargs, arguments.kw_defaults)
    return texts + ([write(arguments.kwarg, stars="**")] if arguments.kwarg else [])


def written(module: str, node: ast.expr) -> str:
    lines = source(module).encode().splitlines()[node.lineno - 1 : node.end_lineno]
    lines[-1] = lines[-1][: node.end_col_offset]
    lines[0] = lines[0][node.col_offset :]
    return " ".join(line.decode().strip() for line in lines).replace("[ ", "[").replace(" ]", "]")


def signature(name: str, definition: Definition, is_method: bool = False) -> str:
    module, node = definition
    if isinstance(node, ast.ClassDef):
        constructor = members(definition).get("__init__")
        if constructor is None:
            return f"class {name}"
        name, texts, result = f"class {name}", parameters(constructor, True), ""
    else:
        texts = parameters(definition, is_method)
        result = f" -> {written(module, node.returns)}" if node.returns else ""
        if decorators(node) & {"property", "cached_property"}:
            return name + result.replace(" ->", ":", 1)
    line = f"{name}({', '.join(texts)}){result}"
    if len(line) <= 96:
        return line
    return f"{name}(\n" + "".join(f"    {text},\n" for text in texts) + f"){result}"


def markdown(text: str) -> Iterator[str]:
    """A docstring's paragraphs. Examples become code blocks, and sections such as Args lists."""
    for paragraph in filter(None, re.split(r"\n\n+", text)):
        heading, _, rest = paragraph.partition("\n")
        if paragraph.lstrip().startswith(">>> "):
            yield f"```pycon\n{textwrap.dedent(paragraph)}\n```"
        elif re.fullmatch(r"\w+:", heading) and rest.startswith("    "):
            yield f"**{heading}**"
            body = textwrap.dedent(rest)
            if re.match(r"[\w*, ]+: ", body) and heading != "Returns:":
                body = re.sub(r"(?m)^([\w*][\w*, ]*): ", r"- `\1`: ", body)
                yield re.sub(r"(?m)^ +", "  ", body)
            else:
                yield from markdown(body)
        elif "\n>>> " in paragraph:
            yield from markdown(paragraph.replace("\n>>> ", "\n\n>>> ", 1))
        else:
            yield paragraph


def section(entry: Entry) -> Iterator[str]:
    short = entry.short_name
    yield f"### {entry.heading}"
    yield f"```python\n{signature(short, entry.definition)}\n```"
    yield from markdown(entry.docstring)
    if isinstance(entry.definition.node, ast.ClassDef):
        undocumented = []
        for name, member in members(entry.definition).items():
            if name.startswith("_"):
                continue
            text = signature(f"{short}.{name}", member, is_method=True)
            if docstring(member):
                yield f"```python\n{text}\n```"
                yield from markdown(docstring(member))
            else:
                undocumented.append(text)
        if undocumented:
            yield "It also has:"
            yield "\n".join(["```python", *undocumented, "```"])


def page() -> str:
    packages: dict[str, list[Entry]] = {}
    for entry in sorted(entries(), key=lambda entry: entry.short_name.lower()):
        packages.setdefault(entry.package, []).append(entry)
    order = [
        "nest",
        "specs",
        "checks",
        "ops",
        "tracing",
        "formats",
        "convert",
        "replay",
        "records",
        "keras",
        "agents",
    ]
    rank = {f"tfspecs.{name}": index for index, name in enumerate(order)}
    index, parts = ["| package | names |", "|---|---|"], []
    for package in sorted(packages, key=lambda name: (rank.get(name, len(rank)), name)):
        title = package.removeprefix("tfspecs.")
        index.append(f"| {title} | {', '.join(entry.link for entry in packages[package])} |")
        parts.append(f"## {title}")
        parts += markdown(ast.get_docstring(ast.parse(source(package))).partition("\n\n")[0])
        for entry in packages[package]:
            parts += section(entry)
    return "\n\n".join([INTRODUCTION, "\n".join(index), *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
