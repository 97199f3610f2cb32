"""Read what the last run left in the store, and lock `state_dir` against other agents."""

import fcntl
import os
from contextlib import closing, suppress
from dataclasses import dataclass, field
from errno import ENOSPC, EROFS
from pathlib import Path

from firedamp.errors import UserError
from firedamp.events import Event
from firedamp.service.logs import log
from firedamp.service.store.reader import FILE_NAME, STORE_ERRORS, StoreReader, is_damage
from firedamp.service.store.records import QueuedAlarm, unpack_entries
from firedamp.service.store.writer import set_aside
from firedamp.service.uptime import Moment
from firedamp.state import State

MAX_CHECKED_BYTES = 32 * 2**20
"""Checking a larger store would hold up the start. Its damage shows when that part is touched."""


@dataclass(slots=True)
class Recovered:
    snapshot: State | None = None
    events: list[Event] = field(default_factory=list)
    """Those that came after the snapshot."""
    decoder: State | None = None
    outbox: list[QueuedAlarm] = field(default_factory=list)
    last: Moment | None = None
    pace: float = 0.0
    """The usual number of messages a second."""


def claim(folder: Path) -> None:
    """Keep other agents out of `state_dir` until this process ends, however it ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # The folder itself is locked, since a full or read-only disk would take no lock file.
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UserError(f"state_dir: another agent is already running on {folder}") from None
    except OSError as error:
        if error.errno not in (ENOSPC, EROFS):
            raise UserError(f"state_dir: {folder}: {error.strerror}") from None


def check_kind(folder: Path, trial: bool) -> None:
    """Raise a `UserError` if the store is a trial's and the agent is live, or the other way round.

    A trial's store has 1 as SQLite's application id, and any other has 0. That is read from the
    file's header, so it is also known of a damaged store, and nothing is written beside it.
    """
    with suppress(OSError), (folder / FILE_NAME).open("rb") as file:
        if (mark := file.read(72)[68:]) and (mark == b"\0\0\0\1") != trial:
            kind = "a live gateway" if trial else "a trial"
            raise UserError(
                f"state_dir: {folder} holds the store of {kind}, and a trial and a live gateway "
                "never share one; set state_dir to another folder, or change `trial` back"
            )


def recover(folder: Path) -> Recovered:
    """As much as can be read. Only a store of a newer format raises, as a `UserError`."""
    recovered, path = Recovered(), folder / FILE_NAME
    try:
        if path.exists():
            with closing(StoreReader(path, alone=True)) as reader:
                if not reader.empty:
                    _read(reader, recovered)
                if path.stat().st_size <= MAX_CHECKED_BYTES:
                    reader.check()
    except STORE_ERRORS as error:
        if is_damage(error):
            with suppress(OSError):
                set_aside(folder, error)
        else:
            log.error("the store cannot be read (%s), so the agent starts afresh", error)
    return recovered


def _read(reader: StoreReader, recovered: Recovered) -> None:
    """What matters most comes first, in case of damage further on."""
    covers, recovered.snapshot = reader.state("snapshot")
    for packed in reader.log(after=covers) if recovered.snapshot else ():
        recovered.events += [event for event, _ in unpack_entries(packed)]
    recovered.outbox = reader.outbox()
    _, recovered.decoder = reader.state("decoder")
    recovered.last = reader.last_moment()
    recovered.pace = reader.state("pace")[1] or 0.0
