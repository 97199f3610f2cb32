"""From a network's own widths to calibrated intervals, and to probabilities.

Errors are measured in widths: -1 is on the network's lower edge, and 1 on its upper one. Each step
of the horizon has a factor on its widths that grows with every miss and shrinks with every hit, so
that the two balance at the nominal coverage (adaptive conformal inference). Whole paths of such
errors are kept too: laid over a new forecast, the share that reaches a limit is its probability.
So the mean, the interval, the probability and the time all describe one distribution.
"""

from base64 import b64decode, b64encode
from functools import cache
from operator import le

import numpy as np
from numpy.typing import NDArray

from firedamp.forecast.records import FirstPassage, Prediction
from firedamp.models.manifest import ForecastCalibration
from firedamp.state import State, Stateful, stored
from firedamp.units import Floats

COVERAGE = 0.9
BEYOND_INTERVAL = (1 - COVERAGE) / 2
PATHS = 256
PATHS_A_HORIZON = 2
RATE_A_HORIZON = 0.25
FACTOR_RANGE = (0.6, 30.0)
"""Of its starting value. A flat spell must not shrink the interval to nothing."""
MOST_WIDTHS = 20.0
BLUR_WIDTHS = 0.15
"""Each path is smoothed by a kernel this wide, so a near miss adds some probability too."""
NEGLIGIBLE_WIDTHS = 1.0
"""A level this far beyond every path has a probability of about 0.00001, which is left out."""
WALK_SHARE = 0.5
"""Random walks are mixed with the learned paths, which a flat spell makes flat."""
TAIL_POWER = 3
"""A few hundred paths cannot show rare errors, so beyond the interval the chance of one falls no
faster than in Student's t with this many degrees of freedom."""


def in_widths(errors: Floats, below: Floats, above: Floats) -> Floats:
    ratios: Floats = errors / np.where(errors < 0, below, above)
    return ratios.clip(-MOST_WIDTHS, MOST_WIDTHS)


def without_gaps(paths: Floats) -> Floats:
    """A step that was not measured takes its path's mean. No path may be all NaN."""
    gaps = np.isnan(paths)
    return np.where(gaps, np.nanmean(paths, axis=1, keepdims=True), paths) if gaps.any() else paths


def pack_paths(paths: Floats) -> str:
    """For a model's manifest, which stays in memory. A list would take twelve times the room."""
    return b64encode(paths.astype("<f2").tobytes()).decode()


class Bands(Stateful):
    """`calibration` gives the starting `factors` and `paths`; without it they are a random walk's.

    >>> paths = pack_paths(np.array([[-1], [1]]))
    >>> bands = Bands(1, overlap=1, calibration=ForecastCalibration(factors=[1], paths=paths))
    >>> prediction = Prediction(mean=np.array([0.8]), widths=np.full((2, 1), 0.2), spread=0.1)
    >>> round(bands.passage(prediction, level=0.8).probability, 1)
    0.5
    """

    STATE = stored(factors="factors", _paths="_paths", _seen="_seen")

    def __init__(self, horizon: int, overlap: float, calibration: ForecastCalibration) -> None:
        self.factors = np.array(calibration.factors or [1.0] * horizon, dtype=float)
        self._range = np.outer(FACTOR_RANGE, self.factors)
        self._rate = RATE_A_HORIZON / (overlap + 4)
        self._every = max(1, round(overlap / PATHS_A_HORIZON))
        paths = (
            np.frombuffer(b64decode(calibration.paths), "<f2")
            if calibration.paths
            else _random_walks(horizon).errors.T
        )
        # Steps by paths, and in units of the factor, so that they follow the interval as it adapts.
        self._paths = np.resize(paths, (PATHS, horizon)).T.astype(np.float32, order="C")
        self._learned, self._walks = _Paths(self._paths), _random_walks(horizon)
        self._seen = 0

    def learn(self, errors: Floats, factors: Floats) -> None:
        """Origins by steps: errors in widths, and the factors that each forecast was given."""
        relative = errors / factors
        # A steep ramp, not a step, so that the last bit of one CPU's arithmetic decides nothing.
        misses = ((np.abs(relative) - 1) * 20 + 0.5).clip(0, 1)
        self.factors = self.factors * np.exp(self._rate * np.nansum(misses - (1 - COVERAGE), 0))
        self.factors = self.factors.clip(*self._range)
        counts = np.arange(self._seen, self._seen + len(errors))
        kept = counts % self._every == 0
        self._paths[:, counts[kept] // self._every % PATHS] = without_gaps(relative[kept]).T
        self._learned = _Paths(self._paths)
        self._seen += len(errors)

    def restore(self, state: State) -> None:
        super().restore(state)
        self._learned = _Paths(self._paths)

    def passage(self, prediction: Prediction, level: float, low: bool = False) -> FirstPassage:
        """The probability of reaching `level` at any step, and the first step that may."""
        needed = _needed(prediction, level, low)
        steps = needed.tolist()
        least = min(steps)
        if least >= 1:
            step = steps.index(least) + 1
        else:
            step = next(number for number, each in enumerate(steps, 1) if each <= 1)
        if prediction.routine:
            needed = _needed(prediction.routine, level, low)
            least = min(steps := needed.tolist())
        learned = self._learned.share_reaching(needed, low) if self._learned.near(steps, low) else 0
        walks = self._walks.share_reaching(needed) if self._walks.near(steps) else 0
        tail = BEYOND_INTERVAL / max(least, 1) ** TAIL_POWER
        chance = max(learned + WALK_SHARE * (walks - learned), tail)
        for surge in prediction.surges:
            if (surge.sign < 0) == low:
                chance = max(chance, surge.chance_of(surge.sign * level))
        return FirstPassage(chance, step)


def _needed(prediction: Prediction, level: float, low: bool) -> Floats:
    """The error, in widths, that would take each step to the level."""
    room = prediction.mean - level if low else level - prediction.mean
    beyond = prediction.widths[0 if low else 1]
    if min(room.tolist()) < 0:
        beyond = np.where(room > 0, beyond, prediction.widths[int(low)])
    needed: Floats = room / beyond
    return needed


class _Paths:
    """`errors` is steps by paths."""

    def __init__(self, errors: NDArray[np.float32]) -> None:
        self.errors = errors
        self._reach = (np.array([errors.max(1), -errors.min(1)]) + NEGLIGIBLE_WIDTHS).tolist()

    def near(self, needed: list[float], low: bool = False) -> bool:
        """Whether any comes near the error that is `needed` at some step. Mostly none does."""
        return any(map(le, needed, self._reach[low]))

    def share_reaching(self, needed: Floats, low: bool = False) -> float:
        errors = -self.errors if low else self.errors
        beyond = np.maximum.reduce(errors - needed.astype(np.float32)[:, None])
        beyond *= 0.5 / BLUR_WIDTHS
        return 0.5 + 0.5 * float(np.add.reduce(np.tanh(beyond, beyond))) / PATHS


@cache
def _random_walks(horizon: int) -> _Paths:
    """Steps by Gaussian walks, in units of their 90% interval. The same on every machine."""
    # Box and Muller's transform, on a hash of the count.
    hashed = np.arange(1, 2 * PATHS * horizon + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashed = (hashed ^ hashed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    first, second = (((hashed >> np.uint64(40)) + 0.5) / 2**24).reshape(2, PATHS, horizon)
    steps = np.sqrt(-2 * np.log(first)) * np.cos(2 * np.pi * second)
    walks: Floats = steps.cumsum(1) / (1.645 * np.sqrt(np.arange(1, horizon + 1)))
    return _Paths(walks.T.astype(np.float32, order="C"))
