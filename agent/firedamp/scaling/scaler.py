"""A window, as the networks and the online learner see it.

Nothing here is a level. Each feature is a distance from an input's newest value, in units of that
input's running spread, so a level that training never saw is forecast as well as any other.

    for every column   its lags, pooled ever more coarsely; two running means; the share missing
    for the target     two slower means; its volatility, over three spans and two running means
    for the origin     harmonics of the time of day, if a zone is given; a constant
"""

from copy import deepcopy
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from math import asinh, cos, inf, isnan, log, nan, sin, tau
from operator import itemgetter, truediv
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from firedamp.scaling.leaps import LeapFilter
from firedamp.scaling.running import FadingMean
from firedamp.scaling.spread import MOST_SPREADS, OVERSIZE, Oversize, Spread
from firedamp.state import State, Stateful, stored
from firedamp.stream.grid import Settled, Window
from firedamp.units import Floats

WINDOW = 30
LAGS = 8
WARM_UP_SLOTS = 4
LONGEST_TIMED_STEP_SECONDS = 6 * 3600
"""A step this long sees too little of a day to tell its time."""
MOST_FEATURE = 4.0
"""After asinh, so 27 spreads: a wild value cannot swamp the other features."""
TARGET_OVERSIZE_SECONDS, INPUT_OVERSIZE_SECONDS = 24 * 3600, 96 * 3600
"""How long an oversized spread is kept. An input such as the shearer may idle for a weekend."""

# Half-lives, in horizons.
_EVERY_COLUMN, _TARGET_ALONE, _VOLATILITY = (1, 4), (16, 64), (4, 16)
_VOLATILITY_SLOTS = (4, 12, 500)
_HARMONICS = (1, 2, 3)


class Scaled(NamedTuple):
    features: Floats
    last: float
    """The target's newest value."""
    unit: float
    """The target's spread. A forecast of `y` means `last + y * unit`."""


class Scaler(Stateful):
    """Learns from settled slots alone, since running statistics cannot unlearn.

    >>> from firedamp.stream.grid import Grid, Layout
    >>> grid = Grid(Layout(("ch4",), step_seconds=1, length=3, max_gap=0))
    >>> scaler = Scaler(columns=1, step_seconds=1, horizon=1, length=3)
    >>> for time, value in enumerate([5, 6, 7, 8, 9, 10, 11], start=1):
    ...     grid.add(0, time, value)
    ...     for window in grid.advance(time, time):
    ...         settled = scaler.learn(window.settled)
    >>> features, last, unit = scaler.scale(window)
    >>> last, unit, np.sinh(features[:2]).round(9).tolist()
    (11.0, 1.0, [-1.0, -2.0])
    """

    STATE = stored(
        spreads="spreads",
        _means="_means",
        _restlessness="_volatility",
        _slot="_slot",
        _previous="_previous",
        _leaps="_leaps",
        _oversizes="_oversizes",
    )

    def __init__(
        self,
        columns: int,
        step_seconds: float,
        horizon: int,
        length: int = WINDOW,
        timezone: str | None = None,
    ) -> None:
        self.length, self.timezone = length, timezone
        self._step_seconds, self._zone = step_seconds, ZoneInfo(timezone) if timezone else None
        self.spreads = [Spread(horizon) for _ in range(columns)]
        self.target_forgotten = False
        """The newest slot showed that what had been learned of the target no longer holds."""
        self._horizon, self._start = horizon, list[State]()
        self._leaps = [LeapFilter(step_seconds) for _ in range(columns)]
        least: float = max(horizon // 2, WARM_UP_SLOTS)
        self._oversizes = [Oversize(least, TARGET_OVERSIZE_SECONDS / step_seconds)]
        least = max(least, INPUT_OVERSIZE_SECONDS / step_seconds)
        self._oversizes += [Oversize(least, least) for _ in range(1, columns)]
        means = [(column, life) for life in _EVERY_COLUMN for column in range(columns)]
        means += [(0, life) for life in _TARGET_ALONE]
        self._means = [FadingMean(life * horizon) for _, life in means]
        self._means_of_columns = list(zip(self._means, [c for c, _ in means], strict=True))
        self._volatility = [FadingMean(life * horizon) for life in _VOLATILITY]
        self._slot: int | None = None
        self._previous = nan

        self._pooling = _pooling(length)
        self._spans = np.array([_newest(slots, length - 1) for slots in _VOLATILITY_SLOTS])
        self.lags = len(self._pooling)
        """The features begin with this many rows of one value a column, the newest row first."""
        owners = [*range(columns)] * self.lags + [column for column, _ in means]
        owners += [0] * (len(_VOLATILITY_SLOTS) + len(_VOLATILITY))
        self.missing = slice(len(owners), len(owners) + columns)
        """Where each column's share of missing slots is. It is 1 for an input with no value."""
        owners += [*range(columns)] + [0] * (2 * len(_HARMONICS) * bool(timezone) + 1)
        self.owners = np.array(owners)
        """The column that each feature belongs to."""
        self._of_owners = itemgetter(*owners)

    def learn(self, settled: Settled) -> Settled:
        """Gives the slot back as others should learn from it: without a leap of the target."""
        if self._slot is not None and settled.slot != self._slot + 1:
            self._interrupt(abs(settled.slot - self._slot))
        self._slot, self.target_forgotten = settled.slot, False
        values = [self._admit(column, value) for column, value in enumerate(settled.values)]
        for mean, column in self._means_of_columns:
            if isnan(value := values[column]):
                mean.age(1)
            else:
                mean.add(value)
        if not isnan(move := abs(values[0] - self._previous)):
            move = min(move, MOST_SPREADS * self.spreads[0].value)
            for mean in self._volatility:
                mean.add(move)
        self._previous = values[0]
        if self._leaps[0].rejected_slots:
            return Settled(settled.slot, values, [True, *settled.imputed[1:]])
        return settled

    def forget(self, column: int) -> None:
        """Start a column again: from the model's spread, unless that is the one at fault."""
        fresh = Spread(self._horizon)
        if self.outgrown(column) and self._start:
            fresh.restore(self._start[column])
        self.spreads[column] = fresh
        self._forget_means(column)
        if column == 0:
            self.target_forgotten, self._previous = True, nan
            for mean in self._volatility:
                mean.forget()

    def outgrown(self, column: int) -> bool:
        """Whether the column's spread is far above the one that it started with."""
        start = self._start[column]["value"] if self._start else 0.0
        return bool(self.spreads[column].value > OVERSIZE * start)

    def scale(self, window: Window) -> Scaled | None:
        """None while the target has too few values to go by."""
        values = window.values[-self.length :]
        levels, unit = window.newest, self.spreads[0].value
        if isnan(levels[0]) or self.spreads[0].changes < WARM_UP_SLOTS:
            return None
        lags, missing = self._pooling.dot(values).ravel().tolist(), [0.0] * len(levels)
        moves = np.abs(values[1:, 0] - values[:-1, 0])
        if isnan(sum(lags)):
            absent = np.isnan(distances := values - values[-1])
            if (~absent[:, 0]).sum() < min(WARM_UP_SLOTS, self.length):
                return None
            distances[absent], moves[np.isnan(moves)] = 0.0, self._volatility[0].value
            lags, missing = self._pooling.dot(distances).ravel().tolist(), absent.mean(0).tolist()

        # On so few numbers, lists cost less than calls to numpy.
        lags += [
            0.0 if isnan(levels[column]) or mean.weight < 0.5 else mean.value - levels[column]
            for mean, column in self._means_of_columns
        ]
        spreads = self._of_owners([spread.value for spread in self.spreads])
        features = list(map(asinh, map(truediv, lags, spreads)))
        volatility = (*self._spans.dot(moves).tolist(), *[m.value for m in self._volatility])
        features += [log(each / unit + 0.03) + 1.5 for each in volatility]
        if max(map(abs, features)) > MOST_FEATURE:
            features = [max(-MOST_FEATURE, min(each, MOST_FEATURE)) for each in features]
        features += missing
        if self._zone:
            features += _time_of_day(window.slot * self._step_seconds, self._zone)
        features.append(0.5)
        return Scaled(np.fromiter(features, float), levels[0], unit)

    def starting_state(self) -> State:
        """What a model file carries to the gateway: the spreads, but no level, which goes stale."""
        spreads = deepcopy(self.spreads)
        for spread in spreads:
            spread.interrupt()
        return {"spreads": [spread.dump() for spread in spreads]}

    def start_from(self, state: State) -> None:
        self._start = state["spreads"]
        for spread, dumped in zip(self.spreads, self._start, strict=True):
            spread.restore(dumped)

    def _admit(self, column: int, value: float) -> float:
        """Add a value to its spread and give it back, or NaN if it is not to be learned from."""
        spread, leaps = self.spreads[column], self._leaps[column]
        if not leaps.accepts(value, spread.value if spread.changes >= WARM_UP_SLOTS else inf):
            spread.interrupt()
            return nan
        if leaps.moved:
            self._forget_means(column)
        if self._oversizes[column].add(value, spread):
            self.forget(column)
        self.spreads[column].add(value)
        return value

    def _forget_means(self, column: int) -> None:
        for mean, owner in self._means_of_columns:
            if owner == column:
                mean.forget()

    def _interrupt(self, slots: int) -> None:
        self._previous = nan
        for spread in self.spreads:
            spread.interrupt()
        for mean in self._means:
            mean.age(slots)


@lru_cache(maxsize=16)
def _time_of_day(seconds: float, zone: ZoneInfo) -> tuple[float, ...]:
    time = datetime.fromtimestamp(seconds, zone)
    angle = tau * (time.hour * 60 + time.minute) / 1440
    return tuple(wave(harmonic * angle) for harmonic in _HARMONICS for wave in (sin, cos))


def _pooling(length: int) -> Floats:
    """Rows that average ever longer stretches of a window, going back, less its newest slot."""
    edges = [0, *sorted(set(map(round, np.geomspace(1, length - 1, LAGS).tolist())))]
    rows = np.zeros((len(edges) - 1, length))
    for row, (near, far) in zip(rows, pairwise(edges), strict=True):
        row[length - 1 - far : length - 1 - near] = 1 / (far - near)
    rows[:, -1] = -1
    return rows


def _newest(count: int, length: int) -> Floats:
    weights = np.zeros(length)
    weights[-count:] = 1 / min(count, length)
    return weights
