import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OURS = ("nde_inspect", "calibration", "firmware_bridge")
MAY_IMPORT = {
    "calibration": [],
    "firmware_bridge": [],
    "nde_inspect.clustering": [],
    "nde_inspect.delamination": ["clustering", "results"],
    "nde_inspect.planning": ["results"],
    "nde_inspect.sources": ["results"],
    "nde_inspect.record": ["results"],
    "nde_inspect.growth": ["results"],
    "nde_inspect.report": ["record", "growth", "results"],
}


def imported_by(package):
    for path in (ROOT / package.replace(".", "/")).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    allowed = (package, *(f"nde_inspect.{name}" for name in ["__version__", *MAY_IMPORT[package]]))
    imports = set(imported_by(package))
    assert imports
    assert not {name for name in imports if name.startswith(OURS) and not name.startswith(allowed)}
