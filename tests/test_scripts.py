"""The scripts use the package's inner modules, so a change to those can break them unseen."""

import importlib
import os
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

ROOT = Path(__file__).parent.parent
SCRIPTS = sorted(
    path.relative_to(ROOT) for folder in ("benchmarks", "training") for path in ROOT.glob(f"{folder}/*.py")
)


@pytest.mark.parametrize("script", SCRIPTS, ids=str)
def test_a_script_imports(script, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setattr(os, "environ", os.environ.copy())  # A script may set variables as it loads.
    monkeypatch.setitem(sys.modules, "threadpoolctl", Mock())  # Only training needs it, so no extra installs it.
    name = script.stem if script.parent.name == "benchmarks" else f"training.{script.stem}"
    assert Path(importlib.import_module(name).__file__).samefile(ROOT / script)
