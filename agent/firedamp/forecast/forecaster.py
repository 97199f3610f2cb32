"""Windows in, forecasts out, and each one scored and learned from when its truth arrives.

Two experts run side by side: the model with its online correction, and the online learner, which
knows only what it has seen here. The second speaks when there is no model, and while the model does
lastingly worse than persistence.
"""

from collections.abc import Callable
from math import floor, isfinite, isnan, log10

import numpy as np

from firedamp.forecast.bands import COVERAGE
from firedamp.forecast.bounds import Bounds
from firedamp.forecast.expert import CORRECTING, FROM_SCRATCH, Expert, Opinion
from firedamp.forecast.ledger import Batch, Ledger
from firedamp.forecast.model import Model
from firedamp.forecast.network import Network, OnChanges, Persistence
from firedamp.forecast.on_levels import OnLevels
from firedamp.forecast.outlook import Outlook, Score, Task
from firedamp.forecast.scorecard import Scorecard
from firedamp.state import Stateful
from firedamp.stream.grid import Window
from firedamp.stream.resolution import Resolution
from firedamp.stream.scaler import WINDOW, Scaler

ONLINE, FALLBACK = "online", "online-fallback"
NETWORKS: dict[str, Callable[[Model], Network]] = {"changes": OnChanges, "levels": OnLevels}
"""By the kind of `Spec.scaler`."""


class Forecaster(Stateful):
    STATE = ("_scaler", "_resolution", "_ledger", "_experts", "_scorecard")

    def __init__(self, task: Task, model: Model | None) -> None:
        self._task, self.model_id = task, model.id if model else ONLINE
        self._scaler = _scaler_for(task, model)
        self.length = max(self._scaler.length, model.spec.window if model else 0)
        """Slots that it needs in a window."""
        self._resolution = Resolution()
        self._ledger = Ledger(task.horizon, task.step_seconds)
        self._bounds = Bounds(task, model.spec.ranges.get(model.spec.target) if model else None)

        shape, owners = (task.horizon, self._ledger.overlap), self._scaler.owners
        # As a stand-in it reads the target alone, since another input may be what misled the model.
        chosen = np.flatnonzero(owners == 0) if model else np.arange(len(owners))
        self._experts = [Expert(Persistence(task.horizon, chosen), *shape, FROM_SCRATCH, {})]
        if model:
            network = NETWORKS[model.spec.scaler["kind"]](model)
            self._experts.insert(0, Expert(network, *shape, CORRECTING, model.spec.calibration))
        self._scorecard = Scorecard(self._ledger.overlap, can_fall_back=bool(model))

    @property
    def score(self) -> Score | None:
        return self._scorecard.score

    def observe(self, window: Window) -> None:
        """Take in a closed slot, whether or not it is to be forecast from."""
        self._scaler.learn(window.settled)
        self._resolution.add(window.settled)
        if batch := self._ledger.settle(window.settled):
            self._learn(batch)

    def forecast(self, window: Window) -> Outlook | None:
        """None while it is warming up."""
        scaled = self._scaler.scale(window)
        opinions = [expert.opine(window, scaled) for expert in self._experts]
        if not (first := opinions[0]):
            return None
        if not isfinite(first.record.sum()):
            raise ArithmeticError("the model's output is not finite")
        speaker = -1 if self._scorecard.fallen_back and opinions[-1] else 0
        if self._ledger.wants(window.slot):
            self._note(window, opinions, speaker)
        name = FALLBACK if speaker else self.model_id
        return self._outlook(window, opinions[speaker] or first, self._experts[speaker], name)

    def restart(self) -> None:
        """The clock went back: what waits for a truth is dropped, and what was learned is kept."""
        self._ledger.clear()

    def _outlook(self, window: Window, opinion: Opinion, expert: Expert, name: str) -> Outlook:
        mean, widths, (_, unit), _ = opinion
        low, high = self._bounds.limits(window.values[:, 0], unit)
        # A sensor that moves in steps shows a limit as soon as the gas is half a step short of it.
        early = self._resolution.value / 2
        probabilities = [
            round(
                expert.bands.probability(mean, widths, at + (early if is_low else -early), is_low),
                5,
            )
            if (at >= low if is_low else at <= high)
            else 0.0
            for at, is_low in self._task.thresholds
        ]
        band = np.array((mean - widths[0], mean, mean + widths[1]))
        band = band.round(min(max(5, 2 - floor(log10(unit))), 9))
        lower, middle, upper = np.minimum(np.maximum(band, low), high).tolist()
        columns, newest = self._task.columns[1:], window.values[-1, 1:].tolist()
        missing = [column for column, value in zip(columns, newest, strict=True) if isnan(value)]
        return Outlook(middle, lower, upper, COVERAGE, probabilities, name, missing)

    def _note(self, window: Window, opinions: list[Opinion | None], speaker: int) -> None:
        # An expert with nothing to say, as when the target has no sensor, gets a base of NaN.
        scales = [opinion.scale if opinion else (np.nan, 1.0) for opinion in opinions]
        records = [
            opinion.record if opinion else expert.blank_record()
            for opinion, expert in zip(opinions, self._experts, strict=True)
        ]
        heading = np.array([window.values[-1, 0], speaker, *(x for s in scales for x in s)])
        self._ledger.add(window.slot, (heading, *records))

    def _learn(self, batch: Batch) -> None:
        truths, (headings, *records) = batch
        verdicts = [
            expert.learn(truths, headings[:, 2 + 2 * place : 4 + 2 * place], records[place])
            for place, expert in enumerate(self._experts)
        ]
        last, stood_in = headings[:, :1], headings[:, 1:2] != 0
        published, off = np.where(stood_in, verdicts[-1], verdicts[0])
        self._scorecard.add(published, verdicts[0].errors, truths - last, off, headings[:, -1:])


def _scaler_for(task: Task, model: Model | None) -> Scaler:
    shape = (len(task.columns), task.step_seconds, task.horizon)
    if not model or model.spec.scaler["kind"] != "changes":
        # The online learner finds the daily rhythm's phase itself, so any zone will do.
        return Scaler(*shape, WINDOW, "UTC" if task.step_seconds < 6 * 3600 else None)
    scaler = Scaler(*shape, model.spec.window, model.spec.timezone)
    scaler.start_from(model.spec.scaler)
    return scaler
