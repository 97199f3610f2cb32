"""Simulated air as the agent would see it, with what then happened."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from firedamp.forecast.surge_features import RISES, features, lags
from firedamp.scaling.usual import UsualPeaks
from firedamp_trainer.pretraining.air import Simulator

HORIZONS = (2, 4, 6, 10, 12, 15, 15, 20, 20, 20, 24, 30, 45, 60)
SAMPLES, DULL_SHARE, LIVELY = 4, 0.08, 0.96
"""So many slots are taken from a horizon of a surge or of lively routine, and few others."""


def samples(random: Generator) -> Iterator[NDArray[np.float32]]:
    """Of one sensor: the features, the weight, and 0 for no surge or else its rise's number."""
    horizon = int(random.choice(HORIZONS))
    length, slots = lags(horizon).shape[1], horizon * random.choice([8, 8, 25, 25, 100, 300, 600])
    values, driven, recognised = Simulator(random, horizon, slots).air()
    padded = np.r_[np.full(length - 1, values[0]), values]
    usual = UsualPeaks(horizon)
    chosen = defaultdict(list)
    for sign in -1, 1:
        marks = sign * np.array([values, values - padded[-slots - horizon // 2 : -(horizon // 2)]])
        lively = (marks > np.quantile(marks[:, driven == 0], LIVELY, 1, keepdims=True)).any(0)
        # Most is to be learned from a surge's first horizons, and from what looks like them.
        fresh = driven != np.r_[np.zeros(4 * horizon), driven][:slots]
        shares = np.where(np.where(driven == 0, lively, fresh & (driven == sign)), 1, DULL_SHARE)
        for slot in np.flatnonzero(
            random.random(slots) * max(horizon / SAMPLES, 1) < shares
        ).tolist():
            chosen[slot].append((sign, 1 / shares[slot]))
    for slot, value in enumerate(values[:-horizon].tolist()):
        usual.surging |= recognised.item(slot)
        usual.add(value)
        for sign, weight in chosen.get(slot, ()):
            window = padded[slot : slot + length].tolist()
            if seen := usual.summary and features(window, sign, usual.summary, horizon):
                rise = (sign * (values[slot : slot + horizon + 1] - value)).max() / seen[1]
                size = np.searchsorted(RISES, rise, "right") * (driven[slot] == sign)
                yield np.concatenate((seen[0], (weight, size)), dtype=np.float32)
