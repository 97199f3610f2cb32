"""The mine as the broker's thread and the pages' threads share it, with its store kept written."""

import fcntl
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from pathlib import Path

from firedamp.errors import UserError
from firedamp.service.logs import about, log
from firedamp.service.store.reader import is_damage
from firedamp.service.store.writer import move_aside
from firedamp.surface.board import FaceView, look
from firedamp.surface.mine import Mine
from firedamp.surface.store.format import FILE_NAME
from firedamp.surface.store.writer import MAX_BYTES, STORE_ERRORS, SurfaceWriter

TICK_SECONDS = 0.5
COMMIT_SECONDS = 5.0
"""Of readings, and of the proof that `watch` was listening. An alarm does not wait."""
STALL_SECONDS = 60.0
VIEW_SECONDS = 1.0
"""However many pages are open, a view is made this often, or when an alarm changes."""


class Desk:
    """Hold `lock` while using `mine`."""

    def __init__(
        self,
        folder: Path,
        timezone: str | None = None,
        max_bytes: int = MAX_BYTES,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.clock, self.lock = clock, threading.RLock()
        self.broker_trouble = "not yet connected to the broker"
        self.store_trouble: str | None = None
        self.store_size_bytes = 0
        self._damage: str | None = None
        self._ticked = self._committed = -inf
        self._turned = time.monotonic()
        self._view: tuple[float, int, list[FaceView]] = -inf, 0, []
        folder.mkdir(parents=True, exist_ok=True)
        self._claim = (folder / "watch.lock").open("w")
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{folder}: another firedamp watch uses this folder") from None
        self.mine = self._open(folder / FILE_NAME, timezone, max_bytes)

    @property
    def problems(self) -> list[str]:
        broker = None if self.mine.listening else self.broker_trouble
        crowded = self.mine.refused["no room"] and "messages were left out for lack of room"
        return [each for each in (broker, self.store_trouble, self._damage, crowded) if each]

    @property
    def stalled(self) -> bool:
        return time.monotonic() - self._turned > STALL_SECONDS

    def views(self) -> list[FaceView]:
        with self.lock:
            made, version, views = self._view
            now = self.clock()
            if abs(now - made) >= VIEW_SECONDS or version != self.mine.version:
                views = look(self.mine, now)
                self._view = now, self.mine.version, views
            return views

    def turn(self) -> None:
        """Call often. When it returns, every alarm change is on the disk, unless that fails."""
        with self.lock:
            now, self._turned = self.clock(), time.monotonic()
            if abs(now - self._ticked) >= TICK_SECONDS:
                self._ticked = now
                self.mine.tick(now)
            if abs(now - self._committed) >= COMMIT_SECONDS:
                self._committed = now
                self.save(tidy=True)
            elif self.mine.unsaved and not self.store_trouble:
                self.save()

    def save(self, *, tidy: bool = False) -> None:
        with self.lock:
            now, store = self.clock(), self.mine.store
            try:
                self.mine.save(now)
                if tidy:
                    store.tidy(now)
                self.store_trouble, self.store_size_bytes = None, store.size_bytes
            except STORE_ERRORS as error:
                self.store_trouble = f"the record is not being written ({error})"
                log.error("%s", self.store_trouble, extra=about("store"))
                if is_damage(error) and not isinstance(error, sqlite3.ProgrammingError):
                    store.close()
                    with suppress(*STORE_ERRORS):  # the next commit fails, and says so
                        self._set_aside(store.path, error)
                        store.open()
                        self.mine.store_again()
                        self.mine.save(now)
                        self.store_trouble = None

    def close(self) -> None:
        with self.lock:
            self.mine.tick(self.clock())
            self.save()
            self.mine.store.close()
        self._claim.close()

    def _open(self, path: Path, timezone: str | None, max_bytes: int) -> Mine:
        """A damaged store must not keep the page from the control room."""
        store = None
        try:
            store = SurfaceWriter(path, max_bytes)
            return Mine(store, timezone)
        except (*STORE_ERRORS, ValueError) as error:
            if store:
                store.close()
            if self._damage or not is_damage(error):
                raise UserError(f"{path}: {error}") from None
            self._set_aside(path, error)
        return self._open(path, timezone, max_bytes)

    def _set_aside(self, path: Path, error: Exception) -> None:
        self._damage = (
            f"a damaged store was set aside as {move_aside(path).name}: "
            "earlier events, and a face that has been silent since, may not be listed"
        )
        log.error("%s (%s)", self._damage, error)
