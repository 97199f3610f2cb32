"""`firedamp replay`: publish a history as the configured sensors, with its own timestamps."""

import argparse
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from firedamp.errors import UserError, did_you_mean
from firedamp.service.connection import connected
from firedamp.settings import Settings, load_settings
from firedamp_trainer.history import History, add_history_options, parse_time, read_from
from firedamp_trainer.history.words import counted, fold, quoted
from firedamp_trainer.replay.payloads import Encoder
from firedamp_trainer.replay.publisher import Publisher

LONGEST_GAP_STEPS = 30
"""Long enough for the agent to see an outage, without waiting out the days that one may last."""


def configure(parser: argparse.ArgumentParser) -> None:
    add_history_options(parser)
    add = parser.add_argument
    add("--config", type=Path, required=True, metavar="FILE", help="the agent's config")
    add(
        "--speed",
        type=float,
        default=1.0,
        metavar="X",
        help="times real time (default 1); 0 is as fast as the broker acknowledges",
    )
    add("--from", dest="start", metavar="TIME", help="leave out the rows before this")
    add("--until", metavar="TIME", help="leave out the rows from this on")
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
    history = read_from(arguments)
    if arguments.start:
        history = history.since(parse_time(arguments.start, history.timezone))
    if arguments.until:
        history = history.before(parse_time(arguments.until, history.timezone))
    if not len(history):
        raise UserError("no rows lie between --from and --until")

    columns = _columns_by_sensor(history, settings, arguments.pairs)
    encoder = Encoder({name: settings.sensors[name] for name in columns})
    _prove(encoder, history, columns, settings)
    _announce(history, columns, settings)
    with connected(settings.mqtt) as client:
        publisher = Publisher(client)
        for row, moment in _paced(history, arguments.speed):
            for calibrating, values in _readings(history, row, columns, settings):
                for topic, payload in encoder.encode(moment, values, calibrating):
                    publisher.publish(topic, payload)
        publisher.finish()
    print(
        f"published {counted(len(history), 'row')} in {counted(publisher.acknowledged, 'message')}"
    )
    return 0


def _columns_by_sensor(history: History, settings: Settings, pairs: list[str]) -> dict[str, str]:
    """Each sensor's column: by `--as`, else as a model's inputs map it, else by its name."""
    wanted = [(name, name) for name in settings.sensors]
    for forecast in settings.forecasts.values():
        if forecast.model and forecast.sensor:
            from firedamp.models import read_model  # loads LiteRT

            wanted.append((read_model(forecast.model).spec.target, forecast.sensor))
        wanted += forecast.inputs.items()
    for estimate in settings.estimates.values():
        wanted += estimate.inputs.items()
    known = {fold(name) for name in history.columns}
    chosen = {
        sensor: history.resolve(column)
        for column, sensor in wanted
        if sensor in settings.sensors and fold(column) in known
    }
    for pair in pairs:
        column, _, sensor = pair.rpartition("=")
        if not column or sensor not in settings.sensors:
            hint = did_you_mean(sensor, settings.sensors)
            raise UserError(f"--as {pair!r} is not COL=SENSOR with a sensor of the config{hint}")
        chosen[sensor] = history.resolve(column)
    if not chosen:
        raise UserError(
            f"no column ({quoted(history.columns)}) is named as a sensor is "
            f"({quoted(settings.sensors)}); pair them with --as COL=SENSOR"
        )
    # In the file's order, as a backtest takes a row's readings.
    order = list(history.columns)
    return dict(sorted(chosen.items(), key=lambda pair: order.index(pair[1])))


def _prove(encoder: Encoder, history: History, columns: dict[str, str], settings: Settings) -> None:
    """Try each column's extremes before anything is published, so that no replay stops halfway."""
    samples = {}
    for sensor, column in columns.items():
        config, values = settings.sensors[sensor], history.columns[column]
        faults = np.array(config.fault_values) * config.scale + config.offset
        levels = np.unique(values[~np.isnan(values)])
        if len(sound := levels[~np.isclose(levels[:, None], faults).any(axis=1)]):
            samples[sensor] = sound
    for end in (0, -1):
        moment = float(history.require_times()[end])
        encoder.prove(moment, {sensor: float(sound[end]) for sensor, sound in samples.items()})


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


def _paced(history: History, speed: float) -> Iterator[tuple[int, float]]:
    """Each row and its time, when it is due."""
    times = history.require_times()
    longest = max(LONGEST_GAP_STEPS * (history.step_seconds or 0.0), 600.0)
    elapsed = np.cumsum(np.minimum(np.diff(times, prepend=times[0]), longest))
    started = time.monotonic()
    for row in tqdm(range(len(times)), unit=" rows", disable=None, leave=False):
        if speed and (wait := started + elapsed[row] / speed - time.monotonic()) > 0:
            time.sleep(wait)
        yield row, float(times[row])


def _readings(
    history: History, row: int, columns: dict[str, str], settings: Settings
) -> Iterator[tuple[bool, dict[str, float]]]:
    """A row's measurements; then its excluded readings, for sensors that can flag them."""
    for calibrating, table in (False, history.columns), (True, history.set_aside):
        yield (
            calibrating,
            {
                sensor: float(table[column][row])
                for sensor, column in columns.items()
                if column in table
                and not math.isnan(table[column][row])
                and (settings.sensors[sensor].calibration or not calibrating)
            },
        )
