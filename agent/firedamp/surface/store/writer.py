"""Write the surface's store, and keep it within its bounds.

What is to be written waits in memory until `commit`, so a failing disk takes nothing from the page.
"""

import sqlite3
import zlib
from collections import defaultdict, deque
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from firedamp.episodes import Episode
from firedamp.surface.store import format
from firedamp.surface.store.format import SpanState
from firedamp.surface.store.reader import Change, Sensor, Tables
from firedamp.surface.store.upgrade import upgrade

MAX_BYTES = 2_000_000_000
MAX_AGE_SECONDS = 400 * 86400.0
BYTES_A_CHANGE = 4000
"""Of the store's size. A change takes about a sixth of that, which leaves the rest to readings."""
MAX_WAITING = 20_000
"""Statements, while the disk fails. Beyond that the oldest are given up."""
MAX_SENSORS = 50_000
"""That were ever heard. The readings of any more are not kept."""
AROUND_ALARM_SECONDS = 1800.0
CHUNK_SECONDS = 3600.0
MAX_CHUNK_READINGS = 100_000
PRUNE_SECONDS = 60.0
STORE_ERRORS = (sqlite3.Error, OSError, zlib.error)


class SurfaceWriter(Tables):
    """For one thread at a time."""

    def __init__(self, path: Path, max_bytes: int = MAX_BYTES) -> None:
        self.path, self._max_bytes = path, max_bytes
        self.known: dict[tuple[str, str], Sensor] = {}
        """By gateway and name."""
        self._waiting: deque[tuple[str, tuple[Any, ...]]] = deque(maxlen=MAX_WAITING)
        self._readings: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        self._replacing: dict[str, dict[object, tuple[object, ...]]] = defaultdict(dict)
        """By table and key: the rows of which only the newest version need be written."""
        self._pruned = -inf
        self.open()

    def open(self) -> None:
        """Also after a damaged file has been set aside. What waits then goes into the new one."""
        path = self.path
        self._connection = connection = sqlite3.connect(path, timeout=1, check_same_thread=False)
        self._replacing["sensors"] = {each.number: each for each in self.known.values()}
        try:
            if not (version := format.version_of(connection, path)):
                connection.executescript(
                    f"PRAGMA auto_vacuum = INCREMENTAL; BEGIN; {format.SCHEMA}{format.SINCE_2}"
                    f"PRAGMA application_id = {format.APPLICATION_ID};"
                    f"PRAGMA user_version = {format.FORMAT_VERSION}; COMMIT;"
                )
            # A checkpoint after each commit makes a copy of the one file a whole store.
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
                "PRAGMA wal_autocheckpoint = 1; PRAGMA journal_size_limit = 4000000;"
            )
            if version == 1:
                upgrade(connection, path)
            self.known |= {(each.gateway, each.name): each for each in self.sensors()}
        except BaseException:
            connection.close()
            raise

    @property
    def size_bytes(self) -> int:
        query = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        return int(self._one(query))

    def held(self) -> list[tuple[str, float, bytes]]:
        return self._rows("SELECT * FROM held ORDER BY rowid")

    def newest_changes(self, count: int) -> list[tuple[object, ...]]:
        """Oldest first, each as the columns that tell it from any other."""
        query = 'SELECT gateway, sensor, "limit", id, state, time FROM changes ORDER BY rowid DESC'
        return self._rows(f"{query} LIMIT {count}")[::-1]

    def set_episode(self, episode: Episode) -> None:
        if len(episodes := self._replacing["episodes"]) < MAX_WAITING:
            episodes[episode.key] = format.episode_row(episode)

    def set_state(self, name: str, body: object) -> None:
        self._replacing["state"][name] = name, orjson.dumps(body)

    def hold(self, topic: str, arrived: float, message: object) -> None:
        self._add("REPLACE INTO held VALUES (?, ?, ?)", topic, arrived, orjson.dumps(message))

    def release(self, topic: str) -> None:
        self._add("DELETE FROM held WHERE topic = ?", topic)

    def add_change(self, change: Change) -> None:
        """One that is already there is ignored."""
        message = change.message
        self._add(
            "INSERT OR IGNORE INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(*change[:3], message["id"], message["state"], *change[3:5], orjson.dumps(message)),
        )

    def undo_removal(self, gateway: str, sensor: str, limit: str, alarm_id: int) -> None:
        """An alarm that is heard again under the same id had never left its gateway."""
        self._add(
            """DELETE FROM changes WHERE (gateway, sensor, "limit", id, state) = (?, ?, ?, ?, ?)""",
            *(gateway, sensor, limit, alarm_id, "removed"),
        )

    def add_acknowledgement(self, *row: object) -> None:
        self._add("INSERT INTO acknowledgements VALUES (?, ?, ?, ?, ?, ?, ?)", *row)

    def add_reading(
        self, gateway: str, sensor: str, time: float, arrived: float, reading: dict[str, Any]
    ) -> None:
        value = reading["value"]
        edges = [value, *(reading[key] for key in ("min", "max") if reading.get(key) is not None)]
        flags = sum(bool(reading.get(mark)) << bit for bit, mark in enumerate(format.MARKS))
        number = self.describe(gateway, sensor)
        self._readings[gateway].append(
            (time, arrived, value, min(edges), max(edges), flags, number)
        )

    def describe(self, gateway: str, name: str, **facts: Any) -> int:
        """Set columns of `sensors`, but none to None. Returns its number, or 0 if it has none."""
        old = self.known.get((gateway, name))
        sensor = old or Sensor(len(self.known) + 1, gateway, name)
        if sensor.number > MAX_SENSORS:
            return 0
        if "horizon_seconds" in facts:  # of several forecasts, the longest
            facts["horizon_seconds"] = max(facts["horizon_seconds"], sensor.horizon_seconds or 0)
        sensor = sensor._replace(**{key: each for key, each in facts.items() if each is not None})
        if sensor != old:
            self.known[gateway, name] = self._replacing["sensors"][sensor.number] = sensor
        return sensor.number

    def set_span(self, gateway: str, state: SpanState, start: float, end: float) -> None:
        """Add a span, or move the end of the one with this start."""
        if len(spans := self._replacing["spans"]) < MAX_WAITING:
            spans[gateway, start] = gateway, state, start, end

    def commit(self, now: float) -> None:
        """If it raises one of `STORE_ERRORS`, the next commit brings the same again."""
        for gateway, rows in self._readings.items():
            packed = format.pack(np.array(rows))
            self._add("INSERT INTO recent VALUES (?, ?, ?, ?)", gateway, now, len(rows), packed)
        self._readings.clear()
        with self._connection as connection:
            for statement in self._waiting:
                connection.execute(*statement)
            for table, newest in self._replacing.items():
                for row in newest.values():
                    marks = ", ".join("?" * len(row))
                    connection.execute(f"REPLACE INTO {table} VALUES ({marks})", row)
        self._waiting.clear()
        self._replacing.clear()

    def tidy(self, now: float) -> None:
        """A little at a time, so call it often: one gateway's readings, and at times a pruning."""
        ripe = now - AROUND_ALARM_SECONDS  # by then it is known whether an alarm followed
        query = """SELECT gateway, sum(count) >= ? FROM recent GROUP BY gateway
            HAVING min(arrived) <= ? OR sum(count) >= ? ORDER BY min(arrived) LIMIT 1"""
        values = MAX_CHUNK_READINGS, ripe - CHUNK_SECONDS, MAX_CHUNK_READINGS
        if row := self._connection.execute(query, values).fetchone():
            self._sort_readings(row[0], inf if row[1] else ripe)
        if abs(now - self._pruned) >= PRUNE_SECONDS:
            self._pruned = now
            self._prune(now)

    def _sort_readings(self, gateway: str, until: float) -> None:
        where = "FROM recent WHERE gateway = ? AND arrived <= ?"
        alarmed = {each.number: each.alarmed or -inf for each in self.known.values()}
        with self._connection as connection:
            parts = [np.empty((0, len(format.COLUMNS)))]
            for (packed,) in connection.execute(f"SELECT packed {where}", (gateway, until)):
                with suppress(zlib.error):  # a damaged row must not hold up all later ones
                    parts.append(format.unpack(packed))
            everything = np.concatenate(parts)
            for number in np.unique(everything[:, format.SENSOR]):
                rows = everything[everything[:, format.SENSOR] == number]
                times, arrivals = rows[:, format.TIME], rows[:, format.ARRIVED]
                if alarmed.get(number, -inf) < arrivals.min() - AROUND_ALARM_SECONDS:
                    rows = format.thinned(rows)
                connection.execute(
                    "INSERT INTO readings VALUES (?, ?, ?, ?, ?)",
                    (int(number), times.min(), times.max(), arrivals.max(), format.pack(rows)),
                )
            connection.execute(f"DELETE {where}", (gateway, until))

    def _prune(self, now: float) -> None:
        """Oldest first. Readings make room for changes, and each limit keeps its state."""
        # By the spans, and not the date alone, so that a clock set years ahead deletes nothing.
        listened = self._one(
            "SELECT max(total) FROM (SELECT sum(end - start) AS total FROM spans GROUP BY gateway)"
        )
        oldest = now - MAX_AGE_SECONDS if (listened or 0) > MAX_AGE_SECONDS else -inf
        most = self._max_bytes // BYTES_A_CHANGE
        with self._connection as connection:
            query = "SELECT arrived FROM changes ORDER BY rowid DESC LIMIT 1 OFFSET ?"
            before = self.state("changes_from") or -inf
            # A tenth or a day at a time, since this reads every change.
            crowded = (self._one(query, most) or -inf) > before
            cut = max(oldest, self._one(query, most * 9 // 10) if crowded else -inf)
            if crowded or oldest > before + 86400:
                connection.execute(
                    """DELETE FROM changes WHERE arrived <= ?1 AND rowid NOT IN (
                        SELECT rowid FROM (
                            SELECT rowid, state, max(2 * id + (state = 'removed')) FROM changes
                            WHERE arrived <= ?1 GROUP BY gateway, sensor, "limit")
                        WHERE state != 'removed')""",
                    (cut,),
                )
                connection.execute("DELETE FROM episodes WHERE settled < ?", (cut,))
                connection.execute("DELETE FROM spans WHERE end < ? AND state != 'removed'", (cut,))
                connection.execute(
                    "REPLACE INTO state VALUES ('changes_from', ?)", [orjson.dumps(cut)]
                )
            for table in "acknowledgements", "episodes", "spans":
                query = f"SELECT rowid FROM {table} ORDER BY rowid DESC LIMIT 1 OFFSET ?"
                last = self._one(query, most // 4)
                connection.execute(f"DELETE FROM {table} WHERE rowid <= ?", (last,))
            first = "FROM readings WHERE rowid IN (SELECT rowid FROM readings ORDER BY 1 LIMIT 50)"
            while (arrived := self._one(f"SELECT max(arrived) {first}")) is not None and (
                arrived < oldest or self.size_bytes > self._max_bytes
            ):
                connection.execute(f"DELETE {first}")
        self._connection.executescript("PRAGMA incremental_vacuum(2000)")

    def _add(self, statement: str, *values: object) -> None:
        self._waiting.append((statement, values))
