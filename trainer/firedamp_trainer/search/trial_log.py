"""The trials so far, on disk.

A search's proposals follow from its seed and from the errors that it was told. So to resume one,
run it again from the start and answer each known trial from here: no optimiser is ever saved.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from firedamp_trainer.learners.hyperparameters import Settings


class Trial(NamedTuple):
    settings: Settings
    error: float | None
    """RMSE on validation rows. None if the training diverged."""
    seconds: float
    stage: str
    """Such as `coarse`, `fine`, or the setting that a sweep was varying."""
    elapsed: float = 0.0
    """The search's own clock when the trial ended, which runs on through a resumption."""


def key_of(settings: Settings) -> str:
    return json.dumps(settings, sort_keys=True)


class TrialLog:
    """One JSON line a trial. Only lines with this `fingerprint`, of data and recipe, count."""

    def __init__(self, path: Path | None, fingerprint: str) -> None:
        self.path, self._fingerprint = path, fingerprint
        self.entries: dict[str, Trial] = {}
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            with suppress(ValueError, KeyError, TypeError):  # another search's, or cut short
                trial = Trial(**json.loads(line)[fingerprint])
                self.entries[key_of(trial.settings)] = trial

    def add(self, trial: Trial) -> None:
        if self.path:
            with self.path.open("a") as file:
                # The line break comes first, to end a line that a crash cut short.
                file.write("\n" + json.dumps({self._fingerprint: trial._asdict()}))
