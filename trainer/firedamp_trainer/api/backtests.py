"""What the gateway would have published for a history, and how good that was."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from math import inf, isfinite
from numbers import Real
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from firedamp.config import ForecastConfig
from firedamp.config.settings import Settings, explain
from firedamp.errors import UserError
from firedamp.messages import Published
from firedamp.units import parse_duration
from firedamp_trainer.api.display import progress
from firedamp_trainer.api.histories import Data, File, history_for, settings_of, settled, several
from firedamp_trainer.api.models import Model, load
from firedamp_trainer.api.outputs import check_outputs
from firedamp_trainer.api.results import Backtest as Backtest
from firedamp_trainer.api.results import EstimateBacktest, ForecastBacktest
from firedamp_trainer.backtesting import forecasts, setups
from firedamp_trainer.backtesting.accuracy import Accuracy
from firedamp_trainer.backtesting.estimates import backtest_estimate
from firedamp_trainer.backtesting.learned import first_unseen
from firedamp_trainer.history import History, parse_time
from firedamp_trainer.history.words import find_names

ONLINE = "online"
"""Stands for the model of a forecast that has none."""
_MOST = {"false_a_week": 1000, "warn_probability": 1}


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
            result: Backtest = EstimateBacktest(estimated, served, history)
        else:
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
                record = forecasts.backtest(setup, history, scored_from, publish, since)
            result = ForecastBacktest(Accuracy(record, false_a_week), served, history)
        if report and result.report:
            Path(report).write_text(result.report, encoding="utf-8")
            print(f"report: {report}", file=sys.stderr)
    return result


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
