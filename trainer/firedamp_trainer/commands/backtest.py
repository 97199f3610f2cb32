"""`firedamp backtest`: what the gateway would have published for a history, and how good it was."""

import argparse
import json
import sys
from pathlib import Path

from firedamp_trainer.api.backtests import ONLINE, backtest, check_options
from firedamp_trainer.api.histories import settings_of
from firedamp_trainer.api.models import load
from firedamp_trainer.api.outputs import check_outputs
from firedamp_trainer.commands.arguments import (
    add_history_options,
    add_limit_options,
    finite,
    read_from,
)

_OPTIONS = "start cold limit low_limit false_a_week forecast messages target inputs step horizon"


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
    model = None if arguments.model == ONLINE else load(arguments.model)
    report = arguments.report or Path(arguments.model).with_suffix(".backtest.html")
    options = {name: getattr(arguments, name) for name in _OPTIONS.split()}
    need_times = check_options(model, options | {"config": arguments.config})
    inputs = [arguments.model, arguments.config, *arguments.data, *(arguments.exclude or ())]
    check_outputs({"--report": report, "--messages": arguments.messages}, inputs)
    settings, models = settings_of(arguments.config), [model] if model else []
    history = read_from(arguments, need_times=need_times, settings=settings, models=models)
    result = backtest(model, history, config=settings, verbose=True, **options)
    if result.report:
        report.write_text(result.report, encoding="utf-8")
        print(f"report: {report}", file=sys.stderr)
    print(json.dumps(result.scores) if arguments.json else result.summary)
    return 0
