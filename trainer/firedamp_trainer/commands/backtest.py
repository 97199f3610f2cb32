"""`firedamp backtest`: what the gateway would have published for a history, and how good it was."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path

import orjson
from pydantic import ValidationError

from firedamp.config import ForecastConfig
from firedamp.config.settings import Settings, explain, load_settings
from firedamp.errors import UserError
from firedamp.messages import Published
from firedamp.models.file import read_model
from firedamp.models.manifest import Model
from firedamp.units import parse_duration
from firedamp_trainer.backtest.estimates import backtest_estimate
from firedamp_trainer.backtest.forecasts import backtest
from firedamp_trainer.backtest.learned import first_unseen
from firedamp_trainer.backtest.setups import (
    TOPIC_PREFIX,
    BacktestSetup,
    setup_for_model,
    setup_for_online,
    setup_from_config,
)
from firedamp_trainer.commands.arguments import (
    add_history_options,
    add_limit_options,
    check_outputs,
    finite,
    limits_from,
    read_from,
)
from firedamp_trainer.history import History, parse_time
from firedamp_trainer.history.words import find_names
from firedamp_trainer.reports.findings import EstimateFindings, ForecastFindings
from firedamp_trainer.reports.html import backtest_report, training_report

ONLINE = "online"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=f"a model file, or `{ONLINE}` for a forecast without one")
    add_history_options(parser)
    add("--from", dest="start", metavar="TIME", help="score from here; earlier rows warm up")
    add("--cold", action="store_true", help="start at --from, with no warm-up")
    add_limit_options(parser)
    add(
        "--false-a-week",
        type=finite,
        metavar="N",
        help="name the warn_probability that gives at most N false warnings a week",
    )
    add("--config", type=Path, metavar="FILE", help="take sensors and limits from this config")
    add("--forecast", metavar="NAME", help="which of the config's forecasts to test")
    add("--messages", type=Path, metavar="OUT.jsonl", help="write every message")
    add("--report", type=Path, metavar="OUT.html", help="default: MODEL.backtest.html")
    add("--json", action="store_true", help="print the figures as JSON")
    online = parser.add_argument_group(f"for `{ONLINE}` without --config").add_argument
    online("--target", metavar="COL", help="the column to forecast")
    online("--inputs", metavar="A,B", help="default: the target alone")
    online("--step", help="default: the history's; for an estimate, its config's `step`")
    online("--horizon", help="default: 20 steps")


def run(arguments: argparse.Namespace) -> int:
    path = None if arguments.model == ONLINE else Path(arguments.model)
    model = read_model(path) if path else None
    report = arguments.report or (path or Path(ONLINE)).with_suffix(".backtest.html")
    _check_options(arguments, model, report)
    forecasts = not model or model.spec.job == "forecast"
    settings = load_settings(arguments.config) if arguments.config else None
    history = read_from(
        arguments,
        need_times=forecasts or bool(arguments.start or arguments.step),
        settings=settings,
        models=[model] if model else [],
    )
    start = parse_time(arguments.start, history.timezone) if arguments.start else -inf
    if arguments.cold or not forecasts:
        history = history.since(start) if arguments.start else history
    findings: EstimateFindings | ForecastFindings
    if model and not forecasts:
        findings = _test_estimates(arguments, model, history, report)
    else:
        setup = _setup(arguments, settings, model, path, history)
        findings = _test_forecasts(arguments, setup, history, start, report)
    print(json.dumps(findings.figures()) if arguments.json else "\n".join(findings.lines()))
    return 0


def _test_forecasts(
    arguments: argparse.Namespace,
    setup: BacktestSetup,
    history: History,
    start: float,
    report: Path,
) -> ForecastFindings:
    if arguments.false_a_week is not None and not setup.has_limits:
        raise UserError("--false-a-week needs a limit: give --limit, or a --config that has one")
    scored_from = start if arguments.start else first_unseen(setup.model, history)
    with _message_file(arguments.messages, setup.topic_prefix) as publish:
        record = backtest(setup, history, scored_from, publish, publish_from=start)
    findings = ForecastFindings(record, setup.model, arguments.false_a_week, history.timezone)
    report.write_text(backtest_report(findings, history), encoding="utf-8")
    print(f"report: {report}", file=sys.stderr)
    return findings


def _test_estimates(
    arguments: argparse.Namespace, model: Model, history: History, report: Path
) -> EstimateFindings:
    try:
        step = parse_duration(arguments.step) if arguments.step else None
    except ValueError as error:
        raise UserError(f"--step: {error}") from None
    record = backtest_estimate(model, history, step)
    with _message_file(arguments.messages, TOPIC_PREFIX) as publish:
        for message in record.messages:
            publish(message)
    findings = EstimateFindings(record, model, len(history))
    if findings.outcome:
        report.write_text(
            training_report(findings.outcome, model, history, findings.held_out), encoding="utf-8"
        )
        print(f"report: {report}", file=sys.stderr)
    return findings


def _check_options(arguments: argparse.Namespace, model: Model | None, report: Path) -> None:
    def given(*names: str) -> str:
        used = [name for name in names if getattr(arguments, name) is not None]
        return f"--{used[0].replace('_', '-')}" if used else ""

    estimates = model is not None and model.spec.job == "estimate"
    shape = given("target", "inputs", "horizon") or (not estimates and given("step"))
    limit = given("limit", "low_limit")
    if shape and (model or arguments.config):
        raise UserError(f"{shape} comes from the {'model' if model else 'config'}; leave it out")
    if limit and arguments.config:
        raise UserError(f"give {limit} or --config, not both")
    if estimates and (option := limit or given("config", "false_a_week")):
        raise UserError(f"{option} is for forecasts, and this model gives estimates")
    if (arguments.false_a_week or 0) < 0:
        raise UserError("--false-a-week cannot be negative")
    if not (model or arguments.config or arguments.target):
        raise UserError(f"`{ONLINE}` needs --target, or --config")
    inputs = [arguments.model, arguments.config, *arguments.data, *(arguments.exclude or ())]
    check_outputs({"--report": report, "--messages": arguments.messages}, inputs)


def _setup(
    arguments: argparse.Namespace,
    settings: Settings | None,
    model: Model | None,
    path: Path | None,
    history: History,
) -> BacktestSetup:
    if settings:
        return setup_from_config(settings, model, path, history, arguments.forecast)
    limits = limits_from(arguments)
    if model:
        return setup_for_model(model, history, limits)
    inputs = find_names(arguments.inputs, history.columns) if arguments.inputs else ()
    try:
        forecast = ForecastConfig(
            sensor=history.resolve(arguments.target),
            inputs={name: name for name in inputs},
            step=arguments.step or history.step_seconds,
            horizon=arguments.horizon,
        )
    except ValidationError as error:
        raise explain(error, ForecastConfig, "the command line") from None
    return setup_for_online(forecast, history, limits)


@contextmanager
def _message_file(path: Path | None, prefix: str) -> Iterator[Callable[[Published], object]]:
    if not path:
        yield lambda _: None
        return
    with path.open("wb") as file:
        yield lambda message: file.write(
            orjson.dumps({"topic": prefix + message.topic, "payload": message.payload()}) + b"\n"
        )
