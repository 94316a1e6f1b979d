"""The suites on_*.py run in a network namespace of their own, where only loopback exists."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ISOLATED = HERE.parents[1] / ".ci" / "isolated"


@pytest.mark.system
@pytest.mark.parametrize("suite", ["on_two_nodes.py", "on_private_ray.py"])
def test_on_ray(suite, tmp_path):
    if subprocess.run([ISOLATED, "true"], capture_output=True).returncode:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("this system does not let `unshare` make a network namespace, and Ray is not run without one")
    command = [ISOLATED, sys.executable, "-m", "pytest", "-x", "-p", "no:cacheprovider", "--basetemp", tmp_path / "t"]
    run = subprocess.run([*command, HERE / suite], capture_output=True, text=True, timeout=1200)
    assert run.returncode == 0, run.stdout + run.stderr
