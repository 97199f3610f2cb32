"""`/history.json` of both pages: one sensor's lowest and highest values, and its episodes."""

from collections.abc import Iterable, Mapping
from math import nan

import numpy as np

from firedamp.episodes import Episode
from firedamp.errors import UserError
from firedamp.messages import Payload
from firedamp.units import Floats, format_time

MOST_POINTS = 1000
MOST_HOURS = 24 * 400


def seconds_asked(query: Mapping[str, str]) -> float:
    try:
        hours = float(query.get("hours", 8))
    except ValueError:
        hours = nan
    if not 0 < hours <= MOST_HOURS:
        raise UserError(f"hours: give a number above 0, and up to {MOST_HOURS}")
    return 3600 * hours


def history(
    rows: Floats, episodes: Iterable[Episode], start: float, end: float, ahead: float
) -> Payload:
    """`rows` are time, lowest and highest. The sensor's clock is `ahead` of the episodes'."""
    rows = rows[np.argsort(rows[:, 0])]
    times, low, high = rows[(rows[:, 0] >= start) & (rows[:, 0] < end + 300)].T
    first = np.unique(times // ((end - start) / MOST_POINTS), return_index=True)[1]
    points = times[first], np.minimum.reduceat(low, first), np.maximum.reduceat(high, first)
    found: Payload = {"from": format_time(start), "until": format_time(end)}
    found["readings"] = [
        {"time": format_time(time), "min": least, "max": most}
        for time, least, most in np.column_stack(points).tolist()
    ]
    found |= {"exceedances": [], "warnings": [], "gaps": []}

    def add(name: str, since: float, until: float | None, **facts: object) -> None:
        if until is None or until + ahead >= start:
            ends = {
                "start": format_time(since + ahead),
                "end": until and format_time(until + ahead),
            }
            found[name].append(ends | facts)

    for each in sorted(episodes, key=lambda each: each.start):
        limit = each.alarm.get("limit")
        if each.kind == "unknown":
            add("gaps", each.start, each.end, reason=", ".join(each.reasons))
        elif each.passed:
            peaks = {"peak": each.peak, "out_of_range": each.out_of_range}
            add("exceedances", each.passed, each.fell, limit=limit, **peaks)
        if each.kind == "warning" or (each.passed and each.passed > each.start):
            add("warnings", each.start, each.passed or each.end, limit=limit)
    return found
