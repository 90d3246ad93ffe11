"""Imports point one way, so that each package can be read, and changed, without those above it."""

import ast
from pathlib import Path

import pytest

PRODUCT = Path(__file__).parents[1] / "python_server" / "sectio"
LAYERS = [
    {"__init__", "__main__", "api", "cli", "cohort", "rpc"},
    {"training", "exports"},
    {"pipeline"},
    {"tissue", "arrangement", "tumor"},
    {"slides", "models"},
    {"result", "demo"},
    {"geometry", "options", "tables"},
    {"errors", "progress", "version"},
]
"""From the ways in down. Only the packages of the first two layers may import their peers."""
DEPTHS = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imported(source):
    """What the source imports of Sectio and of research, in functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                top, below = [*name.split("."), "__init__"][:2]
                if top == "sectio":
                    yield below if below in DEPTHS else "__init__"
                elif top in ("research", "benchmarks"):
                    yield top


def upward(package, source):
    highest = DEPTHS[package] + (DEPTHS[package] > 1)
    return {name for name in imported(source) if name != package and DEPTHS.get(name, -1) < highest}


def test_imports_point_one_way():
    faults = {}
    for file in PRODUCT.rglob("*.py"):
        relative = file.relative_to(PRODUCT)
        package = Path(relative.parts[0]).stem
        assert package in DEPTHS, f"{package} has no place in LAYERS"
        if names := upward(package, file.read_text("utf-8")):
            faults[relative.as_posix()] = names
    assert not faults


@pytest.mark.parametrize(
    ("package", "source", "fault"),
    [
        ("models", "from sectio.tissue.model import TissueModel", "tissue"),
        ("tumor", "def late():\n    import sectio.tissue.glass", "tissue"),
        ("training", "from sectio import cohort", "cohort"),
        ("result", "from sectio import segment", "__init__"),
        ("cli", "import research.tumor", "research"),
    ],
)
def test_an_import_from_above_is_noticed_however_it_is_written(package, source, fault):
    assert upward(package, source) == {fault}
