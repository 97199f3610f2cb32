"""The agent's HTTP side: metrics, health checks and the live page. All of it is read-only."""

import time
from datetime import datetime
from wsgiref.types import WSGIEnvironment

import numpy as np

from firedamp.cards import one_each, rank
from firedamp.config.service import HttpConfig
from firedamp.episodes import dated, replay
from firedamp.errors import UserError
from firedamp.service.web.health import Health
from firedamp.service.web.history import history, seconds_asked
from firedamp.service.web.metrics import collect
from firedamp.service.web.page_files import page_files
from firedamp.service.web.samples import scraped
from firedamp.service.web.server import Reply, Routes, Server, as_json, query_of, verdict
from firedamp.units import format_time


def start_http(config: HttpConfig, health: Health) -> Server:
    """Serve until `close()`."""

    def board(_: object) -> Reply:
        """What the live page shows: the agent's condition, and its cards worst first."""
        report = health.report()
        return as_json(
            report._asdict() | {"cards": sorted(one_each(health.look(report)), key=rank)}
        )

    def chart(request: WSGIEnvironment) -> Reply:
        query, report = query_of(request), health.report()
        sensor, seconds = query.get("sensor", ""), seconds_asked(query)
        if not (card := next((c for c in health.look(report) if c["name"] == sensor), None)):
            raise UserError("sensor: the config has no such sensor")
        (rows, alarms), wall = health.past(sensor, seconds), time.time()
        end, told = card["now"] or wall, []
        ahead = 0.0 if report.trial else end - wall  # a replay's clock keeps no steady distance
        # The present alarms have the peak of an exceedance that still stands.
        present = (a | {"time": format_time(a["time"]), "state": a["said"]} for a in card["limits"])
        for alarm in *alarms, *present:
            at = dated(alarm, datetime.fromisoformat(alarm["time"]).timestamp(), 0, ahead)
            told.append((at, at, alarm))
        columns = np.reshape(rows, (-1, 3))
        return as_json(history(columns, replay("", told), end - seconds, end, ahead))

    def metrics(_: object) -> Reply:
        report = health.report()
        return scraped([*health.metrics(report), *collect(health.look(report))])

    routes: Routes = {
        **page_files("face"),
        "/board.json": board,
        "/history.json": chart,
        "/metrics": metrics,
        "/healthz": lambda _: verdict((report := health.report()).unhealthy, report.degraded),
        "/readyz": lambda _: verdict((report := health.report()).unready, report.degraded),
    }
    return Server(config, routes)
