"""Running a script in a process of its own, with the folder of an index as its first argument."""

import os
import subprocess
import sys

import pytest

PRELUDE = """
import os, resource, sys
from dataclasses import replace
from logoseek import Index, Record, StoreError
folder = sys.argv[1]
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, resource limits and file modes")


def start(script, *arguments, prefix=()):
    command = [*prefix, sys.executable, "-c", PRELUDE + script, *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def finish(process):
    try:
        output = process.communicate(timeout=300)[0]
    finally:
        process.kill()
    assert process.returncode == 0
    return output
