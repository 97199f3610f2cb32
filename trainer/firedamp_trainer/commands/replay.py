"""`firedamp replay`: publish a history as the configured sensors, with its own timestamps."""

import argparse
import math
import sys
from pathlib import Path

from firedamp.commands.stores import add_period_options, typed_period
from firedamp.config.settings import Settings, load_settings
from firedamp.errors import UserError
from firedamp.text import counted
from firedamp_trainer.commands.arguments import add_history_options, read_from
from firedamp_trainer.history import History
from firedamp_trainer.history.words import quoted
from firedamp_trainer.replay.rows import columns_by_sensor, publish_history


def configure(parser: argparse.ArgumentParser) -> None:
    add_history_options(parser)
    add = parser.add_argument
    add("--config", type=Path, required=True, metavar="FILE", help="with trial = true")
    add(
        "--speed",
        type=float,
        default=1.0,
        metavar="X",
        help="times real time (default 1); 0 is flat out, and may overflow the broker's queue",
    )
    add_period_options(parser)
    add(
        "--as",
        dest="pairs",
        action="append",
        default=[],
        metavar="COL=SENSOR",
        help="publish a column as a sensor of another name; may be repeated",
    )


def run(arguments: argparse.Namespace) -> int:
    if not 0 <= arguments.speed < math.inf:
        raise UserError("--speed is 0, or a number above it such as 60")
    settings = load_settings(arguments.config)
    if not settings.trial:
        raise UserError(
            "a replay could clear a real alarm, so it needs `trial = true` at the top of its "
            "config; use a copy, with a state_dir and a test broker of its own"
        )
    history = read_from(arguments, settings=settings)
    start, end = typed_period(arguments, history.timezone)
    history = history.since(start).before(end)
    if not len(history):
        raise UserError("no rows lie between --from and --until")

    columns = columns_by_sensor(history, settings, arguments.pairs)
    _announce(history, columns, settings)
    sent = publish_history(history, columns, settings, arguments.speed)
    print(f"published {counted(len(history), 'row')} in {counted(sent, 'message')}")
    return 0


def _announce(history: History, columns: dict[str, str], settings: Settings) -> None:
    lines = [
        f"publishing {column!r} as sensors.{sensor} on {settings.sensors[sensor].topic}"
        for sensor, column in columns.items()
    ]
    if unused := [name for name in history.columns if name not in columns.values()]:
        lines.append(f"skipped: the columns {quoted(unused)}, which no sensor is named for")
    if silent := [name for name in settings.sensors if name not in columns]:
        lines.append(f"flag: no column for the sensors {quoted(silent)}")
    if undated := [name for name in columns if settings.sensors[name].time_format == "arrival"]:
        lines.append(f"flag: the agent dates {quoted(undated)} on arrival, not as the history does")
    print(*lines, sep="\n", file=sys.stderr)
