"""Read a store without changing it, also while an agent writes to it."""

import sqlite3
import zlib
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Any, TypeAlias

import orjson

from firedamp.errors import UserError
from firedamp.service.store.records import FORMAT_VERSION, QueuedAlarm, unpack
from firedamp.service.uptime import Moment

FILE_NAME = "store.db"
_ROWS_AT_ONCE = 200
_SOUND = {
    sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_PERM, sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}  # fmt: skip

STORE_ERRORS = (sqlite3.Error, OSError, zlib.error, ValueError, TypeError, LookupError)
"""All that a bad disk or a damaged file can raise."""
Past: TypeAlias = tuple[list[list[float]], list[Any]]
"""A sensor's rows of `minutes`, and its alarm changes."""


def is_damage(error: Exception) -> bool:
    """Whether the file is at fault, rather than the disk or its permissions."""
    return (
        not isinstance(error, OSError)
        and getattr(error, "sqlite_errorcode", 0) & 0xFF not in _SOUND
    )


def format_of(connection: sqlite3.Connection, path: Path, newest: int = FORMAT_VERSION) -> int:
    """Zero for a store that has no tables yet. A newer format is a `UserError`."""
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > newest:
        raise UserError(
            f"{path}: store format {version} is newer than this firedamp reads ({newest}); "
            "upgrade firedamp, or use another folder"
        )
    return version


def has_dates(connection: sqlite3.Connection) -> bool:
    """Whether the log has the columns of `DATES`."""
    return any(column[1] == "latest" for column in connection.execute("PRAGMA table_info(log)"))


class StoreReader:
    """`alone` promises that nothing writes meanwhile."""

    def __init__(self, path: Path, *, alone: bool = False) -> None:
        # Alone, it need not write the log's index file, for which a full disk would have no room.
        mode = "mode=ro"
        if alone and not path.with_name(f"{path.name}-wal").exists():
            mode = "immutable=1"
        elif alone and path.with_name(f"{path.name}-shm").exists():
            mode += "&readonly_shm=1"
        self._connection = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)
        try:
            self.empty = not format_of(self._connection, path)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def state(self, name: str) -> tuple[int, Any]:
        """The log row that it covers, and its content. (0, None) if there is none."""
        row = self._one("SELECT covers, body FROM state WHERE name = ?", name)
        return (row[0], unpack(row[1])) if row else (0, None)

    def last_moment(self) -> Moment | None:
        row = self._one("SELECT now, wall FROM log ORDER BY id DESC LIMIT 1")
        return Moment(float(row[0]), float(row[1])) if row else None

    def log(self, after: int = 0, start: float = -inf, end: float = inf) -> Iterator[bytes]:
        """Each commit's entries, still packed. It may skip those with no reading in the period."""
        if has_dates(self._connection):
            overlaps = "(latest IS NULL OR latest >= ? AND earliest <= ?)"
            rows = self._rows("log", "entries", after, overlaps, start, end)
        else:
            rows = self._rows("log", "entries", after)
        return (entries for (entries,) in rows)

    def moments(self) -> Iterator[tuple[float, float]]:
        """The `now` and `wall` of each commit."""
        return self._rows("log", "now, wall")

    def commits(self) -> Iterator[tuple[float, float, bytes]]:
        return self._rows("log", "now, wall, entries")

    def changes(self) -> Iterator[tuple[float, str]]:
        """Each alarm change, after the `now` of its commit."""
        return self._rows("alarms", "now, payload")

    def past(self, sensor: str, since: float) -> Past:
        """The minutes that were stored after the `now` of `since`, and all changes."""
        rows = self._connection.execute("SELECT packed FROM minutes WHERE now >= ?", [since])
        minutes = [row for (packed,) in rows for row in unpack(packed).get(sensor, ())]
        found = self._rows("alarms", "payload", 0, "json_extract(payload, '$.sensor') = ?", sensor)
        return minutes, [orjson.loads(payload) for (payload,) in found]

    def outbox(self) -> list[QueuedAlarm]:
        rows = self._connection.execute("SELECT * FROM outbox ORDER BY number")
        return [QueuedAlarm(*row) for row in rows]

    def check(self) -> None:
        """Read the whole file, and raise if its structure is damaged."""
        if (verdict := self._one("PRAGMA quick_check(1)")[0]) != "ok":
            raise sqlite3.DatabaseError(" ".join(verdict.split()))

    def _one(self, query: str, *values: object) -> Any:
        return self._connection.execute(query, values).fetchone()

    def _rows(
        self, table: str, columns: str, after: int = 0, condition: str = "1", *values: object
    ) -> Iterator[Any]:
        """In short reads: during a long one, the agent's write-ahead log could only grow."""
        last = self._one(f"SELECT max(id) FROM {table}")[0]
        following = f"SELECT min(id) FROM {table} WHERE id > ? AND id <= ?"
        query = f"SELECT {columns} FROM {table} WHERE id BETWEEN ? AND ? AND {condition}"
        while first := self._one(following, after, last)[0]:
            after = min(first + _ROWS_AT_ONCE - 1, last)
            part = self._connection.execute(f"{query} ORDER BY id", (first, after, *values))
            yield from part.fetchall()
