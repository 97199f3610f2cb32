"""The agent's HTTP side: metrics, health checks and the live page. All of it is read-only."""

import time
from collections.abc import Callable
from datetime import datetime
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
from firedamp.units import format_time


def start_http(
    config: HttpConfig,
    look: Callable[[HealthReport], list[Payload]],
    report: Callable[[], HealthReport],
    past: Callable[[str, float], Past] = lambda *_: ([], []),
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
        cards, health = views()
        if not (card := next((each for each in cards if each["name"] == sensor), None)):
            raise UserError("sensor: the config has no such sensor")
        (rows, alarms), wall = past(sensor, seconds), time.time()
        end, told = card["now"] or wall, []
        ahead = 0.0 if health.trial else end - wall  # a replay's clock keeps no steady distance
        # The present alarms have the peak of an exceedance that still stands.
        present = (a | {"time": format_time(a["time"]), "state": a["said"]} for a in card["limits"])
        for alarm in *alarms, *present:
            at = dated(alarm, datetime.fromisoformat(alarm["time"]).timestamp(), 0, ahead)
            told.append((at, at, alarm))
        columns = np.reshape(rows, (-1, 3))
        return as_json(history(columns, replay("", told), end - seconds, end, ahead))

    routes: Routes = {
        **page_files("face"),
        "/board.json": lambda: as_json(board(*views())),
        "/metrics": Scraper(lambda: collect(*views())),
        "/healthz": healthz,
        "/readyz": readyz,
    }
    return Server(config, routes, answer)
