"""The tables of the surface's store, and how readings are packed. Times are seconds since 1970.

`time` is a message's own, on its sensor's clock. `arrived`, and all else, is on the surface's.
"""

import sqlite3
import zlib
from math import inf
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import orjson

from firedamp.episodes import Episode
from firedamp.errors import UserError
from firedamp.service.store.reader import format_of
from firedamp.units import Floats

FILE_NAME = "watch.db"
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"FDsf")
"""Tells this file from a gateway's store."""

SCHEMA = """
-- One row for each limit that had reached the state which was acknowledged.
CREATE TABLE acknowledgements (
    gateway TEXT, sensor TEXT, "limit" TEXT, id INTEGER, time REAL, name TEXT, note TEXT);
-- Time that no span covers is time in which nobody listened.
CREATE TABLE spans (
    gateway TEXT, state TEXT, start REAL, end REAL, PRIMARY KEY (gateway, start));
-- `alarmed` is when one of its limits was last heard to warn or be exceeded.
CREATE TABLE sensors (
    number INTEGER PRIMARY KEY, gateway TEXT, name TEXT,
    label TEXT, unit TEXT, horizon_seconds REAL, alarmed REAL);
-- A commit's readings of one gateway, until they are sorted into `readings`.
CREATE TABLE recent (gateway TEXT, arrived REAL, count INTEGER, packed BLOB);
-- About an hour of one sensor. `first` and `last` are its extremes of `time`.
CREATE TABLE readings (sensor INTEGER, first REAL, last REAL, arrived REAL, packed BLOB);
CREATE INDEX readings_of_sensor ON readings (sensor, last, first);
-- What the page needs after a restart: a message of each topic, and JSON by name.
CREATE TABLE held (topic TEXT PRIMARY KEY, arrived REAL, payload BLOB);
CREATE TABLE state (name TEXT PRIMARY KEY, body BLOB);
"""
SINCE_2 = """
-- Each alarm change once. The state `removed` says that the limit left the gateway's config, and
-- a limit with no name has the doubts of the sensor itself. Format 1 left `time` out of UNIQUE.
CREATE TABLE changes (
    gateway TEXT, sensor TEXT, "limit" TEXT, id INTEGER, state TEXT,
    time REAL, arrived REAL, message BLOB,
    UNIQUE (gateway, sensor, "limit", id, state, time));
-- `body` is the JSON of an `Episode`. `settled` is when it ended, was heard or was acknowledged,
-- whichever came last, and is infinite while it stands or sounds.
CREATE TABLE episodes (
    key TEXT PRIMARY KEY, face TEXT, sensor TEXT, kind TEXT, start REAL, settled REAL, body BLOB);
CREATE INDEX episodes_in_order ON episodes (start, face, sensor, kind);
CREATE INDEX episodes_settled ON episodes (settled, face, sensor);
-- For how long its last reading was said to stay fresh.
ALTER TABLE sensors ADD COLUMN max_silence REAL;
"""
ADD_EPISODE = "REPLACE INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?)"

SpanState: TypeAlias = Literal["online", "stopped", "no_contact", "not_listening", "removed"]
BLIND = {"stopped": "agent stopped", "no_contact": "no contact", "not_listening": "no broker"}

COLUMNS = TIME, ARRIVED, VALUE, MIN, MAX, FLAGS, SENSOR = range(7)
MARKS = "maintenance", "out_of_range", "no_forecast"
"""The bits of `FLAGS`, from the lowest."""


def version_of(connection: sqlite3.Connection, path: Path) -> int:
    """Zero if it has no tables yet. Another program's file, or a newer format, is a `UserError`."""
    tables = connection.execute("SELECT * FROM sqlite_master").fetchall()
    if tables and connection.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
        raise UserError(f"{path}: not a store of `firedamp watch`")
    return format_of(connection, path, FORMAT_VERSION)


def episode_row(each: Episode) -> tuple[object, ...]:
    times = each.end or inf, each.heard, *(answer["time"] for answer in each.answers)
    settled = inf if each.sounds else max(times)
    return each.key, each.face, each.sensor, each.kind, each.start, settled, orjson.dumps(each)


def pack(rows: Floats) -> bytes:
    """Column by column, as doubles, with the two times as steps in whole milliseconds.

    >>> rows = np.array([[10.25, 11, 0.4, 0.38, 0.41, 0, 7], [20.25, 21, 0.5, 0.4, 0.5, 0, 7]])
    >>> unpack(pack(rows)).tolist() == rows.tolist()
    True
    """
    columns = rows.T.astype("<f8", order="C")
    columns[:VALUE] = np.diff(np.round(columns[:VALUE] * 1000), prepend=0)
    return zlib.compress(columns.tobytes())


def unpack(packed: bytes) -> Floats:
    columns = np.frombuffer(zlib.decompress(packed), "<f8").reshape(len(COLUMNS), -1).copy()
    columns[:VALUE] = columns[:VALUE].cumsum(axis=1) / 1000
    return columns.T


def thinned(rows: Floats) -> Floats:
    """One sensor's last reading of each minute, with that minute's lowest and highest.

    >>> rows = np.array([[10, 10, 0.4, 0.3, 0.9, 0, 7], [50, 50, 0.5, 0.4, 0.5, 0, 7]])
    >>> thinned(rows)[:, [TIME, VALUE, MIN, MAX]].tolist()
    [[50.0, 0.5, 0.3, 0.9]]
    """
    changes = (np.diff(rows[:, TIME] // 60) != 0) | (np.diff(rows[:, FLAGS]) != 0)
    starts = np.flatnonzero(np.r_[True, changes])
    kept: Floats = rows[np.r_[changes, True]]
    kept[:, MIN] = np.minimum.reduceat(rows[:, MIN], starts)
    kept[:, MAX] = np.maximum.reduceat(rows[:, MAX], starts)
    return kept
