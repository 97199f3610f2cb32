"""The loop's side of the store. It gathers a batch while a thread commits the one before.

The loop never waits for the disk. Whatever must not happen before its cause is stored (an
acknowledgement, an alarm change) takes the present `ticket`, and goes once `settled` reaches it.
While the store fails, every ticket counts as settled: a bad disk must not hold up alarms.
"""

import threading
from collections.abc import Callable
from functools import partial
from math import inf
from queue import SimpleQueue

from firedamp.events import Event
from firedamp.service.logs import about, log
from firedamp.service.mailbox import Mailbox
from firedamp.service.memory import release_freed_memory
from firedamp.service.store.records import Remark, WriteBatch
from firedamp.service.store.writer import StoreWriter
from firedamp.service.uptime import Moment, Uptime

COMMIT_SECONDS = 2.0
PATIENCE_SECONDS = 5.0
"""A commit that takes longer counts as failed, since the broker holds readings back meanwhile."""
DATE_STEP_SECONDS = 10.0
"""A larger step of the date is stored at once, since a power cut is measured from the last date."""
MAX_RETRY_SECONDS = 30.0
SNAPSHOT_SECONDS = 3600.0
SNAPSHOT_ENTRIES = 10_000
MAX_WAITING_ENTRIES = 50_000


class Journal:
    """`add_state(batch, whole)` puts in a batch whatever state has changed, or all of it."""

    def __init__(
        self,
        writer: StoreWriter,
        uptime: Uptime,
        mailbox: Mailbox,
        add_state: Callable[[WriteBatch, bool], None],
    ) -> None:
        self.writer, self._uptime, self._add_state = writer, uptime, add_state
        self.batch = WriteBatch()
        self.ticket = 1
        self.settled = 0.0
        self.trouble: str | None = None
        self.whole = False
        """The store has all that came before this batch."""
        self.snapshot_entries = SNAPSHOT_ENTRIES
        self.commits = self.failures = self.dropped = 0
        self._commit_due = self._snapshot_due = self._retry_at = -inf
        self._writing_since: float | None = None
        self._entries_since_snapshot = 0
        self._retry_seconds = 0.5
        self._date_offset = uptime.wall() - uptime.now()
        self._batches: SimpleQueue[WriteBatch] = SimpleQueue()
        threading.Thread(target=self._write, args=[mailbox], name="store", daemon=True).start()

    def record(self, event: Event, remark: Remark = Remark.NONE) -> None:
        entries = self.batch.entries
        entries.append((event, remark))
        if len(entries) == 1:
            self.commit_by(event.now + COMMIT_SECONDS)
        elif len(entries) > MAX_WAITING_ENTRIES:
            self._trim()

    def follow_date(self, now: float, wall: float) -> None:
        """Call at every turn, since the date may be set while no sensor reports."""
        if abs(wall - now - self._date_offset) > DATE_STEP_SECONDS:
            self._date_offset = wall - now
            self.snapshot()

    def commit_by(self, deadline: float) -> None:
        self._commit_due = min(self._commit_due, deadline)

    def snapshot(self) -> None:
        """Take a snapshot with the next commit, and commit now."""
        self._snapshot_due = self._commit_due = -inf

    def finish(self) -> None:
        """Try one last snapshot, whatever has failed before."""
        self._retry_at = -inf
        self.snapshot()

    @property
    def idle(self) -> bool:
        return self._writing_since is None

    @property
    def due(self) -> float:
        if self._writing_since is None:
            return max(self._commit_due, self._retry_at)
        return inf if self.trouble else self._writing_since + PATIENCE_SECONDS

    def step(self, now: float) -> None:
        """Call once `due`, between events."""
        if self._writing_since is not None:
            self._fail(f"the disk has not answered for {PATIENCE_SECONDS:g} s")
            return
        batch, self.batch = self.batch, WriteBatch()
        batch.moment = Moment(now, self._uptime.wall())
        self._entries_since_snapshot += len(batch.entries)
        snapshot = (
            now >= self._snapshot_due or self._entries_since_snapshot >= self.snapshot_entries
        )
        if snapshot:
            # Only what a snapshot covers can be pruned, so a short max_age needs them sooner.
            self._snapshot_due = now + min(SNAPSHOT_SECONDS, max(self.writer.limits.max_age / 2, 1))
            self._entries_since_snapshot = 0
        self._add_state(batch, snapshot)
        self.ticket, self._commit_due, self.whole = self.ticket + 1, self._snapshot_due, True
        if batch.entries or batch.changes or batch.delivered or batch.states or batch.minutes:
            self._writing_since = now
            self._batches.put(batch)
        else:
            self.settled = self.ticket - 1

    def _write(self, mailbox: Mailbox) -> None:
        while True:
            batch = self._batches.get()
            try:
                self.writer.commit(batch)
            except Exception as error:
                mailbox.post(partial(self._refused, batch, str(error)))
            else:
                if batch.changes:
                    mailbox.post(self._stored)  # the alarm need not wait for the checkpoint
                    self.writer.checkpoint()
                mailbox.post(self._written)
            snapshot = "snapshot" in batch.states
            del batch  # a snapshot is large, and the next batch may be long in coming
            if snapshot:
                release_freed_memory()

    def _stored(self) -> None:
        self.settled = max(self.settled, self.ticket - 1)

    def _written(self) -> None:
        if self.trouble:
            log.info("the store works again")
        self._writing_since, self.trouble, self._retry_seconds = None, None, 0.5
        self.settled = self.ticket - 1
        self.commits += 1

    def _refused(self, batch: WriteBatch, why: str) -> None:
        """Keep the batch for the next try, so that a passing failure loses nothing."""
        self._writing_since, self.whole = None, False
        self.batch.entries[:0] = batch.entries
        self.batch.changes[:0] = batch.changes
        self._retry_seconds = min(2 * self._retry_seconds, MAX_RETRY_SECONDS)
        self._retry_at = self._uptime.now() + self._retry_seconds
        self._trim()
        self._fail(why)

    def _fail(self, why: str) -> None:
        self.trouble, self.settled = why, inf
        self.failures += 1
        log.error("the store fails (%s); alarms and forecasts go on", why, extra=about("store"))

    def _trim(self) -> None:
        batch, keep = self.batch, MAX_WAITING_ENTRIES * 9 // 10
        self.dropped += max(len(batch.entries) - keep, 0)
        del batch.entries[:-keep], batch.changes[:-keep], batch.delivered[:]
        self.whole = False
        self.snapshot()
