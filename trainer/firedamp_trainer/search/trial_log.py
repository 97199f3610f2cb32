"""The trials so far, on disk.

A search's proposals follow from its seed and from the errors that it was told. So to resume one,
run it again from the start and answer each known trial from here: no optimiser is ever saved.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from firedamp_trainer.learners.hyperparameters import Settings


class LoggedTrial(NamedTuple):
    error: float | None
    seconds: float
    elapsed: float
    """The search's own clock when the trial ended, which runs on through a resumption."""


def key_of(settings: Settings) -> str:
    return json.dumps(settings, sort_keys=True)


class TrialLog:
    """One JSON line a trial. Only lines with this `fingerprint`, of data and recipe, count."""

    def __init__(self, path: Path | None, fingerprint: str) -> None:
        self.path, self._fingerprint = path, fingerprint
        self.entries: dict[str, LoggedTrial] = {}
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            with suppress(ValueError, KeyError, TypeError):  # a line that a crash cut short
                record = json.loads(line)
                if record["search"] == fingerprint:
                    entry = LoggedTrial(*(record[name] for name in LoggedTrial._fields))
                    self.entries[key_of(record["settings"])] = entry

    def add(self, settings: Settings, entry: LoggedTrial) -> None:
        self.entries[key_of(settings)] = entry
        if self.path:
            record = {"search": self._fingerprint, "settings": settings, **entry._asdict()}
            with self.path.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps(record))  # first, to end a line that was cut short
