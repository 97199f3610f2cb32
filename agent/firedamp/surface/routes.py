"""The HTTP side of `watch`: the page, `/mine.json`, metrics, and what operators send."""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Annotated, TypeVar
from urllib.parse import parse_qs
from wsgiref.types import WSGIEnvironment

import orjson
from prometheus_client import Metric
from prometheus_client.registry import Collector
from pydantic import BaseModel, StringConstraints, ValidationError

from firedamp.config.service import HttpConfig
from firedamp.errors import UserError
from firedamp.service.logs import log
from firedamp.service.web.page_files import page_files
from firedamp.service.web.samples import scraper
from firedamp.service.web.server import Reply, Server
from firedamp.surface import metrics
from firedamp.surface.access import Access, Refusal
from firedamp.surface.board import board
from firedamp.surface.desk import Desk
from firedamp.surface.store.reader import Acknowledgement


class _Order(BaseModel):
    face: str
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] = ""
    password: str = ""


class _Acknowledge(_Order):
    sensor: str
    limit: str
    id: int


Order = TypeVar("Order", bound=_Order)


def start_http(config: HttpConfig, desk: Desk, access: Access) -> Server:
    """Serve until `close()`."""

    def healthz() -> Reply:
        stalled = Reply(b"stalled\n", status=HTTPStatus.SERVICE_UNAVAILABLE)
        return stalled if desk.stalled else Reply(b"ok\n")

    def readyz() -> Reply:
        status = HTTPStatus.OK if desk.mine.listening else HTTPStatus.SERVICE_UNAVAILABLE
        return Reply("\n".join([*(desk.problems or ["ok"]), ""]).encode(), status=status)

    routes = {
        **page_files("mine"),
        "/metrics": scraper(_Collector(desk)),
        "/healthz": healthz,
        "/readyz": readyz,
    }
    return Server(config, routes, answer=_Answers(desk, access), setting="--listen")


class _Answers:
    def __init__(self, desk: Desk, access: Access) -> None:
        self._desk, self._access = desk, access

    def __call__(self, request: WSGIEnvironment) -> Reply | None:
        try:
            self._access.check_host(request)
            match request["REQUEST_METHOD"], request["PATH_INFO"]:
                case "GET" | "HEAD", "/mine.json":
                    return self._mine(request)
                case "POST", "/acknowledge":
                    return self._acknowledge(self._order(request, _Acknowledge))
                case "POST", "/remove":
                    return self._remove(self._order(request, _Order))
            return None
        except Refusal as refusal:
            return Reply(f"{refusal}\n".encode(), status=refusal.status)
        except UserError as error:
            return Reply(f"{error}\n".encode(), status=HTTPStatus.CONFLICT)

    def _mine(self, request: WSGIEnvironment) -> Reply:
        desk, chosen = self._desk, parse_qs(request["QUERY_STRING"]).get("face", [None])[0]
        with desk.lock:
            whole = board(desk.mine, desk.views(), chosen, desk.clock())
            whole |= {"problems": desk.problems, "operators": self._access.operators}
            return Reply(orjson.dumps(whole), "application/json")

    def _order(self, request: WSGIEnvironment, kind: type[Order]) -> Order:
        self._access.check_sender(request)
        try:
            order = kind.model_validate_json(request["wsgi.input"].read(), strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            said = ": ".join([*map(str, first["loc"]), first["msg"]])
            raise Refusal(HTTPStatus.BAD_REQUEST, said) from None
        self._access.check_operator(request, order.password, self._desk.clock())
        return order

    def _acknowledge(self, order: _Acknowledge) -> Reply:
        alarm = order.face, order.sensor, order.limit, order.id
        with self._desk.lock:
            given = Acknowledgement(*alarm, self._desk.clock(), order.name, order.note)
            self._desk.mine.acknowledge(given)
            self._desk.save()
        log.info("%r acknowledged %s at %s", order.name, order.sensor, order.face)
        return Reply(b"acknowledged\n")

    def _remove(self, order: _Order) -> Reply:
        with self._desk.lock:
            self._desk.mine.remove(order.face, order.name, order.note, self._desk.clock())
            self._desk.save()
        log.info("%r removed %s", order.name, order.face)
        return Reply(b"removed\n")


class _Collector(Collector):
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def collect(self) -> Iterator[Metric]:
        desk, mine = self._desk, self._desk.mine
        with desk.lock:
            changes = {
                (name, *names): dict(counts)
                for name, face in mine.faces.items()
                for names, counts in face.changes.items()
            }
            store = bool(desk.store_trouble), desk.store_size_bytes
            vitals = metrics.Vitals(
                mine.listening, mine.received, dict(mine.refused), *store, changes
            )
            return metrics.collect(desk.views(), vitals, desk.clock())
