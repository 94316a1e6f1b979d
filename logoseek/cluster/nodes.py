"""Starting and joining Ray without its calls to the outside world, and without leaving it open to the network.

Even with the dashboard and usage statistics turned off, Ray's head starts a process that asks three cloud metadata
addresses where it is and sends a report. No option stops that, so nodes are started through Ray's `Node` class.
"""

from __future__ import annotations

import ipaddress
import logging
import os
import secrets
import socket
import threading
from typing import Any

import ray
from ray._private import ray_constants, worker
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

from logoseek.errors import UsageError
from logoseek.runtime.threads import cores

LOCAL = "local"
LOOPBACK = "127.0.0.1"
NODE_PREFIX = "logoseek:"
"""A node offers the resource `logoseek:NAME`. Ray's own id for a node changes whenever the node starts."""
OBJECT_STORE_BYTES = 512 << 20
INLINE_BYTES = 1 << 20
"""Smaller messages travel with their call, rather than through the object store."""
CONNECT_SECONDS = 5
SHORTEST_TOKEN = 16

_lock = threading.Lock()
_joined: str | None = None
_local: Node | None = None


class QuietNode(Node):
    def start_api_server(self, **options: Any) -> None:  # type: ignore[override]
        pass


def start_node(
    name: str, *, join: str | None = None, ip: str = LOOPBACK, port: int = 0, cpus: int | None = None
) -> Node:
    """Start a head on `port`, or a node that joins one. Its processes end when this one does."""
    try:
        ipaddress.ip_address(ip)
    except ValueError:
        raise UsageError(f"a node listens on one IP address of its machine, and {ip!r} is not an IP address") from None
    if len(os.environ.get("RAY_AUTH_TOKEN", "")) < SHORTEST_TOKEN:
        raise UsageError(
            "whoever reaches a Ray node can run code on it, so it needs a token: "
            f"set RAY_AUTH_TOKEN to the same secret of {SHORTEST_TOKEN} or more characters on every machine"
        )
    _configure()
    if join:
        _require_reachable(join)
    _require_free(ip, 0 if join else port)
    parameters = RayParams(
        node_ip_address=ip,
        gcs_address=join,
        gcs_server_port=None if join else port,
        num_cpus=cores() if cpus is None else cpus,
        resources={NODE_PREFIX + name: 1},
        object_store_memory=OBJECT_STORE_BYTES,
        include_dashboard=False,
        include_log_monitor=False,  # type: ignore[arg-type]
        no_monitor=True,
        dashboard_agent_listen_port=0,
        _system_config=None if join else {"max_direct_call_object_size": INLINE_BYTES},  # type: ignore[dict-item]
    )
    try:
        return QuietNode(parameters, head=not join)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        raise UsageError(f"the node could not start: {first_line(error)}") from None


def connect(address: str | None) -> None:
    """Join the Ray at HOST:PORT, or start a private one for `local`. None takes the one this process has joined."""
    global _joined, _local
    with _lock:
        if ray.is_initialized():
            if address not in (None, _joined or address):
                raise UsageError(f"this process has joined the Ray at {_joined}, and cannot join {address} too")
            return
        if address is None:
            raise UsageError("a sharded index needs a Ray address: HOST:PORT, or local")
        if address == LOCAL and _local is None:
            os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
            _local = start_node(socket.gethostname())
        head = _local.address if _local and address == LOCAL else address
        _configure()
        _require_reachable(head)
        worker.print_to_stdstream = _log_notice
        try:
            ray.init(head, namespace="logoseek", log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise UsageError(
                f"cannot join the Ray at {address}; it takes a node on this machine, and the cluster's "
                f"RAY_AUTH_TOKEN: {first_line(error)}"
            ) from None
        _joined = address


def is_local() -> bool:
    return _joined == LOCAL


def live_nodes() -> dict[str, list[dict[str, float]]]:
    """The resources of the running nodes that have each name."""
    found: dict[str, list[dict[str, float]]] = {}
    for node in ray.nodes():
        for resource in node["Resources"] if node["Alive"] else ():
            if resource.startswith(NODE_PREFIX):
                found.setdefault(resource.removeprefix(NODE_PREFIX), []).append(node["Resources"])
    return found


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


def _log_notice(data: dict[str, Any], ignore_prefix: bool) -> None:
    """Ray would print its notices, such as a node's death, among the results on standard output."""
    logging.getLogger("logoseek.cluster").info("\n".join(data["lines"]))


def _configure() -> None:
    """Settings for this process and for those that Ray starts from it."""
    # Otherwise Ray finds this machine's address by aiming a socket at a public name server, and uses it for loopback.
    os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR] = "0"
    ray_constants.ENABLE_RAY_CLUSTER = False
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if os.environ.get("RAY_AUTH_TOKEN"):
        os.environ["RAY_AUTH_MODE"] = "token"
        Config.initialize("")
        AuthenticationTokenLoader.instance().reset_cache()


def _require_reachable(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise UsageError(f"a Ray address is HOST:PORT, or local, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"no Ray answers at {address}: {getattr(error, 'strerror', None) or error}") from None


def _require_free(ip: str, port: int) -> None:
    try:
        socket.create_server((ip, port), family=socket.AF_INET6 if ":" in ip else socket.AF_INET).close()
    except OSError as error:
        raise UsageError(f"cannot listen on {ip}, port {port}: {os.strerror(error.errno or 0)}") from None
