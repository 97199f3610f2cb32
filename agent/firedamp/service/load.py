"""Whether the loop is overloaded."""

PERIOD_SECONDS = 1.0
BUSY_SHARE, EASY_SHARE = 0.9, 0.5
QUEUED_A_SECOND = 50
"""A backlog is long once it has brought this many messages for each of `shed_after_seconds`."""


class Load:
    """Counts busy seconds up and other seconds down, and sheds at `shed_after_seconds`.

    Shedding ends with the first easy second. The count is still high then, so if the overload
    lasts, shedding starts again before limit checks have fallen far behind.

    >>> load, waits = Load(shed_after_seconds=3, now=0), [0, 0, 0, 0.3, 0.9, 0, 0.9, 0.9, 0]
    >>> [int(load.waited(seconds, now)) for now, seconds in enumerate(waits, 1)]
    [0, 0, 1, 1, 0, 1, 0, 0, 0]
    """

    def __init__(self, shed_after_seconds: float, now: float) -> None:
        self._shed_after, self._since = shed_after_seconds, now
        self._idle_seconds = self._busy_seconds = 0.0
        self._shedding = False

    def sheds(self, queued: int) -> bool:
        """A backlog's forecasts are never published, so a long one is an overload at once."""
        return self._shedding or queued > QUEUED_A_SECOND * self._shed_after

    def waited(self, seconds: float, now: float) -> bool:
        """Returns whether it has been too busy."""
        self._idle_seconds += seconds
        if (period := now - self._since) >= PERIOD_SECONDS:
            busy = 1 - self._idle_seconds / period
            if busy >= BUSY_SHARE:
                # One long stall, as when the process was frozen, is not a lasting overload.
                busy_seconds = self._busy_seconds + min(period, 2 * PERIOD_SECONDS)
                self._busy_seconds = min(busy_seconds, self._shed_after)
                self._shedding |= busy_seconds >= self._shed_after
            elif busy < EASY_SHARE or not self._shedding:
                self._busy_seconds, self._shedding = max(self._busy_seconds - period, 0.0), False
            self._since, self._idle_seconds = now, 0.0
        return self._shedding
