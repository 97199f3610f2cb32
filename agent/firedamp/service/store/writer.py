"""Commit batches, keep the store within its limits, and set a damaged one aside."""

import sqlite3
from contextlib import suppress
from itertools import count
from math import inf
from pathlib import Path

from firedamp.config.service import StoreConfig
from firedamp.service.logs import about, log
from firedamp.service.store.reader import FILE_NAME, format_of, has_dates, is_damage
from firedamp.service.store.records import (
    DATES,
    FORMAT_VERSION,
    MINUTES,
    SCHEMA,
    WriteBatch,
    dates_of,
    pack,
    pack_entries,
)

PAGE_BYTES = 1024
"""A commit rewrites whole pages, and most commits hold a few hundred bytes."""
WAL_BYTES = 2**20
PRUNE_SECONDS = 60.0
_CORRUPT = "SQLITE_CORRUPT", "SQLITE_NOTADB"
_DAMAGED = "damaged-{}.db"
_PRUNE_ALARMS = """
WITH old AS (
    SELECT id, payload FROM alarms
    WHERE id < coalesce((SELECT id FROM alarms WHERE now > ? ORDER BY id LIMIT 1), 1 << 62)
)
DELETE FROM alarms WHERE id IN (SELECT id FROM old) AND id NOT IN (
    SELECT max(id) FROM old WHERE json_valid(payload)
    GROUP BY json_extract(payload, '$.sensor', '$.limit')
)
"""
"""It keeps each limit's last change before the cut: that is its state where the rest begins."""


def set_aside(folder: Path, error: Exception) -> None:
    aside = move_aside(folder / FILE_NAME)
    log.error("the store is damaged (%s): setting it aside as %s", error, aside)


def move_aside(path: Path) -> Path:
    """Rename a store together with its write-ahead log, so that it can still be salvaged."""
    names = (path.with_name(_DAMAGED.format(number)) for number in count(1))
    aside = next(name for name in names if not name.exists())
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def damaged_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(_DAMAGED.format("*")))


class StoreWriter:
    """For one thread at a time. After a commit has failed, the next must bring a snapshot."""

    def __init__(self, folder: Path, limits: StoreConfig, trial: bool = False) -> None:
        self.limits, self._trial = limits, trial
        self.size_bytes = 0
        self.pruning_trouble: str | None = None
        """Why the last attempt to delete old rows failed, if it did."""
        self.damaged = damaged_files(folder)
        self._path = folder / FILE_NAME
        self._connection: sqlite3.Connection | None = None
        self._inode = self._covered = self._unpruned_bytes = 0
        self._pruned = -inf

    def commit(self, batch: WriteBatch) -> None:
        """Returns once the batch is on the disk. If it raises, the batch is not in the store."""
        try:
            connection = self._connection or self._open()
            self._insert(connection, batch)
            now = batch.moment.now
            if (
                "snapshot" in batch.states
                or now - self._pruned >= PRUNE_SECONDS
                or self._unpruned_bytes >= self._wal_bytes / 4
            ):
                self._pruned, self._unpruned_bytes = now, 0
                self._maintain(connection, now)
        except Exception as error:
            self.close()
            if isinstance(error, sqlite3.DatabaseError) and is_damage(error):
                set_aside(self._path.parent, error)
                self.damaged = damaged_files(self._path.parent)
            raise

    def checkpoint(self) -> None:
        """Move the write-ahead log into the file, so that a copy of the file alone has it."""
        with suppress(sqlite3.Error):  # the next commit meets the same trouble, and says so
            if self._connection:
                self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @property
    def _wal_bytes(self) -> int:
        return min(WAL_BYTES, self.limits.max_size // 8)

    def _open(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._connection = connection = sqlite3.connect(self._path, check_same_thread=False)
        if not (version := format_of(connection, self._path)):
            connection.executescript(
                f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL;"
                # Before the write-ahead log begins, so that the mark is in the file itself.
                f"PRAGMA application_id = {self._trial:d}; PRAGMA journal_mode = WAL;"
                f"BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )
        elif version < FORMAT_VERSION:  # an older agent would take the new events for damage
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        if not has_dates(connection):
            connection.executescript(f"BEGIN; {DATES} COMMIT;")
        # FULL syncs each commit, so that what was acknowledged outlives a power cut too.
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA cache_size = -256;"
            + MINUTES
        )
        self._limit_wal(connection)
        self._inode = self._path.stat().st_ino
        return connection

    def _limit_wal(self, connection: sqlite3.Connection) -> None:
        connection.executescript(
            f"PRAGMA wal_autocheckpoint = {self._wal_bytes // PAGE_BYTES};"
            f"PRAGMA journal_size_limit = {self._wal_bytes * 5 // 4};"
        )

    def _insert(self, connection: sqlite3.Connection, batch: WriteBatch) -> None:
        entries, now = pack_entries(batch.entries), batch.moment.now
        states = {name: pack(json) for name, json in batch.states.items()}
        alarms = [(now, change.payload.decode()) for change in batch.changes if change.payload]
        with connection:
            row = connection.execute(
                "INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?)",
                (*batch.moment, entries, *dates_of(batch.entries)),
            ).lastrowid
            for name, body in states.items():
                connection.execute("REPLACE INTO state VALUES (?, ?, ?)", (name, row, body))
            if batch.minutes:
                connection.execute("INSERT INTO minutes VALUES (?, ?)", (now, pack(batch.minutes)))
            connection.executemany("INSERT INTO alarms VALUES (NULL, ?, ?)", alarms)
            if batch.outbox is not None:
                connection.execute("DELETE FROM outbox")
            waiting = batch.changes if batch.outbox is None else batch.outbox
            connection.executemany("REPLACE INTO outbox VALUES (?, ?, ?, ?)", waiting)
            connection.executemany("DELETE FROM outbox WHERE number = ?", zip(batch.delivered))
        if "snapshot" in states:
            self._covered = row or 0
        self._unpruned_bytes += len(entries) + sum(len(payload) for _, payload in alarms)

    def _prune(self, connection: sqlite3.Connection, now: float) -> None:
        """Age goes by `now`, so that a date which is set wrongly deletes nothing."""
        self._limit_wal(connection)  # a reload may have changed the limits
        allowed_pages = (self.limits.max_size - 2 * self._wal_bytes) // PAGE_BYTES
        while True:
            query = "SELECT * FROM pragma_page_count, pragma_freelist_count"
            [(pages, free)] = connection.execute(query)
            crowded = pages - free > allowed_pages
            if not self._delete_oldest(connection, inf if crowded else now - self.limits.max_age):
                break
        if pages > allowed_pages and free:
            connection.executescript(f"PRAGMA incremental_vacuum({pages - allowed_pages})")

    def _delete_oldest(self, connection: sqlite3.Connection, before: float) -> bool:
        """A few rows, and none that a recovery would replay."""
        row, now = connection.execute(
            "SELECT max(id), max(now) FROM"
            " (SELECT id, now FROM log WHERE id < ? ORDER BY id LIMIT 64) WHERE now < ?",
            (self._covered, before),
        ).fetchone()
        if row is None:
            return False
        with connection:
            connection.execute("DELETE FROM log WHERE id <= ?", (row,))
            connection.execute("DELETE FROM minutes WHERE now <= ?", (now,))
            connection.execute(_PRUNE_ALARMS, (now,))
        return True

    def _maintain(self, connection: sqlite3.Connection, now: float) -> None:
        """Raises only if the file is lost, since the batch in it would then be written again."""
        folder = self._path.parent
        # SQLite would write on, unseen by anyone, into a file that has been deleted.
        if self._path.stat().st_ino != self._inode:
            raise FileNotFoundError(f"{self._path} has been replaced")
        try:
            self._prune(connection, now)
            self.size_bytes = sum(file.stat().st_size for file in folder.glob(f"{FILE_NAME}*"))
            self.damaged, self.pruning_trouble = damaged_files(folder), None
        except Exception as error:
            if getattr(error, "sqlite_errorname", "").startswith(_CORRUPT):
                raise
            self.pruning_trouble = f"old readings cannot be deleted from the store ({error})"
            log.error("%s", self.pruning_trouble, extra=about("pruning"))
