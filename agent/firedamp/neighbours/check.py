"""The rule. It is written for a high limit; for a low one, all values change sign.

Each neighbour implies a value for the head, by a fit that is learned as it goes. A reading is
short if it is under the lowest of those by more than a margin. The head is doubted after three
readings in a row that are far short, or after more that are less so.

A covered head looks healthy while the gas is low, so the doubt lasts six hours from the last such
run. The first day in doubt teaches the fits nothing. After that they learn fast, so that a head
that was rightly moved is believed again. docs/accuracy.md says how the settings were chosen.
"""

from collections.abc import Mapping
from math import inf, nan

from firedamp.config import QuantityConfig
from firedamp.neighbours.fit import Fit
from firedamp.state import Records, State, Stateful, stored

STEP_SECONDS = 110
"""The least time between comparisons. It lets every reading of a two-minute head count."""
LESSON_SECONDS = 600
"""The fits learn from one comparison in this time. More would cost CPU, and add little."""
WARM_UP_LESSONS = 36
KEEP, KEEP_IN_DOUBT = 0.99992, 0.99
"""Of a fit's weight, at each lesson: half-lives of 60 days and of half a day."""
CLOSE, VERY_CLOSE = 0.5, 0.9
"""Correlations. The best two neighbours count if both are close, and any that is very close."""
ROOM_SHARE, GAS_SHARE, SCATTERS = 0.05, 0.1, 2
"""The margin is the largest of these: of the room between the head's mean and its limit, of the
implied value, and of the tightest fit's scatter."""
RUN, MOST_A_READING = 4.5, 1.5
"""A short reading adds to its run by how many margins it is beyond the first."""
HOLD_SECONDS, DAY = 21_600, 86_400
OUTAGE_SECONDS = 3600
"""The most that a gap counts for. Time in which nothing was compared ends no doubt."""


class Check(Stateful):
    """One head against the `neighbours`, which maps their names to what people call them.

    If they are `named`, they all count, and there may be a single one. Otherwise give two or more.

    >>> check = Check({"b": "return", "c": "mixed return"}, named=False, limit=1.0)
    >>> for gas in [0.2, 0.3, 0.4] * 100:
    ...     check.compare(120, 1.5 * gas, {"b": gas, "c": 0.8 * gas})
    >>> for _ in range(3):
    ...     check.compare(120, 0.12, {"b": 0.3, "c": 0.24})
    >>> check.finding
    'It reads 0.12, where return and mixed return imply 0.45.'
    """

    STATE = stored(
        fits=Records("fits", Fit),
        finding="finding",
        implied="implied",
        run="_run",
        left="_left",
        doubted="_doubted",
        unlearned="_unlearned",
    )

    def __init__(
        self, neighbours: Mapping[str, str], named: bool, limit: float | None, sign: int = 1
    ) -> None:
        self._labels, self._named, self._limit, self._sign = neighbours, named, limit, sign
        self.reason = "reads low" if sign > 0 else "reads high"
        self.fits = dict.fromkeys(neighbours, Fit())
        """By neighbour, the closest first."""
        self.end_doubt()

    def end_doubt(self) -> None:
        """As after a calibration. The fits stay, so a head that is still covered is found again."""
        self.finding = ""
        """What was measured, for as long as the head is in doubt."""
        self.implied = nan
        """At the newest comparison, if that had neighbours enough."""
        self._run = self._left = self._doubted = self._unlearned = 0.0

    def restore(self, state: State) -> None:
        """The doubt, and each neighbour's fit, outlast a change of the other neighbours."""
        super().restore(state)
        names = filter(self._labels.__contains__, [*self.fits, *self._labels])
        self.fits = {name: self.fits.get(name, Fit()) for name in names}

    def compare(self, seconds: float, value: float, readings: Mapping[str, float]) -> None:
        """`seconds` have passed since the last time. `readings` are of the sound neighbours."""
        fits, sign, seconds = self.fits, self._sign, min(seconds, OUTAGE_SECONDS)
        self._left -= seconds if readings else 0
        self.implied = nan
        if names := self._witnesses(readings):
            implied = inf
            for name in names:
                implied = min(implied, fits[name].implied(sign * readings[name]))
            margins = self._shortfall(fits[names[0]], implied, value)
            self._run = self._run + min(margins - 1, MOST_A_READING) if margins > 1 else 0
            self.implied = sign * implied
            if self._run >= RUN:
                self._left = HOLD_SECONDS
            if self._left > 0:
                who = " and ".join(label for name, label in self._labels.items() if name in names)
                imply = "imply" if names[1:] else "implies"
                shown = [float(f"{each:.3g}") for each in (value, self.implied)]
                self.finding = f"It reads {shown[0]:g}, where {who} {imply} {shown[1]:g}."
                if self._run < RUN:
                    self.finding += " It was far off in its last 6 hours of readings."
        if self._left <= 0:
            self.finding = ""
        # It runs down while the head is believed, so a doubt that comes each day still adds up.
        self._doubted = min(max(self._doubted + (seconds if self.finding else -seconds), 0), DAY)
        self._unlearned += seconds
        if self._unlearned >= LESSON_SECONDS and (self._doubted == DAY or not self.finding):
            self._unlearned = 0
            for name, reading in readings.items():
                fits[name] = self._taught(fits[name], sign * reading, value)
            self.fits = dict(sorted(fits.items(), key=lambda each: -each[1].correlation))

    def _witnesses(self, readings: Mapping[str, float]) -> list[str]:
        """The neighbours that count now, the closest first. One alone can only keep a doubt up."""
        names: list[str] = []
        for name, fit in self.fits.items():
            close = fit.correlation > (VERY_CLOSE if names[1:] else CLOSE)
            if (close or self._named) and name in readings and fit.lessons >= WARM_UP_LESSONS:
                names.append(name)
        return names if names[1:] or self.finding or len(self.fits) == 1 else []

    def _shortfall(self, fit: Fit, implied: float, value: float) -> float:
        """In margins. A head with no limit is taken to run at a sixth of one."""
        room = 5 * fit.y if self._limit is None else self._sign * self._limit - fit.y
        margin = max(ROOM_SHARE * abs(room), GAS_SHARE * implied, SCATTERS * fit.scatter, 1e-9)
        return (implied - self._sign * value) / margin

    def _taught(self, fit: Fit, reading: float, value: float) -> Fit:
        """Test gas or a pocket, at either head, is far from the line and so weighs less.

        Above the line it weighs half as much again, since an upper corner has pockets for hours.
        """
        off = self._shortfall(fit, fit.implied(reading), value) if fit.lessons else 0
        keep = KEEP_IN_DOUBT if self.finding else KEEP
        return fit.after(reading, self._sign * value, 1 / max(off * off * (1 + (off < 0)), 1), keep)


def checks_for(config: QuantityConfig, neighbours: Mapping[str, str], named: bool) -> list[Check]:
    """One for each side that has limits, by the nearest. With no limit, a head may read low."""
    checks = [
        Check(neighbours, named, sign * min(sign * each.at for each in limits.values()), sign)
        for sign, limits in ((1, config.limits), (-1, config.low_limits))
        if limits
    ]
    return checks or [Check(neighbours, named, None)]
