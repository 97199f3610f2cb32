"""Drive the agent's engine over a history, and keep what it publishes."""

from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import inf, nan

import numpy as np
from tqdm import tqdm

from firedamp.engine import Engine
from firedamp.errors import UserError
from firedamp.events import Event, Reading, Rejection, Started, Tick
from firedamp.forecast.outlook import Task
from firedamp.messages import Alarm, Forecast, Notice, Published
from firedamp.stream.grid import MAX_GRACE_SECONDS
from firedamp.units import Floats, format_time
from firedamp_trainer.evaluation.stage import Stage
from firedamp_trainer.feed import readings
from firedamp_trainer.history import History


@dataclass(frozen=True)
class LimitRecord:
    name: str
    threshold: float
    low: bool
    probabilities: Floats
    """One for each origin."""
    changes: list[tuple[float, Alarm]]
    """With the time at which each was published, from the history's start."""


@dataclass(frozen=True)
class Record:
    """The forecasts with status `ok` from `start` on. The bands are origins by horizon steps."""

    task: Task
    model_id: str
    start: float
    times: Floats
    """Of the target's valid readings, from the history's start."""
    values: Floats
    hold_seconds: float
    """For how long an on-change target's value stands. Otherwise 0."""
    max_silence: float
    origins: Floats
    lower: Floats
    mean: Floats
    upper: Floats
    coverage: float
    """What the bands aim for."""
    stood_in: int
    """How many of the forecasts came from a fallback."""
    limits: list[LimitRecord]


def backtest(
    stage: Stage,
    history: History,
    start: float = -inf,
    publish: Callable[[Published], object] = lambda _: None,
    publish_from: float = -inf,
) -> Record:
    """Rows before `start` warm the engine up. Each reading arrives at its own time."""
    times = history.require_times()
    if not len(times) or start > times[-1]:
        raise UserError(f"the history has no rows from {format_time(max(start, 0))} on")
    engine = Engine(stage.face, stage.models)
    channel = engine.forecasts[stage.name]
    task, target = channel.plan.task, channel.sources[0]
    if not target.sensor or target.sensor not in stage.columns:
        raise UserError(f"the history has no column {target.column!r} to score forecasts against")
    changes: dict[str, list[tuple[float, Alarm]]] = {limit.name: [] for limit in channel.limits}
    rows, coverage, stood_in = array("d"), nan, 0

    for event in _with_ticks(engine, _events(stage, history)):
        for message in engine.handle(event):
            if isinstance(message, Notice):
                if message.error:
                    raise message.error
                continue
            dated = event.now
            if isinstance(message, Alarm) and message.sensor == target.sensor:
                changes[message.limit].append((event.now, message))
            elif isinstance(message, Forecast) and message.status == "ok" and message.origin:
                dated = message.origin
                if dated >= start:
                    chances = [chance.probability for chance in message.limits]
                    rows.extend([dated, *message.lower, *message.mean, *message.upper, *chances])
                    coverage = message.coverage or nan
                    stood_in += message.model != channel.forecaster.model_id
            if dated >= publish_from:
                publish(message)

    horizon = task.horizon
    table = np.array(rows).reshape(-1, 1 + 3 * horizon + len(changes))
    origins, lower, mean, upper, probabilities = np.hsplit(table, 1 + horizon * np.arange(4))
    values = history.column(stage.columns[target.sensor])
    lowest, highest = task.bounds or (-inf, inf)
    faults = stage.face.sensors[target.sensor].fault_values
    valid = (lowest <= values) & (values <= highest) & ~np.isin(values, faults)
    return Record(
        task=task,
        model_id=channel.forecaster.model_id,
        start=max(start, times[0]),
        times=times[valid],
        values=values[valid],
        hold_seconds=target.max_silence * target.on_change,
        max_silence=target.max_silence,
        origins=origins[:, 0],
        lower=lower,
        mean=mean,
        upper=upper,
        coverage=coverage,
        stood_in=stood_in,
        limits=[
            LimitRecord(limit.name, limit.config.at, limit.low, column, changes[limit.name])
            for limit, column in zip(channel.limits, probabilities.T, strict=True)
        ],
    )


def _events(stage: Stage, history: History) -> Iterator[Event]:
    times = history.require_times()
    players: dict[str, list[str]] = {}
    for sensor, column in stage.columns.items():
        players.setdefault(column, []).append(sensor)
    columns = [column for column in history.columns if column in players]
    faults = {name: sensor.fault_values for name, sensor in stage.face.sensors.items()}
    recorded = replace(history, columns={column: history.recorded(column) for column in columns})
    excluded = {
        (time, columns.index(column))
        for column, aside in history.set_aside.items()
        if column in players
        for time in times[~np.isnan(aside)].tolist()
    }
    total = sum(int(np.isfinite(values).sum()) for values in recorded.columns.values())
    progress = tqdm(readings(recorded, columns), "backtest", total, False, unit="", disable=None)
    yield Started(times[0].item(), times[0].item())
    for time, index, value in progress:
        for sensor in players[columns[index]]:
            if value in faults[sensor]:
                yield Rejection(time, time, sensor, "fault code", fault=True)
            else:
                yield Reading(time, time, sensor, value, time, False, (time, index) in excluded)
    end = times[-1].item() + MAX_GRACE_SECONDS
    yield Tick(end, end)


def _with_ticks(engine: Engine, events: Iterator[Event]) -> Iterator[Event]:
    """Make up the ticks that would have come between the events."""
    for event in events:
        while -inf < engine.due < event.now:
            yield Tick(engine.due, engine.due)
        yield event
