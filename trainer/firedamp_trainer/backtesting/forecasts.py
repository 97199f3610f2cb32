"""A forecast's backtest: run the engine over a history, and then run the drills."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from firedamp.alarms.limit import Limit
from firedamp.config import LimitConfig
from firedamp.config.sensors import WARN_PROBABILITY
from firedamp.errors import UserError
from firedamp.forecast.bands import COVERAGE
from firedamp.forecast.records import Task
from firedamp.messages import Published
from firedamp.state import State
from firedamp.units import Floats, format_local
from firedamp_trainer.backtesting.drills import DrillRunner, Drills, onset_times
from firedamp_trainer.backtesting.setups import BacktestSetup
from firedamp_trainer.backtesting.timeline import LimitStates
from firedamp_trainer.backtesting.trace import PublishedAlarm, Recorder
from firedamp_trainer.history import History
from firedamp_trainer.history.quality.flags import interpolated


@dataclass(frozen=True)
class LimitRecord:
    name: str
    config: LimitConfig
    warn_probability: float
    """As it stood at the end."""
    step_seconds: float
    states: LimitStates
    """Over the real rows, from the record's start."""
    drills: Drills
    changes: list[PublishedAlarm]


@dataclass(frozen=True)
class ForecastRecord:
    """The forecasts with status `ok` from `start` on. The bands are origins by horizon steps."""

    task: Task
    model_id: str
    start: float
    times: Floats
    """Of the target's valid readings, from the history's start."""
    values: Floats
    hold_seconds: float
    """For how long an on-change target's value stands. Otherwise 0."""
    origins: Floats
    lower: Floats
    mean: Floats
    upper: Floats
    fallbacks: int
    """How many of the forecasts came from a fallback."""
    limits: list[LimitRecord]
    coverage: float = COVERAGE
    """The share of truths that the bands should hold."""
    interpolated: tuple[str, ...] = ()
    """The columns that it read which leak the future."""
    scored_share: float = 1.0
    """Of any history that is added, the share that would be scored. A training learns the rest."""


def backtest(
    setup: BacktestSetup,
    history: History,
    start: float = -inf,
    publish: Callable[[Published], object] = lambda _: None,
    publish_from: float = -inf,
    drills_of: ForecastRecord | None = None,
) -> ForecastRecord:
    """Rows before `start` warm the engine up. Nothing of a drill is published.

    `drills_of` is another model's backtest of the same rows, whose drills are played again.
    """
    times = history.require_times()
    if not len(times) or start > times[-1]:
        since = format_local(max(start, 0), history.timezone)
        raise UserError(f"the history has no rows from {since} on")
    task, target = setup.plan.task, setup.plan.sources[0]
    if not setup.target or setup.parts_of(setup.target) - setup.columns.keys():
        raise UserError(f"the history has no column {target.column!r} to score forecasts against")
    real = Recorder(setup, history)
    moments = onset_times(times[times >= start]) if setup.has_limits else ()
    onsets: dict[float, State] = {time: {} for time in moments}
    for event in real.whole_run(onsets):
        for message in real.play(event, publish_from):
            publish(message)

    trace, limits = real.trace(), list[LimitRecord]()
    readings, scored = trace.readings[setup.target], trace.origins >= start
    gas = readings.between(start, inf)
    for number, limit in enumerate(real.channel.limits):
        changes, runner = real.changes[limit.name], DrillRunner(real, trace, gas, onsets, limit)
        states = LimitStates.of(task, target.max_silence, gas, trace.chances(number), changes)
        drills = runner.repeat(drills_of.limits[number].drills) if drills_of else runner.drill()
        record = limit.name, limit.config, _in_force(limit), task.step_seconds
        limits.append(LimitRecord(*record, states, drills, changes))
    read = [part for each in setup.plan.sources for part in setup.parts_of(each.sensor)]
    return ForecastRecord(
        task=task,
        model_id=real.channel.forecaster.model_id,
        start=max(start, times[0]),
        times=readings.times,
        values=readings.values,
        hold_seconds=target.max_silence * target.on_change,
        origins=trace.origins[scored],
        lower=trace.lower[scored],
        mean=trace.mean[scored],
        upper=trace.upper[scored],
        fallbacks=int(trace.fallbacks[scored].sum()),
        limits=limits,
        interpolated=interpolated(history, (setup.columns.get(name, name) for name in read)),
    )


def _in_force(limit: Limit) -> float:
    alarm = limit.message(wall=0.0)
    return (alarm and alarm.warn_probability) or limit.config.warn_probability or WARN_PROBABILITY
