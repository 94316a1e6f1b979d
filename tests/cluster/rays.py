"""Real Ray nodes as child processes, started as an operator starts them."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from logoseek import ShardsAway

COMMAND = [sys.executable, "-m", "logoseek"]
HEAD = "127.0.0.1:6379"


@contextmanager
def isolation():
    """Ray's sockets need a short path, which pytest's own folders are not."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through .ci/isolated"
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        os.environ["RAY_TMPDIR"] = folder
        yield
    assert packets_with_no_route() == 0, "something tried to reach an outside address"


def packets_with_no_route():
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    return int(values[names.index("OutNoRoutes")])


class Nodes:
    def __init__(self):
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(16)
        self.running = {}

    def start(self, name, cpus=1):
        join = ["--join", HEAD] if self.running else []
        command = [*COMMAND, "node", "--name", name, "--cpus", str(cpus), *join]
        process = self.running[name] = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        said = []
        for line in process.stderr:
            if "is running" in line:
                return
            said.append(line)
        raise AssertionError("".join(said))

    def kill(self, name):
        process = self.running.pop(name)
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()
        process.stderr.close()

    def close(self):
        for name in reversed(list(self.running)):
            self.kill(name)

    def holder(self, name, folder):
        """The process of this node that has a shard's folder open."""
        for process in psutil.Process(self.running[name].pid).children(recursive=True):
            with suppress(psutil.Error):
                if any(file.path.startswith(str(folder)) for file in process.open_files()):
                    return process
        raise AssertionError(f"nothing on the node {name} has {folder} open")


def when_back(call, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return call()
        except ShardsAway:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.3)


def logoseek(*arguments, **environment):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=300)
