"""One limit's published changes as its state at every moment, beside its sensor's readings."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from firedamp.episodes import sign_of
from firedamp.messages import Payload
from firedamp.units import Floats, Mask
from firedamp_trainer.review.dates import SAME_CLOCK_SECONDS, Dates
from firedamp_trainer.review.record import LEFT, Change, Outage, Period, Readings

KNOWN = CLEAR, WARNING, EXCEEDED, CALIBRATION = "clear", "warning", "exceeded", "calibration gas"
"""Any other state is the reason why it was unknown."""
NOT_RECORDED, OLD_READINGS = "not yet recorded", "old readings"
_SHORTEST_SECONDS = 0.001


class DatedChange(NamedTuple):
    alarm: Payload
    time: float
    """When the gas did it."""
    told: float
    """When it was published, if that was much later, as for a backlog. Else the same as `time`."""


class Gas(NamedTuple):
    """A sensor's readings in the order of time, each on the side that faces the limit."""

    times: Floats
    values: Floats
    sign: int
    """-1 for a low limit."""

    @classmethod
    def of(cls, readings: Readings, times: Floats, order: NDArray[np.intp], last: Payload) -> Self:
        """Of the readings that `order` picks."""
        sign = sign_of(last)
        values = readings.highest if sign > 0 else readings.lowest
        # As in the agent, an implausible value counts on the dangerous side only.
        past = sign * values >= sign * last.get("threshold", np.nan)
        kept = order[((readings.plausible > 0) | past)[order]]
        return cls(times[kept], values[kept], sign)

    def during(self, period: Period) -> Self:
        part = slice(*np.searchsorted(self.times, period))
        return type(self)(self.times[part].copy(), self.values[part].copy(), self.sign)

    def back_under(self, threshold: float, period: Period) -> float:
        """When it first was, or else the period's end."""
        times, values, sign = self.during(period)
        under = (sign * values < sign * threshold) & (times > period.start)
        return float(times[under].min(initial=period.end))


class States(NamedTuple):
    """`names[i]` held from `times[i]` until the next time. A whole record starts at -infinity."""

    times: Floats
    names: NDArray[np.object_]
    causes: list[DatedChange]

    def alarms(self) -> Iterator[tuple[float, float, Payload]]:
        """As `episodes.replay` takes them. A state that resumes has no news of a peak."""
        begun = set()
        for time, name, cause in zip(self.times.tolist(), self.names, self.causes, strict=True):
            alarm = cause.alarm | {"state": name}
            if name == CALIBRATION:
                alarm |= {"state": EXCEEDED, "maintenance": True}
            elif name not in KNOWN:
                detail = alarm.get("detail") if name == alarm.get("reason") else None
                state = "removed" if name in (NOT_RECORDED, LEFT) else "unknown"
                alarm |= {"state": state, "reason": name, "detail": detail}
            if id(cause) in begun:
                alarm |= {"peak": None, "out_of_range": None}
            begun.add(id(cause))
            yield time, max(time, cause.told), alarm

    def spans(self, *names: str) -> list[Period]:
        """The unbroken spells of these states. One that has not ended lasts until infinity."""
        edges = np.diff(np.isin(self.names, names), prepend=False, append=False)
        times = np.append(self.times, np.inf)[edges].tolist()
        return list(map(Period, times[::2], times[1::2]))

    def held(self, times: Floats, *names: str) -> Mask:
        held: Mask = np.isin(self.names, names)[np.searchsorted(self.times, times, "right") - 1]
        return held

    def excuse(self, periods: Sequence[Period], gas: Gas, threshold: float) -> None:
        """An alarm in one of these was calibration gas, unless another reading bore it out."""
        for span in self.spans(WARNING, EXCEEDED) if periods else ():
            real = gas.sign * gas.during(span).values >= gas.sign * threshold
            if any(span.within(each).seconds >= 0 for each in periods) and not real.any():
                self.names[slice(*np.searchsorted(self.times, span))] = CALIBRATION

    def seconds(self, period: Period) -> dict[str, float]:
        """How long each state held, the longest first."""
        lengths = np.diff(np.clip(np.append(self.times, np.inf), *period))
        totals = sorted((-lengths[self.names == name].sum(), name) for name in set(self.names))
        return {name: -float(total) for total, name in totals if total}


def date_changes(changes: Sequence[Change], dates: Dates) -> list[DatedChange]:
    dated, next_caused = [], np.inf
    for change in reversed(changes):
        moment = dates.of_moment(change.published)
        if change.own_time is None:
            time = told = min(moment, next_caused)
        else:
            time = told = dates.of_own_time(change.own_time, change.published)
            delayed = change.alarm.get("late") or (
                dates.live and moment - time > SAME_CLOCK_SECONDS
            )
            if change.alarm["state"] == EXCEEDED and delayed:
                told = max(min(moment, next_caused), time)
            if not dates.live:  # a millisecond of a replay may hold many rows
                next_caused = told
        dated.append(DatedChange(change.alarm, time, told))
    return dated[::-1]


def states_of(
    dated: Sequence[DatedChange], gas: Gas, outages: Sequence[Outage], holes: Sequence[Period]
) -> States:
    """As published, with corrections that no message could carry.

    Nothing was `clear` while the agent could not be heard. And an exceedance from a backlog lasted
    from when it was measured until the gas fell back, not from when it was told. Nor was anything
    `clear` in the `holes` between readings.
    """
    times, names = [-np.inf], [NOT_RECORDED]
    backlog: list[tuple[Period, str, int]] = []
    earliest = -np.inf
    for alarm, time, told in dated:
        name = _name(alarm)
        if told > time:
            ended = gas.back_under(alarm["threshold"], Period(time, told))
            backlog.append((Period(time, ended), name, len(times)))
            if ended < told and names[-1] != EXCEEDED:
                name = OLD_READINGS
        times.append(max(told, earliest))
        names.append(name)
        # However the dates disagree, an exceedance does not end before it has begun.
        earliest = times[-1] + _SHORTEST_SECONDS * (name == EXCEEDED and told == time)

    spans = [*(outage.period for outage in outages), *(period for period, *_ in backlog), *holes]
    grid = np.union1d(times, spans)
    newest = np.searchsorted(times, grid, "right") - 1
    states = np.array(names, object)[newest]
    # A warning outlasted an outage only if the agent did, and a restart would have said `unknown`.
    lives_on = np.isin(np.array([*names[1:], ""], object), KNOWN)[newest]
    unheard = (states != EXCEEDED) & ~((states == WARNING) & lives_on)
    for outage in outages:
        part = slice(*np.searchsorted(grid, outage.period))
        states[part][unheard[part]] = outage.why
    for hole in holes:
        part = slice(*np.searchsorted(grid, hole))
        states[part][np.isin(states[part], (CLEAR, WARNING))] = "silent"
    for period, name, cause in backlog:
        part = slice(*np.searchsorted(grid, period))
        states[part], newest[part] = name, cause
    return States(grid, states, [dated[max(at - 1, 0)] for at in newest])


def _name(alarm: Payload) -> str:
    if alarm["state"] == "unknown":
        return alarm["reason"] or "unknown"
    if alarm.get("maintenance"):
        return CALIBRATION if alarm["state"] == EXCEEDED else "calibrating"
    return str(alarm["state"])
