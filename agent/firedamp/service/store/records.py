"""What the store holds, and how it is packed. A change here needs a new `FORMAT_VERSION`."""

import zlib
from dataclasses import dataclass, field, fields
from enum import IntEnum
from math import ceil, floor
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from firedamp.events import (
    ClockReset,
    Event,
    LinkLost,
    Maintenance,
    Overload,
    Reading,
    Rejection,
    Reset,
    Started,
    Tick,
)
from firedamp.service.uptime import Moment

FORMAT_VERSION = 3
"""Each has only added to the log. `engine/upgrade.py` brings an earlier snapshot up to date."""
SCHEMA = """
-- One row a commit. `entries` is zlib of a JSON list of [kind, remark, *the event's fields].
CREATE TABLE log (id INTEGER PRIMARY KEY, now REAL NOT NULL, wall REAL NOT NULL, entries BLOB);
-- The snapshot, the decoder's state and the pace of messages, as zlib of JSON, as they stood
-- after log row `covers`.
CREATE TABLE state (name TEXT PRIMARY KEY, covers INTEGER NOT NULL, body BLOB NOT NULL);
-- Every alarm change, as published.
CREATE TABLE alarms (id INTEGER PRIMARY KEY, now REAL NOT NULL, payload TEXT NOT NULL);
-- What the broker has yet to acknowledge. An empty payload clears a retained topic.
CREATE TABLE outbox (number INTEGER PRIMARY KEY, topic TEXT NOT NULL, wall REAL, payload BLOB);
"""
DATES = """
-- Whole seconds between which a commit's readings are dated, so that a period is found without
-- unpacking the rest. `wall` cannot say, since readings may be late. Null in rows of format 1.
ALTER TABLE log ADD COLUMN earliest INTEGER;
ALTER TABLE log ADD COLUMN latest INTEGER;
"""
MINUTES = """
-- For charts, which must not unpack the log. `packed` is zlib of JSON: by sensor, derived ones too,
-- a list of [the middle of a minute of its own time, lowest, highest].
CREATE TABLE IF NOT EXISTS minutes (now REAL NOT NULL, packed BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS minutes_in_order ON minutes (now);
"""

_KINDS: tuple[type[Event], ...] = (
    Reading,
    Rejection,
    Tick,
    Started,
    Maintenance,
    Reset,
    Overload,
    LinkLost,
    ClockReset,
)
_PACKERS = {
    kind: (code, attrgetter(*(each.name for each in fields(kind))))
    for code, kind in enumerate(_KINDS)
}


class Remark(IntEnum):
    """Why a reading was no measurement, by the config in use when it arrived."""

    NONE = 0
    REPEAT = 1
    OUT_OF_RANGE = 2
    MAINTENANCE = 3
    CALIBRATING = 4
    UNDATED = 5
    SUSPECT = 6


Entry = tuple[Event, Remark]


class QueuedAlarm(NamedTuple):
    """A message that must reach the broker. `wall` is when it was made."""

    number: int
    topic: str
    wall: float
    payload: bytes


@dataclass(slots=True)
class WriteBatch:
    """One commit. An alarm change is stored with the event that made it, or not at all."""

    moment: Moment = Moment(0.0, 0.0)  # noqa: RUF009
    entries: list[Entry] = field(default_factory=list)
    changes: list[QueuedAlarm] = field(default_factory=list)
    delivered: list[int] = field(default_factory=list)
    states: dict[str, bytes] = field(default_factory=dict)
    """JSON by name, as it stands after `entries`."""
    minutes: bytes = b""
    """JSON, as in `MINUTES`."""
    outbox: list[QueuedAlarm] | None = None
    """All of it, where the stored one may have missed something."""


def date_of(reading: Reading) -> float:
    return reading.wall if reading.time is None else reading.time


def dates_of(entries: list[Entry]) -> tuple[int, int]:
    """The columns of `DATES`."""
    dates = [date_of(event) for event, _ in entries if type(event) is Reading]
    return floor(min(dates, default=0)), ceil(max(dates, default=0))


def pack_entries(entries: list[Entry]) -> bytes:
    rows = []
    for event, remark in entries:
        code, values = _PACKERS[type(event)]
        rows.append((code, remark, *values(event)))
    return pack(orjson.dumps(rows))


def unpack_entries(packed: bytes) -> list[Entry]:
    return [(_KINDS[code](*values), Remark(remark)) for code, remark, *values in unpack(packed)]


def pack(json: bytes) -> bytes:
    """zlib also brings a checksum, without which a flipped bit would pass for a reading."""
    return zlib.compress(json, 1)


def unpack(packed: bytes) -> Any:
    return orjson.loads(zlib.decompress(packed))
