"""Match a history's columns to the configured sensors, and publish its rows at their pace."""

import math
import time
from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from firedamp.config.names import SensorNames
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
    """Each sensor's column: by `--as`, else as a model's inputs map it, else by its names."""
    names = SensorNames(settings)
    wanted = [(name, name) for name in settings.sensors]
    for forecast in settings.forecasts.values():
        if forecast.model and forecast.sensor and forecast.model.is_file():
            from firedamp.models.file import read_model  # loads LiteRT

            wanted.append((read_model(forecast.model).spec.target, forecast.sensor))
        wanted += forecast.inputs.items()
    for estimate in settings.estimates.values():
        wanted += estimate.inputs.items()
    chosen = {}
    for column, name in wanted:
        if (sensor := names.sensor(name)) in settings.sensors and history.has(column):
            chosen[sensor] = history.resolve(column)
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


def checked_encoder(history: History, columns: dict[str, str], settings: Settings) -> Encoder:
    """Try each column's extremes before anything is published, so that no replay stops halfway."""
    encoder = Encoder({name: settings.sensors[name] for name in columns})
    samples = {}
    for sensor, column in columns.items():
        config, values = settings.sensors[sensor], history.columns[column]
        faults = np.array(config.fault_values) * config.scale + config.offset
        levels = np.unique(values[~np.isnan(values)])
        if len(valid := levels[~np.isclose(levels[:, None], faults).any(axis=1)]):
            samples[sensor] = valid
    for end in (0, -1):
        moment = float(history.require_times()[end])
        encoder.check_round_trip(
            moment, {sensor: float(valid[end]) for sensor, valid in samples.items()}
        )
    return encoder


def publish_history(
    history: History, columns: dict[str, str], settings: Settings, encoder: Encoder, speed: float
) -> int:
    """Returns the number of messages that the broker acknowledged."""
    with connected(settings.mqtt) as client:
        refuse_live_broker(client)
        publisher = Publisher(client)
        for row, moment in _paced(history, speed):
            for calibrating, values in _readings(history, row, columns, settings):
                for topic, payload in encoder.encode(moment, values, calibrating):
                    publisher.publish(topic, payload)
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
