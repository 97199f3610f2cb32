"""Count a record's crossings, warnings and blind time, with the backtest's own `Timeline`."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from firedamp.errors import UserError
from firedamp.units import format_local
from firedamp_trainer.backtesting.timeline import Timeline, WarningCounts
from firedamp_trainer.review.dates import RIGHT_ENOUGH_SECONDS, Dates
from firedamp_trainer.review.record import (
    HORIZON_WITHOUT_FORECAST_SECONDS,
    Acknowledgement,
    FaceRecord,
    LimitRecord,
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
    DatedChange,
    Gas,
    States,
    date_changes,
    states_of,
)

NOT_STORED = "the store has nothing of this time"


@dataclass(frozen=True)
class Exceedance:
    period: Period
    """It ends at infinity if it still stood when the record ended."""
    threshold: float
    peak: float | None
    lead_seconds: float | None
    """None if no warning came in the horizon before it."""
    told: float | None
    """When it was published, if it came from a backlog."""
    acknowledgement: Acknowledgement | None
    warning_acknowledgement: Acknowledgement | None
    incomplete: bool
    """The store was out of contact for some of it."""
    held: bool
    """It changed too often, so it may stand for several, and have outlasted the gas."""

    @property
    def ended(self) -> bool:
        return self.period.end < np.inf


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
    gas: Gas
    states: States
    episodes: list[list[Exceedance]]
    """Exceedances less than a horizon apart are one episode, and one crossing."""
    calibrations: list[Period]
    crossings: int
    published: WarningCounts
    naive: WarningCounts
    """Of a plain margin that is under warning for as long."""
    naive_level: float | None
    known_seconds: float
    unknown_seconds: dict[str, float]
    """By reason, the longest first."""
    unheard_seconds: float
    """Of the known ones, those in which an exceedance stood for lack of any reading."""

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


def review(record: Record, asked: Period, timezone: str | None) -> Review:
    dated = [_dated(face) for face in record.faces]
    shown = [
        _review_face(*each, asked) for each in dated if each[0].covered.within(asked).seconds >= 0
    ]
    if not shown:
        held = _around([face.covered for face, _ in dated])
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


def _dated(face: FaceRecord) -> tuple[FaceRecord, dict[str, Dates]]:
    """With each sensor's time axis, and the period that it covers on those."""
    dates = {
        name: Dates(sensor.readings.arrivals, sensor.readings.own_times)
        for name, sensor in face.sensors.items()
    }
    heard = [each for each in dates.values() if len(each.times)]
    edges = [each.of_moment(edge) for each in heard for edge in face.covered] or face.covered
    covered = Period(min(edges), max(edges) + 0.0001)  # so that the last change is within it
    return replace(face, covered=covered), dates


def _review_face(face: FaceRecord, dates: dict[str, Dates], asked: Period) -> FaceReview:
    heard = [each for each in dates.values() if len(each.times)]
    outages = _on_axis(face.outages, heard[0]) if heard else face.outages
    period = face.covered.within(asked)
    limits = [
        _review_limit(face, (name, limit_name), dates[name], period)
        for name, sensor in face.sensors.items()
        for limit_name, limit in sensor.limits.items()
        if limit.changes
    ]
    outages = [each._replace(period=each.period.within(period)) for each in outages]
    return FaceReview(
        face.gateway,
        period,
        limits,
        [each for each in outages if each.period.seconds > 0],
        {name: each.correction for name, each in dates.items() if each.correction},
        face.date_correction,
    )


def _on_axis(outages: Sequence[Outage], dates: Dates) -> list[Outage]:
    return [each._replace(period=Period(*map(dates.of_moment, each.period))) for each in outages]


def _review_limit(
    face: FaceRecord, names: tuple[str, str], dates: Dates, period: Period
) -> LimitReview:
    sensor = face.sensors[names[0]]
    limit, outages = sensor.limits[names[1]], _on_axis(face.outages, dates)
    horizon = sensor.horizon_seconds or HORIZON_WITHOUT_FORECAST_SECONDS
    gas = Gas.of(sensor.readings, dates, limit.changes[-1])
    dated = date_changes(limit.changes, dates)
    states = states_of(dated, gas, outages, [] if dates.live else gas.holes(sensor.max_silence))

    timeline = _timeline(states, gas, horizon, face.covered.end, period)
    times = timeline.times
    warned, under = states.held(times, WARNING), states.held(times, WARNING, CLEAR)
    values = np.nan_to_num(gas.sign * gas.at(times), nan=-np.inf, neginf=-np.inf)
    level = timeline.naive_level(values, float(timeline.counted_seconds[warned].sum()))
    episodes: list[list[Exceedance]] = []
    for each in _exceedances(limit, dated, states, gas, outages, horizon, period):
        if not episodes or each.period.start - episodes[-1][-1].period.end >= horizon:
            episodes.append([])
        episodes[-1].append(each)
    in_force = [each for each in dated if each.told < period.end] or dated[:1]
    seconds = states.seconds(period)
    unknown = {why: length for why, length in seconds.items() if length and why not in KNOWN}
    return LimitReview(
        gateway=face.gateway,
        sensor=names[0],
        limit=names[1],
        label=sensor.label or names[0],
        unit=sensor.unit,
        threshold=in_force[-1].change.threshold,
        has_forecast=sensor.horizon_seconds is not None or bool(warned.any()),
        horizon_seconds=horizon,
        gas=gas,
        states=states,
        episodes=episodes,
        calibrations=[span for span in states.spans(CALIBRATION) if _meets(span, period)],
        crossings=len(timeline.crossings()),
        published=timeline.counts(warned),
        naive=timeline.counts(under & (values >= level) & np.isfinite(values)),
        naive_level=gas.sign * level if np.isfinite(level) else None,
        known_seconds=sum(seconds.get(name, 0.0) for name in KNOWN),
        unknown_seconds=dict(sorted(unknown.items(), key=lambda item: (-item[1], item[0]))),
        unheard_seconds=_unheard_seconds(states, gas, horizon, period),
    )


def _unheard_seconds(states: States, gas: Gas, horizon: float, period: Period) -> float:
    seconds, usual = 0.0, max(horizon, HORIZON_WITHOUT_FORECAST_SECONDS)
    for span in states.spans(EXCEEDED):
        if (part := span.within(period)).seconds > usual:
            pauses = np.diff(gas.during(part).times, prepend=part.start, append=part.end)
            seconds += float(pauses[pauses > usual].sum())
    return seconds


def _timeline(states: States, gas: Gas, horizon: float, end: float, period: Period) -> Timeline:
    """From the first known state on, as a backtest's begins at its first reading."""
    first = states.times[states.known].min(initial=end)
    horizons = [span.start - horizon for span in states.spans(EXCEEDED)]
    times = np.unique(np.concatenate([states.times, gas.times, horizons, period, [end]]))
    times = times[(times >= first) & (times <= end)]
    seconds = np.diff(times, append=end) * states.held(times, CLEAR, WARNING, EXCEEDED)
    return Timeline(times, seconds, states.held(times, EXCEEDED), horizon, period)


def _exceedances(
    limit: LimitRecord,
    dated: Sequence[DatedChange],
    states: States,
    gas: Gas,
    outages: Sequence[Outage],
    horizon: float,
    period: Period,
) -> Iterator[Exceedance]:
    by_time = sorted(dated, key=lambda each: each.time)
    times = [each.time for each in by_time]
    warnings = states.spans(WARNING)
    warning_ends = [span.end for span in warnings]

    def changes(state: str, start: float, end: float) -> list[DatedChange]:
        """Those in that state, from the last at or before `start`."""
        first = max(int(np.searchsorted(times, start, "right")) - 1, 0)
        part = by_time[first : np.searchsorted(times, end)]
        return [each for each in part if each.change.state == state]

    def acknowledged(changes: list[DatedChange]) -> Acknowledgement | None:
        given = (limit.acknowledgements.get(each.change.id) for each in changes)
        return min(filter(None, given), default=None)

    for span in states.spans(EXCEEDED):
        raised = changes(EXCEEDED, *span)
        told = raised[0].told if raised and raised[0].told > raised[0].time else None
        if not (_meets(span, period) or (told and period.start <= told < period.end)):
            continue
        values = [each.change.value for each in raised if each.change.value is not None]
        values += gas.during(span).values.tolist()
        warned = changes(WARNING, span.start - horizon, span.start)
        after = int(np.searchsorted(warning_ends, span.start - horizon, "right"))
        warned_from = warnings[after].start if after < len(warnings) else np.inf
        lead = min(span.start - warned_from, horizon)
        yield Exceedance(
            period=span,
            threshold=(raised or dated)[0].change.threshold,
            peak=max(values, key=lambda value: gas.sign * value, default=None),
            lead_seconds=lead if lead > 0 else None,
            told=told,
            acknowledgement=acknowledged(raised),
            warning_acknowledgement=acknowledged(warned),
            incomplete=any(each.incomplete and _meets(each.period, span) for each in outages),
            held=any(each.change.held for each in raised),
        )


def _meets(span: Period, period: Period) -> bool:
    return span.start < period.end and span.end > period.start
