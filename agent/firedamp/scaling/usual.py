"""How far the target has gone on routine days, and how fast: what a surge must stand out from."""

from collections import deque
from functools import cached_property
from math import ceil, isnan, nan
from typing import NamedTuple

import numpy as np

from firedamp.state import State, Stateful, stored
from firedamp.units import Floats

BLOCK_HORIZONS, BLOCKS = 3, 336
"""Together a week, at a horizon of ten minutes."""
FIRST_BLOCK_SLOTS = 3
"""The first blocks are short, so that a sensor's first hour has a reference too."""
RECENT_BLOCKS = 24
QUANTILES, RECENT_QUANTILES = np.array([0.5, 0.85, 0.97, 1]), np.array([0.5, 1])
NEAR_BLOCKS = 2
"""So many are left out on each side of a surge, and before the present, which may be one."""


def spans(horizon: int) -> list[int]:
    """The slots over which a move is measured."""
    return [1, ceil(horizon / 4), horizon, 2 * horizon]


class Summary(NamedTuple):
    peaks: Floats
    """Quantiles, by falls and rises, by the furthest level and the largest move over each span."""
    swing: float
    """The usual distance between a block's lowest and highest value."""
    blocks: int
    lively: list[list[float]]
    """By falls and rises: the level, and the move over each span, that few blocks pass."""
    highest: list[list[float]]
    """The same, that none but an outlier passes."""

    def extent(self, sign: int, start: float) -> tuple[float, float]:
        """The floor and the top of a usual peak that began at `start`. A fall's are negated.

        A level at which the gas once stood, but to which it never rose, is none.
        """
        top, *_, move = self.highest[sign > 0]
        floor = min(-self.peaks.item(0, int(sign < 0), 0), start)
        return floor, max(min(top, start + move + self.swing), floor)


class UsualPeaks(Stateful):
    """Keeps each block's extremes. A fall is kept as a rise of the negated values.

    >>> usual = UsualPeaks(horizon=1)
    >>> for value in [1, 2, 3] * 10 + [9, 9, 9] + [1, 2, 3] * 10:
    ...     usual.add(value)
    >>> median, *_ = usual.summary.peaks
    >>> median[:, 0].tolist(), usual.summary.swing
    ([-1.0, 3.0], 2.0)
    """

    STATE = stored(blocks="_blocks", values="_values", slots="_slots", surging="surging")

    def __init__(self, horizon: int) -> None:
        self.surging = False
        """Set it to leave the open block out."""
        self._spans = spans(horizon)
        self._block_slots = BLOCK_HORIZONS * horizon
        self._blocks = np.zeros((0, 2, 1 + len(self._spans)), np.float32)
        self._values: deque[float] = deque(maxlen=self._block_slots + self._spans[-1])
        self._slots = 0

    def add(self, value: float) -> None:
        if not isnan(value):
            self._values.append(value)
            self._slots += 1
            if self._slots >= min(self._block_slots, FIRST_BLOCK_SLOTS * (len(self._blocks) + 1)):
                self._close()

    @cached_property
    def summary(self) -> Summary | None:
        """None until there is a block to go by."""
        if not len(blocks := self._blocks):
            return None
        surging = np.append(np.isnan(blocks[:, 0, 0]), True)
        near = np.convolve(surging, np.ones(2 * NEAR_BLOCKS + 1))[NEAR_BLOCKS:][: len(blocks)]
        calm = blocks[near == 0]
        if not (len(calm) or len(calm := blocks[~surging[:-1]][:1])):
            return None
        ranked = _ranked(calm, QUANTILES), _ranked(calm[-RECENT_BLOCKS:], RECENT_QUANTILES)
        peaks = np.concatenate(ranked, dtype=float)
        swing = _ranked(calm[:, :, 0].sum(1), QUANTILES).item(0)
        lively, highest = np.minimum(peaks[1:4:2], peaks[:3:2] + swing).tolist()
        return Summary(peaks, swing, len(calm), lively, highest)

    def restore(self, state: State) -> None:
        """It may come from another horizon."""
        length = self._values.maxlen
        super().restore(state)
        self._values = deque(self._values, length)
        vars(self).pop("summary", None)

    def _close(self) -> None:
        values = np.array(self._values)
        slots = np.arange(len(values))[-self._slots :]
        moves = values[slots] - values.take(slots - np.c_[[0, *self._spans]], mode="clip")
        moves[0] = nan if self.surging else values[slots]
        block = -moves.min(1), moves.max(1)
        self._blocks = np.concatenate((self._blocks[1 - BLOCKS :], [block]), dtype=np.float32)
        self._slots, self.surging = 0, False
        vars(self).pop("summary", None)


def _ranked(rows: Floats, quantiles: Floats) -> Floats:
    ranked: Floats = np.sort(rows, 0)[(quantiles * (len(rows) - 1)).astype(int)]
    return ranked
