"""One input's readings, gathered into slots."""

from collections import deque
from collections.abc import Sequence
from math import inf, isnan, nan
from typing import NamedTuple

from firedamp.state import Records, Stateful, stored
from firedamp.stream.imputer import stands_out
from firedamp.units import TimedValue

MAX_OPEN_SLOTS = 512
"""Bounds what an input can pile up ahead of a silent lead."""


class Cell(NamedTuple):
    """The readings in one slot."""

    total: float
    readings: int
    last_time: float
    last_value: float


class Series(Stateful):
    """Keeps the open slots and the last `size` closed ones, which a late reading can still change.

    With `hold_seconds`, an empty slot takes the last reading's value, if that is no older.
    """

    STATE = stored(
        newest="newest",
        means="means",
        _cells=Records("_cells", Cell),
        _held=Records("_held", TimedValue),
        _mended="_revised",
    )

    def __init__(self, size: int, hold_seconds: float) -> None:
        self._size, self._hold_seconds = size, hold_seconds
        self.newest = -inf
        self.means = deque([nan] * size, size)
        self._cells: dict[int, Cell] = {}  # by slot
        self._held = TimedValue(-inf, nan)
        self._revised = False

    def add(self, slot: int, time: float, values: Sequence[float], closed: int | None) -> None:
        """The last of the `values` was read at `time`. `closed` is the newest closed slot."""
        if time > self.newest:
            self.newest = time
        age = -1 if closed is None else closed - slot
        if age >= 0 and time >= self._held.time:
            self._held = TimedValue(time, values[-1])
        if age >= self._size:
            return
        total, readings, *last = self._cells.get(slot, (0.0, 0, time, nan))
        for value in values:  # `sum` rounds differently, from Python 3.12 on
            total += value
        if time >= last[0]:
            last = [time, value]
        self._cells[slot] = cell = Cell(total, readings + len(values), *last)
        if age >= 0:
            self.means[-1 - age] = total / cell.readings
            self._revised = True
        elif len(self._cells) > MAX_OPEN_SLOTS + self._size:
            del self._cells[next(iter(self._cells))]

    def close(self, slot: int, end: float) -> bool:
        """Append the slot's mean. Returns whether the series needs the imputer."""
        means = self.means
        if cell := self._cells.get(slot):
            means.append(cell.total / cell.readings)
            self._held = TimedValue(cell.last_time, cell.last_value)
        else:
            means.append(self._held.value if self.holds_at(end) else nan)
        self._cells.pop(slot - self._size, None)
        revised, self._revised = self._revised, False
        before, middle, after = means[-3], means[-2], means[-1]
        gap = isnan(means[-4] + before + middle + after)
        return revised or gap or stands_out(before, middle, after)

    def holds_at(self, end: float) -> bool:
        return end - self._held.time <= self._hold_seconds and not isnan(self._held.value)

    def release(self) -> None:
        """Stop holding the last value: the sensor is no longer trusted."""
        self._held = self._held._replace(value=nan)
        if self._cells:
            slot = max(self._cells)
            self._cells[slot] = self._cells[slot]._replace(last_value=nan)

    def skip_to(self, closed: int) -> None:
        """Forget all up to and including that slot, but for the value to hold."""
        for slot in sorted(slot for slot in self._cells if slot <= closed):
            cell = self._cells.pop(slot)
            self._held = TimedValue(cell.last_time, cell.last_value)
        self.means.extend([nan] * self._size)

    def forget_after(self, slot: int, time: float) -> None:
        self._cells = {each: cell for each, cell in self._cells.items() if each <= slot}
        self.newest = time
        if self._held.time > time:
            self._held = TimedValue(time, nan)

    def first_slot_after(self, slot: float, default: int) -> int:
        return min([default, *(each for each in self._cells if each > slot)])

    def slots(self) -> dict[int, float]:
        """The mean of each slot that has readings."""
        return {slot: cell.total / cell.readings for slot, cell in self._cells.items()}
