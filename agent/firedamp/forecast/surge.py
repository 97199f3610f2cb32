"""Follow the gas when it rises or falls further than it usually does.

Histories hold routine days, on which high gas falls back, so a model is surest of a fall when a
rise is most dangerous. A small network, trained on simulated air alone, sets the last horizons
beside this sensor's usual peaks. It gives the chance that a surge is under way, and how much
further it may go. The gas is then taken to follow the model or the surge, whichever goes further,
so the guard only ever moves a forecast the way that the gas is going.
"""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from math import isnan
from operator import gt

import numpy as np

from firedamp.forecast.bands import BEYOND_INTERVAL
from firedamp.forecast.budget import FLOOR
from firedamp.forecast.records import Prediction, Surge, Threshold
from firedamp.forecast.surge_features import RISES, features, lags
from firedamp.models.surge_network import surge_chances
from firedamp.scaling.usual import Summary, UsualPeaks, spans
from firedamp.state import State, Stateful, stored
from firedamp.stream.grid import Window

SIDES = np.array([[-1], [1]])
LIKELY = 0.6
"""From this chance, a surge that passes a limit is left out of what is usual."""
FAR_SHARE = 0.5
"""The model knows the usual peaks. A surge goes beyond them by this share of their height."""
FOLLOWED, LASTING_HORIZONS = 0.42, 0.4
"""The mean follows a surge that has been so likely for so long, as when a new level holds."""
TREND_SPREADS = 5
"""It follows at once while the gas passes its usual peaks at so many spreads a horizon."""
TRUSTED_BLOCKS = 16
"""A shorter record knows few peaks, so the gas must pass them by a spread for each block short."""
REACHED_SHARE = 0.7
"""The mean goes as far as this share of surges do."""
CREEP_STEPS = 2.5
"""A coarse sensor that has come this many of its own steps is not flickering."""


class SurgeGuard(Stateful):
    STATE = stored(peaks="_usual", _values="_values", _slot="_slot", lasting="_lasting")

    def __init__(self, horizon: int, thresholds: Sequence[Threshold] = ()) -> None:
        self._horizon = horizon
        self._limits = {s: [s * t.at for t in thresholds if t.low == (s < 0)] for s in (-1, 1)}
        self._ahead, self._spans = np.arange(1, horizon + 1) / horizon, spans(horizon)
        self._usual, self._length = UsualPeaks(horizon), lags(horizon).shape[1]
        self._values: deque[float] = deque(maxlen=self._length)
        self._slot: int | None = None
        self._rate = min(1 / (LASTING_HORIZONS * horizon), 1)
        self._lasting = [0.0, 0.0]  # a fading mean of the chance of a surge, down and up

    def observe(self, window: Window, settled_value: float) -> None:
        """Take in a closed slot, and the target's newest value that is fit to learn from."""
        self._usual.add(settled_value)
        values, value = self._values, window.newest[0]
        if window.slot - 1 != self._slot:
            values.clear()
        self._slot, self._lasting = window.slot, [(1 - self._rate) * x for x in self._lasting]
        if not (isnan(value) or window.imputed.item(-1, 0)):
            values.extend([value] * (1 if values else self._length))
        elif values:
            values.append(values[-1])

    def follow(self, prediction: Prediction, spread: float, resolution: float) -> Prediction:
        """Adjust the prediction from the newest slot. On a routine day it comes back unchanged."""
        if not (self._values and (usual := self._usual.summary)):
            return prediction
        if resolution > spread:
            prediction = self._allow_next_step(prediction, usual, resolution)
        values, last = self._values, self._values[-1]
        moves = [last - values[-1 - span] for span in self._spans]
        for sign, (level, *usual_moves) in zip((-1, 1), usual.lively, strict=True):
            # Most slots are routine, and asking the network costs as much as the model's call.
            lively = sign * last > level or (
                self._limits[sign] and any(map(gt, (sign * each for each in moves), usual_moves))
            )
            if lively and (seen := features(values, sign, usual, self._horizon)):
                floor, top = usual.extent(sign, min(values) if sign > 0 else -max(values))
                far = top + FAR_SHARE * (top - floor) + spread
                rises, chances = RISES * seen[1], surge_chances(seen[0])
                surge = Surge(sign, sign * last, top, rises, chances)
                prediction = self._follow(prediction, surge, far, usual, spread)
        return prediction

    def restore(self, state: State) -> None:
        """It may come from a guard with another horizon."""
        super().restore(state)
        values = list(self._values)
        self._values = deque(values[:1] * self._length + values, maxlen=self._length)

    def _allow_next_step(self, prediction: Prediction, usual: Summary, step: float) -> Prediction:
        """A coarse sensor hides a slow rise between its steps, for longer than the network sees."""
        last, edges = SIDES * self._values[-1], usual.peaks[1, :, :1]
        crept = (last + 0.1 * step >= edges) & (last + edges[::-1] > CREEP_STEPS * step)
        reach = last + step * np.sqrt(self._ahead) - SIDES * prediction.mean
        return prediction._replace(widths=np.maximum(prediction.widths, crept * reach))

    def _follow(
        self, prediction: Prediction, surge: Surge, far: float, usual: Summary, spread: float
    ) -> Prediction:
        """Worked out as for a rise, which the surge's sign makes of a fall."""
        sign, last, top, rises, chances = surge
        side, surges, chance = sign > 0, (*prediction.surges, surge), chances.item(0)
        limits, common = self._limits[sign], usual.peaks.item(1, int(side), 0)
        if chance > LIKELY and any(last >= at > common for at in limits):
            self._usual.surging = True  # one that passes a limit must never come to seem routine
        going_far = surge.chance_of(min([far, *(at for at in limits if at > last)]))
        self._lasting[side] += self._rate * going_far
        weight = _ramp(self._lasting[side], FOLLOWED)
        trend = _ramp(going_far, FOLLOWED) * min(max(3 * (last - top) / (far - top), 0), 1)
        pace = self._pace(sign) if weight or trend else 0
        weight = max(weight, trend * _ramp(pace / spread, TREND_SPREADS))
        weight *= _ramp(usual.blocks + (last - top) / spread, TRUSTED_BLOCKS)
        # The interval reaches any limit that may warn, since the probability counts the surge.
        openings = [
            (_ramp(surge.chance_of(at), FLOOR), at - last + spread) for at in limits if at > last
        ]
        if not (weight or any(share for share, _ in openings)):
            return prediction._replace(surges=surges)
        middle, edge = np.interp((-REACHED_SHARE * chance, -BEYOND_INTERVAL), -chances, rises)
        ahead, mean = self._ahead, sign * prediction.mean
        # Even a rise that turns back goes on for a while, so the nearest steps follow first.
        shift = np.maximum(last + np.minimum(pace * ahead, weight * middle) - mean, 0)
        shift *= np.minimum(weight / ahead, 1)
        behind, beyond = prediction.widths[::sign]
        short = last - mean - shift - beyond
        wider = [share * (short + rise * ahead) for share, rise in (*openings, (weight, edge))]
        widths = behind + shift * (1 - chance), beyond + np.max(wider, 0).clip(0)
        routine = prediction.routine or prediction
        return Prediction(
            sign * (mean + shift), np.array(widths)[::sign], prediction.spread, surges, routine
        )

    def _pace(self, sign: int) -> float:
        """How far a horizon of the last moves would go. Two leaps among them are no trend."""
        newest = [*self._values][-1 - max(self._horizon // 2, 4) :]
        moves = sorted(sign * (later - earlier) for earlier, later in pairwise(newest))
        return self._horizon * max((sum(moves[:-2]) + 2 * moves[-3]) / len(moves), 0)


def _ramp(chance: float, enough: float) -> float:
    """0 up to half of what is `enough`, and 1 from that on.

    It has no jump, so that the last bit of one CPU's arithmetic decides nothing.
    """
    return min(max(2 * chance / enough - 1, 0), 1)
