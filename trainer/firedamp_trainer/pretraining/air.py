"""Simulated sensors of many kinds. Time is counted in slots, and no level has a unit."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from firedamp.units import Floats, Mask


class Air(NamedTuple):
    values: Floats
    driven: Floats
    """1 where a surge moves the gas up or holds it up, -1 where down, and otherwise 0."""
    recognised: Mask
    """The slots of those surges that the agent would leave out of what is usual."""


class Simulator:
    def __init__(self, random: Generator, horizon: int, slots: int) -> None:
        self._random, self._horizon, self._slots = random, horizon, slots

    def air(self) -> Air:
        """Routine days with surges and tests of the head, read by a sensor that may be coarse."""
        random, values = self._random, self._routine()
        reach = np.quantile(values, 0.998) - np.median(values) + 0.1 * values.std()
        resolution = values.std() * self._between(0.02, 4)
        driven, recognised = np.zeros(self._slots), np.zeros(self._slots, bool)
        danger = reach * self._between(0.8, 10) + resolution
        wobble = 1 + self._noise(0.1, 2) * self._between(0.002, 0.1)
        start = random.integers(1, 80 * self._horizon)
        while start < self._slots:
            height = danger * random.lognormal(0.2, 0.5) * random.choice([1, 1, -1])
            added, ways = self._surge()
            if random.random() < 0.15:  # test gas or a fault code, which leaps both ways
                added = ways = np.ones(self._duration(0.05, 1))
                height *= self._between(1, 100)
            part = slice(start, start + len(added))
            values[part] += height * added[: len(values[part])] * wobble[part]
            driven[part] = np.sign(height) * ways[: len(values[part])]
            recognised[part] = random.random() < 0.95
            start = part.stop + self._duration(15, 200)
        if random.random() < 0.7:
            values = (values / resolution + random.random()).round() * resolution
        return Air(values, driven, recognised)

    def _routine(self) -> Floats:
        random, slots = self._random, self._slots
        # Machines work and stand in turn. The gas that they free comes unevenly, and lingers.
        working = (random.random(slots) < 1 / self._duration(3, 30)).cumsum() % 2
        restless = np.exp(random.uniform(0, 0.7) * self._noise(3, 300))
        freed = working * restless * np.exp(random.uniform(0, 0.7) * self._noise(0.1, 2))
        freed += self._lagged(freed, 2, 30) * random.random()
        values = freed * random.choice([0, self._between(2, 100)])
        values += restless * self._noise(0.1, 3) + self._noise(10, 500) * self._between(0.1, 6)
        for _ in range(random.integers(4)):
            values += self._peaks() * restless ** random.random() * self._between(1, 50)
        values = self._lagged(values, 0.005, 0.7) + self._noise(0.01, 0.2) * self._between(0.03, 2)
        # A head that is set again steps, and one in fresh air may stand at zero.
        values += np.cumsum(random.normal(0, 3, slots) * (random.random(slots) < 1 / slots))
        zero = np.quantile(values, random.choice([0, 0, 0, random.uniform(0, 0.9)]))
        return np.array(values.clip(zero))

    def _peaks(self) -> Floats:
        """One cause that keeps coming back, at random or by the clock, such as blasts."""
        random, apart = self._random, self._duration(3, 200)
        starts = (apart * random.gamma(k := self._between(0.5, 100), 1 / k, 400)).cumsum()
        rise, fall = self._duration(0.04, 1.5), self._duration(0.05, 4)
        peaks, scatter = np.zeros(self._slots), self._between(0.07, 1)
        for start in (starts[starts < self._slots] - starts[0] * random.random()).astype(int):
            pace = random.lognormal(0, scatter / 2)
            since = pace * np.arange(1, 3 * rise + 10 * fall)[: self._slots - start]
            shape = np.minimum(since / rise, np.exp((rise - since) / fall).clip(max=1))
            peaks[start : start + len(since)] += shape * random.lognormal(0, scatter)
        return peaks * float(random.choice([1, 1, 1, -1]))

    def _surge(self) -> tuple[Floats, Floats]:
        """It rises to 1 and holds. It may then go on, or swing through 0, before it ends at 0.

        With it comes the way that it drives the gas.
        """
        random, added, ways = self._random, [], []
        level, target = 0.0, 1.0
        while level or target:
            durations = [(0.6, 8), (0.6, 8), (0.6, 8), (0.02, 1), (4, 80)][random.integers(5)]
            move = level + (target - level) * self._ramp(self._duration(*durations))
            held, way = np.arange(self._duration(0.05, 20) * bool(target)), np.sign(target - level)
            added += [move, np.full(len(held), target)]
            # After a few horizons, a level that holds is the model's to forecast.
            ways += [np.full(len(move), way), way * (held < 3 * self._horizon)]
            level, target = target, target * random.choice([0, 0, 0, 1.2, 2, -0.5])
        return np.concatenate(added), np.concatenate(ways)

    def _ramp(self, slots: int) -> Floats:
        """From 0 to 1: quickening or slowing, and smoothly or by fits and starts."""
        random, share = self._random, np.arange(1, slots + 1) / slots
        pace = share ** max(random.uniform(-1, 1.5), 0) * np.exp(
            -max(random.uniform(-3, 3), 0) * share
        )
        roughness = self._between(0.1, 200)
        ramp: Floats = np.cumsum(pace * random.gamma(roughness, size=slots) + 1e-12)
        return ramp / ramp.item(-1)

    def _noise(self, least_horizons: float, most_horizons: float) -> Floats:
        """With a deviation of 1, tails that may be heavy, and a memory within those bounds."""
        shocks = self._random.standard_t(self._between(3, 50), self._slots)
        noise = self._lagged(shocks, least_horizons, most_horizons)
        return np.array((noise - noise.mean()) / noise.std())

    def _lagged(self, values: Floats, least_horizons: float, most_horizons: float) -> Floats:
        keep = np.exp(-1 / (self._horizon * self._between(least_horizons, most_horizons)))
        return np.array(lfilter([1 - keep], [1, -keep], values))

    def _duration(self, least_horizons: float, most_horizons: float) -> int:
        return int(np.ceil(self._horizon * self._between(least_horizons, most_horizons)))

    def _between(self, least: float, most: float) -> float:
        """Evenly on a scale of logarithms."""
        return float(least * (most / least) ** self._random.random())
