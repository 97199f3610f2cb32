"""A backtest's results with their verdicts: as figures, text, frames and a page."""

import json
from abc import ABC, abstractmethod
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from firedamp.models.manifest import Model
from firedamp.text import counted
from firedamp.units import format_local, format_time
from firedamp_trainer.api.display import framed
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.estimates import EstimateRecord
from firedamp_trainer.backtesting.learned import learned_until
from firedamp_trainer.history import History
from firedamp_trainer.reports import terminal, wording
from firedamp_trainer.reports.html import training_report
from firedamp_trainer.reports.page import render
from firedamp_trainer.reports.verdict import judge_backtest
from firedamp_trainer.training.outcome import Outcome

_FORECASTS = "origin", "time", "mean", "lower", "upper", "truth"
_ALARMS = {"time": pl.Float64, "limit": pl.String, "state": pl.String, "value": pl.Float64}


class Backtest(ABC):
    """`backtest` gives one. In a notebook it shows its report."""

    def __init__(
        self, history: History, figures: dict[str, Any], lines: list[str], changes: list[Any]
    ) -> None:
        self._history = history
        self.scores: dict[str, Any] = json.loads(json.dumps(figures))
        """What `firedamp backtest --json` prints."""
        self.summary = "\n".join(lines)
        """What it prints otherwise."""
        alarms = pl.DataFrame(changes, _ALARMS, orient="row")
        self.alarms = self._dated(alarms.sort("time", maintain_order=True))
        """A row for each change of state at one of the target's limits."""

    @cached_property
    def forecasts(self) -> pl.DataFrame:
        """A row for each step of each forecast, or for each estimate that was scored."""
        columns = list(map(np.ravel, self._columns()))
        return self._dated(pl.DataFrame(columns, _FORECASTS, orient="col").fill_nan(None))

    @cached_property
    @abstractmethod
    def report(self) -> str | None:
        """The page that the command writes. None for estimates with nothing to score them by."""

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str | None:
        return framed(self.report)

    @abstractmethod
    def _columns(self) -> list[Any]:
        """Those of `forecasts`."""

    def _dated(self, frame: pl.DataFrame) -> pl.DataFrame:
        seconds = pl.selectors.by_name("origin", "time", require_all=False)
        micros = (seconds * 1e6).round().cast(pl.Datetime("us", "UTC"))
        return frame.with_columns(micros.dt.convert_time_zone(self._history.timezone or "UTC"))


class ForecastBacktest(Backtest):
    def __init__(self, accuracy: Accuracy, model: Model | None, history: History) -> None:
        self._accuracy, record, zone = accuracy, accuracy.record, history.timezone
        held_out = bool(record.start > (until := learned_until(model, zone)))
        self._verdicts = [each.unless_learned(held_out) for each in judge_backtest(accuracy)]
        self._cautions = (
            []
            if held_out
            else [
                f"Caution: the model learned from rows up to {format_local(until, zone)}, so these "
                "figures may flatter it. Score it on later rows, with `train --until` and --from."
            ]
        )
        first, *rest = ({"verdict": each._asdict()} for each in self._verdicts)
        figures = {
            "model": record.model_id,
            "from": format_time(record.start),
            "held_out": held_out,
            **accuracy.figures(),
            **first,
            "warnings": [asdict(t) | each for t, each in zip(accuracy.warnings, rest, strict=True)],
        }
        lines = [*wording.summary(accuracy, zone), ""] if accuracy.scored else []
        lines += [*terminal.warning_lines(accuracy), *map(str, self._verdicts), *self._cautions]
        changes = [
            (at, alarm.limit, alarm.state, alarm.value)
            for limit in record.limits
            for at, alarm in limit.changes
            if at >= record.start
        ]
        super().__init__(history, figures, lines, changes)

    @cached_property
    def report(self) -> str:
        record = self._accuracy.record
        return render(
            "report.html",
            self._history.timezone,
            title=f"Backtest of {record.task.columns[0]}",
            subject=record.model_id,
            verdicts=self._verdicts,
            cautions=self._cautions,
            history=self._history,
            outcome=None,
            accuracy=self._accuracy,
        )

    def _columns(self) -> list[Any]:
        accuracy = self._accuracy
        record, ahead = accuracy.record, accuracy.ahead_seconds
        origin, time = record.origins.repeat(len(ahead)), np.add.outer(record.origins, ahead)
        return [
            origin,
            time,
            record.mean,
            record.lower,
            record.upper,
            accuracy.truths.at(time),
        ]


class EstimateBacktest(Backtest):
    def __init__(self, record: EstimateRecord, model: Model, history: History) -> None:
        self._model, self._scores = model, (scores := record.scores)
        estimates = sum(message.status == "ok" for message in record.messages)
        figures: dict[str, Any] = {"model": model.id, "rows": len(history), "estimates": estimates}
        lines = [f"{counted(len(history), 'row')} gave {counted(estimates, 'estimate')}."]
        figures["answered"] = answered = record.answered
        if answered < 1:
            lines.append(f"In {1 - answered:.1%} of cases it gave no value. Those are not scored.")
        if scores:
            rows, which = scores.rows, "did not learn" if scores.held_out else "learned"
            self._outcome = Outcome(
                job="estimate",
                errors=scores.errors,
                baseline=scores.linear_fit,
                scored_on=f"the {len(rows.truth):,} rows that the model {which} from",
                coverage=rows.coverage,
                held_out=rows,
                interpolated=record.interpolated,
            )
            figures |= {
                "held_out": scores.held_out,
                "coverage": rows.coverage,
                "errors": asdict(scores.errors),
                "linear_fit": asdict(scores.linear_fit),
            }
            lines += terminal.lines(self._outcome, model.spec.unit)
        else:
            lines.append(
                f"None has {model.spec.target!r} in its row or slot to be scored against; "
                "--messages has them. A longer --step joins readings that are taken at different "
                "moments."
            )
        super().__init__(history, figures, lines, [])

    @cached_property
    def report(self) -> str | None:
        if not self._scores:
            return None
        return training_report(self._outcome, self._model, self._history, self._scores.held_out)

    def _columns(self) -> list[Any]:
        if not self._scores:
            return [np.empty(0)] * len(_FORECASTS)
        rows = self._scores.rows
        time = np.full(len(rows.truth), np.nan) if rows.times is None else rows.times
        return [time, time, rows.mean, rows.lower, rows.upper, rows.truth]
