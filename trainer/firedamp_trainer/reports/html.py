"""One self-contained HTML page that says whether to trust a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from firedamp.models.manifest import Model
from firedamp_trainer.backtest.accuracy import Accuracy
from firedamp_trainer.backtest.drills import Drill
from firedamp_trainer.backtest.forecasts import LimitRecord
from firedamp_trainer.backtest.warnings import DrillResult, WarningTable, warning_tables
from firedamp_trainer.history import History
from firedamp_trainer.reports import verdict
from firedamp_trainer.reports.findings import ForecastFindings
from firedamp_trainer.reports.page import render
from firedamp_trainer.training.outcome import Outcome

MOST_GAPS = 8


def backtest_report(findings: ForecastFindings, history: History) -> str:
    accuracy = findings.accuracy
    return render(
        "report.html",
        history.timezone,
        title=f"Backtest of {accuracy.record.task.columns[0]}",
        model_id=accuracy.record.model_id,
        verdicts=findings.verdicts,
        cautions=findings.cautions,
        history=history,
        outcome=None,
        spec=None,
        forecasts=_forecast_sections(accuracy, findings.tables),
    )


def training_report(outcome: Outcome, model: Model, history: History, held_out: bool = True) -> str:
    accuracy = outcome.backtest
    tables = warning_tables(accuracy.record) if accuracy else []
    verdicts = [verdict.judge_outcome(outcome), *map(verdict.judge_warnings, tables)]
    return render(
        "report.html",
        history.timezone,
        title=f"{outcome.job.capitalize()} of {model.spec.target}",
        model_id=model.id,
        verdicts=[each._replace(good=each.good and held_out) for each in verdicts],
        cautions=[f"Scored on {outcome.scored_on}."],
        history=history,
        outcome=outcome,
        spec=model.spec,
        forecasts=_forecast_sections(accuracy, tables) if accuracy else None,
    )


def _forecast_sections(accuracy: Accuracy, tables: Sequence[WarningTable]) -> dict[str, Any]:
    record, ends = accuracy.record, accuracy.truths.ends
    step = record.task.step_seconds
    lengths = np.diff(ends) - step
    gaps = np.flatnonzero(lengths > max(record.task.max_gap * step, record.hold_seconds))
    longest = gaps[np.argsort(-lengths[gaps], kind="stable")][:MOST_GAPS]
    return {
        "accuracy": accuracy,
        "record": record,
        "figures": accuracy.figures(),
        "warnings": [
            (table, _drawn(table, limit))
            for table, limit in zip(tables, record.limits, strict=False)
        ],
        "close_ups": _moments(accuracy) if accuracy.scored else [],
        "gap_count": len(gaps),
        "gap_seconds": float(lengths[gaps].sum()),
        "gaps": [(ends[gap], lengths[gap]) for gap in sorted(longest)],
    }


def _drawn(table: WarningTable, limit: LimitRecord) -> list[tuple[str, DrillResult, Drill]]:
    """The best, median and worst drill, by notice as a share of what was possible."""
    horizon = limit.states.timeline.horizon_seconds
    ranked = sorted(
        zip(table.drills.each, limit.drills.played, strict=True),
        key=lambda pair: pair[0].notice_seconds / min(pair[0].rise_seconds, horizon),
    )
    places = {len(ranked) - 1: "The best", len(ranked) // 2: "The median", 0: "The worst"}
    return [(name, *ranked[place]) for place, name in places.items() if ranked]


def _moments(accuracy: Accuracy) -> list[tuple[str, float]]:
    """The times of the close-ups. They depend on the readings alone, not on the forecasts."""
    rises = np.where(accuracy.known, -accuracy.persistence_errors, -np.inf).max(axis=1)
    ranked = accuracy.record.origins[np.argsort(rises)][-accuracy.scored :]
    moments = {
        "A rise: steeper than 97 in 100": ranked[int(0.97 * len(ranked))],
        "An ordinary stretch: the median rise": ranked[len(ranked) // 2],
    }
    return list(moments.items())
