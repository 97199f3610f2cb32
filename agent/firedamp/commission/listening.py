"""Listen to a broker for a while, and tally what each sensor delivers."""

import sys
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf
from queue import Empty, SimpleQueue
from statistics import median
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage

from firedamp.decode import MAX_PAYLOAD_BYTES, Decoder
from firedamp.errors import UserError
from firedamp.events import LinkLost, Reading, Rejection
from firedamp.service.mqtt.connection import FILTERS_PER_PACKET
from firedamp.text import counted
from firedamp.units import format_duration, rough_duration

ANSWER_SECONDS = 10.0
_MAX_WAITING_BYTES = 32 * 2**20
_RECENT_READINGS = 500


class Received(NamedTuple):
    topic: str
    payload: bytes
    now: float
    wall: float
    retained: bool

    def decode(self, decoder: Decoder) -> list[Reading | Rejection]:
        """A listener's session is clean, so only what is retained has been stored."""
        events = decoder.decode(*self, retained=self.retained)
        return [event for event in events if not isinstance(event, LinkLost)]

    @property
    def size(self) -> int:
        """About what it takes of memory."""
        return len(self.topic) + len(self.payload) + 256


class Subscriber:
    """Passes a connected client's messages to the thread that iterates over `listen`."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._messages: SimpleQueue[Received | None] = SimpleQueue()
        self._bytes_in = self._bytes_out = 0  # each is written by one thread only
        client.on_message = self._on_message
        client.on_disconnect = lambda *_: self._messages.put(None)
        self.seconds = 0.0
        """How long it has listened."""
        self.lost = False
        """The broker hung up before the time was over."""
        self.downgraded: list[str] = []
        """Filters that it granted at a lower QoS than was asked."""

    def subscribe(self, filters: Sequence[str], qos: int = 0) -> list[str]:
        """Returns those that the broker refuses."""
        answers: SimpleQueue[list[Any]] = SimpleQueue()
        self._client.on_subscribe = lambda _client, _data, _id, codes, _more: answers.put(codes)
        refused = []
        for start in range(0, len(filters), FILTERS_PER_PACKET):
            some = filters[start : start + FILTERS_PER_PACKET]
            self._client.subscribe([(each, qos) for each in some])
            try:
                codes = answers.get(timeout=ANSWER_SECONDS)
            except Empty:
                raise UserError(f"the broker did not answer a subscription to {some[0]}") from None
            granted = dict(zip(some, codes, strict=False))
            refused += [each for each, code in granted.items() if code.is_failure]
            self.downgraded += [each for each, code in granted.items() if code.value < qos]
        return refused

    def listen(self, seconds: float) -> Iterator[Received]:
        """Until the time is over, the broker hangs up, or the user presses Ctrl-C."""
        print(f"Listening for {format_duration(seconds)} (Ctrl-C ends it)", file=sys.stderr)
        start = time.monotonic()
        with suppress(Empty, KeyboardInterrupt):
            while (left := start + seconds - time.monotonic()) > 0:
                if (received := self._messages.get(timeout=left)) is None:
                    self.lost = True
                    break
                self._bytes_out += received.size
                yield received
        self.seconds = time.monotonic() - start

    def _on_message(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        with suppress(UnicodeDecodeError):  # from a topic that a lax broker has let through
            # One byte past the limit is enough for the decoder to refuse it.
            payload = bytes(message.payload[: MAX_PAYLOAD_BYTES + 1])
            received = Received(
                message.topic, payload, time.monotonic(), time.time(), message.retain
            )
            if self._bytes_in - self._bytes_out < _MAX_WAITING_BYTES:
                self._bytes_in += received.size
                self._messages.put(received)


@dataclass
class Delivery:
    """What one sensor has delivered."""

    readings: int = 0
    lowest: float = inf
    highest: float = -inf
    rejected: Counter[str] = field(default_factory=Counter)
    sent: dict[str, str | None] = field(default_factory=dict)
    """What it last sent, by the reason for rejecting that."""
    recent: deque[Reading] = field(default_factory=lambda: deque(maxlen=_RECENT_READINGS))
    message: Received | None = None
    """The newest that was for this sensor or, while none has been, the newest on its topics."""

    def add(self, event: Reading | Rejection) -> None:
        if isinstance(event, Rejection):
            self.rejected[event.reason] += 1
            self.sent[event.reason] = event.sent
            return
        self.readings += 1
        self.lowest, self.highest = min(self.lowest, event.value), max(self.highest, event.value)
        self.recent.append(event)

    @property
    def live(self) -> list[Reading]:
        return [each for each in self.recent if not (each.stored or each.suspect)]

    @property
    def period_seconds(self) -> float | None:
        times = sorted({each.wall if each.time is None else each.time for each in self.live})
        return median(b - a for a, b in pairwise(times)) if len(times) > 1 else None

    @property
    def skew_seconds(self) -> float | None:
        """How far its clock is ahead of ours, by the reading that was delayed least."""
        skews = [e.time + e.age_seconds - e.wall for e in self.live if e.time is not None]
        return max(skews, default=None)

    @property
    def age_seconds(self) -> float:
        """How much older than its message the youngest value was."""
        return min((each.age_seconds for each in self.recent), default=0.0)

    def describe(self) -> str:
        """
        >>> delivery = Delivery()
        >>> for second, value in (0, 0.4), (10, 0.42):
        ...     delivery.add(Reading(second, second, "corner", value, time=second + 90))
        >>> delivery.describe()
        '2 readings, every 10 s, 0.4 to 0.42, clock 90 s ahead'
        """
        parts = [counted(self.readings, "reading")]
        if period := self.period_seconds:
            parts.append(f"every {rough_duration(period)}")
        if self.readings:
            parts.append(" to ".join(dict.fromkeys([f"{self.lowest:g}", f"{self.highest:g}"])))
            if not self.live and not self.rejected:
                parts.append("retained only")
        if (skew := self.skew_seconds) and abs(skew) >= 5:
            parts.append(f"clock {rough_duration(abs(skew))} {'ahead' if skew > 0 else 'behind'}")
        if self.age_seconds >= 5:
            parts.append(f"values {rough_duration(self.age_seconds)} older than their messages")
        if any(each.calibrating for each in self.recent):
            parts.append("flagged as calibration")
        parts += [f"{count} rejected as {reason}" for reason, count in self.rejected.most_common()]
        return ", ".join(parts)
