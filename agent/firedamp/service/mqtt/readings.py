"""Each sensor's `reading` message: its newest value, and its extremes since the last one.

A reading only widens its sensor's extremes. The message is made at the moment when it is sent, so
it cannot grow old in a queue, and its extremes are given up only once the broker has taken it.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf

from firedamp.alarms.sensor import CheckedReading, Sensor
from firedamp.events import Reading
from firedamp.messages import LatestReading, Payload

INTERVAL_SECONDS = 10.0
CHECK_SECONDS = 0.5
"""The loop does not wake for this. It comes round every second anyway."""
IN_DOUBT_SECONDS = 3600.0
"""The MQTT expiry of a message that has a reason, and so cannot be taken for a current value."""


@dataclass(slots=True)
class Extremes:
    low: float = inf
    high: float = -inf
    maintenance: bool = False

    def include(self, other: "Extremes") -> None:
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.maintenance |= other.maintenance


@dataclass(slots=True)
class _Feed:
    sensor: Sensor
    not_before: float
    unsent: Extremes = field(default_factory=Extremes)
    in_flight: Extremes | None = None
    heard: bool = False
    """A reading has come that no message has told of."""
    calibrating: bool = False
    """The newest reading was of calibration gas."""
    reason: str | None = None
    """That of the last message."""
    renew_at: float = inf
    """When to send a message although nothing has changed."""


class Readings:
    def __init__(self) -> None:
        self.due = -inf
        self.waiting: deque[str] = deque()
        """The sensors whose message is to be sent."""
        self._feeds: dict[str, _Feed] = {}
        self.mixture: Callable[[str], Payload] = lambda _: {}
        """As `Engine.mixture`."""
        self.minutes: defaultdict[str, dict[float, list[float]]] = defaultdict(dict)
        """By sensor and minute, until the store takes them: its middle, lowest and highest."""

    def follow(self, sensors: Mapping[str, Sensor], now: float) -> None:
        """Take the sensors of a new engine."""
        earlier, self._feeds = self._feeds, {}
        for name, sensor in sensors.items():
            # A new sensor has an interval in which to be heard, before it is called unheard.
            feed = earlier.get(name) or _Feed(sensor, -inf, renew_at=now + INTERVAL_SECONDS)
            if feed.sensor is not sensor:
                feed.sensor, feed.renew_at = sensor, -inf
            self._feeds[name] = feed
        self.waiting = deque(name for name in self.waiting if name in sensors)

    def add(self, sensor: Sensor, reading: Reading, checked: CheckedReading | None) -> None:
        """The engine's observer. As for alarms, a value out of range counts only past a limit."""
        value, feed = reading.value, self._feeds[sensor.name]
        if checked:
            valid, feed.calibrating = checked.valid, checked.maintenance
        elif reading.alarm_only:
            valid = value in sensor.plausible
        else:
            return  # it has come before
        feed.heard, unsent = True, feed.unsent
        if valid or any(limit.reached_by(value) for limit in sensor.limits):
            if value < unsent.low:
                unsent.low = value
            if value > unsent.high:
                unsent.high = value
            middle = (checked.time if checked else reading.wall) // 60 * 60 + 30
            minute = self.minutes[sensor.name].setdefault(middle, [middle, value, value])
            if value < minute[1]:
                minute[1] = value
            elif value > minute[2]:
                minute[2] = value
            if feed.calibrating:
                unsent.maintenance = True

    def check(self, now: float, *, last: bool = False) -> None:
        """Call once `due`. The `last` check, before a stop, sends what is left without waiting."""
        self.due = now + CHECK_SECONDS
        if self.waiting and not last:  # or a slow broker would only ever hear of the first sensors
            return
        self.waiting = deque(
            name
            for name, feed in self._feeds.items()
            if feed.in_flight is None
            and (feed.heard if last else now >= feed.not_before and _has_news(feed, now))
        )

    def take(self, now: float, wall: float) -> tuple[LatestReading, float]:
        """The message of the first that is `waiting`, and the seconds for which to retain it."""
        feed = self._feeds[self.waiting.popleft()]
        sensor, extremes = feed.sensor, feed.unsent
        feed.in_flight, feed.unsent, feed.heard = extremes, Extremes(), False
        feed.reason, feed.not_before = _reason(sensor, now), now + INTERVAL_SECONDS
        feed.renew_at = now + IN_DOUBT_SECONDS / 2 if feed.reason else inf
        point = (feed.reason and sensor.newest) or sensor.last
        values = [extremes.low, extremes.high] if extremes.low <= extremes.high else []
        values += [point.value] if point else []
        left = 0.0 if feed.reason else sensor.fresh_until - now
        message = LatestReading(
            sensor=sensor.name,
            label=sensor.config.label,
            unit=sensor.config.unit,
            value=point.value if point else None,
            time=point.time if point else None,
            min=min(values, default=None),
            max=max(values, default=None),
            expires=wall + left,
            reason=feed.reason,
            maintenance=extremes.maintenance or feed.calibrating,
            out_of_range=any(value not in sensor.plausible for value in values),
            **self.mixture(sensor.name),
        )
        return message, left or IN_DOUBT_SECONDS

    def settle(self, name: str, *, delivered: bool) -> None:
        """The broker has answered a sensor's message, or never will."""
        if (feed := self._feeds.get(name)) and feed.in_flight:
            if not delivered:
                feed.unsent.include(feed.in_flight)
                feed.heard = True
            feed.in_flight = None

    def stop(self) -> None:
        """The connection is lost, and the broker may lose all that it retained."""
        self.waiting.clear()
        for name, feed in self._feeds.items():
            self.settle(name, delivered=False)
            feed.renew_at = -inf


def _reason(sensor: Sensor, now: float) -> str | None:
    """By the clock as well as by the engine's state, since the engine may be behind."""
    return sensor.trouble or ("silent" if now >= sensor.fresh_until else None)


def _has_news(feed: _Feed, now: float) -> bool:
    if feed.heard or now >= feed.renew_at:
        return True
    return feed.not_before > -inf and _reason(feed.sensor, now) != feed.reason
