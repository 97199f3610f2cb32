"""What `inspect` shows of a history or a model: the facts for `--json`, and those as text."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import polars as pl

from firedamp.models.manifest import Model
from firedamp.units import format_duration, format_local, format_time, zone_label
from firedamp_trainer.history import ExcludedPeriod, History, Note
from firedamp_trainer.history.quality.low_spells import LowSpell
from firedamp_trainer.history.words import tidy
from firedamp_trainer.reports.tables import aligned


def describe_history(
    history: History, periods: list[ExcludedPeriod], spells: list[LowSpell], notes: list[Note]
) -> dict[str, Any]:
    dead = history.dead_columns()
    columns = {}
    for name, column in history.columns.items():
        values = pl.Series(column).drop_nans()
        columns[name] = {
            "count": len(values),
            "mean": values.mean(),
            "min": values.min(),
            "max": values.max(),
            "unit": history.units.get(name),
            "on_change": name in history.on_change,
            "dead": name in dead,
        }
    return {
        "rows": len(history),
        "start": None if history.times is None else format_time(history.times[0]),
        "end": None if history.times is None else format_time(history.times[-1]),
        "step_seconds": history.step_seconds,
        "timezone": history.timezone,
        "columns": columns,
        "calibrations": [{"sensor": each.column, **_span(each)} for each in periods],
        "low_spells": [
            {"sensor": each.sensor, "reason": each.reason, **_span(each), "detail": each.detail}
            for each in spells
        ],
        "notes": [asdict(note) for note in notes],
    }


def _span(period: ExcludedPeriod | LowSpell) -> dict[str, str]:
    return {"start": format_time(period.start), "end": format_time(period.end)}


def history_table(columns: dict[str, dict[str, Any]]) -> str:
    rows = [["column", "unit", "count", "mean", "min", "max"]]
    for name, facts in columns.items():
        figures = ("-" if facts[key] is None else f"{facts[key]:.6g}" for key in rows[0][3:])
        rows.append([name, facts["unit"] or "", f"{facts['count']:,}", *figures])
    return aligned(rows, text_columns=2)


def describe_model(model: Model) -> dict[str, Any]:
    facts = model.spec.model_dump(mode="json", exclude={"scaler", "calibration"})
    until = model.spec.trained_until
    return facts | {
        "model": model.id,
        "horizon_seconds": model.spec.horizon * (model.spec.step_seconds or 0) or None,
        "trained_until": None if until is None else format_time(until),
    }


def model_text(model: Model, timezone: str | None) -> str:
    spec, step = model.spec, model.spec.step_seconds
    lines = [
        ("model", f"{model.id}; its checksums and self-test hold"),
        (f"{spec.job}s", f"{spec.target} ({spec.unit})" if spec.unit else spec.target),
        ("from", ", ".join(spec.inputs)),
        ("step", step and format_duration(step)),
        ("horizon", step and spec.horizon and format_duration(spec.horizon * step)),
        ("time zone", spec.timezone and zone_label(spec.timezone)),
        ("trained until", spec.trained_until and format_local(spec.trained_until, timezone)),
        *((f"range of {name}", f"{a:.6g} to {b:.6g}") for name, (a, b) in spec.ranges.items()),
        *_flattened(spec.scores),
    ]
    return aligned([[tidy(key), tidy(value)] for key, value in lines if value], text_columns=2)


def _flattened(scores: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """The single figures among the scores. Lists, as by horizon, are left to `--json`."""
    for key, value in scores.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key} ")
        elif value is not None and not isinstance(value, list):
            yield prefix + key, f"{value:.4g}" if isinstance(value, float) else str(value)
