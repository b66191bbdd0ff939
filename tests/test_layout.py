"""Imports run one way, even those that are only for types."""

import ast
import graphlib
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "jaxpoly"
# A part may import only from itself and from the lines above its own.
LAYERS = [
    "core _files _text _pickling _progress prml",
    "bases table plot",
    "_inputs",
    "_engine",
    "_model",
    "_fitting",
    "_study _race",
    "_explore",
    "_load",
    "__init__",
    "cli sklearn",
    "__main__",
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer.split()}


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


MODULES = {module_name(path): path for path in sorted(PACKAGE.rglob("*.py"))}


def imports(module):
    path = MODULES[module]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom):
            parent = module_name(path.parents[node.level - 1] / "__init__.py") if node.level else ""
            source = ".".join(filter(None, [parent, node.module]))
            for alias in node.names if source in MODULES else ():
                yield f"{source}.{alias.name}" if f"{source}.{alias.name}" in MODULES else source


def part(module):
    return [*module.split("."), "__init__"][1]


@pytest.mark.parametrize("module", MODULES)
def test_imports_point_up_the_list(module):
    for other in {part(name) for name in imports(module)} - {part(module)}:
        assert RANK[other] < RANK[part(module)], f"{module} imports {other}"
        assert other != "table" or part(module) == "cli"


def test_no_modules_import_each_other():
    graph = {module: set(imports(module)) for module in MODULES}
    assert graph["jaxpoly._model.model"] >= {"jaxpoly._model.fitted", "jaxpoly._model.storage"}
    graphlib.TopologicalSorter(graph).prepare()  # raises on a circle


def test_only_the_bases_know_which_are_polynomials():
    knowing = [name for name in MODULES if any("bases.polynomial" in i for i in imports(name))]
    assert knowing and {part(name) for name in knowing} == {"bases"}
