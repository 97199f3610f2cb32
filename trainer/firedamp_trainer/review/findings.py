"""A record's episodes, and its crossings and warnings as a backtest's `Timeline` counts them."""

import time
from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nsmallest
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from firedamp.config.sensors import LimitConfig
from firedamp.episodes import Episode, doubt_alarm, replay
from firedamp.errors import UserError
from firedamp.units import Floats, format_local
from firedamp_trainer.backtesting.timeline import Timeline, WarningCounts
from firedamp_trainer.backtesting.trace import TimeSeries
from firedamp_trainer.history.table import ExcludedPeriod
from firedamp_trainer.review.dates import RIGHT_ENOUGH_SECONDS, Dates
from firedamp_trainer.review.record import Change, FaceRecord, Outage, Period, Record
from firedamp_trainer.review.states import (
    CALIBRATION,
    CLEAR,
    EXCEEDED,
    KNOWN,
    WARNING,
    Gas,
    States,
    date_changes,
    states_of,
)

HORIZON_WITHOUT_FORECAST_SECONDS = 600.0
NOT_STORED = "the store has nothing of this time"
MOST_PLOTS = 200


class Exceedance:
    """Only what is shown of an episode, since a month may have very many."""

    def __init__(
        self, episode: Episode, label: str, warnings: Floats, horizon: float, outages: list[Outage]
    ) -> None:
        """`warnings` has the start and the end of each."""
        alarm, passed = episode.alarm, episode.passed or 0
        self.gateway, self.sensor, self.label = episode.face, episode.sensor, label
        self.limit, self.threshold = alarm["limit"], alarm["threshold"]
        self.unit, self.held = alarm.get("unit"), bool(alarm.get("held"))
        self.sign, self.peak, self.out_of_range = episode.sign, episode.peak, episode.out_of_range
        self.answers = episode.answers
        self.period = Period(passed, episode.fell or np.inf)
        """In which a limit was exceeded. It ends at infinity if it stood when the record ended."""
        self.episode = episode.start, episode.end or np.inf
        """The same with the warnings around it."""
        self.told = episode.heard if episode.heard > passed else None
        """When it was published, if that was later."""
        warned = float(warnings[warnings[:, 1] > passed - horizon, 0].min(initial=passed))
        self.lead_seconds = min(passed - warned, horizon) or None
        """None if no warning came in the horizon before it."""
        self.incomplete = any(o.incomplete and _meets(o.period, self.period) for o in outages)
        """The store was out of contact for some of it."""


@dataclass(frozen=True, slots=True)
class Gap:
    gateway: str
    sensor: str
    label: str
    period: Period
    reason: str
    detail: str | None


@dataclass(frozen=True)
class LimitReview:
    gateway: str
    sensor: str
    limit: str
    label: str
    unit: str | None
    threshold: float
    false_a_week: float
    has_forecast: bool
    horizon_seconds: float
    exceedances: list[Exceedance]
    calibrations: list[Period]
    crossings: int
    published: WarningCounts
    false_warnings: list[float]
    """When each began."""
    naive: WarningCounts
    """Of a plain margin that is under warning for as long."""
    naive_level: float | None
    known_seconds: float
    unknown_seconds: dict[str, float]
    """By reason, the longest first."""
    unheard_seconds: float
    """Of the known ones, those in which an exceedance stood for lack of any reading."""
    no_forecast_seconds: float

    @property
    def unknown_share(self) -> float:
        unknown = sum(self.unknown_seconds.values())
        return unknown / (unknown + self.known_seconds) if unknown else 0.0


class FaceReview(NamedTuple):
    gateway: str
    period: Period
    limits: list[LimitReview]
    outages: list[Outage]
    corrections: dict[str, float]
    """The most seconds that were added to the times of each clock, by its name for people."""


class Review(NamedTuple):
    faces: list[FaceReview]
    exceedances: list[Exceedance]
    """Each sensor's, over all of its limits."""
    gaps: list[Gap]
    plots: list[tuple[Exceedance, Gas]]
    """The first exceedances, each with its readings for two horizons on either side."""
    at_surface: bool
    trials: list[str]
    unstored_share: float = 0.0
    """Of the period that was asked for, what lies before or after the store's."""

    @property
    def period(self) -> Period:
        return _around([face.period for face in self.faces])

    @property
    def limits(self) -> list[LimitReview]:
        return [limit for face in self.faces for limit in face.limits]


def review(
    record: Record, asked: Period, timezone: str | None, excluded: Sequence[ExcludedPeriod]
) -> Review:
    found = Review([], [], [], [], record.at_surface, record.trials)
    held = []
    for stored in record.faces:
        held.append(_review_face(stored, asked, excluded, found))
        stored.sensors.clear()  # before the next is read
    if not held:
        raise UserError("nothing has been stored yet")
    if not found.faces:
        start, end = (format_local(round(time), timezone) for time in _around(held))
        raise UserError(f"the store holds nothing of that period: it runs from {start} to {end}")
    period, unstored = found.period, 0.0
    ends = Period(asked.start, period.start), Period(period.end, min(asked.end, time.time()))
    for lack, edge in zip(ends, asked, strict=True):
        if np.isfinite(edge) and lack.seconds > RIGHT_ENOUGH_SECONDS:
            unstored += lack.seconds
            for face in found.faces:
                insort(face.outages, Outage(lack, NOT_STORED, incomplete=True))
    for listed in found.exceedances, found.gaps:
        listed.sort(key=lambda each: each.period)
    return found._replace(unstored_share=unstored / (unstored + period.seconds or 1))


def _around(periods: Sequence[Period]) -> Period:
    return Period(min(periods).start, max(period.end for period in periods))


def _review_face(
    face: FaceRecord, asked: Period, excluded: Sequence[ExcludedPeriod], found: Review
) -> Period:
    """Add it to what is `found`, if it has any of the period. Returns the period that it covers."""
    edges: list[float] = []
    outages, corrections = face.outages, {}
    for name, sensor in face.sensors.items():
        if len((dates := Dates(*sensor.readings()[:2])).times):
            outages = outages if edges else _on_axis(face.outages, dates)
            edges += map(dates.of_moment, face.covered)
            corrections[f"The clock of {name}"] = dates.correction
    corrections["The gateway's date"] = face.date_correction
    edges = edges or list(face.covered)
    face.covered = Period(min(edges), max(edges) + 0.0001)  # so that the last change is within it
    if (period := face.covered.within(asked)).seconds >= 0:
        outages = [each._replace(period=each.period.within(period)) for each in outages]
        outages = [each for each in outages if each.period.seconds > 0]
        found.faces.append(FaceReview(face.gateway, period, [], outages, corrections))
        for name in face.sensors:
            periods = [Period(e.start, e.end) for e in excluded if e.column in (None, name)]
            _review_sensor(face, name, periods, found)
    return face.covered


def _on_axis(outages: Sequence[Outage], dates: Dates) -> list[Outage]:
    return [each._replace(period=Period(*map(dates.of_moment, each.period))) for each in outages]


def _review_sensor(face: FaceRecord, name: str, excluded: list[Period], found: Review) -> None:
    sensor, period = face.sensors[name], found.faces[-1].period
    readings, label = sensor.readings(), sensor.label or name
    dates = Dates(*readings[:2])
    outages = _on_axis(face.outages, dates)
    horizon = sensor.horizon_seconds or HORIZON_WITHOUT_FORECAST_SECONDS
    times = dates.times
    holes = _holes(times, readings.max_silence, face.covered)
    order = np.argsort(times, kind="stable")
    for start, end in excluded:
        order = order[((times < start) | (times > end))[order]]
    measured = order[readings.of_alarm[order] == 0]
    columns = [each[measured] for each in (times, *readings[2:5])]
    steps = np.diff(columns[0].clip(*period)).clip(max=readings.max_silence)
    unforeseen = float(steps @ readings.unforeseen[measured[1:]])

    def episodes(*limits: States) -> list[Episode]:
        alarms = sorted((each for states in limits for each in states.alarms()), key=itemgetter(0))
        return replay(face.gateway, alarms, *columns)

    def exceedances(among: list[Episode], *limits: States) -> list[Exceedance]:
        warnings = np.reshape([span for each in limits for span in each.spans(WARNING)], (-1, 2))
        listed = (Exceedance(e, label, warnings, horizon, outages) for e in among if e.passed)
        return [
            each
            for each in listed
            if _meets(each.period, period)
            or period.start <= (each.told or each.period.start) < period.end
        ]

    # The sensor itself is as a limit with no name, which is clear unless it is in doubt.
    doubts = [Change(doubt_alarm(name, None), -1e12), *sensor.limits.get("", ())]
    limits, gases = [], {}
    for limit, changes in (sensor.limits | {"": doubts}).items():
        gas = gases[limit] = Gas.of(readings, times, order, changes[-1].alarm)
        dated = date_changes(changes, dates)
        # A replay passes over a hole too quickly for the agent to call it silent.
        states = states_of(dated, gas, outages, [] if limit and dates.live else holes)
        limits.append(states)
        if not limit:
            continue
        in_force = [dated[0], *(each for each in dated if each.told < period.end)][-1].alarm
        states.excuse(excluded, gas, in_force["threshold"])
        timeline = _timeline(states, gas, horizon, face.covered.end, period)
        warned = states.held(timeline.times, WARNING)
        under = states.held(timeline.times, WARNING, CLEAR)
        newest = TimeSeries(gas.times, gas.sign * gas.values).at(timeline.times)
        values = np.fmax(newest, -np.inf)  # in place of NaN, before the first
        level = timeline.naive_level(values, float(timeline.counted_seconds[warned].sum()))
        seconds = states.seconds(period)
        known = sum(seconds.pop(each, 0.0) for each in KNOWN)
        has_forecast = sensor.horizon_seconds is not None or bool(warned.any())
        found.faces[-1].limits.append(
            LimitReview(
                gateway=face.gateway,
                sensor=name,
                limit=limit,
                label=label,
                unit=sensor.unit,
                threshold=in_force["threshold"],
                false_a_week=in_force.get("false_a_week") or LimitConfig(at=0).false_a_week,
                has_forecast=has_forecast,
                horizon_seconds=horizon,
                exceedances=exceedances(episodes(states), states),
                calibrations=[span for span in states.spans(CALIBRATION) if _meets(span, period)],
                crossings=len(timeline.crossings),
                published=timeline.counts(warned),
                false_warnings=timeline.warnings(warned)[1].tolist(),
                naive=timeline.counts(under & (values >= level) & np.isfinite(values)),
                naive_level=gas.sign * level if np.isfinite(level) else None,
                known_seconds=known,
                unknown_seconds=seconds,
                unheard_seconds=_unheard_seconds(states, gas, horizon, period),
                no_forecast_seconds=unforeseen if has_forecast else period.seconds,
            )
        )
    found.exceedances.extend(listed := exceedances(whole := episodes(*limits), *limits))
    plots = ((each, gases[each.limit].during(each.period.widened(2 * horizon))) for each in listed)
    found.plots[:] = nsmallest(MOST_PLOTS, [*found.plots, *plots], lambda plot: plot[0].period)
    for each in whole:
        blind = Period(each.start, each.end or np.inf).within(period)
        if each.kind == "unknown" and blind.seconds >= 1:
            reason = ", ".join(each.reasons)
            found.gaps.append(Gap(face.gateway, name, label, blind, reason, each.detail))


def _holes(times: Floats, max_silence: float, covered: Period) -> list[Period]:
    times = np.sort(np.append(times, covered))
    at = np.flatnonzero(np.diff(times) > max_silence)
    return list(map(Period, times[at] + max_silence, times[at + 1]))


def _unheard_seconds(states: States, gas: Gas, horizon: float, period: Period) -> float:
    seconds, usual = 0.0, max(horizon, HORIZON_WITHOUT_FORECAST_SECONDS)
    for span in states.spans(EXCEEDED):
        if (part := span.within(period)).seconds > usual:
            pauses = np.diff(gas.during(part).times, prepend=part.start, append=part.end)
            seconds += float(pauses[pauses > usual].sum())
    return seconds


def _timeline(states: States, gas: Gas, horizon: float, end: float, period: Period) -> Timeline:
    """From the first known state on, as a backtest's begins at its first reading."""
    first = states.times[np.isin(states.names, KNOWN)].min(initial=end)
    horizons = [span.start - horizon for span in states.spans(EXCEEDED)]
    times = np.unique(np.concatenate([states.times, gas.times, horizons, period, [end]]))
    times = times[(times >= first) & (times <= end)]
    seconds = np.diff(times, append=end) * states.held(times, CLEAR, WARNING, EXCEEDED)
    return Timeline(times, seconds, states.held(times, EXCEEDED), horizon, period)


def _meets(span: Period, period: Period) -> bool:
    return span.start < period.end and span.end > period.start
