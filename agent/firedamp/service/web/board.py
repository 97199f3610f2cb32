"""`/board.json`, which the live page shows: the agent's condition, and its cards worst first."""

from collections.abc import Sequence

from firedamp.cards import one_each, rank
from firedamp.messages import Payload
from firedamp.service.web.report import HealthReport


def board(cards: Sequence[Payload], report: HealthReport) -> Payload:
    return {
        "gateway": report.gateway,
        "timezone": report.timezone,
        "trial": report.trial,
        "connected": report.connected,
        "stalled": report.unhealthy,
        "problems": [
            each for each in (*report.unready, *report.degraded) if each not in report.unhealthy
        ],
        "cards": sorted(one_each(cards), key=rank),
    }
