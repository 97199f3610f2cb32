"""Readings in, one repaired window for each closed slot out.

Slot `n` is the mean of the readings in `((n - 1) * step, n * step]`. The lead's timestamps move
time, and the oldest open slot closes by the first row that fits:

    the lead's newest reading is     and                                          then it closes
    a grace or more past its end                                                  now
    at or past its end               so is every input that is waited for         now
    in it or past it                                                              after the grace
    before it                        an on-change lead's value still holds        after the grace
    before it                                                                     never by silence

The grace runs on the lead's clock: its newest time, plus what has elapsed since that arrived.
A slot closes before any later reading can count, so no window holds data from after its origin.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, inf, isnan, nan
from typing import NamedTuple

import numpy as np

from firedamp.config.face import DEFAULT_MAX_GAP
from firedamp.state import Stateful, stored
from firedamp.stream.imputer import repair
from firedamp.stream.series import Series
from firedamp.units import Floats, Mask

MAX_GRACE_SECONDS = 5.0
ROUNDING_SECONDS = 1e-5


@dataclass(frozen=True, slots=True)
class Layout:
    columns: tuple[str, ...]
    step_seconds: float
    length: int
    """Slots in a window."""
    max_gap: int = DEFAULT_MAX_GAP
    lead: int = 0
    """The column whose timestamps move time: the target, else the first input."""

    @property
    def settling(self) -> int:
        """How many slots must follow one before the imputer can no longer change it."""
        return max(self.max_gap + 1, 2)

    def slot_of(self, time: float) -> int:
        return ceil((time - ROUNDING_SECONDS) / self.step_seconds)


class Settled(NamedTuple):
    """A slot that is final. Online learning takes only these, since it cannot be undone."""

    slot: int
    values: list[float]
    """NaN in an outage."""
    imputed: list[bool]

    @property
    def truth(self) -> float:
        """The target's value if it was measured, and else NaN."""
        return nan if self.imputed[0] else self.values[0]


class Window(NamedTuple):
    """What is known at an origin. Its arrays are never changed afterwards."""

    slot: int
    values: Floats
    """Slots by columns, oldest first. NaN in an outage, and before the first reading."""
    imputed: Mask
    settled: Settled
    """The slot `Layout.settling` before this one."""
    live: bool
    """The lead was measured in this very slot. Only then is it the origin of a forecast."""
    newest: list[float]
    """The last row of `values`."""


class Grid(Stateful):
    """`holds` gives, for each column, the seconds for which its last value stands, or 0.

    >>> grid = Grid(Layout(("ch4",), step_seconds=10, length=3))
    >>> for time, value in (8, 0.3), (10, 0.5), (30, 0.6):
    ...     grid.add(0, time, value)
    ...     for window in grid.advance(time, now=time):
    ...         print(window.slot, window.values[:, 0], window.imputed[:, 0])
    1 [nan nan 0.4] [False False False]
    2 [nan 0.4 0.4] [False False  True]
    3 [0.4 0.5 0.6] [False  True False]
    """

    STATE = stored(
        closed="closed",
        series="series",
        _values="_values",
        _imputed="_imputed",
        _absent="_absent",
        _time="_time",
        _arrival="_arrival",
        _empty="_empty",
    )

    def __init__(self, layout: Layout, holds: Sequence[float] = ()) -> None:
        self.layout = layout
        self._holds = holds or [0.0] * len(layout.columns)
        self._settling = layout.settling
        self.grace = min(layout.step_seconds / 4, MAX_GRACE_SECONDS)
        # Older slots than the window's are kept as neighbours for its gaps.
        self._size = max(layout.length, layout.settling) + layout.settling + 1
        self.restart()

    def restart(self) -> None:
        """Forget everything: the lead's clock has gone back."""
        self.closed: int | None = None
        self.series = [Series(self._size, hold) for hold in self._holds]
        self._values = np.full((self._size, len(self.series)), np.nan)
        self._imputed = np.zeros(self._values.shape, bool)
        self._absent = [0] * len(self.series)  # live slots in a row that closed without it
        self._time, self._arrival = -inf, 0.0  # of the lead's newest reading
        self._empty = self._size  # closed slots in a row without the lead

    def add(self, column: int, time: float, value: float, earlier: Sequence[float] = ()) -> None:
        """Count a reading in its slot, after any `earlier` values of that same slot.

        It moves no time: follow it with `advance` or `poll`.
        """
        self.series[column].add(self.layout.slot_of(time), time, (*earlier, value), self.closed)
        self._absent[column] = 0

    def advance(self, time: float, now: float) -> list[Window]:
        """The lead's clock has reached `time`."""
        self._time, self._arrival = time, now
        return self.poll()

    def poll(self) -> list[Window]:
        """Close what the timestamps so far allow."""
        windows: list[Window] = []
        while self._time > -inf:
            if self._empty >= self._size:
                self._skip_outage()
            assert self.closed is not None
            end = self.open_until - ROUNDING_SECONDS
            if self._time < end or (self._time < end + self.grace and self._waits_for(end)):
                break
            self._close(self.closed + 1, windows)
        return windows

    @property
    def open_until(self) -> float:
        """The end of the oldest open slot. No reading that is dated earlier closes any."""
        return -inf if self.closed is None else (self.closed + 1) * self.layout.step_seconds

    @property
    def due(self) -> float:
        """When the grace will close the next slot, on the monotonic clock."""
        if self.closed is None:
            return inf
        end = self.open_until
        reached = self._time - ROUNDING_SECONDS > end - self.layout.step_seconds
        if reached or self.series[self.layout.lead].holds_at(end):
            return self._arrival + (end - self._time) + self.grace
        return inf

    def tick(self, now: float) -> list[Window]:
        windows: list[Window] = []
        while self.closed is not None and now >= self.due:
            self._close(self.closed + 1, windows)
        return windows

    def postpone(self, now: float) -> None:
        """Start the lead's clock again from its newest reading, as more may be on their way."""
        self._arrival = now

    def forget_after(self, column: int, time: float) -> None:
        """Drop a column's readings that were dated by a clock that proved wrong."""
        self.series[column].forget_after(self.layout.slot_of(time), time)

    def take_over(self, previous: "Grid", columns: Sequence[str | None]) -> None:
        """Start from the slots of a grid with the same step. `columns` are ours, by its names."""
        known = dict(zip(previous.layout.columns, previous.series, strict=True))
        for column, name in enumerate(columns):
            for slot, mean in known[name].slots().items() if name in known else ():
                self.add(column, slot * self.layout.step_seconds, mean)
        if previous.closed is not None:
            self.advance(previous.closed * self.layout.step_seconds, previous._arrival)
            self.tick(self._arrival + self.grace)  # its slots have been forecast from already

    def _waits_for(self, end: float) -> bool:
        for column, series in enumerate(self.series):
            if series.newest < end and self._absent[column] <= self.layout.max_gap:
                return True
        return False

    def _skip_outage(self) -> None:
        """Go straight to a window's length before the lead's next slot, however far that is."""
        after = -inf if self.closed is None else self.closed
        lead = self.series[self.layout.lead]
        start = lead.first_slot_after(after, self.layout.slot_of(self._time)) - self._size
        if start > after:
            self.closed = start
            self._values = np.full_like(self._values, np.nan)
            self._imputed = np.zeros_like(self._imputed)
            for series in self.series:
                series.skip_to(start)

    def _close(self, slot: int, windows: list[Window]) -> None:
        layout = self.layout
        end = slot * layout.step_seconds
        broken = [column for column, series in enumerate(self.series) if series.close(slot, end)]
        newest = [series.means[-1] for series in self.series]
        live = not isnan(newest[layout.lead])
        values, imputed = np.empty(self._values.shape), self._imputed
        values[:-1], values[-1] = self._values[1:], newest
        if broken or np.count_nonzero(imputed):  # else the windows share one that is all false
            imputed = np.zeros(imputed.shape, bool)
            imputed[:-1] = self._imputed[1:]
        for column in broken:
            means = list(self.series[column].means)
            values[:, column], imputed[:, column] = repair(means, layout.max_gap)
            self._absent[column] += live and isnan(newest[column])
            newest[column] = values.item(-1, column)
        self.closed, self._values, self._imputed = slot, values, imputed

        self._empty = 0 if live else self._empty + 1
        if self._empty < self._size:
            back, start = self._settling, -layout.length
            settled = Settled(slot - back, values[-1 - back].tolist(), imputed[-1 - back].tolist())
            windows.append(Window(slot, values[start:], imputed[start:], settled, live, newest))
