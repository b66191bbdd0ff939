"""Imports run one way: a module may import only from its own layer and those listed before it."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "jaxpoly"
LAYERS = [
    "core _files _text",
    "table",
    "bases",
    "_inputs",
    "_engine plot",
    "_model",
    "_fitting",
    "_study _race",
    "__init__",
    "cli sklearn",
    "__main__",
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}


def imports(node):
    """The top-level parts of jaxpoly that a module imports when it runs."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.ImportFrom | ast.Import):
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            top, part, *_ = f"{prefix}{alias.name}.".split(".")
            if top == "jaxpoly":
                yield part if part in RANK else "__init__"
    for child in ast.iter_child_nodes(node):
        yield from imports(child)


@pytest.mark.parametrize(
    "path", sorted(PACKAGE.rglob("*.py")), ids=lambda p: str(p.relative_to(PACKAGE))
)
def test_imports_point_down(path):
    own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    for other in set(imports(ast.parse(path.read_text(encoding="utf-8")))) - {own}:
        assert RANK[other] < RANK[own], f"{own} imports {other}"
        assert other != "table" or own == "cli"
