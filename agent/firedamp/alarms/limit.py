"""One limit's state machine.

Readings decide the level. Anything real can raise it, and only a fresh reading can lower it:

                       over        fresh, in the band   fresh, safe   doubt
    unknown            exceeded    under                under         unknown
    under              exceeded    under                under         unknown
    exceeded           exceeded    exceeded             under         exceeded

The band lies between the threshold and `clear_below`, so that a value which hovers does not
flood. Forecasts only split `under` in two: `warning` while one finds the limit likely, else
`clear`. So no forecast can raise or end `exceeded`, or hide `unknown`.
"""

from collections import Counter
from enum import StrEnum
from math import inf

from firedamp.config import LimitConfig
from firedamp.messages import LIFETIME_SECONDS, Alarm, AlarmState, Payload
from firedamp.state import State, Stateful

HIGH_BAND, LOW_BAND = 0.1, 0.02
"""Default bands, as shares of the threshold. Oxygen's limits lie within 5% of fresh air."""
WARNING_RELEASE = 0.75
"""A warning ends when the probability falls below this share of `warn_probability`."""


class Level(StrEnum):
    UNKNOWN = "unknown"
    UNDER = "under"
    EXCEEDED = "exceeded"


#                 over            in the band     safe         doubt
_NEXT = {
    Level.UNKNOWN: (Level.EXCEEDED, Level.UNDER, Level.UNDER, Level.UNKNOWN),
    Level.UNDER: (Level.EXCEEDED, Level.UNDER, Level.UNDER, Level.UNKNOWN),
    Level.EXCEEDED: (Level.EXCEEDED, Level.EXCEEDED, Level.UNDER, Level.EXCEEDED),
}
_OVER, _BAND, _SAFE, _DOUBT = range(4)


class Limit(Stateful):
    """Its methods move the machine. `announce` then tells whether anything changed."""

    STATE = ("_level", "_likely", "_over", "_marked", "_said", "_value", "_reason", "_outlook")

    def __init__(self, sensor: str, name: str, config: LimitConfig, low: bool) -> None:
        self.sensor, self.name, self.config, self.low = sensor, name, config, low
        self._sign = -1 if low else 1
        release = config.clear_above if low else config.clear_below
        band = abs(config.at) * (LOW_BAND if low else HIGH_BAND)
        self._release = round(config.at - self._sign * band, 12) if release is None else release
        self.changes: Counter[AlarmState] = Counter()
        self._level = Level.UNKNOWN
        self._likely: dict[str, float] = {}  # forecast -> until when its warning holds
        self._over = [False, False]  # among readings in order, and among late ones
        self._marked = False  # as maintenance
        self._crossed_again = False
        self._value: float | None = None
        self._reason: str | None = "no reading yet"
        self._outlook: Payload | None = None
        # The last change: id, state, time, value, threshold, maintenance, reason, forecast.
        self._said: (
            tuple[int, AlarmState, float, float | None, float, bool, str | None, Payload | None]
            | None
        ) = None

    def reached_by(self, value: float) -> bool:
        return self._sign * (value - self.config.at) >= 0

    def read(self, value: float, *, fresh: bool, late: bool, maintenance: bool) -> None:
        if self.reached_by(value):
            # An exceedance is real once any reading of it was: calibration gas cannot excuse it.
            self._marked = maintenance and (self._marked or self._level is not Level.EXCEEDED)
            # A backlog cannot clear between its exceedances, yet each must be told.
            self._crossed_again, self._over[late] = not self._over[late], True
            self._move(_OVER, value)
            return
        safe = self._sign * (value - self._release) < 0
        if safe:
            self._over[late] = False
        if fresh and (self._level is not Level.EXCEEDED or self._marked or not maintenance):
            self._move(_SAFE if safe else _BAND, value)
            self._marked = maintenance
            self._over[True] &= self._level is Level.EXCEEDED

    def doubt(self, reason: str) -> None:
        self._level = _NEXT[self._level][_DOUBT]
        if self._level is Level.UNKNOWN:
            self._value, self._reason, self._marked = None, reason, reason == "calibrating"

    def foresee(self, outlook: Payload, holds_until: float) -> None:
        """Take a forecast's word. Should no other follow, a warning holds until then."""
        forecast, needed = outlook["name"], self.config.warn_probability
        if self._likely.pop(forecast, None) is not None:
            needed *= WARNING_RELEASE
        if self.config.warn and outlook["probability"] >= needed:
            self._likely[forecast] = holds_until
        if forecast in self._likely or not self._likely:
            self._outlook = outlook

    @property
    def due(self) -> float:
        announced = self._said and self._said[4] == self.config.at
        return min(self._likely.values(), default=inf) if announced else -inf

    def tick(self, now: float) -> None:
        if self._likely:
            self._likely = {name: until for name, until in self._likely.items() if until > now}

    def announce(self, time: float, wall: float) -> Alarm | None:
        """The message for a change that happened at `time`, or None if there was none."""
        state: AlarmState = "warning" if self._likely else "clear"
        if self._level is not Level.UNDER:
            state = "exceeded" if self._level is Level.EXCEEDED else "unknown"
        said, again, self._crossed_again = self._said, self._crossed_again, False
        if said and not again and said[1] == state and said[4:6] == (self.config.at, self._marked):
            return None
        self.changes[state] += not self._marked
        # The date keeps ids rising even when the store was lost; the count, when the date is.
        number = max(said[0] + 1 if said else 1, int(wall * 1000))
        reason = self._reason if state == "unknown" else None
        self._said = (
            number, state, time, self._value, self.config.at, self._marked, reason, self._outlook
        )  # fmt: skip
        return self.message(wall)

    def message(self, wall: float) -> Alarm | None:
        """The last change, valid from `wall`."""
        if not (said := self._said):
            return None
        expires = wall + LIFETIME_SECONDS
        return Alarm(self.sensor, self.name, *said[:5], self.low, expires, *said[5:])

    def restore(self, state: State) -> None:
        super().restore(state)
        if self._said and self._said[4] != self.config.at:
            self.doubt("limit changed")
        if not self.config.warn:
            self._likely = {}

    def _move(self, trigger: int, value: float) -> None:
        self._level, self._value = _NEXT[self._level][trigger], value
