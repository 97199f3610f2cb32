"""The HTTP side of `watch`: the page, the record, metrics, and what operators send."""

from collections.abc import Mapping
from contextlib import closing
from http import HTTPStatus
from typing import Annotated
from wsgiref.types import WSGIEnvironment

import numpy as np
from pydantic import BaseModel, StringConstraints, ValidationError

from firedamp.config.service import HttpConfig
from firedamp.errors import UserError
from firedamp.messages import Payload
from firedamp.service.logs import log
from firedamp.service.web.history import history, seconds_asked
from firedamp.service.web.page_files import page_files
from firedamp.service.web.samples import Scraper
from firedamp.service.web.server import Reply, Routes, Server, as_json, query_of, verdict
from firedamp.surface import metrics
from firedamp.surface.access import Access, Refusal
from firedamp.surface.board import board, shown
from firedamp.surface.desk import Desk
from firedamp.surface.store.reader import SurfaceReader

EVENTS_A_PAGE, MOST_IN_A_HANDOVER = 100, 5000


class _Order(BaseModel):
    face: str
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] = ""
    password: str = ""


class _Acknowledge(_Order):
    sensor: str
    limit: str
    id: int
    turn: str | None = None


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
                case "GET" | "HEAD", path if path in _RECORD:
                    # With a connection of its own and no lock, so that it delays no alarm.
                    with closing(SurfaceReader(desk.mine.store.path)) as reader:
                        return as_json(_RECORD[path](query_of(request), reader, desk))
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
            if request["REQUEST_METHOD"] != "POST":
                raise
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
    with desk.lock:
        whole = board(desk.mine, desk.views(), query_of(request).get("face"), desk.clock())
        return as_json(whole | {"problems": desk.problems, "operators": access.operators})


def _history(query: Mapping[str, str], reader: SurfaceReader, desk: Desk) -> Payload:
    face, sensor, now = query.get("face", ""), query.get("sensor", ""), desk.clock()
    if (face, sensor) not in desk.mine.store.known:
        raise UserError("face and sensor: no such sensor has been heard")
    cards = (card for view in desk.views() if view.name == face for card in view.cards)
    end = next((card["now"] for card in cards if card["name"] == sensor), None) or now
    start = end - seconds_asked(query)
    ahead = known.skews.get(sensor, 0.0) if (known := desk.mine.faces.get(face)) else 0.0
    found = reader.readings(face, sensor, start)
    condition = "settled >= ? AND face IN (?, '') AND sensor IN (?, '')"
    episodes = reader.episodes(condition, start - ahead, face, sensor)
    return history(np.column_stack([found.time, found.min, found.max]), episodes, start, end, ahead)


def _events(query: Mapping[str, str], reader: SurfaceReader, desk: Desk) -> Payload:
    """A page of episodes, newest first. With `hours`, all that bear on that time: the handover."""
    given = {key: query[key] for key in ("face", "sensor", "kind") if key in query}
    # The gaps of a whole face, or of the surface, are those of each sensor too.
    condition, now = " AND ".join(["1", *(f"{key} IN (?, '')" for key in given)]), desk.clock()
    page, start, count = query.get("page", ""), None, EVENTS_A_PAGE
    order = "ORDER BY start DESC"
    if "hours" in query:
        start, count = now - seconds_asked(query), MOST_IN_A_HANDOVER
        order = f"AND settled >= {start} ORDER BY kind = 'unknown', start DESC"
    offset = count * int(page[:6] if page.isdecimal() else 0)
    found = reader.episodes(f"{condition} {order} LIMIT ?, ?", *given.values(), offset, count + 1)
    episodes, more = list(map(shown, found[:count])), len(found) > count
    begins = start and (reader.period or [now])[0]
    return {"from": start, "begins": begins, "until": now, "episodes": episodes, "more": more}


_RECORD = {"/history.json": _history, "/events.json": _events}


def _carry_out(order: _Order, desk: Desk) -> Reply:
    with desk.lock:
        mine, now = desk.mine, desk.clock()
        answer = {"time": now, "name": order.name, "note": order.note}
        if isinstance(order, _Acknowledge):
            alarm = order.face, order.sensor, order.limit, order.id
            mine.acknowledge(mine.logbook.find(*alarm, order.turn), answer)
            done, what = "acknowledged", f"{order.sensor} at {order.face}"
        else:
            mine.remove(order.face, answer, now)
            done, what = "removed", order.face
        desk.save()
    log.info("%r %s %s", order.name, done, what)
    return Reply(f"{done}\n".encode())
