"""The HTTP side of `watch`: the page, `/mine.json`, metrics, and what operators send."""

from http import HTTPStatus
from typing import Annotated
from urllib.parse import parse_qs
from wsgiref.types import WSGIEnvironment

import orjson
from pydantic import BaseModel, StringConstraints, ValidationError

from firedamp.config.service import HttpConfig
from firedamp.errors import UserError
from firedamp.service.logs import log
from firedamp.service.web.page_files import page_files
from firedamp.service.web.samples import Scraper
from firedamp.service.web.server import Reply, Routes, Server, verdict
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


_ORDERS: dict[str, type[_Order]] = {"/acknowledge": _Acknowledge, "/remove": _Order}


def start_http(config: HttpConfig, desk: Desk, access: Access) -> Server:
    """Serve until `close()`."""

    def readyz() -> Reply:
        status = HTTPStatus.OK if desk.mine.listening else HTTPStatus.SERVICE_UNAVAILABLE
        return Reply("\n".join([*(desk.problems or ["ok"]), ""]).encode(), status=status)

    def answer(request: WSGIEnvironment) -> Reply | None:
        try:
            access.check_host(request)
            match request["REQUEST_METHOD"], request["PATH_INFO"]:
                case "GET" | "HEAD", "/mine.json":
                    return _mine(request, desk, access)
                case "POST", path if path in _ORDERS:
                    access.check_sender(request)
                    body = request["wsgi.input"].read()
                    order = _ORDERS[path].model_validate_json(body, strict=True)
                    access.check_operator(request, order.password, desk.clock())
                    return _carry_out(order, desk)
            return None
        except ValidationError as error:
            first = error.errors()[0]
            said, status = (
                ": ".join(map(str, [*first["loc"], first["msg"]])),
                HTTPStatus.BAD_REQUEST,
            )
        except Refusal as refusal:
            said, status = str(refusal), refusal.status
        except UserError as error:
            said, status = str(error), HTTPStatus.CONFLICT
        return Reply(f"{said}\n".encode(), status=status)

    routes: Routes = {
        **page_files("mine"),
        "/metrics": Scraper(lambda: metrics.collect(desk)),
        "/healthz": lambda: verdict(["stalled"] if desk.stalled else []),
        "/readyz": readyz,
    }
    return Server(config, routes, answer, setting="--listen")


def _mine(request: WSGIEnvironment, desk: Desk, access: Access) -> Reply:
    chosen = parse_qs(request["QUERY_STRING"]).get("face", [None])[0]
    with desk.lock:
        whole = board(desk.mine, desk.views(), chosen, desk.clock())
        whole |= {"problems": desk.problems, "operators": access.operators}
        return Reply(orjson.dumps(whole), "application/json")


def _carry_out(order: _Order, desk: Desk) -> Reply:
    with desk.lock:
        if isinstance(order, _Acknowledge):
            alarm = order.face, order.sensor, order.limit, order.id
            desk.mine.acknowledge(Acknowledgement(*alarm, desk.clock(), order.name, order.note))
            done, what = "acknowledged", f"{order.sensor} at {order.face}"
        else:
            desk.mine.remove(order.face, order.name, order.note, desk.clock())
            done, what = "removed", order.face
        desk.save()
    log.info("%r %s %s", order.name, done, what)
    return Reply(f"{done}\n".encode())
