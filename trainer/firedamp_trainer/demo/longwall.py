"""A simulated longwall face: plausible in its shapes, and fitted to no mine.

The shearer cuts in passes through three shifts. Cut coal gives off methane with a lag, more in
a gassy stretch of the seam and much more when a pocket opens. The air dilutes it. It shows at the
upper corner first, and in the return a few minutes later.
"""

from itertools import accumulate
from pathlib import Path

import numpy as np

from firedamp.units import Floats
from firedamp_trainer.history import History

START = 1_767_571_200.0  # Monday 5 January 2026, 00:00 UTC
MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0
UNITS = {"corner": "%", "return": "%", "intake": "%", "air_speed": "m/s", "shearer": "A"}
SHIFT_STARTS = (6 * HOUR, 14 * HOUR, 22 * HOUR)
CUTTING_SECONDS = (6.5 * HOUR, 6.5 * HOUR, 4 * HOUR)
"""Of each shift. The night shift ends with maintenance."""
RETURN_DELAY_SECONDS = 4 * MINUTE
POCKETS_AN_HOUR = 0.3
"""While the shearer cuts."""


def simulate(
    days: float = 7.0,
    seed: int = 0,
    *,
    step_seconds: float = 30.0,
    start: float = START,
    dropouts: bool = True,
) -> History:
    """Readings of the sensors in `UNITS`. The same arguments give the same readings.

    >>> history = simulate(days=1)
    >>> len(history), list(history.columns)
    (2880, ['corner', 'return', 'intake', 'air_speed', 'shearer'])
    """
    face = _RandomProcesses(
        start + step_seconds * np.arange(round(days * DAY / step_seconds)), step_seconds, seed
    )
    load = face.shearer_load()
    air = 2.0 + face.red_noise(0.08, 40 * MINUTE)
    # Air speed, in m/s, is lost while a ventilation door stands open.
    air -= face.lag(face.spells(1 / 12, minutes=(3, 10), sizes=(0.2, 0.45)), MINUTE)
    dilution = 2.0 / air
    seam = np.exp(face.red_noise(0.14, 10 * HOUR))
    coal = 0.34 * seam * face.lag(load, 9 * MINUTE)
    # Extra methane, in % at normal air, comes from pockets that the shearer opens.
    an_hour = np.where(load > 0, POCKETS_AN_HOUR, 0.0)
    opened = face.spells(an_hour, minutes=(14, 26), sizes=(0.25, 0.85))
    pockets = face.lag(face.lag(opened, 6 * MINUTE), 5 * MINUTE)
    goaf = 0.2 + face.red_noise(0.03, 20 * HOUR)  # follows the barometric pressure
    intake = 0.08 + face.red_noise(0.01, 3 * HOUR) + 0.04 * face.lag(load, 15 * MINUTE)
    made = (goaf + coal + pockets) * dilution * np.exp(face.red_noise(0.025, 3 * MINUTE))
    downwind = np.interp(face.times - RETURN_DELAY_SECONDS, face.times, made)

    columns = {
        "corner": face.measure(intake + made, 0.008, 2),
        "return": face.measure(intake + 0.62 * face.lag(downwind, MINUTE), 0.006, 2),
        "intake": face.measure(intake, 0.004, 2),
        "air_speed": face.measure(air, 0.03, 2),
        "shearer": face.measure(260 * load, 9.0 * load, 0),
    }
    if dropouts:
        for values in columns.values():
            face.drop_out(values)
    return History(face.times, columns, step_seconds, "UTC", UNITS)


def write_csv(history: History, path: Path) -> Path:
    path.write_text(history.as_csv(), encoding="utf-8")
    return path


def lag(values: Floats, steps: float) -> Floats:
    """A first-order lag that starts settled, with a time constant of so many steps."""
    share = float(1 - np.exp(-1 / steps))
    return np.array(list(accumulate(values.tolist(), lambda y, x: y + share * (x - y))))


class _RandomProcesses:
    """The random parts of the simulation, each as one value a time."""

    def __init__(self, times: Floats, step_seconds: float, seed: int) -> None:
        self.times, self._step = times, step_seconds
        self._random = np.random.default_rng(seed)

    def shearer_load(self) -> Floats:
        """Near 1 during a pass, and 0 while it turns at the face's end or stands."""
        load, uniform = np.zeros_like(self.times), self._random.uniform
        for day in np.arange(self.times[0] // DAY - 1, self.times[-1] // DAY + 1):
            for shift, cutting in zip(SHIFT_STARTS, CUTTING_SECONDS, strict=True):
                begun = day * DAY + shift + uniform(20, 45) * MINUTE
                time = begun
                while time < begun + cutting - 30 * MINUTE:
                    length = uniform(30, 45) * MINUTE
                    load[self._during(time, length)] = uniform(0.8, 1.1)
                    breakdown = uniform(20, 60) * (uniform() < 0.12)
                    time += length + (uniform(10, 18) + breakdown) * MINUTE
        return load * (1 + self.red_noise(0.05, 2 * MINUTE))

    def spells(
        self, an_hour: float | Floats, minutes: tuple[float, float], sizes: tuple[float, float]
    ) -> Floats:
        """Zero, but for spells whose lengths and sizes are drawn from these ranges."""
        values = np.zeros_like(self.times)
        for time in self._moments(an_hour):
            length = self._random.uniform(*minutes) * MINUTE
            values[self._during(time, length)] = self._random.uniform(*sizes)
        return values

    def red_noise(self, spread: float, memory_seconds: float) -> Floats:
        """Noise about zero with this standard deviation, and this correlation time."""
        kept = np.exp(-self._step / memory_seconds)
        shocks = self._random.normal(0, spread * np.sqrt((1 + kept) / (1 - kept)), len(self.times))
        shocks[0] = self._random.normal(0, spread)
        return self.lag(shocks, memory_seconds)

    def lag(self, values: Floats, seconds: float) -> Floats:
        """A first-order lag with this time constant."""
        return lag(values, seconds / self._step)

    def measure(self, truth: Floats, noise: float | Floats, decimals: int) -> Floats:
        noisy = truth + noise * self._random.normal(size=len(truth))
        return noisy.clip(0.0).round(decimals).astype(np.float64)

    def drop_out(self, values: Floats) -> None:
        """Lose a reading or three about once an hour, and a quarter of an hour every other day."""
        for time in self._moments(1.0):
            values[self._during(time, self._random.integers(1, 4) * self._step)] = np.nan
        for time in self._moments(1 / 48):
            values[self._during(time, 15 * MINUTE)] = np.nan

    def _moments(self, an_hour: float | Floats) -> Floats:
        return self.times[self._random.random(len(self.times)) < an_hour * self._step / HOUR]

    def _during(self, time: float, seconds: float) -> slice:
        return slice(*np.searchsorted(self.times, [time, time + seconds]))
