"""A payload's timestamp as epoch seconds. Whether to believe it is for `clock/` to judge.

a number                  is
below 1e9                 an uptime counter (as seconds, it would be before 2001)
below 1e11, 1e14, 1e17    seconds, milliseconds, microseconds
below 1e20                nanoseconds
such as 20260301080000    a local date and time
"""

import re
from datetime import UTC, datetime, tzinfo
from math import inf
from zoneinfo import ZoneInfo

from firedamp.config.payload import EPOCH_UNITS, PayloadConfig
from firedamp.decode.format import ABSENT

AT_ARRIVAL = 1e12
"""This or more: the reading has no date, and counts when it arrives. A counter is added to it."""
UNDATABLE = inf
"""The reading may be of any age. Both marks sort after every date."""

_EARLIEST = -86400.0  # the start of 1970, in any zone
_LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()
SMALLEST_DATE = 1e9
_PROOFS = 3
_LIVE_SECONDS = 300.0
_MAX_TEXT = 64
_NUMERAL = re.compile(r"[0-9]+(\.[0-9]*)?([eE]\+?[0-9]+)?")
_LOOSE_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)[T ]+(\d\d?)(:.*?) ?(UTC|GMT)?")


class RelativeTime(float):
    """A stamp that gives no date, only how many seconds before its message it was measured."""


class TimestampParser:
    """One sensor's timestamps. An ambiguous one is resolved by the one before it.

    >>> stamps = TimestampParser(PayloadConfig(topic="t", timezone="Asia/Shanghai"))
    >>> stamps.read(1839, 0, 0) >= AT_ARRIVAL
    True
    >>> stamps.read(1772352000500, 0, 0), stamps.read("2026-03-01 16:00:00", 0, 0)
    (1772352000.5, 1772352000.0)
    """

    def __init__(self, config: PayloadConfig) -> None:
        self._ignored = config.time_format == "arrival"
        self._per_second = EPOCH_UNITS.get(config.time_format)
        self._pattern = config.time_format if "%" in config.time_format else None
        self._zone: tzinfo = ZoneInfo(config.timezone) if config.timezone else UTC
        self.assumes_utc = False
        """It has read a time with no zone, and the config names none."""
        self._last = self._last_now = -inf
        self._counter = 0.0
        self._counters_to_doubt = self._racing = 0

    def read(self, stamp: object, now: float, wall: float) -> float:
        """Epoch seconds, or one of the two marks above."""
        if stamp is None or stamp is ABSENT or self._ignored:
            return AT_ARRIVAL
        try:
            if type(stamp) is RelativeTime:
                return _dated(wall - stamp) if stamp else AT_ARRIVAL
            if self._pattern:
                stamp = datetime.strptime(str(stamp).strip(), self._pattern)  # noqa: DTZ007
            elif type(stamp) is str and len(stamp) <= _MAX_TEXT:
                stamp = _from_text(stamp.strip().upper())
            if type(stamp) is int or type(stamp) is float:
                time = self._number(stamp, now, wall)
            elif type(stamp) is datetime:
                time = self._local(stamp, now, wall)
            else:
                return UNDATABLE
        except (ValueError, OverflowError):
            return UNDATABLE
        if time < AT_ARRIVAL:
            self._last, self._last_now = time, now
            self._counter, self._counters_to_doubt = 0.0, _PROOFS - 1
        return time

    def _number(self, number: float, now: float, wall: float) -> float:
        if self._per_second:
            return _dated(number / self._per_second)
        if not 0 <= number < 1e20:
            return UNDATABLE
        # A counter of milliseconds passes 1e9 after twelve days, and is a counter still.
        if number < SMALLEST_DATE or abs(number - self._counter) < 0.1 * self._counter:
            return self._count(number)
        if number < 1e11:
            return self._count(number) if self._races(number, now) else float(number)
        if 2.0e13 < number < 2.1e13:
            return self._local(datetime.strptime(f"{number:.0f}", "%Y%m%d%H%M%S"), now, wall)  # noqa: DTZ007
        return number / (10**3 if number < 1e14 else 10**6 if number < 1e17 else 10**9)

    def _count(self, counter: float) -> float:
        self._counter = counter
        if self._counters_to_doubt:  # one 0 among dates is a wild date, not a clock that is lost
            self._counters_to_doubt -= 1
            return UNDATABLE
        return AT_ARRIVAL + counter

    def _races(self, number: float, now: float) -> bool:
        """Whether these "seconds" keep passing a thousand times too fast, as milliseconds do."""
        elapsed = now - self._last_now
        thousandfold = elapsed > 0.5 and 900 * elapsed < number - self._last < 1100 * elapsed
        # Whole minutes are rather a history that is being replayed at that speed.
        self._racing = self._racing + 1 if thousandfold and number % 60 else 0
        return self._racing >= _PROOFS

    def _local(self, moment: datetime, now: float, wall: float) -> float:
        if moment.tzinfo:
            return _dated(moment.timestamp())
        self.assumes_utc = self._zone is UTC
        first = moment.replace(tzinfo=self._zone).timestamp()
        second = moment.replace(tzinfo=self._zone, fold=1).timestamp()
        if second <= first:
            return _dated(first)
        # The clocks go back, and this hour comes twice.
        if abs(first - self._last) > 86400:
            return second if abs(second - wall) < _LIVE_SECONDS else first
        on_time = abs(self._last + now - self._last_now - second) < _LIVE_SECONDS
        return second if on_time or self._last > (first + second) / 2 else first


def _from_text(text: str) -> float | datetime:
    if _NUMERAL.fullmatch(text):
        return int(text) if text.isdigit() else float(text)
    if loose := _LOOSE_DATE.fullmatch(text):
        year, month, day, hour, rest, utc = loose.groups()
        text = f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}{'Z' if utc else ''}"
    return datetime.fromisoformat(text)


def _dated(time: float) -> float:
    """So that no date, however wild, is taken for the mark of a reading that has none."""
    return time if _EARLIEST <= time < _LATEST else UNDATABLE
