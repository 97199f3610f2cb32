"""One self-contained HTML page that says whether to trust a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from firedamp import __version__
from firedamp.forecast.model import Model
from firedamp.units import format_time
from firedamp_trainer.evaluation import plots, verdict
from firedamp_trainer.evaluation.accuracy import Accuracy
from firedamp_trainer.evaluation.warnings import warning_tables
from firedamp_trainer.history import History
from firedamp_trainer.outcome import Outcome

MOST_GAPS = 8


def write_backtest_report(
    path: Path, accuracy: Accuracy, history: History, cautions: Sequence[str]
) -> None:
    record, figures = accuracy.record, accuracy.figures()
    ratio = figures.get("rmse_ratio")
    _write(
        path,
        title=f"Backtest of {record.task.columns[0]}",
        model_id=record.model_id,
        verdict=verdict.summary(accuracy)[0],
        good=verdict.is_better(ratio) and not cautions,
        cautions=cautions,
        history=history,
        outcome=None,
        spec=None,
        forecasts=_forecast_sections(accuracy),
    )


def write_training_report(path: Path, outcome: Outcome, model: Model, history: History) -> None:
    ratio = outcome.ratio(outcome.errors)
    baseline = verdict.PERSISTENCE if outcome.job == "forecast" else "a linear fit"
    _write(
        path,
        title=f"{outcome.job.capitalize()} of {model.spec.target}",
        model_id=model.id,
        verdict=verdict.judge(ratio, baseline),
        good=verdict.is_better(ratio),
        cautions=(),
        history=history,
        outcome=outcome,
        spec=model.spec,
        forecasts=_forecast_sections(outcome.backtest) if outcome.backtest else None,
    )


def _forecast_sections(accuracy: Accuracy) -> dict[str, Any]:
    record, ends = accuracy.record, accuracy.truths.ends
    step = record.task.step_seconds
    lengths = np.diff(ends) - step
    gaps = np.flatnonzero(lengths > max(record.task.max_gap * step, record.hold_seconds))
    longest = gaps[np.argsort(-lengths[gaps], kind="stable")][:MOST_GAPS]
    return {
        "accuracy": accuracy,
        "record": record,
        "figures": accuracy.figures(),
        "warnings": warning_tables(record),
        "close_ups": _moments(accuracy) if accuracy.scored else [],
        "gap_count": len(gaps),
        "gap_seconds": float(lengths[gaps].sum()),
        "gaps": [(ends[gap], lengths[gap]) for gap in sorted(longest)],
    }


def _moments(accuracy: Accuracy) -> list[tuple[str, float]]:
    """Chosen by what the gas did, never by how well it was forecast."""
    rises = np.where(accuracy.known, -accuracy.persistence_errors, -np.inf).max(axis=1)
    ranked = accuracy.record.origins[np.argsort(rises)][-accuracy.scored :]
    moments = {
        "A rise: steeper than 97 in 100": ranked[int(0.97 * len(ranked))],
        "An ordinary stretch: the median rise": ranked[len(ranked) // 2],
    }
    return list(moments.items())


def _write(path: Path, **content: Any) -> None:
    pages = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "time": lambda seconds: format_time(round(seconds)).replace("T", " ").removesuffix("Z"),
        "number": lambda value: "-" if value is None else f"{value:.4g}",
        "share": lambda value: "-" if value is None else f"{value:.1%}",
        "minutes": verdict.minutes,
        "span": _span,
    }
    page = pages.get_template("report.html").render(
        version=__version__, plots=plots, words=verdict, **content
    )
    path.write_text(page, encoding="utf-8")


def _span(seconds: float) -> str:
    if seconds >= 2 * 86400:
        return f"{seconds / 86400:.1f} days"
    return f"{seconds / 3600:.1f} h" if seconds >= 7200 else verdict.minutes(seconds)
