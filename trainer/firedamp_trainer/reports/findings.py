"""A backtest's results with their verdicts, for the terminal, `--json` and the HTML report."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from firedamp.models.manifest import Model
from firedamp.text import counted
from firedamp.units import format_local, format_time
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.estimates import EstimateRecord, EstimateScores
from firedamp_trainer.backtesting.forecasts import ForecastRecord
from firedamp_trainer.backtesting.learned import learned_until
from firedamp_trainer.backtesting.warnings import warning_tables
from firedamp_trainer.reports import terminal, verdict, wording
from firedamp_trainer.training.outcome import Outcome


class ForecastFindings:
    def __init__(
        self,
        record: ForecastRecord,
        model: Model | None,
        false_a_week: float | None,
        timezone: str | None,
    ) -> None:
        self._timezone = timezone
        self.accuracy, self.tables = Accuracy(record), warning_tables(record, false_a_week)
        until = learned_until(model, timezone)
        self.held_out = bool(record.start > until)
        self.cautions = [] if self.held_out else [_caution(format_local(until, timezone))]
        judged = [verdict.judge_forecasts(self.accuracy), *map(verdict.judge_warnings, self.tables)]
        self.verdicts = [each.unless_learned(self.held_out) for each in judged]

    def figures(self) -> dict[str, Any]:
        return {
            "model": self.accuracy.record.model_id,
            "from": format_time(self.accuracy.record.start),
            "held_out": self.held_out,
            **self.accuracy.figures(),
            "verdict": self.verdicts[0]._asdict(),
            "warnings": [
                asdict(table) | {"verdict": each._asdict()}
                for table, each in zip(self.tables, self.verdicts[1:], strict=True)
            ],
        }

    def lines(self) -> Iterator[str]:
        if summary := wording.summary(self.accuracy, self._timezone):
            yield from (*summary, "")
        for table in self.tables:
            yield from terminal.warning_lines(table)
        yield from map(str, self.verdicts)
        yield from self.cautions


class EstimateFindings:
    def __init__(self, record: EstimateRecord, model: Model, rows: int) -> None:
        self._model, self._rows = model, rows
        self._estimates = sum(message.status == "ok" for message in record.messages)
        self.outcome = _outcome(record.scores, record.interpolated) if record.scores else None
        self.held_out = bool(record.scores and record.scores.held_out)

    def figures(self) -> dict[str, Any]:
        counts = {"model": self._model.id, "rows": self._rows, "estimates": self._estimates}
        if not self.outcome:
            return counts
        return counts | {
            "held_out": self.held_out,
            "coverage": self.outcome.coverage,
            "errors": asdict(self.outcome.errors),
            "linear_fit": asdict(self.outcome.baseline),
        }

    def lines(self) -> Iterator[str]:
        spec = self._model.spec
        yield f"{counted(self._rows, 'row')} gave {counted(self._estimates, 'estimate')}."
        if self.outcome:
            yield from terminal.lines(self.outcome, spec.unit)
        else:
            yield (
                f"None has {spec.target!r} in its row or slot to be scored against; --messages "
                "has them. A longer --step joins readings that are taken at different moments."
            )


def _outcome(scores: EstimateScores, interpolated: tuple[str, ...]) -> Outcome:
    rows, which = scores.rows, "did not learn" if scores.held_out else "learned"
    return Outcome(
        job="estimate",
        errors=scores.errors,
        baseline=scores.linear_fit,
        scored_on=f"the {len(rows.truth):,} rows that the model {which} from",
        coverage=rows.coverage,
        held_out=rows,
        interpolated=interpolated,
    )


def _caution(learned_until: str) -> str:
    return (
        f"Caution: the model learned from rows up to {learned_until}, so these "
        "figures may flatter it. Score it on later rows, with `train --until` and --from."
    )
