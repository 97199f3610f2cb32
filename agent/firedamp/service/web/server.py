"""An HTTP server that no client can tie up. It is read-only unless it is given `orders`.

Each connection gets one request and a deadline. At `MAX_CONNECTIONS` the oldest connection is
closed, so slow clients cannot lock a health check out. waitress speaks HTTP, but has neither rule:
it times only silence, and stops accepting when it is full. So this module runs its loop.
"""

import logging
import socket
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

import orjson
from waitress import create_server, wasyncore
from waitress.task import ThreadedTaskDispatcher

from firedamp.config.service import HttpConfig
from firedamp.errors import UserError
from firedamp.service.logs import log

MAX_CONNECTIONS = 32
MAX_REQUEST_BYTES = 32 * 1024
MAX_BODY_BYTES = 16 * 1024
DEADLINE_SECONDS = 20.0
SLOW_PATHS = ("/metrics", "/history.json", "/events.json")

_HEADERS = {
    "Allow": "GET, HEAD",
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Reply(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


class Refusal(UserError):
    """Any other `UserError` is a bad request."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


Routes: TypeAlias = Mapping[str, Callable[[WSGIEnvironment], Reply]]


def as_json(content: object) -> Reply:
    return Reply(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), "application/json")


def as_lines(status: HTTPStatus, *lines: object) -> Reply:
    return Reply("".join(f"{line}\n" for line in lines).encode(errors="replace"), status=status)


def query_of(request: WSGIEnvironment) -> dict[str, str]:
    return dict(parse_qsl(request["QUERY_STRING"]))


def verdict(failures: Sequence[str], degraded: Sequence[str] = ()) -> Reply:
    """The answer to a health check."""
    status = HTTPStatus.SERVICE_UNAVAILABLE if failures else HTTPStatus.OK
    return as_lines(status, *(failures or ["ok"]), *(f"degraded: {why}" for why in degraded))


class Server:
    """Serves from construction until `close`.

    `routes` answer GET and `orders` POST. `guard` sees each request first, and may refuse it.
    """

    def __init__(
        self,
        config: HttpConfig,
        routes: Routes,
        orders: Routes | None = None,
        guard: Callable[[WSGIEnvironment], None] = lambda _: None,
        setting: str = "http.listen",
    ) -> None:
        ipv6 = ":" in config.address[0]
        family = socket.AF_INET6 if ipv6 else socket.AF_INET
        try:
            listener = socket.create_server(config.address, family=family, dualstack_ipv6=ipv6)
        except (OSError, TypeError, ValueError) as error:
            reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
            raise UserError(f"{setting}: cannot listen on {config.listen}: {reason}") from None
        # Its remarks on clients are not logged: a page that polls would wear the gateway's card.
        logging.getLogger("waitress").setLevel(logging.ERROR)
        self.port: int = listener.getsockname()[1]
        self._routes, self._guard = {"GET": routes, "HEAD": routes, "POST": orders or {}}, guard
        self._waitress = create_server(
            self._application,
            sockets=[listener],
            threads=1,  # so that many clients slow each other and not the engine
            max_request_header_size=MAX_REQUEST_BYTES,
            max_request_body_size=MAX_BODY_BYTES,
            outbuf_overflow=2**30,  # or a large reply would wait in a file, and the disk may fail
            clear_untrusted_proxy_headers=False,  # `watch` must see that a proxy is in between
            log_socket_errors=False,
        )
        self._waitress.add_task = self._queue
        self._scrapes = ThreadedTaskDispatcher()
        """A thread of their own for the `SLOW_PATHS`, which could make a page late."""
        self._scrapes.set_thread_count(1)
        self._loop = threading.Thread(target=self._serve, name="http", daemon=True)
        self._loop.start()

    def close(self) -> None:
        self._waitress.accepting = False
        self._waitress.pull_trigger()
        self._loop.join()
        self._scrapes.shutdown()
        self._waitress.task_dispatcher.shutdown()
        wasyncore.close_all(self._waitress._map)

    def _serve(self) -> None:
        while self._waitress.accepting:
            wasyncore.poll2(0.5, self._waitress._map)
            for newer, each in enumerate([*self._waitress.active_channels.values()][::-1]):
                age = abs(time.time() - each.creation_time)  # the date may be set back
                if newer >= MAX_CONNECTIONS or age > DEADLINE_SECONDS:
                    each.handle_close()

    def _queue(self, connection: Any) -> None:
        request = connection.requests[0]
        request.headers["CONNECTION"] = "close"  # a second request could meet the deadline
        scrape = not request.error and request.path in SLOW_PATHS
        (self._scrapes if scrape else self._waitress.task_dispatcher).add_task(connection)

    def _application(self, request: WSGIEnvironment, start: StartResponse) -> list[bytes]:
        method, path = request["REQUEST_METHOD"], request["PATH_INFO"]
        try:
            self._guard(request)
            if path not in self._routes.get(method, {}):
                if path in self._routes["GET"]:
                    raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "read-only")
                raise Refusal(HTTPStatus.NOT_FOUND, "not found")
            body, kind, status = self._routes[method][path](request)
        except UserError as error:
            body, kind, status = as_lines(getattr(error, "status", HTTPStatus.BAD_REQUEST), error)
        except sqlite3.Error as error:
            body, kind, status = verdict([f"the store cannot be read ({error})"])
        except Exception:
            log.exception("could not answer %s", path)
            body, kind, status = as_lines(HTTPStatus.INTERNAL_SERVER_ERROR, "see the log")
        headers = _HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}
        start(f"{status} {status.phrase}", list(headers.items()))
        return [] if method == "HEAD" else [body]
