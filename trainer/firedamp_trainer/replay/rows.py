"""Match a history's columns to the configured sensors, and publish its rows at their pace."""

import math
import time
from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from firedamp.config.settings import Settings
from firedamp.errors import UserError, did_you_mean
from firedamp.service.mqtt.connection import connected
from firedamp_trainer.history import History
from firedamp_trainer.history.words import quoted
from firedamp_trainer.replay.payloads import Encoder
from firedamp_trainer.replay.publisher import Publisher, refuse_live_broker

LONGEST_GAP_STEPS = 30
"""Long enough for the agent to see an outage, without waiting out the days that one may last."""


def columns_by_sensor(history: History, settings: Settings, pairs: list[str]) -> dict[str, str]:
    """Each sensor's column: by `--as`, else by the names that the history was read under."""
    chosen = {sensor: history.resolve(sensor) for sensor in settings.sensors if history.has(sensor)}
    for pair in pairs:
        column, _, sensor = pair.rpartition("=")
        if not column or sensor not in settings.sensors:
            hint = did_you_mean(sensor, settings.sensors)
            raise UserError(f"--as {pair!r} is not COL=SENSOR with a sensor of the config{hint}")
        chosen[sensor] = history.resolve(column)
    if not chosen:
        raise UserError(
            f"no column ({quoted(history.columns)}) is named as a sensor is "
            f"({quoted(settings.sensors)}); give each its `column`, or use --as COL=SENSOR"
        )
    # In the file's order, as a backtest takes a row's readings.
    order = list(history.columns)
    return dict(sorted(chosen.items(), key=lambda pair: order.index(pair[1])))


def publish_history(
    history: History, columns: dict[str, str], settings: Settings, speed: float
) -> int:
    """Returns the number of messages that the broker acknowledged."""
    encoder = Encoder({name: settings.sensors[name] for name in columns})
    measured = {sensor: history.columns[column] for sensor, column in columns.items()}
    # Excluded readings go only to sensors that can flag them.
    excluded = {
        sensor: history.set_aside[column]
        for sensor, column in columns.items()
        if column in history.set_aside and settings.sensors[sensor].calibration
    }
    encoder.check_extremes(history.require_times(), measured)
    with connected(settings.mqtt) as client:
        refuse_live_broker(client)
        publisher = Publisher(client)
        for row, moment in _paced(history, speed):
            for calibrating, table in (False, measured), (True, excluded):
                values = {s: float(v[row]) for s, v in table.items() if not math.isnan(v[row])}
                for message in encoder.encode(moment, values, calibrating):
                    publisher.publish(*message)
        publisher.finish()
    return publisher.acknowledged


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
