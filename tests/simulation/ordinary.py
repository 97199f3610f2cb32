"""What a device's dates would mean, if its world were an ordinary one.

In an ordinary world a clock may be wrong by any amount, drift, be stepped forward, and be set right
while the gateway's date is right. Messages may be delayed, batched and buffered, and the gateway
may lose its power. A clock's offset is its date less the true time.
"""

from collections import deque
from math import inf

from simulation.scenario import FASTEST_DRIFT, LONGEST_DELAY_SECONDS

AGREEMENT_SECONDS = LONGEST_DELAY_SECONDS + 2
"""Two dates agree if they differ by a delay, and each is right to the second."""
HINDSIGHT_SECONDS = 150.0
"""An ordinary world must be believed within 5 minutes, so half of that is surely there to see."""


class OrdinaryClock:
    """`offset` is the lowest that an ordinary clock can have, and still have sent these dates.

    So a reading was taken no later than its date less that offset, in any ordinary world.

    >>> clock = OrdinaryClock()
    >>> clock.hear(stamp=5000, now=100, date=100)
    >>> clock.hear(stamp=5010, now=400, date=400)
    >>> 5010 - clock.offset  # it would be 110, but for the drift
    113.0
    """

    def __init__(self):
        self.offset, self._heard = -inf, 0.0
        self._arrivals = deque()  # since the last reboot or step: when, and `offset` by then

    def hear(self, stamp, now, date):
        drift = FASTEST_DRIFT * (now - self._heard)
        if stamp - now > self.offset + drift + AGREEMENT_SECONDS:  # it may have been stepped
            self._arrivals.clear()
        self.offset -= drift
        if abs(stamp - date) <= AGREEMENT_SECONDS:  # it may have been set right
            self.offset = min(self.offset, date - now)
        self.offset, self._heard = max(self.offset, stamp - now), now
        arrivals = self._arrivals
        arrivals.append((now, self.offset))
        while len(arrivals) > 3 and now - arrivals[1][0] > HINDSIGHT_SECONDS:
            arrivals.popleft()

    def reboot(self, unseen_seconds):
        """The power cut may have been shorter, by as much as the gateway's date did not show."""
        self.offset -= unseen_seconds
        self._arrivals.clear()

    @property
    def looks_live(self):
        """Whether the last messages, three or more, have gained no more than live ones can."""
        first, now = self._arrivals[0][0], self._heard
        # The first of them may be a batch, which takes a delay to show its newest date.
        before = max(offset for at, offset in self._arrivals if at <= first + AGREEMENT_SECONDS)
        enough = len(self._arrivals) >= 3 and now - first > LONGEST_DELAY_SECONDS
        return enough and self.offset - before <= AGREEMENT_SECONDS + FASTEST_DRIFT * (now - first)
