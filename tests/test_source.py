"""Rules for the source of tfspecs that neither ruff, mypy nor import-linter can state."""

import ast

from tests.support import ROOT

PACKAGE = ROOT / "tfspecs"
TREES = {
    path.relative_to(PACKAGE): ast.parse(path.read_text()) for path in sorted(PACKAGE.rglob("*.py"))
}
NODES = [(path, node) for path, tree in TREES.items() for node in ast.walk(tree)]


def is_self(node):
    return isinstance(node, ast.Name) and node.id in ("self", "cls")


def private_attributes(cls):
    """The private methods of a class, and the private attributes that it uses on `self`."""
    names = {node.name for node in cls.body if isinstance(node, ast.FunctionDef)}
    names |= {n.attr for n in ast.walk(cls) if isinstance(n, ast.Attribute) and is_self(n.value)}
    return {name for name in names if name.startswith("_") and not name.endswith("__")}


def test_only_nest_touches_the_private_attributes_of_structure():
    (cls,) = [n for _, n in NODES if isinstance(n, ast.ClassDef) and n.name == "Structure"]
    private = private_attributes(cls)
    assert private
    uses = []
    for path, node in NODES:
        if path.parts[0] == "nest":
            continue
        if isinstance(node, ast.Attribute) and node.attr in private and not is_self(node.value):
            uses.append(f"{path}:{node.lineno} {node.attr}")
        elif isinstance(node, ast.Constant) and node.value in private:  # As `getattr` takes it.
            uses.append(f"{path}:{node.lineno} {node.value}")
    assert uses == []


def test_at_most_a_fifth_of_the_annotations_contain_any():
    annotations = [
        ast.unparse(annotation)
        for _, node in NODES
        for annotation in (getattr(node, "annotation", None), getattr(node, "returns", None))
        if annotation is not None
    ]
    with_any = [text for text in annotations if "Any" in text]
    assert len(with_any) / len(annotations) <= 0.2


def means_any(node):
    """Whether a type is `Any` or `Nest`, or a union with either."""
    if isinstance(node, ast.Constant):
        return node.value in ("Any", "Nest")
    if isinstance(node, ast.BinOp):
        return means_any(node.left) or means_any(node.right)
    if isinstance(node, ast.Subscript) and ast.unparse(node.value).endswith(("Union", "Optional")):
        return any(map(means_any, getattr(node.slice, "elts", [node.slice])))
    return ast.unparse(node) in ("Any", "typing.Any", "Nest")


def test_nest_is_the_only_alias_of_any():
    aliases = set()
    for _, node in NODES:
        if isinstance(node, ast.Assign) and means_any(node.value):
            aliases.update(map(ast.unparse, node.targets))
        elif isinstance(node, ast.AnnAssign) and node.value and means_any(node.value):
            aliases.add(ast.unparse(node.target))
        elif isinstance(node, ast.alias) and node.name in ("Any", "Nest") and node.asname:
            aliases.add(node.asname.lstrip("_"))
    assert aliases - {"Any"} == {"Nest"}
