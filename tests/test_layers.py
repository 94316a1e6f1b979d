"""Which parts of the package may import which."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import logoseek

PACKAGE = Path(logoseek.__file__).parent
COMMON = {"errors", "names", "results", "runtime", "where"}
MAY_IMPORT = {"runtime": set(), "indexer": {"store"}, "store": set(), "query": {"indexer", "store", "sample"}}


def imported(file):
    """The modules and packages directly under logoseek that a file imports, even inside a function."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = ((prefix + alias.name).split(".") for alias in node.names)
            yield from (name[1] for name in names if name[0] == "logoseek" and name[1:] not in ([], ["__version__"]))


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(layer):
    found = {(file, name) for file in (PACKAGE / layer).rglob("*.py") for name in imported(file)}
    assert found
    assert {(file, name) for file, name in found if name not in {layer} | COMMON | MAY_IMPORT[layer]} == set()


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("logoseek.cli", {"numpy", "numba", "cv2", "faiss"}),
        ("logoseek.query.probe, logoseek.indexer.describe, logoseek.query.presets", {"faiss", "torch", "ray"}),
    ],
)
def test_the_command_line_and_the_workers_start_light(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert unwanted & set(loaded.split()) == set()
