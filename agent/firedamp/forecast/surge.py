"""Follow the gas when it rises or falls further than it usually does.

Histories hold routine days, on which high gas falls back, so a model is surest of a fall when a
rise is most dangerous. A small network, trained on simulated air alone, sets the last horizons
beside this sensor's usual peaks. It gives the chance that a surge is under way, and how much
further it may go. The gas is then taken to follow the model or the surge, whichever goes further,
so the guard only ever moves a forecast the way that the gas is going.
"""

from collections import deque
from collections.abc import Sequence
from math import isnan

import numpy as np

from firedamp.forecast.bands import BEYOND_INTERVAL
from firedamp.forecast.records import Prediction, Surge, Threshold
from firedamp.forecast.surge_features import RISES, features, lags
from firedamp.models.surge_network import surge_chances
from firedamp.scaling.usual import Summary, UsualPeaks
from firedamp.state import State, Stateful, stored
from firedamp.stream.grid import Window

SIDES = np.array([[-1], [1]])
LIKELY = 0.5
FOLLOWED, OPENED = 0.55, 0.08
"""The chances at which the mean follows a surge, and the interval opens to a limit."""
TRUSTED_BLOCKS = 16
"""A shorter record knows few peaks, so the gas must pass them by a spread for each block short."""
MIDDLE_SHARE = 0.6
"""The mean follows the median or, if that is further, the rise that this share of surges reach."""
LASTING_HORIZONS = 0.15
"""A surge's chance is averaged over this long before it moves the mean."""
CREEP_STEPS = 2.5
"""A coarse sensor that has come this many of its own steps is not flickering."""


class SurgeGuard(Stateful):
    STATE = stored(peaks="_usual", _values="_values", _slot="_slot", lasting="_lasting")

    def __init__(self, horizon: int, thresholds: Sequence[Threshold] = ()) -> None:
        self._horizon, self._thresholds = horizon, thresholds
        self._ahead = np.arange(1, horizon + 1) / horizon
        self._usual, self._length = UsualPeaks(horizon), lags(horizon).shape[1]
        self._values: deque[float] = deque(maxlen=self._length)
        self._slot: int | None = None
        self._rate = min(1 / (LASTING_HORIZONS * horizon), 1)
        self._lasting = [0.0, 0.0]  # a fading mean of the chance of a fall, and of a rise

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
        for sign in -1, 1:
            if seen := features(self._values, sign, usual, self._horizon):
                surge = Surge(sign, self._values[-1], RISES * seen[1], surge_chances(seen[0]))
                prediction = self._follow(prediction, surge, usual, spread)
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
        self, prediction: Prediction, surge: Surge, usual: Summary, spread: float
    ) -> Prediction:
        """Worked out as for a rise, which the surge's sign makes of a fall."""
        sign, side, surges = surge.sign, int(surge.sign > 0), (*prediction.surges, surge)
        chance, last = surge.chances.item(0), sign * surge.last
        limits = [sign * each.at for each in self._thresholds if each.low == (sign < 0)]
        _, common, rare, highest = usual.peaks[:, side, 0].tolist()[:4]
        if chance > LIKELY and any(last >= at > common for at in limits):
            self._usual.surging = True  # one that passes a limit must never come to seem routine
        # The model knows the usual peaks, so the mean waits for a surge that lasts and passes them.
        self._lasting[side] += self._rate * chance
        top = min(highest, rare + usual.swing)
        passing = surge.chance_of(sign * top)
        weight = _ramp(self._lasting[side] * passing / (chance or 1), FOLLOWED)
        weight *= _ramp(usual.blocks + (last - top) / spread, TRUSTED_BLOCKS)
        opening = weight
        for at in limits:
            enough = OPENED if at > top else FOLLOWED
            opening = max(opening, _ramp(surge.chance_of(sign * at), enough))
        if not opening:
            return prediction._replace(surges=surges)
        middle, mean = min(MIDDLE_SHARE * passing, LIKELY), sign * prediction.mean
        median, edge = np.interp((-middle, -BEYOND_INTERVAL), -surge.chances, surge.rises)
        rise = min(median, self._pace(sign) * self._horizon)
        shift = weight * np.maximum(last + rise * self._ahead - mean, 0)
        behind, beyond = prediction.widths[::sign]
        reach = last + edge * np.sqrt(self._ahead) - mean - shift
        beyond = beyond + opening * np.maximum(reach - beyond, 0)
        widths = np.array((behind + shift * (1 - chance), beyond))[::sign]
        routine = prediction.routine or prediction
        return Prediction(sign * (mean + shift), widths, prediction.spread, surges, routine)

    def _pace(self, sign: int) -> float:
        """The mean rises no faster than this: the last moves, of which two leaps are no trend."""
        moves = sign * np.diff(self._values)[-max(self._horizon // 2, 4) :]
        return max(float(np.minimum(moves, np.sort(moves)[-3]).mean()), 0)


def _ramp(chance: float, enough: float) -> float:
    """0 up to half of what is `enough`, and 1 from that on.

    It has no jump, so that the last bit of one CPU's arithmetic decides nothing.
    """
    return min(max(2 * chance / enough - 1, 0), 1)
