"""The agent's HTTP side: metrics, health checks and the live page. All of it is read-only."""

from collections.abc import Callable

import orjson

from firedamp.config.service import HttpConfig
from firedamp.messages import Payload
from firedamp.service.web.board import board
from firedamp.service.web.metrics import collect
from firedamp.service.web.page_files import page_files
from firedamp.service.web.report import HealthReport
from firedamp.service.web.samples import Scraper
from firedamp.service.web.server import Reply, Routes, Server, verdict


def start_http(
    config: HttpConfig,
    look: Callable[[HealthReport], list[Payload]],
    report: Callable[[], HealthReport],
) -> Server:
    """Serve until `close()`. `look` and `report` are called from the server's threads."""

    def views() -> tuple[list[Payload], HealthReport]:
        health = report()
        return look(health), health

    def healthz() -> Reply:
        health = report()
        return verdict(health.unhealthy, health.degraded)

    def readyz() -> Reply:
        health = report()
        return verdict(health.unready, health.degraded)

    routes: Routes = {
        **page_files("face"),
        "/board.json": lambda: Reply(
            orjson.dumps(board(*views()), option=orjson.OPT_SERIALIZE_NUMPY), "application/json"
        ),
        "/metrics": Scraper(lambda: collect(*views())),
        "/healthz": healthz,
        "/readyz": readyz,
    }
    return Server(config, routes)
