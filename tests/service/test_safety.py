import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import httpx2
import pytest
from serving import drawn, running, saved

from logoseek import StoreError, UsageError
from logoseek.runtime import workers
from logoseek.server import Settings
from logoseek.server.run import HEAD_BYTES, listen
from logoseek.server.uploads import Upload

QUERY = saved(drawn("aircanada"))
TOKEN = "s3cret-token"


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://localhost:81"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.rebound.example"},
    ],
)
def test_another_sites_page_can_neither_read_nor_write(client, served, headers):
    replies = [
        client.get("/v1/thumbnails/aircanada", headers=headers),
        client.post("/v1/marks", files={"image": ("planted", QUERY)}, headers=headers),
        client.options("/v1/marks/aircanada", headers=headers | {"Access-Control-Request-Method": "DELETE"}),
    ]
    assert [reply.status_code for reply in replies] == [403] * 3
    assert not any("access-control-allow-origin" in reply.headers for reply in replies)
    assert "planted" not in served


def test_the_services_own_page_and_links_to_it_pass(client):
    assert client.get("/v1/marks", headers={"Origin": "http://localhost:9", "Host": "localhost:9"}).status_code == 200
    page = client.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_a_token_guards_all_but_the_page_and_health(client_with):
    client = client_with(token=TOKEN)
    for path in ("/v1/marks", "/v1/info", "/v1/thumbnails/aircanada", "/metrics", "/static/%2e%2e/v1/info"):
        assert client.get(path).status_code == 401
        assert client.get(path, headers={"Authorization": f"Bearer {TOKEN}x"}).status_code == 401
    assert client.get("/v1/marks", headers={"Authorization": f"Bearer {TOKEN}", "Host": "marks.example"}).is_success
    assert all(client.get(path).is_success for path in ("/", "/static/page.js", "/healthz"))
    assert client.get("/openapi.json").json()["security"] == [{"token": []}]
    with pytest.raises(UsageError, match="not empty"):
        Settings(token="")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1"])
def test_an_address_beyond_loopback_needs_a_token(monkeypatch, host):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("a socket was about to be opened"))
    with pytest.raises(UsageError, match="needs a token"):
        listen(host, 0, Settings())


def test_a_port_in_use_is_named():
    with listen("127.0.0.1", 0, Settings()) as first, pytest.raises(UsageError, match="already in use"):
        listen(*first.getsockname(), Settings())


def test_read_only(client_with, served):
    client = client_with(readonly=True)
    replies = [
        client.delete("/v1/marks/aircanada"),
        client.put("/v1/marks/new", content=QUERY),
        client.post("/v1/marks"),
    ]
    assert [reply.status_code for reply in replies] == [403] * 3
    assert "aircanada" in served


def test_no_path_is_opened_and_no_url_fetched(client, tmp_path):
    (picture := tmp_path / "mark.png").write_bytes(QUERY)
    (ensemble := tmp_path / "mine.toml").write_text("not TOML")
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        for place in (str(picture), picture.as_uri(), f"http://127.0.0.1:{bystander.getsockname()[1]}/mark.png"):
            svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 240 240"><image href="{place}"/></svg>'
            replies = [
                client.post("/v1/search", data={"image": place}),
                client.post("/v1/search", files={"image": place.encode()}),
                client.post("/v1/search", files={"image": svg.encode()}),
                client.post("/v1/rerank", json={"query": place, "documents": []}),
                client.put("/v1/marks/new", json={"image": place}),
            ]
            assert [reply.status_code for reply in replies] == [422] * 5
        bystander.setblocking(False)
        with pytest.raises(BlockingIOError):
            bystander.accept()
    reply = client.post("/v1/search", files={"image": QUERY}, data={"preset": str(ensemble)})
    assert reply.json()["error"].startswith("there is no preset")


def test_the_servers_paths_stay_in_its_log(client, served, monkeypatch, caplog):
    served.update("aircanada", origin={"path": "/private/aircanada.svg"})
    assert "private" not in client.get("/v1/marks/aircanada").text + client.get("/v1/marks").text

    def fail(*_, **__):
        raise StoreError(f"{served.path} is full")

    monkeypatch.setattr(served, "add", fail)
    reply = client.put("/v1/marks/new", content=QUERY)
    assert reply.status_code == 503
    assert str(served.path) not in reply.text
    assert str(served.path) in caplog.text


@pytest.mark.parametrize(
    ("trouble", "cause"), [("os.abort()", "crashed"), ("time.sleep(99)", "too long"), ("1 / 0", "cannot be analysed")]
)
def test_a_decoder_that_crashes_or_hangs_costs_one_request(client, monkeypatch, trouble, cause):
    with monkeypatch.context() as patch:
        patch.setattr(workers, "ITEM_SECONDS", 0.3 if cause == "too long" else 30)
        patch.setattr(Upload, "describe", lambda *_: exec(f"import os, time; {trouble}"))
        reply = client.post("/v1/search", files={"image": QUERY})
    assert reply.status_code == 422
    assert cause in reply.json()["error"]
    assert client.post("/v1/search", files={"image": QUERY}).status_code == 200


def test_large_bodies_are_refused_whether_declared_or_not(client_with):
    client = client_with(body_bytes=1 << 20)
    for body in (bytes(2 << 20), iter([bytes(1 << 20)] * 2)):
        reply = client.post("/v1/search", content=body)
        assert (reply.status_code, reply.json()) == (413, {"error": "the request is larger than the limit of 1 MiB"})


def test_endless_headers_are_refused(client):
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=60) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nPadding: " + b"x" * HEAD_BYTES)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def begin(url, sent):
    """A search that the service has admitted, with only `sent` bytes of its body."""
    connection = HTTPConnection(url.removeprefix("http://"), timeout=120)
    connection.putrequest("POST", "/v1/search")
    connection.putheader("Content-Length", len(QUERY))
    connection.putheader("Expect", "100-continue")
    connection.endheaders()
    assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
    connection.send(QUERY[:sent])
    return connection


def finish(connection, sent):
    connection.send(QUERY[sent:])
    with connection.getresponse() as response:
        connection.close()
        return response.status


def test_stalled_headers_are_cut_off_but_a_slow_body_is_not(served, monkeypatch):
    monkeypatch.setattr("logoseek.server.run.HEAD_SECONDS", 1.0)
    with running(served) as url:
        uploading = begin(url, 10)
        silent, partial, reused = (HTTPConnection(url.removeprefix("http://"), timeout=60) for _ in range(3))
        silent.connect()
        reused.request("GET", "/healthz")
        reused.getresponse().read()
        for connection in (partial, reused):
            connection.send(b"GET /healthz HTTP/1.1\r\nHost: local")
        for connection in (silent, partial, reused):
            assert connection.sock.recv(100) == b""
            connection.close()
        assert finish(uploading, 10) == 200


def test_overload_is_turned_away_and_passes(served):
    with running(served, requests=1) as url, httpx2.Client(base_url=url, trust_env=False) as client:
        held = begin(url, 10)
        refused = client.post("/v1/search", content=QUERY)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert client.get("/healthz").status_code == 200
        assert finish(held, 10) == 200
        assert client.post("/v1/search", content=QUERY).status_code == 200


def test_bodies_share_one_budget(served):
    with running(served, body_bytes=len(QUERY), buffered_bytes=len(QUERY)) as url:
        held = begin(url, len(QUERY) - 1)
        assert finish(begin(url, 0), 0) == 503
        assert finish(held, len(QUERY) - 1) == 200
        assert finish(begin(url, 0), 0) == 200


def test_a_stalled_body_is_given_up(served):
    with running(served, body_seconds=0.2) as url:
        assert finish(begin(url, 10), len(QUERY)) == 408


def test_concurrent_searches_each_get_their_own_hits(client, served):
    ids = list(served)[:16]
    pictures = [served.get(id).picture for id in ids]
    with ThreadPoolExecutor(16) as threads:
        replies = threads.map(
            lambda n: client.post("/v1/search", files={"image": pictures[n]}, data={"k": 1 + n % 2}), range(16)
        )
        found = [reply.json()["hits"] for reply in replies]
    assert [(hits[0]["id"], len(hits)) for hits in found] == [(id, 1 + n % 2) for n, id in enumerate(ids)]


def test_the_command_sees_other_writers_and_finishes_its_requests_on_sigterm(served):
    command = [sys.executable, "-m", "logoseek", "serve", served.path, "--port", "0"]
    environment = {name: value for name, value in os.environ.items() if name != "LOGOSEEK_TOKEN"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
            served.add(drawn("spotify"), "late")
            reply = httpx2.post(f"{url}/v1/search", content=saved(drawn("spotify")), trust_env=False, timeout=120)
            assert reply.json()["hits"][0]["id"] == "late"
            held = begin(url, 10)
            process.send_signal(signal.SIGTERM)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            assert finish(held, 10) == 200
            assert process.wait(60) == 0
        finally:
            process.kill()
