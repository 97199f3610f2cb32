"""Override the model with a trend when the gas rises or falls further than it usually does.

Histories hold routine days, on which high gas falls back, so a model is surest of a fall when a
rise is most dangerous. The guard needs no training. It adds up three kinds of evidence of a surge,
in spreads, upwards and downwards alike:

    the rise      how far the reading has risen within two horizons, not counting single leaps
    the novelty   how far it is beyond the usual range of the last days
    the misses    a CUSUM of the model's errors on that side, two steps ahead

As the evidence grows, the interval's edge opens to where the rise may go, and the mean moves over
to a damped trend. Both only ever move the way that the gas is going.
"""

from collections import deque
from collections.abc import Sequence
from math import isnan
from operator import sub, truediv
from typing import NamedTuple

import numpy as np

from firedamp.forecast.records import Prediction, Threshold
from firedamp.scaling.spread import Spread
from firedamp.scaling.usual import UsualRange
from firedamp.state import Records, State, Stateful, stored
from firedamp.stream.grid import Window

SPANS_HORIZONS = (0.2, 0.33, 0.5, 1.0, 2.0)
"""The rise is the largest over these, and the slope is the mean of theirs."""
RECENT_SPAN = 1
"""The rise over this one counts again towards the edge, so that a fast rise opens it sooner."""
LEAPS = 2
"""So many moves of a span count for no more than the next largest: a calibration is no trend."""
TURN_SLOTS, PULLBACK_WEIGHT = 5, 1.5
"""Gas that has fallen from its peak in these last slots counts against a trend."""

LEAST_NOVELTY, MOST_FRESH_NOVELTY = -2.5, 4.0
"""A leap opens the edge at once, but counts fully for the mean only once it has stayed."""
MISS_STEPS, MISS_HALF_LIFE_HORIZONS = 2, 4
MISS_DRIFT, MOST_MISS, MOST_MISSES = 0.25, 3.0, 50.0
"""In the interval's widths: the CUSUM's drift at each step, and its bounds."""


class EvidenceRule(NamedTuple):
    """The weights of novelty and misses beside the rise, and the ramp that their sum is put on."""

    novelty: float
    misses: float
    start: float
    width: float

    def passed(self, rise: float, novelty: float, misses: float) -> float:
        """0 at the start, and 1 where the evidence is enough."""
        return (rise + self.novelty * novelty + self.misses * misses - self.start) / self.width


EDGE, MEAN = EvidenceRule(0.6, 0.2, 7.3, 1.3), EvidenceRule(0.5, 0.125, 5.1, 1.2)
CLOSING_HORIZONS = 2
"""An open edge closes slowly, so that a pause in a rise does not break its warning."""
TREND_GAIN = 1.25
EDGE_SPREADS, EDGE_SHARE = 2.5, 0.5
"""Beyond the trend, the edge allows for so many spreads, and this share of rise and novelty."""
DAMPING, LEAST_DAMPING, HALVING_EVIDENCE = 11.0, 0.3, 1.5
"""Per horizon. Most rises soon level off, so the trend is damped until the evidence is strong."""

CREEP_STEPS = 2.5
"""A sensor that has come this many of its own steps from its usual level is not flickering."""
YOUNG_HORIZONS, YOUNG_SWINGS = 64, 2.0
"""A young spread may be made of the surge itself, so it counts for at most so many usual swings."""


class Expectation(NamedTuple):
    """The model's mean for a coming slot, and its interval's widths."""

    mean: float
    below: float
    above: float


class SurgeGuard(Stateful):
    STATE = stored(
        _usual="_usual",
        _values="_values",
        _slot="_slot",
        _expected=Records("_expected", Expectation),
        _misses="_misses",
        _openings="_openings",
    )

    def __init__(self, horizon: int, thresholds: Sequence[Threshold] = ()) -> None:
        self._horizon, self._thresholds = horizon, thresholds
        self._spans = [max(round(share * horizon), LEAPS + 1) for share in SPANS_HORIZONS]
        self._ahead = np.arange(1, horizon + 1) / horizon
        self._root_ahead = np.sqrt(self._ahead)
        self._miss_steps = min(MISS_STEPS, horizon)
        self._keep = 0.5 ** (1 / (MISS_HALF_LIFE_HORIZONS * horizon))
        self._usual = UsualRange(horizon)
        self._values: deque[float] = deque(maxlen=self._spans[-1] + 1)
        self._slot: int | None = None
        self._expected: dict[int, Expectation] = {}  # by slot
        self._misses = [0.0, 0.0]  # downwards, upwards
        self._openings = [0.0, 0.0]  # of each edge, from 0 to 1

    def observe(self, window: Window, settled_value: float) -> None:
        """Take in a closed slot, and the target's newest value that is fit to learn from."""
        self._usual.add(settled_value)
        values, value = self._values, window.newest[0]
        if window.slot - 1 != self._slot:
            values.clear()
            self._expected.clear()
            self._misses, self._openings = [0.0, 0.0], [0.0, 0.0]
        self._slot = window.slot
        expected = self._expected.pop(window.slot, None)
        down, up = self._keep * self._misses[0], self._keep * self._misses[1]
        if isnan(value) or window.imputed.item(-1, 0):
            if values:
                values.append(values[-1])
        else:
            values.extend([value] * (1 if values else self._spans[-1] + 1))
            if expected:
                error = value - expected.mean
                miss = error / (expected.above if error > 0 else expected.below)
                miss = _within(miss, -MOST_MISS, MOST_MISS)
                down = _within(down - miss - MISS_DRIFT, 0.0, MOST_MISSES)
                up = _within(up + miss - MISS_DRIFT, 0.0, MOST_MISSES)
        self._misses = [down, up]
        if any(self._openings):
            closing = 1 / (CLOSING_HORIZONS * self._horizon)
            self._openings = [max(opening - closing, 0.0) for opening in self._openings]

    def follow(self, prediction: Prediction, spread: Spread, resolution: float) -> Prediction:
        """Adjust the prediction from the newest slot. On a routine day it comes back unchanged."""
        if not (values := self._values) or self._slot is None:
            return prediction
        step, mean, widths = self._miss_steps - 1, prediction.mean, prediction.widths
        expected = Expectation(mean.item(step), widths.item(0, step), widths.item(1, step))
        self._expected[self._slot + self._miss_steps] = expected

        scale, last, usual = spread.value, values[-1], self._usual
        if spread.changes < YOUNG_HORIZONS * self._horizon and not isnan(usual.swing):
            scale = min(scale, max(YOUNG_SWINGS * usual.swing, resolution) or scale)
        starts = [values[-1 - span] for span in self._spans]
        for sign, edge, start in (-1, usual.low, max(starts)), (1, usual.high, min(starts)):
            novelty = 0.0 if isnan(edge) else max(sign * (last - edge) / scale, LEAST_NOVELTY)
            # A rise with its leaps left in is a cheap upper bound, which is seldom enough.
            rise, misses = max(sign * (last - start), 0) / scale, self._misses[sign > 0]
            recent = max(sign * (last - starts[RECENT_SPAN]), 0) / scale
            if (
                self._openings[sign > 0]
                or MEAN.passed(rise, novelty, misses) > 0
                or EDGE.passed(rise + recent, novelty, misses) > 0
            ):
                prediction = self._follow(prediction, sign, scale, novelty)
            if novelty >= 0 and resolution > scale:
                prediction = self._allow_next_step(prediction, sign, resolution)
        return prediction

    def restore(self, state: State) -> None:
        """It may come from a guard with another horizon."""
        super().restore(state)
        values, length = list(self._values), self._spans[-1] + 1
        self._values = deque(values[:1] * length + values, maxlen=length)

    def _allow_next_step(self, prediction: Prediction, sign: int, resolution: float) -> Prediction:
        """A coarse sensor hides a slow rise between its steps, so the interval allows for one."""
        last = sign * self._values[-1]
        if not last - self._far_edge(sign) > CREEP_STEPS * resolution:
            return prediction
        behind, beyond = prediction.widths[::sign]
        beyond = np.maximum(beyond, last + resolution * self._root_ahead - sign * prediction.mean)
        return prediction._replace(widths=np.array((behind, beyond))[::sign])

    def _far_edge(self, sign: int) -> float:
        return self._usual.floor if sign > 0 else -self._usual.ceiling

    def _follow(
        self, prediction: Prediction, sign: int, scale: float, novelty: float
    ) -> Prediction:
        """Worked out as for a rise, which `sign` makes of a fall."""
        values, far_edge = [sign * value for value in self._values], self._far_edge(sign)
        # Coming back from a short spell beyond the usual range, such as a fault code, is no rise.
        # But it is one if a limit lies on the way, as when a fan that stood starts and then fails.
        limits = [sign * each.at for each in self._thresholds if each.low == (sign < 0)]
        if min(values) < far_edge and not any(values[-1] < at <= far_edge for at in limits):
            values = [max(value, far_edge) for value in values]
        rises, turn, side = self._rises(values), values[-TURN_SLOTS:], sign > 0
        lasting_novelty = novelty - (turn[-1] - min(turn)) / scale
        for_mean = MEAN.passed(
            (max(rises) - PULLBACK_WEIGHT * (max(turn) - turn[-1])) / scale,
            max(min(novelty, MOST_FRESH_NOVELTY), lasting_novelty),
            self._misses[side],
        )
        for_edge = EDGE.passed(
            (max(rises) + rises[RECENT_SPAN]) / scale, novelty, self._misses[side]
        )
        self._openings[side] = _within(for_edge, self._openings[side], 1.0)
        mean_weight = _smooth(for_mean)
        if not (weight := max(_smooth(self._openings[side]), mean_weight)):
            return prediction

        last, ahead = sign * self._values[-1], self._ahead
        slope = TREND_GAIN * self._horizon * sum(map(truediv, rises, self._spans)) / len(rises)
        damping = LEAST_DAMPING + DAMPING / (1 + (for_mean / HALVING_EVIDENCE) ** 2)
        trend = last - slope / damping * np.expm1(-damping * ahead)
        mean = sign * prediction.mean
        shift = mean_weight * np.maximum(trend - mean, 0)
        mean += shift

        risen = values[-1] - min(values[-1 - self._horizon :]) + max(novelty, 0) * scale
        edge = last + slope * ahead + (EDGE_SPREADS * scale + EDGE_SHARE * risen) * self._root_ahead
        behind, beyond = prediction.widths[::sign]
        beyond = beyond + weight * np.maximum(edge - mean - beyond, 0)
        behind = behind + shift * (1 - mean_weight)
        widths = np.array((behind, beyond))[::sign]
        return Prediction(sign * mean, widths, prediction.spread, max(weight, prediction.surge))

    def _rises(self, values: list[float]) -> list[float]:
        """Over each span, with its largest moves cut down to the size of the next."""
        moves, rises = list(map(sub, values[1:], values)), []
        for span in self._spans:
            rise = cut = values[-1] - values[-1 - span]
            if rise > 0:
                part = sorted(moves[-span:])
                most, most_up = sorted(map(abs, part))[-1 - LEAPS], max(part[-1 - LEAPS], 0.0)
                cut -= sum([up - most_up for up in part[-LEAPS:] if up > most_up])
                cut -= sum([down + most for down in part[:LEAPS] if down < -most])
            rises.append(max(min(cut, rise), 0.0))
        return rises


def _within(value: float, least: float, most: float) -> float:
    return least if value < least else most if value > most else value


def _smooth(share: float) -> float:
    """From 0 to 1 without a jump, so that the last bit of one CPU's arithmetic decides nothing.

    >>> [_smooth(share) for share in (-0.5, 0.5, 1.5)]
    [0.0, 0.5, 1.0]
    """
    share = _within(share, 0.0, 1.0)
    return share * share * (3 - 2 * share)
