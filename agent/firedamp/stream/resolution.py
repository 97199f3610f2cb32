"""The size of the steps in which the target's sensor moves."""

from math import inf, nan

from firedamp.state import Stateful
from firedamp.stream.grid import Settled

MOVES = 12


class Resolution(Stateful):
    """The least of the last dozen moves. For a smooth sensor that is next to nothing.

    >>> resolution = Resolution()
    >>> for slot, value in enumerate([1.0, 1.0, 1.5, 3.0, 2.0] * 4):
    ...     resolution.add(Settled(slot, [value], [False]))
    >>> resolution.value
    0.5
    """

    STATE = ("value", "_least", "_moves", "_previous")

    def __init__(self) -> None:
        self.value, self._least, self._moves, self._previous = 0.0, inf, 0, nan

    def add(self, settled: Settled) -> None:
        value = settled.truth
        move, self._previous = abs(value - self._previous), value
        if move > 1e-9 * abs(value):
            self._least, self._moves = min(self._least, move), self._moves + 1
            if self._moves == MOVES:
                self.value, self._least, self._moves = self._least, inf, 0
