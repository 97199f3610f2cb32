"""The agent's HTTP side: metrics, health checks and the live page. All of it is read-only."""

from collections.abc import Callable
from wsgiref.types import WSGIEnvironment

import numpy as np

from firedamp.config.service import HttpConfig
from firedamp.episodes import dated, replay
from firedamp.errors import UserError
from firedamp.messages import Payload
from firedamp.service.store.reader import Past
from firedamp.service.web.board import board
from firedamp.service.web.history import history, seconds_asked
from firedamp.service.web.metrics import collect
from firedamp.service.web.page_files import page_files
from firedamp.service.web.report import HealthReport
from firedamp.service.web.samples import Scraper
from firedamp.service.web.server import Reply, Routes, Server, as_json, query_of, verdict


def start_http(
    config: HttpConfig,
    look: Callable[[HealthReport], list[Payload]],
    report: Callable[[], HealthReport],
    past: Callable[[str, float], Past] = lambda *_: Past([], [], 0.0),
) -> Server:
    """Serve until `close()`. The functions are called from the server's threads.

    `past` gives what the store has of a sensor, for so many seconds back.
    """

    def views() -> tuple[list[Payload], HealthReport]:
        health = report()
        return look(health), health

    def healthz() -> Reply:
        health = report()
        return verdict(health.unhealthy, health.degraded)

    def readyz() -> Reply:
        health = report()
        return verdict(health.unready, health.degraded)

    def answer(request: WSGIEnvironment) -> Reply | None:
        if request["PATH_INFO"] != "/history.json":
            return None
        query = query_of(request)
        sensor, seconds = query.get("sensor", ""), seconds_asked(query)
        if not (card := next((each for each in views()[0] if each["name"] == sensor), None)):
            raise UserError("sensor: the config has no such sensor")
        rows, alarms, wall = past(sensor, seconds)
        end = card["now"] or wall
        times = [dated(alarm, time, 0, end - wall) for time, alarm in alarms]
        episodes = replay("", [(t, t, alarm) for t, (_, alarm) in zip(times, alarms, strict=True)])
        return as_json(history(np.reshape(rows, (-1, 3)), episodes, end - seconds, end, end - wall))

    routes: Routes = {
        **page_files("face"),
        "/board.json": lambda: as_json(board(*views())),
        "/metrics": Scraper(lambda: collect(*views())),
        "/healthz": healthz,
        "/readyz": readyz,
    }
    return Server(config, routes, answer)
