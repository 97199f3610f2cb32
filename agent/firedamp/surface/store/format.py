"""The tables of the surface's store, and how readings are packed. Times are seconds since 1970.

`time` is a message's own, on its sensor's clock. `arrived`, and all else, is on the surface's.
"""

import sqlite3
import zlib
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from firedamp.errors import UserError
from firedamp.units import Floats

FILE_NAME = "watch.db"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"FDsf")
"""Tells this file from a gateway's store."""

SCHEMA = """
-- Each alarm change once. The state `removed` says that the limit left the gateway's config.
CREATE TABLE changes (
    gateway TEXT, sensor TEXT, "limit" TEXT, id INTEGER, state TEXT,
    time REAL, arrived REAL, message BLOB,
    UNIQUE (gateway, sensor, "limit", id, state));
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

SpanState: TypeAlias = Literal["online", "stopped", "no_contact", "not_listening", "removed"]

COLUMNS = TIME, ARRIVED, VALUE, MIN, MAX, FLAGS, SENSOR = range(7)
MAINTENANCE, OUT_OF_RANGE = 1, 2


def is_empty(connection: sqlite3.Connection, path: Path) -> bool:
    """Whether it has no tables yet. Another program's file, or a newer format, is a `UserError`."""
    if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        return True
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise UserError(f"{path}: not a store of `firedamp watch`")
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
        raise UserError(
            f"{path}: store format {version} is newer than this firedamp reads ({FORMAT_VERSION}); "
            "upgrade firedamp, or use another folder"
        )
    return False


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
