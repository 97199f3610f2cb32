"""Read the surface's store without changing it: a copy, or the file that `watch` is writing."""

import sqlite3
from collections import defaultdict
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from firedamp.episodes import Episode
from firedamp.surface.store import format
from firedamp.surface.store.format import SpanState
from firedamp.units import Floats, Mask


class Change(NamedTuple):
    gateway: str
    sensor: str
    limit: str
    time: float
    arrived: float
    message: dict[str, Any]
    """The alarm. Its `state` is `removed` where the limit left the config, or its face the page.

    If it was acknowledged, it has `answers`.
    """


class Sensor(NamedTuple):
    number: int
    gateway: str
    name: str
    label: str | None = None
    unit: str | None = None
    horizon_seconds: float | None = None
    """Of its longest forecast. None if it never had one, and 0 if that never had figures."""
    alarmed: float | None = None
    max_silence: float | None = None


class Span(NamedTuple):
    state: SpanState
    start: float
    end: float


class Readings(NamedTuple):
    """In order of `time`. `min` and `max` are of all that was read since the row before."""

    time: Floats
    arrived: Floats
    value: Floats
    min: Floats
    max: Floats
    maintenance: Mask
    out_of_range: Mask
    no_forecast: Mask


def is_surface_store(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(72)[68:] == format.APPLICATION_ID.to_bytes(4)


class Tables:
    """What both the reader and the writer look up."""

    _connection: sqlite3.Connection

    def close(self) -> None:
        self._connection.close()

    def state(self, name: str) -> Any:
        body = self._one("SELECT body FROM state WHERE name = ?", name)
        return body and orjson.loads(body)

    def sensors(self) -> list[Sensor]:
        return [Sensor(*row) for row in self._rows("SELECT * FROM sensors ORDER BY gateway, name")]

    def episodes(self, condition: str, *values: object) -> list[Episode]:
        """`condition` is SQL, and never holds a user's text."""
        rows = self._rows(f"SELECT body FROM episodes WHERE {condition}", *values)
        return [Episode(**orjson.loads(body)) for (body,) in rows]

    def _one(self, query: str, *values: object) -> Any:
        rows = self._rows(query, *values)
        return rows[0][0] if rows else None

    def _rows(self, query: str, *values: object) -> list[Any]:
        return self._connection.execute(query, values).fetchall()


class SurfaceReader(Tables):
    """Of a file that `is_surface_store`. A period of readings runs from `start` up to `end`."""

    def __init__(self, path: Path) -> None:
        # Every commit is copied from the write-ahead log at once, so the file alone is whole.
        live = all(path.with_name(path.name + end).exists() for end in ("-wal", "-shm"))
        uri = f"{path.absolute().as_uri()}?{'mode=ro' if live else 'immutable=1'}"
        self._connection = sqlite3.connect(uri, uri=True)
        self._recent: tuple[str, Floats] | None = None
        try:
            self._connection.execute("BEGIN")  # all answers are of one moment
            format.version_of(self._connection, path)
        except BaseException:
            self.close()
            raise

    @property
    def period(self) -> tuple[float, float] | None:
        """From when a face was first heard, or since when changes are kept, to the last commit."""
        [(start, end)] = self._rows("SELECT min(start), max(end) FROM spans")
        return None if start is None else (max(start, self.state("changes_from") or -inf), end)

    def gateways(self) -> list[str]:
        query = "SELECT gateway FROM spans UNION SELECT gateway FROM sensors ORDER BY 1"
        return [name for (name,) in self._rows(query)]

    def was_trial(self, gateway: str, since: float) -> bool:
        """Whether it has been heard as a trial after that time."""
        return (self.state("trial/" + gateway) or -inf) > since

    def changes(
        self, gateway: str, sensor: str | None = None, start: float = -inf, end: float = inf
    ) -> list[Change]:
        """Limit by limit, in order of `id`: those of the period, and the nearest on either side."""
        whose = "gateway = ?1 AND " + ("?2 IS NULL" if sensor is None else "sensor = ?2")
        query = f"""SELECT gateway, sensor, "limit", time, arrived, message FROM changes
            WHERE {whose} AND (arrived BETWEEN ?3 AND ?4 OR time BETWEEN ?3 AND ?4 OR rowid IN (
                SELECT iif(arrived < ?3, max(rowid), min(rowid)) FROM changes
                WHERE {whose} AND arrived NOT BETWEEN ?3 AND ?4
                GROUP BY sensor, "limit", arrived < ?3))
            ORDER BY sensor, "limit", id, rowid"""
        rows = self._rows(query, gateway, sensor, start, end)
        changes = [
            Change._make((*row, orjson.loads(message) | {"sensor": row[1], "limit": row[2]}))
            for *row, message in rows
        ]
        by_id = defaultdict(list)
        for each in changes:
            by_id[each.sensor, each.limit, each.message["id"]].append(each)
        query = f"SELECT * FROM acknowledgements WHERE {whose}"
        for _, *alarm, time, name, note in self._rows(query, gateway, sensor):
            # An id may have been used twice.
            if alike := by_id.get(tuple(alarm)):
                meant = [each for each in alike if each.arrived <= time] or alike
                answer = {"time": time, "name": name, "note": note}
                meant[-1].message.setdefault("answers", []).append(answer)
        return changes

    def readings(
        self, gateway: str, sensor: str, start: float = -inf, end: float = inf
    ) -> Readings:
        """Every one within half an hour of a warning or an exceedance, and else one a minute."""
        query = "SELECT number FROM sensors WHERE gateway = ? AND name = ?"
        number = self._one(query, gateway, sensor)
        query = "SELECT packed FROM readings WHERE sensor = ? AND last >= ? AND first < ?"
        if not self._recent or self._recent[0] != gateway:
            unsorted = self._unpacked("SELECT packed FROM recent WHERE gateway = ?", gateway)
            self._recent = gateway, unsorted
        recent = self._recent[1][self._recent[1][:, format.SENSOR] == number]
        rows = np.concatenate([self._unpacked(query, number, start, end), recent])
        rows = rows[(rows[:, format.TIME] >= start) & (rows[:, format.TIME] < end)]
        rows = rows[np.argsort(rows[:, format.TIME], kind="stable")]
        flags = rows[:, format.FLAGS].astype(int)
        marks = (flags >> bit & 1 > 0 for bit in range(len(format.MARKS)))
        return Readings._make((*rows.T[: format.FLAGS], *marks))

    def spans(self, gateway: str) -> list[Span]:
        """They cover the store's `period` without a gap."""
        start, end = self.period or (0.0, 0.0)
        spans: list[Span] = []

        def extend(state: SpanState, until: float) -> None:
            if until > (reached := spans[-1].end if spans else start):
                same = spans and spans[-1].state == state
                spans.append(Span(state, spans.pop().start if same else reached, until))

        between: SpanState = "not_listening"
        query = "SELECT state, start, end FROM spans WHERE gateway = ? ORDER BY start"
        for state, since, until in self._rows(query, gateway):
            extend(between, since)
            extend(state, until)
            between = "removed" if state == "removed" else "not_listening"
        extend(between, end)
        return spans

    def _unpacked(self, query: str, *values: object) -> Floats:
        parts = [format.unpack(packed) for (packed,) in self._rows(query, *values)]
        return np.concatenate([np.empty((0, len(format.COLUMNS))), *parts])
