"""Acknowledge each message once it is stored, and have it stored before the broker must wait.

A broker sends only so many unacknowledged messages, so a commit is due when half of that window
is used. MQTT does not tell the window's size. It is taken to be Mosquitto's until the broker
shows otherwise:

    seen                                                the window is
    more unacknowledged than it should allow            at least that
    a pause, then a message right after our acks        what was unacknowledged in the pause
    a pause, and nothing right after our acks           as usual again
"""

from collections import deque
from math import inf
from typing import NamedTuple

from paho.mqtt.client import Client

from firedamp.service.mqtt.link import MAX_WINDOW, USUAL_WINDOW
from firedamp.service.store.journal import COMMIT_SECONDS, Journal

PAUSE_SECONDS = 0.25
PROMPT_SECONDS = 0.1
OVERDUE_SECONDS = 1.0


class _Pending(NamedTuple):
    ticket: int
    mid: int
    qos: int
    since: float


class Acks:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._pending: deque[_Pending] = deque()
        self._window = USUAL_WINDOW
        self._last_message = self._last_ack = -inf
        self._pending_in_pause = 0

    def __len__(self) -> int:
        return len(self._pending)

    def add(self, mid: int, now: float, qos: int = 1) -> None:
        """Call once the message's events are in the journal.

        The agent subscribes at QoS 1, but aedes sends what it queued at the publisher's QoS.
        """
        journal, pending = self._journal, self._pending
        if not pending:
            if now - self._last_ack > PROMPT_SECONDS:
                self._window = max(self._window, USUAL_WINDOW)
            elif self._pending_in_pause:
                self._window = min(self._pending_in_pause, MAX_WINDOW)
            journal.commit_by(now + COMMIT_SECONDS)
        pending.append(_Pending(journal.ticket, mid, qos, now))
        self._last_message = now
        if len(pending) > self._window:
            # Mosquitto overshoots the agreed window in a burst, and keeps to it afterwards.
            self._window = min(len(pending), MAX_WINDOW)
        if len(pending) >= self._window // 2:
            journal.commit_by(now)
        elif len(pending) > 1 and pending[-2].ticket != journal.ticket:
            journal.commit_by(now + COMMIT_SECONDS)

    def overdue(self, now: float) -> bool:
        """Whether the broker may be silent only because it waits for our acknowledgements."""
        return bool(self._pending) and now - self._pending[0].since > OVERDUE_SECONDS

    def ready(self) -> bool:
        return bool(self._pending) and self._pending[0].ticket <= self._journal.settled

    def send(self, client: Client, now: float) -> None:
        pending = self._pending
        self._last_ack = now
        self._pending_in_pause = len(pending) * (now - self._last_message > PAUSE_SECONDS)
        while self.ready():
            stored = pending.popleft()
            client.ack(stored.mid, stored.qos)

    def forget(self) -> None:
        """The ids belong to a lost connection. The broker will send those messages again."""
        self._pending.clear()
