"""One input's readings, gathered into slots."""

from collections import deque
from math import isnan, nan

from firedamp.state import Stateful
from firedamp.stream.imputer import stands_out

MAX_OPEN_SLOTS = 512
"""Bounds what an input can pile up ahead of a silent lead."""


class Series(Stateful):
    """Keeps the open slots and the last `size` closed ones, which a late reading can still mend.

    With `hold_seconds`, an empty slot takes the last reading's value, if that is no older.
    """

    STATE = ("newest", "means", "_cells", "_held", "_mended")

    def __init__(self, size: int, hold_seconds: float) -> None:
        self._size, self._hold_seconds = size, hold_seconds
        self.newest = -float("inf")
        self.means = deque([nan] * size, size)
        # slot -> (total, count, time of its last reading, value of its last reading)
        self._cells: dict[int, tuple[float, int, float, float]] = {}
        self._held = (-float("inf"), nan)
        self._mended = False

    def add(self, slot: int, time: float, value: float, closed: int | None) -> None:
        """`closed` is the newest closed slot."""
        if time > self.newest:
            self.newest = time
        age = -1 if closed is None else closed - slot
        if age >= 0 and time >= self._held[0]:
            self._held = (time, value)
        if age >= self._size:
            return
        total, count, last_time, last_value = self._cells.get(slot) or (0.0, 0, time, value)
        if time >= last_time:
            last_time, last_value = time, value
        self._cells[slot] = (total + value, count + 1, last_time, last_value)
        if age >= 0:
            self.means[-1 - age] = (total + value) / (count + 1)
            self._mended = True
        elif len(self._cells) > MAX_OPEN_SLOTS + self._size:
            del self._cells[next(iter(self._cells))]

    def close(self, slot: int, end: float) -> bool:
        """Append the slot's mean. Returns whether the series needs the imputer."""
        means = self.means
        if cell := self._cells.get(slot):
            means.append(cell[0] / cell[1])
            self._held = cell[2:]
        else:
            means.append(self._held[1] if self.holds_at(end) else nan)
        self._cells.pop(slot - self._size, None)
        mended, self._mended = self._mended, False
        before, middle, after = means[-3], means[-2], means[-1]
        gap = isnan(means[-4] + before + middle + after)
        return mended or gap or stands_out(before, middle, after)

    def holds_at(self, end: float) -> bool:
        return end - self._held[0] <= self._hold_seconds and not isnan(self._held[1])

    def release(self) -> None:
        """Stop holding the last value: the sensor can no longer vouch for it."""
        self._held = (self._held[0], nan)
        if self._cells:
            slot = max(self._cells)
            self._cells[slot] = (*self._cells[slot][:3], nan)

    def skip_to(self, closed: int) -> None:
        """Forget all up to and including that slot, but for the value to hold."""
        for slot in sorted(slot for slot in self._cells if slot <= closed):
            self._held = self._cells.pop(slot)[2:]
        self.means.extend([nan] * self._size)

    def forget_after(self, slot: int, time: float) -> None:
        self._cells = {each: cell for each, cell in self._cells.items() if each <= slot}
        self.newest = time
        if self._held[0] > time:
            self._held = (time, nan)

    def first_slot_after(self, slot: float, default: int) -> int:
        return min([default, *(each for each in self._cells if each > slot)])

    def slots(self) -> dict[int, float]:
        """The mean of each slot that has readings."""
        return {slot: cell[0] / cell[1] for slot, cell in self._cells.items()}
