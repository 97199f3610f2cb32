"""What the surge network sees of a sensor, here and in its training, and what its outputs mean."""

from collections.abc import Sequence
from functools import cache
from math import log

import numpy as np

from firedamp.scaling.usual import Summary, spans
from firedamp.units import Floats

LAGS, LONGEST_LAG_HORIZONS = 20, 4
LEAST_SWINGS = 0.6
"""Gas that has risen by less is routine, and the network is not asked."""
MOST_UNITS = 16
"""The unit is the usual swing, or larger if the gas would have risen by more than this many."""
MOST_FEATURE = 6.0
RISES = np.append(0, np.geomspace(0.25, 256, 21))
"""In units. The network gives the chance of a surge that goes at least so much further."""


@cache
def lags(horizon: int) -> Floats:
    """Rows that give a window's rise over each of `spans`, over twenty lags, and between those."""
    spaced = np.geomspace(horizon / 20, LONGEST_LAG_HORIZONS * horizon, LAGS).round().astype(int)
    back = np.maximum(spaced, np.arange(1, LAGS + 1))
    slots = 1.0 * np.equal.outer([0, *spans(horizon), *back], np.arange(back[-1], -1, -1))
    return np.vstack((slots[0] - slots, -np.diff(slots[-LAGS:], axis=0)))


def features(
    values: Sequence[float], sign: int, usual: Summary, horizon: int
) -> tuple[Floats, float] | None:
    """Those of a window of the target, and their unit. A `sign` of -1 makes a rise of a fall."""
    last, peaks = sign * values[-1], usual.peaks[:, ::sign]
    floor, top = -peaks.item(0, 0, 0), peaks.item(0, 1, 0)
    risen = last - min(min(values) if sign > 0 else -max(values), top)
    if risen <= max(LEAST_SWINGS * usual.swing, 1e-6 * abs(last)):
        return None
    # Levels count from the usual floor, so that each is a rise like the others.
    rises, peaks = sign * lags(horizon).dot(values), peaks.copy()
    rises[0] = last - floor
    peaks[:, 0, 0] += floor
    peaks[:, 1, 0] -= floor
    grain, own = max(usual.swing, risen / MOST_UNITS) / 4, peaks[:, 1]
    beyond = 4 * (rises[: own.shape[1]] - own) / (abs(own) + grain)
    scaled = np.arcsinh(np.concatenate((rises / grain, peaks / grain, beyond, [0, 0]), None))
    scaled = np.minimum(np.maximum(scaled, -MOST_FEATURE), MOST_FEATURE)
    scaled[-2], scaled[-1] = log(horizon) - 3, log(usual.blocks) - 3
    return scaled / 3, 4 * grain
