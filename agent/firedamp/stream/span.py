"""What a value has done over a span of time, in bounded memory."""

from math import inf

import numpy as np

from firedamp.state import Stateful, stored

PIECES = 360
"""Readings that are closer together than this share of the span are merged."""
SEEN_SHARE = 0.8
"""Of a span, for its figures to be known."""
_ROUNDING_SECONDS = 1e-3


class Span(Stateful):
    """Each reading stands until the next. If that takes longer than `hold`, there was a gap.

    A piece is one or more readings: their start and end, their first, lowest and highest value,
    their integral, and the seconds for which they stood, were doubted and were seen. The last is
    the newest.

    >>> span = Span(seconds=30, hold=20)
    >>> for time, value in (0, 9), (10, 1), (30, 4), (40, 2):
    ...     span.add(time, value)
    >>> span.wait, span.figures()
    (0.0, {'change': 1.0, 'mean': 2.0, 'lowest': 1.0, 'highest': 4.0})
    """

    STATE = stored(pieces="_pieces", began="_began", interrupted="interrupted")

    def __init__(self, seconds: float, hold: float) -> None:
        self.seconds, self._hold = seconds, hold
        self._pieces, self._began = np.zeros((0, 9)), inf
        self.interrupted = False
        """A fault or a calibration has come since the newest reading."""
        self.wait = seconds
        """From the newest reading until enough of the span has been seen, if no gap follows."""

    @property
    def doubted(self) -> bool:
        """Whether more of it was read in doubt than may go unseen."""
        return bool(self._pieces[:, -2].sum() > (1 - SEEN_SHARE) * self.seconds)

    def add(self, time: float, value: float, doubted: bool = False) -> None:
        recent = self._pieces[-2:].tolist()
        if recent:
            start, _, first, low, high, *_ = recent.pop()
            held = time - start if time - start <= self._hold else 0.0
            sums = [first * held, held, doubted * held, 0.0 if self.interrupted else held]
            piece = [start, start + held, first, low, high, *sums]
            # Merged within fixed cells, so that the figures do not depend on when it began.
            cell = self.seconds / PIECES
            if recent and recent[0][0] // cell == (start + held) // cell:
                piece[0], _, piece[2], lowest, highest, *earlier = recent.pop()
                piece[3:] = min(low, lowest), max(high, highest), *np.add(sums, earlier)
            recent.append(piece)
        pieces = np.vstack([self._pieces[:-2], *recent, [time, time, *[value] * 3, 0, 0, 0, 0]])
        self._pieces = pieces = pieces[pieces[:, 1] > time - self.seconds + _ROUNDING_SECONDS]
        self._began = time if len(pieces) == 1 else self._began
        self.interrupted = False

        # Going back from now, as far as what is unseen can be forgiven.
        seen = pieces[::-1, -1].cumsum()
        forgiven = time - pieces[::-1, 0] - seen <= (1 - SEEN_SHARE) * self.seconds
        lacking = SEEN_SHARE * self.seconds - seen[forgiven].max()
        self.wait = max(round(float(max(self._began + self.seconds - time, lacking)), 3), 0.0)

    def add_late(self, time: float, value: float) -> None:
        """A reading that comes after newer ones counts only among the extremes."""
        ends = self._pieces[:, 1]
        if len(ends) and ends[-1] - self.seconds < time <= ends[-1]:
            piece = self._pieces[ends.searchsorted(time)]
            piece[3:5] = min(piece[3], value), max(piece[4], value)

    def figures(self) -> dict[str, float]:
        """Of what has been seen, by the name of the function."""
        start, end, first, low, high, area, held, *_ = self._pieces.T
        # Only the oldest piece can reach back beyond the span.
        before = max(end[-1] - self.seconds - start[0], 0) / (end[0] - start[0] or 1)
        seconds = held.sum() - before * held[0]
        return {
            "change": float(first[-1] - first[0]),
            "mean": float((area.sum() - before * area[0]) / (seconds or 1)),
            "lowest": float(low.min()),
            "highest": float(high.max()),
        }
