"""`firedamp backtest`: what the gateway would have published for a history, and how good it was."""

import argparse
import json
from pathlib import Path

from firedamp_trainer.api.backtests import ONLINE, backtest
from firedamp_trainer.commands.arguments import add_history_options, add_limit_options, finite
from firedamp_trainer.history import ReadOptions

_OPTIONS = """start cold limit low_limit false_a_week warn_probability config forecast messages
target inputs step horizon"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=f"a model file, or `{ONLINE}` for a forecast without one")
    add_scoring_options(parser)
    add("--cold", action="store_true", help="start at --from, with no warm-up")
    add("--messages", type=Path, metavar="OUT.jsonl", help="write every message")
    add("--report", type=Path, metavar="OUT.html", help="default: MODEL.backtest.html")
    online = parser.add_argument_group(f"for `{ONLINE}` without --config").add_argument
    online("--target", metavar="COL", help="the column to forecast")
    online("--inputs", metavar="A,B", help="default: the target alone")
    online("--step", help="default: the history's; for an estimate, its config's `step`")
    online("--horizon", help="default: 20 steps")


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    """Those that `compare` has too."""
    add = parser.add_argument
    add_history_options(parser)
    add("--from", dest="start", metavar="TIME", help="score from here; default: all unseen rows")
    add_limit_options(parser)
    add("--false-a-week", type=finite, metavar="N", help="each limit's budget of false warnings")
    add("--warn-probability", type=finite, metavar="P", help="a fixed threshold for each limit")
    add("--config", type=Path, metavar="FILE", help="take sensors and limits from this config")
    add("--forecast", metavar="NAME", help="which of the config's forecasts to test")
    add("--json", action="store_true", help="print the figures as JSON")


def run(arguments: argparse.Namespace) -> int:
    report = arguments.report or Path(arguments.model).with_suffix(".backtest.html")
    names = *_OPTIONS.split(), *ReadOptions.__dataclass_fields__
    options = {name: getattr(arguments, name) for name in names}
    result = backtest(arguments.model, arguments.data, report=report, verbose=True, **options)
    print(json.dumps(result.scores) if arguments.json else result.summary)
    return 0
