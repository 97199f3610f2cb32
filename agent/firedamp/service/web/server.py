"""An HTTP server that no client can tie up. It is read-only unless it is given an `answer`.

Each connection gets a thread, one request and a deadline. At `MAX_CONNECTIONS` the oldest
connection is closed, so slow clients cannot lock a health check out.
"""

import io
import logging
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple, TypeAlias

from firedamp.config.service import HttpConfig
from firedamp.errors import UserError

MAX_CONNECTIONS = 32
MAX_REQUEST_BYTES = 32 * 1024
MAX_BODY_BYTES = 16 * 1024
DEADLINE_SECONDS = 20.0
METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

log = logging.getLogger(__name__)


class Reply(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


_READ_ONLY = Reply(b"read-only\n", status=HTTPStatus.METHOD_NOT_ALLOWED)


class Request(NamedTuple):
    method: str
    path: str
    query: str
    headers: Message
    body: bytes
    client: str
    """Its address."""


Routes: TypeAlias = Mapping[str, Callable[[], Reply]]
Answer: TypeAlias = Callable[[Request], Reply | None]
"""Sees each GET and POST first. None leaves it to the routes."""


class Server(socketserver.ThreadingTCPServer):
    """Serves from a thread of its own, from construction until `close`."""

    # Not http.server's class, which looks its own name up in a DNS that a mine may not have.
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 2 * MAX_CONNECTIONS

    def __init__(
        self,
        config: HttpConfig,
        routes: Routes,
        deadline_seconds: float = DEADLINE_SECONDS,
        answer: Answer | None = None,
        setting: str = "http.listen",
    ) -> None:
        host, port = config.address
        self.routes, self.answer, self._deadline_seconds = routes, answer, deadline_seconds
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.one_at_a_time = threading.Lock()
        """Held while a reply is made, so that many clients slow each other and not the engine."""
        self.one_scrape_at_a_time = threading.Lock()
        """The same for metrics, which take long enough to make a page late."""
        self.deadlines: dict[socket.socket, float] = {}
        """Of the connections that are still wanted, oldest first."""
        try:
            super().__init__((host, port), _Handler)
        except (OSError, TypeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise UserError(f"{setting}: cannot listen on {config.listen}: {reason}") from None
        self.port: int = self.server_address[1]
        threading.Thread(target=self.serve_forever, name="http", daemon=True).start()

    def close(self) -> None:
        with suppress(OSError):  # wakes the thread now, not at its next poll
            self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()
        for connection in list(self.deadlines):
            self._hang_up(connection)

    def process_request(self, request: Any, client_address: Any) -> None:
        for connection in list(self.deadlines)[: 1 - MAX_CONNECTIONS]:
            self._hang_up(connection)
        self.deadlines[request] = time.monotonic() + self._deadline_seconds
        super().process_request(request, client_address)

    def service_actions(self) -> None:
        for connection, deadline in self.deadlines.copy().items():
            if time.monotonic() > deadline:
                self._hang_up(connection)

    def shutdown_request(self, request: Any) -> None:
        self.deadlines.pop(request, None)
        super().shutdown_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # which is a client that went away
            log.exception("an HTTP request failed")

    def _hang_up(self, connection: socket.socket) -> None:
        self.deadlines.pop(connection, None)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    disable_nagle_algorithm = True
    error_content_type = "text/plain; charset=utf-8"
    error_message_format = "%(code)d %(explain)s\n"

    def handle(self) -> None:
        # Left to itself, the base class would hold 6 MB of headers for each client.
        head = bytearray()
        while line := self.rfile.readline(MAX_REQUEST_BYTES - len(head)):
            head += line
            if not line.strip():
                with self.rfile as self._rest:
                    self.rfile = io.BytesIO(head)
                    super().handle()
                return

    def do_GET(self, body: bytes = b"") -> None:
        path, _, query = self.path.partition("?")
        request = Request(self.command, path, query, self.headers, body, self.client_address[0])
        server = self.server
        with server.one_scrape_at_a_time if path == "/metrics" else server.one_at_a_time:
            if self.connection not in server.deadlines:
                return
            try:
                reply = self._reply(request)
            except Exception:
                log.exception("could not answer %s", path)
                reply = Reply(b"see the log\n", status=HTTPStatus.INTERNAL_SERVER_ERROR)
        self._send(reply)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not self.server.answer:
            self._refuse()
        elif length.isdecimal() and len(length) < 10 and int(length) <= MAX_BODY_BYTES:
            self.do_GET(self._rest.read(int(length)))
        else:
            self._send(Reply(b"too large\n", status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE))

    def _reply(self, request: Request) -> Reply:
        if self.server.answer and (reply := self.server.answer(request)):
            return reply
        if not (route := self.server.routes.get(request.path)):
            return Reply(b"not found\n", status=HTTPStatus.NOT_FOUND)
        return _READ_ONLY if request.method == "POST" else route()

    def _refuse(self) -> None:
        self._send(_READ_ONLY)

    do_HEAD = do_GET
    do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _refuse

    def _send(self, reply: Reply) -> None:
        self.send_response_only(reply.status)
        about = {"Content-Type": reply.content_type, "Content-Length": str(len(reply.body))}
        for name, value in (about | _HEADERS | {"Allow": "GET, HEAD"}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(reply.body)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged: a page that polls would wear the gateway's card."""
