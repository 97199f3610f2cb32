"""The HTTP side of `watch`: the page, the record, metrics, and what operators send."""

from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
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
from firedamp.service.web.samples import scraped
from firedamp.service.web.server import Reply, Routes, Server, as_json, as_lines, query_of, verdict
from firedamp.surface import metrics
from firedamp.surface.access import Access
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


def start_http(config: HttpConfig, desk: Desk, access: Access) -> Server:
    """Serve until `close()`."""

    def whole_mine(request: WSGIEnvironment) -> Reply:
        with desk.lock:
            whole = board(desk.mine, desk.views(), query_of(request).get("face"), desk.clock())
            return as_json(whole | {"problems": desk.problems, "operators": access.operators})

    def record(read: Callable[..., Payload], request: WSGIEnvironment) -> Reply:
        """With a connection of its own and no lock, so that it delays no alarm."""
        with closing(SurfaceReader(desk.mine.store.path)) as reader:
            return as_json(read(query_of(request), reader, desk))

    def obey(kind: type[_Order], request: WSGIEnvironment) -> Reply:
        access.check_sender(request)
        try:
            order = kind.model_validate_json(request["wsgi.input"].read(), strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            raise UserError(": ".join(map(str, [*first["loc"], first["msg"]]))) from None
        access.check_operator(request, order.password, desk.clock())
        try:
            return as_lines(HTTPStatus.OK, _carry_out(order, desk))
        except UserError as error:
            return as_lines(HTTPStatus.CONFLICT, error)

    routes: Routes = {
        **page_files("mine"),
        "/mine.json": whole_mine,
        "/history.json": partial(record, _history),
        "/events.json": partial(record, _events),
        "/metrics": lambda _: scraped(metrics.collect(desk)),
        "/healthz": lambda _: verdict(["stalled"] * desk.stalled),
        "/readyz": lambda _: (
            verdict([], desk.problems) if desk.mine.listening else verdict(desk.problems)
        ),
    }
    orders = {"/acknowledge": partial(obey, _Acknowledge), "/remove": partial(obey, _Order)}
    return Server(config, routes, orders, access.check_host, "--listen")


def _history(query: Mapping[str, str], reader: SurfaceReader, desk: Desk) -> Payload:
    face, sensor = query.get("face", ""), query.get("sensor", "")
    if (face, sensor) not in desk.mine.store.known:
        raise UserError("face and sensor: no such sensor has been heard")
    cards = (card for view in desk.views() if view.name == face for card in view.cards)
    end = next((card["now"] for card in cards if card["name"] == sensor), None) or desk.clock()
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


def _carry_out(order: _Order, desk: Desk) -> str:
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
    return done
