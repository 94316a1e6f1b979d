"""Direct connections to a shard, for the small calls of a search. Through Ray, each would cost over a millisecond.

The address and a random key come through Ray, and both ends prove that they have the key before any message is read.
"""

from __future__ import annotations

import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge

Address = tuple[str, int, bytes]
"""A host, a port and the key."""
CONNECT_SECONDS = 1.0
FAILURES = (OSError, EOFError, AuthenticationError)


def listen(host: str, run: Callable[[bytes], bytes]) -> Address:
    """Answer each connection's messages on a thread of its own, for as long as the process lives."""
    server, key = (
        socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET),
        secrets.token_bytes(32),
    )

    def answer(connection: Connection) -> None:
        with connection, suppress(*FAILURES):
            deliver_challenge(connection, key)
            answer_challenge(connection, key)
            while True:
                connection.send_bytes(run(connection.recv_bytes()))

    def accept() -> None:
        while True:
            with suppress(OSError):
                threading.Thread(target=answer, args=(_wrapped(server.accept()[0]),), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return host, server.getsockname()[1], key


def _wrapped(connected: socket.socket) -> Connection:
    connected.setblocking(True)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Connection(connected.detach())


class Connections:
    """One shard's connections. A call has one to itself, and gives it back once it has read the reply."""

    def __init__(self, address: Address) -> None:
        self._address: Address | None = address
        self.idle: list[Connection] = []

    def send(self, message: bytes) -> Connection | None:
        """None if the shard cannot be reached this way, as behind a firewall. It is then not tried again."""
        try:
            if connection := self._take():
                connection.send_bytes(message)
            return connection
        except FAILURES:
            self._address, self.idle = None, []
            return None

    def _take(self) -> Connection | None:
        with suppress(IndexError):
            return self.idle.pop()
        if (address := self._address) is None:
            return None
        connection = _wrapped(socket.create_connection(address[:2], CONNECT_SECONDS))
        if not connection.poll(CONNECT_SECONDS):
            raise TimeoutError
        answer_challenge(connection, address[2])
        deliver_challenge(connection, address[2])
        return connection
