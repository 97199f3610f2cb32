import socket
import threading
from contextlib import ExitStack, closing, suppress

import pytest

from firedamp.config.service import HttpConfig
from firedamp.errors import UserError
from firedamp.service.web.server import MAX_CONNECTIONS, MAX_REQUEST_BYTES, Reply, Server
from rig.face import ServedFace
from rig.waiting import free_port, listening, wait_for

ROUTES = {
    "/": lambda _: Reply(b"hello"),
    "/bug": lambda _: 1 / 0,
    "/big": lambda _: Reply(bytes(2**25)),
}


@pytest.fixture
def server():
    with closing(Server(HttpConfig(listen="127.0.0.1:0"), ROUTES)) as served:
        yield served


@pytest.fixture
def face():
    with ServedFace() as served:
        yield served


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=60)


def open_connections(server):
    return server._waitress.active_channels


def exchange(server, request):
    with connect(server) as client, suppress(ConnectionError):
        client.sendall(request)
        with client.makefile("rb") as reply:
            return reply.read()
    return b""


def test_health_and_readiness_fail_apart_and_say_why(face):
    def checks():
        return [face.request(path)[::2] for path in ("/healthz", "/readyz")]

    assert checks() == [(200, "ok\n")] * 2
    face.feel(degraded=["disk full"])
    assert checks() == [(200, "ok\ndegraded: disk full\n")] * 2
    face.feel(degraded=[], unready=["no broker"])
    assert checks() == [(200, "ok\n"), (503, "no broker\n")]
    face.feel(unhealthy=["stalled"], unready=["stalled", "no broker"])
    assert checks() == [(503, "stalled\n"), (503, "stalled\nno broker\n")]


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_it_is_read_only(face, method):
    status, headers, _ = face.request("/metrics", method)
    assert (status, headers["Allow"]) == (405, "GET, HEAD")


@pytest.mark.parametrize("path", ["/nothing", "/../server.py", "/static/page.js", "/__init__.py"])
def test_a_path_names_no_file(face, path):
    assert face.request(path)[0] == 404


def test_the_page_may_load_only_its_own_files_and_is_never_cached(face):
    status, headers, text = face.request("/?from=bookmark")
    assert (status, headers["Cache-Control"]) == (200, "no-store")
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert text.startswith("<!doctype html>")


def test_head_has_no_body(server):
    reply = exchange(server, b"HEAD / HTTP/1.1\r\n\r\n")
    assert b"Content-Length: 5\r\n" in reply
    assert reply.endswith(b"\r\n\r\n")


@pytest.mark.parametrize(
    "nonsense",
    [b"\x16\x03\x01\xff\r\n\r\n", b"\r\n", b"GET / HTTP/1.1\r\nA: " + b"a" * MAX_REQUEST_BYTES],
    ids=["tls", "blank", "oversized"],
)
def test_a_bad_request_gets_nothing_and_harms_nothing(server, nonsense, caplog, monkeypatch):
    with monkeypatch.context() as briefly:  # a blank line waits for the rest of its request
        briefly.setattr("firedamp.service.web.server.DEADLINE_SECONDS", 1)
        assert b"hello" not in exchange(server, nonsense)
    assert exchange(server, b"GET / HTTP/1.1\r\n\r\n").endswith(b"hello")
    assert not caplog.records


def test_a_bug_is_logged_and_not_shown(server, caplog):
    reply = exchange(server, b"GET /bug HTTP/1.1\r\n\r\n")
    assert reply.startswith(b"HTTP/1.1 500")
    assert b"ZeroDivision" not in reply
    assert "ZeroDivisionError" in caplog.text


def test_idle_clients_give_way_to_a_new_one(server):
    with ExitStack() as clients:
        idle = [clients.enter_context(connect(server)) for _ in range(MAX_CONNECTIONS + 10)]
        assert exchange(server, b"GET / HTTP/1.1\r\n\r\n").endswith(b"hello")
        assert len(open_connections(server)) <= MAX_CONNECTIONS
        assert [client.recv(1) for client in idle[:10]] == [b""] * 10


def test_a_client_that_trickles_or_never_reads_meets_the_deadline(monkeypatch):
    def hung_up(client):
        try:
            client.sendall(b"a")
        except OSError:
            return True

    monkeypatch.setattr("firedamp.service.web.server.DEADLINE_SECONDS", 0.3)
    server = Server(HttpConfig(listen="127.0.0.1:0"), ROUTES)
    with closing(server), connect(server) as deaf, connect(server) as trickling:
        with suppress(ConnectionError):
            deaf.sendall(b"GET /big HTTP/1.1\r\n\r\n")
        wait_for(lambda: hung_up(trickling))
        wait_for(lambda: not open_connections(server))
        with deaf.makefile("rb") as reply, suppress(ConnectionError):
            assert len(reply.read()) < 2**25


def test_a_taken_address_is_named_and_closing_frees_it():
    first = Server(HttpConfig(listen=f"127.0.0.1:{free_port()}"), ROUTES)
    with closing(first), pytest.raises(UserError, match=f"{first.port}: Address already in use"):
        Server(HttpConfig(listen=f"127.0.0.1:{first.port}"), ROUTES)
    assert not listening(first.port)


def test_slow_scrapes_hold_up_no_page():
    scraped = threading.Event()
    routes = ROUTES | {"/metrics": lambda _: Reply(b"%d" % scraped.wait(60))}
    with closing(Server(HttpConfig(listen="127.0.0.1:0"), routes)) as server, ExitStack() as stack:
        scrapers = [stack.enter_context(connect(server)) for _ in range(8)]
        for client in scrapers:
            client.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
        assert exchange(server, b"GET / HTTP/1.1\r\n\r\n").endswith(b"hello")
        scraped.set()
        assert [stack.enter_context(c.makefile("rb")).read()[-1:] for c in scrapers] == [b"1"] * 8


def test_a_connection_carries_one_request(server):
    reply = exchange(server, b"GET / HTTP/1.1\r\nConnection: keep-alive\r\n\r\n" * 2)
    assert (reply.count(b"hello"), reply.count(b"Connection: close")) == (1, 1)


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="this machine has no IPv6")
def test_it_listens_on_ipv6():
    with (
        closing(Server(HttpConfig(listen="[::1]:0"), ROUTES)) as server,
        socket.create_connection(("::1", server.port), timeout=60) as client,
        client.makefile("rb") as reply,
    ):
        client.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert reply.read().endswith(b"hello")
