"""Who may read the mine's page, and who may acknowledge or remove.

    a page of another site              cannot send JSON here, and its Origin gives it away
    one whose name was pointed at us    has that name as its Host, which is not one of ours
    anyone who can reach the port       needs the password, and has few guesses at it

No cookie is set, so a browser never adds the password to a request by itself.
"""

import hmac
from collections import Counter
from collections.abc import Iterable
from http import HTTPStatus
from ipaddress import ip_address
from socket import gethostname
from urllib.parse import urlsplit
from wsgiref.types import WSGIEnvironment

from firedamp.service.web.server import Refusal

GUESSES, GUESS_SECONDS = 10, 60.0


class Access:
    def __init__(self, listen_host: str, password: str | None, names: Iterable[str] = ()) -> None:
        self._password = password
        self._names = {name.lower().rstrip(".") for name in (*names, gethostname(), listen_host)}
        self._guesses, self._period = Counter[str](), 0.0  # by address, in that period
        self.operators = "password" if password else "open" if _is_loopback(listen_host) else "none"
        """What acknowledging takes."""

    def check_host(self, request: WSGIEnvironment) -> None:
        """An address, or a name without a dot, is nothing that another site can have."""
        host = _host(request)
        if "." in host and host not in self._names and not _is_address(host):
            raise Refusal(
                HTTPStatus.MISDIRECTED_REQUEST,
                "Open this page by its address, or start firedamp watch with --host-name "
                "and the name that you used.",
            )

    def check_sender(self, request: WSGIEnvironment) -> None:
        origin = request.get("HTTP_ORIGIN")
        foreign = origin is not None and origin.partition("://")[2] != request.get("HTTP_HOST")
        if foreign or request.get("HTTP_SEC_FETCH_SITE", "same-origin") != "same-origin":
            raise Refusal(HTTPStatus.FORBIDDEN, "Only the mine's own page may send this.")
        if request.get("CONTENT_TYPE", "").partition(";")[0].strip().lower() != "application/json":
            raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send application/json.")

    def check_operator(self, request: WSGIEnvironment, password: str, now: float) -> None:
        if not self._password:
            # A proxy on this machine would make everyone look local.
            proxied = "HTTP_FORWARDED" in request or "HTTP_X_FORWARDED_FOR" in request
            if self.operators == "open" and _is_loopback(_host(request)) and not proxied:
                return
            raise Refusal(
                HTTPStatus.FORBIDDEN,
                "Off loopback this needs a password: start firedamp watch with "
                "--operator-password-file.",
            )
        if abs(now - self._period) >= GUESS_SECONDS:
            self._guesses, self._period = Counter(), now
        if self._guesses[request["REMOTE_ADDR"]] >= GUESSES:
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, "Too many wrong passwords. Wait a minute.")
        if not hmac.compare_digest(password.strip().encode(), self._password.encode()):
            self._guesses[request["REMOTE_ADDR"]] += 1
            raise Refusal(HTTPStatus.FORBIDDEN, "The password is wrong.")


def _host(request: WSGIEnvironment) -> str:
    try:
        return (urlsplit("//" + request.get("HTTP_HOST", "")).hostname or "").rstrip(".")
    except ValueError:
        raise Refusal(HTTPStatus.BAD_REQUEST, "The Host header is malformed.") from None


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def _is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ip_address(host).is_loopback)
