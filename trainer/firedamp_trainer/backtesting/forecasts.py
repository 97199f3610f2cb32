"""A forecast's backtest: run the engine over a history, and then run the drills."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from firedamp.alarms.limit import Limit
from firedamp.config import LimitConfig
from firedamp.config.sensors import WARN_PROBABILITY
from firedamp.errors import UserError
from firedamp.forecast.records import Task
from firedamp.messages import Published
from firedamp.units import Floats, format_local
from firedamp_trainer.backtesting.drills import LEAD_IN_HORIZONS, DrillRunner, Drills, onset_times
from firedamp_trainer.backtesting.driver import Driver, PublishedAlarm, TimeSeries, whole_run
from firedamp_trainer.backtesting.setups import BacktestSetup
from firedamp_trainer.backtesting.timeline import LimitStates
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
    coverage: float
    """The share of truths that the bands should hold."""
    fallbacks: int
    """How many of the forecasts came from a fallback."""
    limits: list[LimitRecord]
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
    driver = Driver(setup)
    channel = driver.channel
    task, target = channel.plan.task, channel.sources[0]
    if not target.sensor or not setup.parts_of(target.sensor) <= setup.columns.keys():
        raise UserError(f"the history has no column {target.column!r} to score forecasts against")
    driver.keep_from = start - LEAD_IN_HORIZONS * task.horizon * task.step_seconds

    wanted = deque(onset_times(times[times >= start]) if channel.limits else ())
    onsets, now = {}, -inf
    for event in whole_run(setup, history):
        if wanted and wanted[0] <= now < event.now:
            onsets[now] = driver.engine.dump()
            while wanted and wanted[0] <= now:
                wanted.popleft()
        now = event.now
        for dated, message in driver.play(event):
            if dated >= publish_from:
                publish(message)

    trace = driver.trace()
    readings, scored = trace.readings[target.sensor], trace.origins >= start
    runner = DrillRunner(setup, history, driver, trace, start, onsets) if channel.limits else None
    given = {each.name: each.drills for each in drills_of.limits} if drills_of else {}
    limits = [
        LimitRecord(
            limit.name,
            limit.config,
            _in_force(limit),
            task.step_seconds,
            LimitStates.of(
                task,
                target.max_silence,
                readings.between(start, inf),
                TimeSeries(trace.published, probabilities),
                trace.changes[limit.name],
            ),
            runner.repeat(limit, given[limit.name]) if given else runner.drill(limit),
            trace.changes[limit.name],
        )
        for limit, probabilities in zip(channel.limits, trace.probabilities.T, strict=True)
        if runner
    ]
    read = [part for each in channel.sources if each.sensor for part in setup.parts_of(each.sensor)]
    return ForecastRecord(
        task=task,
        model_id=channel.forecaster.model_id,
        start=max(start, times[0]),
        times=readings.times,
        values=readings.values,
        hold_seconds=target.max_silence * target.on_change,
        origins=trace.origins[scored],
        lower=trace.lower[scored],
        mean=trace.mean[scored],
        upper=trace.upper[scored],
        coverage=driver.coverage,
        fallbacks=int(trace.fallbacks[scored].sum()),
        limits=limits,
        interpolated=interpolated(history, (setup.columns.get(name, name) for name in read)),
    )


def _in_force(limit: Limit) -> float:
    alarm = limit.message(wall=0.0)
    return (alarm and alarm.warn_probability) or limit.config.warn_probability or WARN_PROBABILITY
