import pytest

pytest.importorskip("ray")
from logoseek.cluster import direct


def test_a_connection_carries_calls_and_is_used_again():
    connections = direct.Connections(direct.listen("127.0.0.1", bytes.upper))
    first, second = connections.send(b"one"), connections.send(b"two" * 100_000)
    assert (second.recv_bytes(), first.recv_bytes()) == (b"TWO" * 100_000, b"ONE")
    connections.idle.append(first)
    assert connections.send(b"three") is first and first.recv_bytes() == b"THREE"


def test_a_caller_without_the_key_runs_nothing():
    heard = []
    host, port, key = direct.listen("127.0.0.1", lambda message: heard.append(message) or b"")
    assert direct.Connections((host, port, b"another key")).send(b"first") is None
    assert direct.Connections((host, port, key)).send(b"second").recv_bytes() == b""
    assert heard == [b"second"]
