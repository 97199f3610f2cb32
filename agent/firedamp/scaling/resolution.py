"""The size of the steps in which the target's sensor moves."""

from math import ceil, inf, nan

from firedamp.state import Stateful, stored
from firedamp.stream.grid import Settled

FIRST_MOVES, MOVES = 2, 12


class Resolution(Stateful):
    """The least of the last dozen moves. For a smooth sensor that is next to nothing.

    >>> resolution = Resolution()
    >>> for slot, value in enumerate([1.0, 1.0, 1.5, 3.0, 2.0] * 4):
    ...     resolution.add(Settled(slot, [value], [False]))
    >>> resolution.value
    0.5

    It reads 2.0 as soon as the gas is at 1.75, and nothing between 1.5 and that:

    >>> resolution.shown_from(1.0, 2.0, low=False), resolution.shown_from(1.0, 1.6, low=False)
    (1.75, 1.75)
    """

    STATE = stored(value="value", _least="_least", _moves="_moves", _previous="_previous")

    def __init__(self) -> None:
        self.value, self._least, self._moves, self._previous = 0.0, inf, 0, nan

    def add(self, settled: Settled) -> None:
        value = settled.truth
        move, self._previous = abs(value - self._previous), value
        if move > 1e-9 * abs(value):
            self._least, self._moves = min(self._least, move), self._moves + 1
            if self._moves == MOVES:
                self.value, self._least, self._moves = self._least, inf, 0

    @property
    def best_guess(self) -> float:
        """Until a coarse sensor has moved a dozen times, the least move so far stands in."""
        return self.value or (self._least if self._moves >= FIRST_MOVES else 0.0)

    def shown_from(self, last: float, threshold: float, low: bool) -> float:
        """The level of gas at which a sensor that now reads `last` reaches the threshold."""
        if not (size := self.best_guess):
            return threshold
        step = -size if low else size
        level = last + step * (ceil((threshold - last) / step - 0.01) - 0.5)
        # A few moves may all have been leaps, so they can bring the level nearer but not further.
        return level if self.value else (max if low else min)(level, threshold)
