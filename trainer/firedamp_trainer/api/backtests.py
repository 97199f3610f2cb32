"""What the gateway would have published for a history, and how good that was."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from math import inf, isfinite
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl
from pydantic import ValidationError

from firedamp.config import ForecastConfig
from firedamp.config.settings import Settings, explain
from firedamp.errors import UserError
from firedamp.messages import Published
from firedamp.units import parse_duration
from firedamp_trainer.api.display import framed, progress
from firedamp_trainer.api.histories import Data, File, history_for, settings_of, settled, several
from firedamp_trainer.api.models import Model, load
from firedamp_trainer.api.outputs import check_outputs
from firedamp_trainer.backtesting import forecasts, setups
from firedamp_trainer.backtesting.estimates import backtest_estimate
from firedamp_trainer.backtesting.learned import first_unseen
from firedamp_trainer.history import History, parse_time
from firedamp_trainer.history.words import find_names
from firedamp_trainer.reports.findings import EstimateFindings, ForecastFindings

ONLINE = "online"
"""Stands for the model of a forecast that has none."""
_MOST = {"false_a_week": 1000, "warn_probability": 1}
_ALARMS = {"time": pl.Float64, "limit": pl.String, "state": pl.String, "value": pl.Float64}


class Backtest:
    """`backtest` gives one. In a notebook it shows its report."""

    def __init__(
        self,
        findings: ForecastFindings | EstimateFindings,
        model: Model | None,
        history: History,
        report: File | None,
    ) -> None:
        self._findings, self._model, self._history = findings, model, history
        self.scores: dict[str, Any] = json.loads(json.dumps(findings.figures()))
        """What `firedamp backtest --json` prints."""
        self.summary = "\n".join(findings.lines())
        """What it prints otherwise."""
        if report and self.report:
            Path(report).write_text(self.report, encoding="utf-8")
            print(f"report: {report}", file=sys.stderr)

    @cached_property
    def forecasts(self) -> pl.DataFrame:
        """A row for each step of each forecast, or for each estimate that was scored."""
        if isinstance(findings := self._findings, ForecastFindings):
            record, truths = findings.accuracy.record, findings.accuracy.truths
            ahead = record.task.step_seconds * np.arange(1, record.task.horizon + 1)
            origin, time = record.origins.repeat(len(ahead)), np.add.outer(record.origins, ahead)
            columns = [origin, time, record.mean, record.lower, record.upper, truths.at(time)]
        elif rows := findings.outcome and findings.outcome.held_out:
            time = np.full(len(rows.truth), np.nan) if rows.times is None else rows.times
            columns = [time, time, rows.mean, rows.lower, rows.upper, rows.truth]
        else:
            columns = [np.empty(0)] * 6
        names = "origin", "time", "mean", "lower", "upper", "truth"
        return self._dated(pl.DataFrame(list(map(np.ravel, columns)), schema=names).fill_nan(None))

    @cached_property
    def alarms(self) -> pl.DataFrame:
        """A row for each change of state at one of the target's limits."""
        rows = []
        if isinstance(self._findings, ForecastFindings):
            record = self._findings.accuracy.record
            changes = (each for limit in record.limits for each in limit.changes)
            rows = [(at, a.limit, a.state, a.value) for at, a in changes if at >= record.start]
        return self._dated(
            pl.DataFrame(rows, _ALARMS, orient="row").sort("time", maintain_order=True)
        )

    @cached_property
    def report(self) -> str | None:
        """The page that the command writes. None for estimates with nothing to score them by."""
        from firedamp_trainer.reports import html  # matplotlib takes seconds to import

        findings, history = self._findings, self._history
        if isinstance(findings, ForecastFindings):
            return html.backtest_report(findings, history)
        if findings.outcome and self._model:
            return html.training_report(
                findings.outcome, self._model.served, history, findings.held_out
            )
        return None

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str | None:
        return framed(self.report)

    def _dated(self, frame: pl.DataFrame) -> pl.DataFrame:
        seconds = pl.selectors.by_name("origin", "time", require_all=False)
        micros = (seconds * 1e6).round().cast(pl.Datetime("us", "UTC"))
        return frame.with_columns(micros.dt.convert_time_zone(self._history.timezone or "UTC"))


def backtest(
    model: Model | File | None,
    history: Data,
    *,
    start: str | datetime | None = None,
    cold: bool = False,
    limit: float | None = None,
    low_limit: float | None = None,
    false_a_week: float | None = None,
    warn_probability: float | None = None,
    config: File | Settings | None = None,
    forecast: str | None = None,
    messages: File | None = None,
    report: File | None = None,
    target: str | None = None,
    inputs: str | Sequence[str] | None = None,
    step: str | float | None = None,
    horizon: str | float | None = None,
    verbose: bool = False,
    **reading: Any,
) -> Backtest:
    """Drive the gateway's engine with a history. The options are those of `firedamp backtest`.

    With no `model`, the forecast is the one that a gateway learns online.
    """
    model = None if model is None or model == ONLINE else load(model)
    need_times, settings = check_options(model, locals()), settings_of(config)
    served = model.served if model else None
    estimates = served and served.spec.job == "estimate"
    if estimates and config:
        raise UserError("--config is for forecasts, and this model gives estimates")
    files = history if isinstance(history, list | tuple) else [history]
    check_outputs(
        {"--report": report, "--messages": messages},
        [*files, *several(reading.get("exclude")), config, model and model.path],
    )
    with progress(verbose):
        history = settled(history_for(several(model), history, need_times, settings, **reading))
        since = parse_time(start, history.timezone) if start else -inf
        if start and (cold or estimates):
            history = history.since(since)
        if served and estimates:
            estimated = backtest_estimate(served, history, _duration(step))
            with _message_file(messages, setups.TOPIC_PREFIX) as publish:
                for message in estimated.messages:
                    publish(message)
            return Backtest(
                EstimateFindings(estimated, served, len(history)), model, history, report
            )

        limits = setups.limits_of(limit, low_limit)
        if settings:
            setup = setups.setup_from_config(
                settings, served, model.path if model else None, history, forecast
            )
        elif served:
            setup = setups.setup_for_model(served, history, limits)
        else:
            online = _online(history, str(target), inputs or (), step, horizon)
            setup = setups.setup_for_online(online, history, limits)
        setup = with_thresholds(setup, false_a_week, warn_probability)
        scored_from = since if start else first_unseen(served, history)
        with _message_file(messages, setup.topic_prefix) as publish:
            record = forecasts.backtest(setup, history, scored_from, publish, publish_from=since)
        return Backtest(
            ForecastFindings(record, served, false_a_week, history.timezone), model, history, report
        )


def check_options(model: Model | None, options: Mapping[str, Any]) -> bool:
    """Refuse those that do not go together. Returns whether the history must have times."""

    def given(*names: str) -> str:
        used = [name for name in names if options.get(name) is not None]
        return f"--{used[0].replace('_', '-')}" if used else ""

    estimates = model is not None and model.spec.job == "estimate"
    shape = given("target", "inputs", "horizon") or (not estimates and given("step"))
    limit = given("limit", "low_limit")
    if shape and (model or given("config")):
        raise UserError(f"{shape} comes from the {'model' if model else 'config'}; leave it out")
    if limit and given("config"):
        raise UserError(f"give {limit} or --config, not both")
    if estimates and (option := limit or given("forecast", *_MOST)):
        raise UserError(f"{option} is for forecasts, and this model gives estimates")
    for name in "limit", "low_limit", *_MOST:
        if given(name) and not (isinstance(options[name], Real) and isfinite(options[name])):
            raise UserError(f"{given(name)} must be a number")
        if given(name) and name in _MOST and not 0 < options[name] <= _MOST[name]:
            raise UserError(f"{given(name)} must be above 0, and at most {_MOST[name]}")
    if given("forecast") and not given("config"):
        raise UserError("--forecast names a forecast of a config; give --config too")
    if not (model or given("config", "target")):
        raise UserError(f"`{ONLINE}` needs --target, or --config")
    return not estimates or bool(given("start", "step"))


def with_thresholds(
    setup: setups.BacktestSetup, false_a_week: float | None, warn_probability: float | None
) -> setups.BacktestSetup:
    """With these at every limit. A budget alone also frees a threshold that the config fixes."""
    if not (false_a_week or warn_probability):
        return setup
    if not setup.has_limits:
        raise UserError("a warning needs a limit: give --limit, or a --config that has one")
    face = setup.face.model_copy(deep=True)
    for quantity in face.quantities.values():
        for limits in quantity.limits, quantity.low_limits:
            for name, each in limits.items():
                keys = {
                    "false_a_week": false_a_week or each.false_a_week,
                    "warn_probability": warn_probability,
                }
                limits[name] = each.model_copy(update=keys)
    return replace(setup, face=face)


def _online(
    history: History, target: str, inputs: str | Sequence[str], step: object, horizon: object
) -> ForecastConfig:
    names = (
        find_names(inputs, history.columns)
        if isinstance(inputs, str)
        else map(history.resolve, inputs)
    )
    given = {"inputs": list(names), "step": step or history.step_seconds, "horizon": horizon}
    try:
        return ForecastConfig.model_validate(given | {"sensor": history.resolve(target)})
    except ValidationError as error:
        raise explain(error, ForecastConfig, "the options") from None


def _duration(step: str | float | None) -> float | None:
    try:
        return parse_duration(step) if step else None
    except ValueError as error:
        raise UserError(f"--step: {error}") from None


@contextmanager
def _message_file(path: File | None, prefix: str) -> Iterator[Callable[[Published], object]]:
    if not path:
        yield lambda _: None
        return
    with Path(path).open("wb") as file:
        yield lambda message: file.write(
            orjson.dumps({"topic": prefix + message.topic, "payload": message.payload()}) + b"\n"
        )
