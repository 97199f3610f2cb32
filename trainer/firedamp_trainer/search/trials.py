"""Run the trials that a method proposes: within the budget, side by side, each only once."""

import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from math import inf
from typing import NamedTuple

from firedamp.errors import UserError
from firedamp_trainer.learners.hyperparameters import Settings, spelled
from firedamp_trainer.search.trial_log import Trial, TrialLog, key_of
from firedamp_trainer.search.workers import Attempt, Workers

DIVERGED = 1e30
"""The error that a method is given for a trial that diverged. Infinity would give it NaN."""
STALE_BATCHES = 30
"""After this many batches with nothing new in them, the space is taken to be used up."""


class Search(NamedTuple):
    method: str
    trials: tuple[Trial, ...]
    """In the order in which they were proposed. The first is the settings as they were given."""

    @property
    def best(self) -> Trial:
        return min(self.trials, key=_rank)


class BudgetSpent(Exception):
    """The budget, or the space, is used up."""


class Trials:
    """When the time is up no trial starts, but those that run are waited for."""

    def __init__(
        self, start: Settings, most: float, seconds: float, workers: Workers, trial_log: TrialLog
    ) -> None:
        """The budget is `most` trials or so many `seconds`. Each trial gets a line on stderr."""
        self._start, self._workers, self._trial_log = start, workers, trial_log
        self._most, self._seconds = most, seconds
        self.done: dict[str, Trial] = {}
        self._stale = 0
        self._began = time.monotonic() - _elapsed(trial_log.entries)

    @property
    def share_spent(self) -> float:
        """By the log's clock, so that a resumed search decides as the first run did."""
        return max(len(self.done) / self._most, _elapsed(self.done) / self._seconds)

    @property
    def best(self) -> Settings:
        return min(self.done.values(), key=_rank).settings if self.done else self._start

    def run(self, batch: Sequence[Settings], stage: str) -> list[float]:
        """The error of each. The settings as given go first, so that a search never loses them."""
        proposed = {key_of(each): each for each in (self._start, *batch)}
        new = [key for key in proposed if key not in self.done]
        self._stale = 0 if new else self._stale + 1
        allowed = new[: int(min(len(new), self._most - len(self.done)))]
        order = [*self.done, *allowed]
        self._run({key: proposed[key] for key in allowed}, stage)
        self.done = {key: self.done[key] for key in order if key in self.done}
        if self.share_spent >= 1 or self._stale >= STALE_BATCHES or proposed.keys() - self.done:
            raise BudgetSpent
        return [min(_rank(self.done[key_of(each)]), DIVERGED) for each in batch]

    def _run(self, batch: Mapping[str, Settings], stage: str) -> None:
        for key in batch.keys() & self._trial_log.entries:
            self._record(self._trial_log.entries[key])
        waiting = [settings for key, settings in batch.items() if key not in self.done]
        running: dict[Future[Attempt], Settings] = {}
        refusals = []
        while True:
            while waiting and len(running) < self._workers.slots and self._has_time():
                settings = waiting.pop(0)
                running[self._workers.submit(settings)] = settings
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                settings, (error, seconds, refusal) = running.pop(future), future.result()
                name = "given" if settings == self._start else stage
                trial = Trial(settings, error, seconds, name, time.monotonic() - self._began)
                self._trial_log.add(trial)
                self._record(trial)
                refusals += [refusal] if refusal else []
        if refusals and len(refusals) == len(self.done):
            raise UserError(refusals[0])  # every trial was refused, so the rows are at fault

    def _has_time(self) -> bool:
        return not self.done or time.monotonic() - self._began < self._seconds

    def _record(self, trial: Trial) -> None:
        self.done[key_of(trial.settings)] = trial
        best = min(map(_rank, self.done.values()))
        result = "diverged" if trial.error is None else f"RMSE {trial.error:.4g}, best {best:.4g}"
        spent = f", {min(self.share_spent, 1):.0%} of the budget" if self.share_spent else ""
        head = f"trial {len(self.done)} ({trial.stage}{spent})"
        print(f"{head}: {result}; {spelled(trial.settings)}", file=sys.stderr)


def _rank(trial: Trial) -> float:
    return inf if trial.error is None else trial.error


def _elapsed(trials: Mapping[str, Trial]) -> float:
    return max((trial.elapsed for trial in trials.values()), default=0.0)
