"""One limit's published changes as its state at every moment, beside its sensor's readings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from firedamp.units import Floats, Mask
from firedamp_trainer.review.dates import SAME_CLOCK_SECONDS, Dates
from firedamp_trainer.review.record import Change, Outage, Period, Readings

KNOWN = CLEAR, WARNING, EXCEEDED, CALIBRATION = "clear", "warning", "exceeded", "calibration gas"
"""Any other state is the reason why it was unknown."""
NOT_RECORDED, OLD_READINGS = "not yet recorded", "old readings"
_SHORTEST_SECONDS = 0.001


class DatedChange(NamedTuple):
    change: Change
    time: float
    """When the gas did it."""
    told: float
    """When it was published, if that was much later, as for a backlog. Else the same as `time`."""


@dataclass(frozen=True)
class Gas:
    """A sensor's readings in the order of time, each on the side that faces the limit."""

    times: Floats
    values: Floats
    sign: int
    """-1 for a low limit."""

    @classmethod
    def of(cls, readings: Readings, dates: Dates, last: Change) -> Self:
        sign, values = (-1, readings.lowest) if last.low else (1, readings.highest)
        # As in the agent, an implausible value counts on the dangerous side only.
        kept = np.flatnonzero(readings.plausible | (sign * values >= sign * last.threshold))
        kept = kept[np.argsort(dates.times[kept], kind="stable")]
        return cls(dates.times[kept], values[kept], sign)

    def during(self, period: Period) -> Self:
        part = slice(*np.searchsorted(self.times, period))
        return type(self)(self.times[part], self.values[part], self.sign)

    def at(self, times: Floats) -> Floats:
        """The newest reading at each time, and NaN before the first."""
        return np.append(self.values, np.nan)[np.searchsorted(self.times, times, "right") - 1]

    def holes(self, max_silence: float) -> list[Period]:
        at = np.flatnonzero(np.diff(self.times) > max_silence)
        return list(map(Period, self.times[at] + max_silence, self.times[at + 1]))

    def back_under(self, threshold: float, period: Period) -> float | None:
        part = self.during(period)
        under = (self.sign * part.values < self.sign * threshold) & (part.times > period.start)
        return float(part.times[under.argmax()]) if under.any() else None


@dataclass(frozen=True)
class States:
    """`names[i]` held from `times[i]` until the next time. A whole record starts at -infinity."""

    times: Floats
    names: NDArray[np.object_]

    @property
    def known(self) -> Mask:
        return np.isin(self.names, KNOWN)

    def during(self, period: Period) -> Self:
        first, last = np.searchsorted(self.times, period, "right")
        part = slice(first - 1, last)
        return type(self)(np.maximum(self.times[part], period.start), self.names[part])

    def spans(self, name: str) -> list[Period]:
        """The unbroken spells of a state. One that has not ended lasts until infinity."""
        edges = np.diff(self.names == name, prepend=False, append=False)
        times = np.append(self.times, np.inf)[edges].tolist()
        return list(map(Period, times[::2], times[1::2]))

    def held(self, times: Floats, *names: str) -> Mask:
        held: Mask = np.isin(self.names, names)[np.searchsorted(self.times, times, "right") - 1]
        return held

    def seconds(self, period: Period) -> dict[str, float]:
        """How long each state held."""
        lengths = np.diff(np.clip(np.append(self.times, np.inf), *period))
        return {name: float(lengths[self.names == name].sum()) for name in set(self.names)}


def date_changes(changes: Sequence[Change], dates: Dates) -> list[DatedChange]:
    dated, next_caused = [], np.inf
    for change in reversed(changes):
        moment = dates.of_moment(change.published)
        if change.own_time is None:
            time = told = min(moment, next_caused)
        else:
            time = told = dates.of_own_time(change.own_time, change.published)
            delayed = change.late or (dates.live and moment - time > SAME_CLOCK_SECONDS)
            if change.state == EXCEEDED and delayed:
                told = max(min(moment, next_caused), time)
            if not dates.live:  # a millisecond of a replay may hold many rows
                next_caused = told
        dated.append(DatedChange(change, time, told))
    return dated[::-1]


def states_of(
    dated: Sequence[DatedChange], gas: Gas, outages: Sequence[Outage], holes: Sequence[Period]
) -> States:
    """As published, with corrections that no message could carry.

    Nothing was `clear` while the agent could not be heard. And an exceedance from a backlog lasted
    from when it was measured until the gas fell back, not from when it was told. A replay passes
    over the `holes` of its history too quickly for the agent to call them silent.
    """
    times, names = [-np.inf], [NOT_RECORDED]
    backlog: list[tuple[Period, str]] = []
    earliest = -np.inf
    for change, time, told in dated:
        name = _name(change)
        if told > time:
            ended = gas.back_under(change.threshold, Period(time, told))
            backlog.append((Period(time, ended or told), name))
            if ended and names[-1] != EXCEEDED:
                name = OLD_READINGS
        times.append(max(told, earliest))
        names.append(name)
        # However the dates disagree, an exceedance does not end before it has begun.
        earliest = times[-1] + _SHORTEST_SECONDS * (name == EXCEEDED and told == time)

    spans = [*(outage.period for outage in outages), *(period for period, _ in backlog), *holes]
    grid = np.unique([*times, *(edge for span in spans for edge in span)])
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
        states[part][states[part] != EXCEEDED] = "silent"
    for period, name in backlog:
        states[slice(*np.searchsorted(grid, period))] = name
    return States(grid, states)


def _name(change: Change) -> str:
    if change.state == "unknown":
        return change.reason or "unknown"
    if change.maintenance:
        return CALIBRATION if change.state == EXCEEDED else "calibrating"
    return change.state
