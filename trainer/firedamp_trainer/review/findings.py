"""A record's episodes, and its crossings and warnings as a backtest's `Timeline` counts them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from firedamp.episodes import Episode, doubt_alarm, replay
from firedamp.errors import UserError
from firedamp.units import Floats, format_local
from firedamp_trainer.backtesting.timeline import Timeline, WarningCounts
from firedamp_trainer.history.table import ExcludedPeriod
from firedamp_trainer.review.dates import RIGHT_ENOUGH_SECONDS, Dates
from firedamp_trainer.review.record import (
    HORIZON_WITHOUT_FORECAST_SECONDS,
    Change,
    FaceRecord,
    Outage,
    Period,
    Record,
)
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

NOT_STORED = "the store has nothing of this time"


class Exceedance(NamedTuple):
    episode: Episode
    label: str
    period: Period
    """In which a limit was exceeded. It ends at infinity if it stood when the record ended."""
    lead_seconds: float | None
    """None if no warning came in the horizon before it."""
    incomplete: bool
    """The store was out of contact for some of it."""
    around: Gas
    """From two horizons before it to one after."""


class Gap(NamedTuple):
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
    exceedances: list[Exceedance]
    """Each sensor's, over all of its limits."""
    gaps: list[Gap]
    outages: list[Outage]
    corrections: dict[str, float]
    """Seconds that were added to the times of each sensor whose clock was wrong."""
    date_correction: float = 0.0


class Review(NamedTuple):
    period: Period
    faces: list[FaceReview]
    at_surface: bool
    unstored_share: float
    """Of the period that was asked for, what lies before or after the store's."""
    trials: list[str]

    @property
    def limits(self) -> list[LimitReview]:
        return [limit for face in self.faces for limit in face.limits]

    @property
    def exceedances(self) -> list[Exceedance]:
        found = [each for face in self.faces for each in face.exceedances]
        return sorted(found, key=lambda each: each.period)

    @property
    def gaps(self) -> list[Gap]:
        return sorted((gap for face in self.faces for gap in face.gaps), key=lambda g: g.period)


def review(
    record: Record, asked: Period, timezone: str | None, excluded: Sequence[ExcludedPeriod]
) -> Review:
    faces = [_review_face(face, asked, excluded) for face in record.faces]
    if not faces:
        raise UserError("nothing has been stored yet")
    if not (shown := [face for face in faces if face.period.within(asked).seconds >= 0]):
        held = _around([face.period for face in faces])
        start, end = (format_local(round(time), timezone) for time in held)
        raise UserError(f"the store holds nothing of that period: it runs from {start} to {end}")
    period = _around([face.period for face in shown])
    ends = Period(asked.start, period.start), Period(period.end, min(asked.end, time.time()))
    before, after = (
        [Outage(end, NOT_STORED, incomplete=True)]
        if np.isfinite(edge) and end.seconds > RIGHT_ENOUGH_SECONDS
        else []
        for end, edge in zip(ends, asked, strict=True)
    )
    shown = [face._replace(outages=[*before, *face.outages, *after]) for face in shown]
    unstored = sum(each.period.seconds for each in before + after)
    share = unstored / (unstored + period.seconds or 1)
    return Review(period, shown, record.at_surface, share, record.trials)


def _around(periods: Sequence[Period]) -> Period:
    return Period(min(periods).start, max(period.end for period in periods))


def _review_face(face: FaceRecord, asked: Period, excluded: Sequence[ExcludedPeriod]) -> FaceReview:
    """If it has nothing of the period, this is empty, and has the period that it does cover."""
    edges: list[float] = []
    outages, corrections = face.outages, {}
    for name, sensor in face.sensors.items():
        if len((dates := Dates(*sensor.readings()[:2])).times):
            outages = outages if edges else _on_axis(face.outages, dates)
            edges += map(dates.of_moment, face.covered)
            if dates.correction:
                corrections[name] = dates.correction
    edges = edges or list(face.covered)
    covered = Period(min(edges), max(edges) + 0.0001)  # so that the last change is within it
    period = covered.within(asked)
    outages = [each._replace(period=each.period.within(period)) for each in outages]
    outages = [each for each in outages if each.period.seconds > 0]
    found = FaceReview(face.gateway, period, [], [], [], outages, corrections, face.date_correction)
    if period.seconds < 0:
        return found._replace(period=covered)
    face = replace(face, covered=covered)
    for name in face.sensors:
        periods = [Period(e.start, e.end) for e in excluded if e.column in (None, name)]
        _review_sensor(face, name, periods, found)
    return found


def _on_axis(outages: Sequence[Outage], dates: Dates) -> list[Outage]:
    return [each._replace(period=Period(*map(dates.of_moment, each.period))) for each in outages]


def _review_sensor(face: FaceRecord, name: str, excluded: list[Period], found: FaceReview) -> None:
    sensor, period = face.sensors[name], found.period
    readings, label = sensor.readings(), sensor.label or name
    dates = Dates(*readings[:2])
    outages = _on_axis(face.outages, dates)
    horizon = sensor.horizon_seconds or HORIZON_WITHOUT_FORECAST_SECONDS
    holes = _holes(dates.times, readings.max_silence, face.covered)
    times = dates.times.copy()
    for start, end in excluded:
        times[(times >= start) & (times <= end)] = np.nan
    order = np.argsort(times, kind="stable")
    order = order[np.isfinite(times[order]) & (readings.of_alarm[order] == 0)]
    columns = [each[order] for each in (times, *readings[2:5])]
    steps = np.diff(columns[0].clip(*period), prepend=columns[0][:1].clip(*period))
    unforeseen = float(steps.clip(max=readings.max_silence) @ readings.unforeseen[order])

    def episodes(*limits: States) -> list[Episode]:
        alarms = sorted((each for states in limits for each in states.alarms()), key=itemgetter(0))
        return replay(face.gateway, alarms, *columns)

    def exceedances(among: list[Episode], *limits: States) -> list[Exceedance]:
        warnings = np.reshape([span for each in limits for span in each.spans(WARNING)], (-1, 2))
        listed = []
        for each in among:
            span = Period(each.passed or 0, each.fell or np.inf)
            if each.passed and (_meets(span, period) or period.start <= each.heard < period.end):
                warned = warnings[warnings[:, 1] > span.start - horizon, 0].min(initial=np.inf)
                lead = min(span.start - float(warned), horizon)
                gap = any(o.incomplete and _meets(o.period, span) for o in outages)
                shown = Period(span.start - 2 * horizon, span.end + horizon)
                around = gases[each.alarm["limit"]].during(shown)
                listed.append(
                    Exceedance(each, label, span, lead if lead > 0 else None, gap, around)
                )
        return listed

    # The sensor itself is as a limit with no name, which is clear unless it is in doubt.
    doubts = [Change(doubt_alarm(name, None), -1e12), *sensor.limits.get("", ())]
    limits, gases = [], {}
    for limit, changes in (sensor.limits | {"": doubts}).items():
        gas = gases[limit] = Gas.of(readings, times, changes[-1].alarm)
        dated = date_changes(changes, dates)
        # A replay passes over a hole too quickly for the agent to call it silent.
        states = states_of(dated, gas, outages, [] if limit and dates.live else holes)
        limits.append(states)
        if not limit:
            continue
        in_force = [each for each in dated if each.told < period.end] or dated[:1]
        states.excuse(excluded, gas, threshold := in_force[-1].alarm["threshold"])
        timeline = _timeline(states, gas, horizon, face.covered.end, period)
        warned, under = (states.held(timeline.times, WARNING, *more) for more in ([], [CLEAR]))
        values = np.nan_to_num(gas.sign * gas.at(timeline.times), nan=-np.inf, neginf=-np.inf)
        level = timeline.naive_level(values, float(timeline.counted_seconds[warned].sum()))
        seconds = states.seconds(period)
        unknown = {why: length for why, length in seconds.items() if length and why not in KNOWN}
        has_forecast = sensor.horizon_seconds is not None or bool(warned.any())
        found.limits.append(
            LimitReview(
                gateway=face.gateway,
                sensor=name,
                limit=limit,
                label=label,
                unit=sensor.unit,
                threshold=threshold,
                has_forecast=has_forecast,
                horizon_seconds=horizon,
                exceedances=exceedances(episodes(states), states),
                calibrations=[span for span in states.spans(CALIBRATION) if _meets(span, period)],
                crossings=len(timeline.crossings()),
                published=timeline.counts(warned),
                false_warnings=timeline.warnings(warned)[1].tolist(),
                naive=timeline.counts(under & (values >= level) & np.isfinite(values)),
                naive_level=gas.sign * level if np.isfinite(level) else None,
                known_seconds=sum(seconds.get(each, 0.0) for each in KNOWN),
                unknown_seconds=dict(sorted(unknown.items(), key=lambda each: (-each[1], each[0]))),
                unheard_seconds=_unheard_seconds(states, gas, horizon, period),
                no_forecast_seconds=unforeseen if has_forecast else period.seconds,
            )
        )
    found.exceedances.extend(exceedances(whole := episodes(*limits), *limits))
    for each in whole:
        blind = Period(each.start, np.inf if each.end is None else each.end).within(period)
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
