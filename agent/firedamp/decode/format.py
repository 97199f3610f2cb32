"""What every payload format gives the decoder, and the limits that all of them keep."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import islice
from math import inf
from typing import Final, NamedTuple, Self, TypeAlias, TypeVar

from firedamp.config import SensorConfig
from firedamp.events import LinkLost, Reading, Rejection
from firedamp.state import Stateful

ABSENT: Final = object()
"""What the payload does not hold. That is not null, which it does hold."""
MAX_PAYLOAD_BYTES = 2**20
MAX_NAME = 256
"""Characters kept of a name that a payload gives."""
MAX_RECORDS = 10_000
MAX_DEPTH = 32
T = TypeVar("T")


class Reason(StrEnum):
    """Why a payload gave no reading. These are a metric's labels."""

    NOT_A_NUMBER = "not a number"
    UNCLEAR_COMMA = "unclear comma"
    RATIO = "unscaled ratio"
    FAULT_CODE = "fault code"
    BAD_QUALITY = "bad quality"
    READ_ERROR = "read error"
    WRONG_FORMAT = "wrong format"
    UNREADABLE_TIME = "unreadable time"
    TOO_LARGE = "too large"
    TOO_DEEP = "too deep"
    TOO_MANY_RECORDS = "too many records"
    NOT_SPARKPLUG = "not sparkplug"
    NO_BIRTH = "no birth"
    NULL = "null"
    DEATH = "death"


class Unreadable(Exception):
    """A whole message is lost, so all the sensors that it may have been for are in doubt."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason


def limited(records: Iterable[T]) -> list[T]:
    """Raises `Unreadable` at the first record that is too many."""
    listed = list(islice(records, MAX_RECORDS + 1))
    if len(listed) > MAX_RECORDS:
        raise Unreadable(Reason.TOO_MANY_RECORDS)
    return listed


Decoded: TypeAlias = Reading | Rejection | LinkLost
Found: TypeAlias = list[tuple[float, Decoded]]


class Arrival(NamedTuple):
    """One message, while it is being decoded."""

    now: float
    wall: float
    stored: bool
    """The broker may have kept the message for a while."""
    retained: bool
    """It is a topic's retained message, which comes again with every subscription."""
    found: Found
    """Its events so far, each after the key that puts it in its place in a batch."""


Reader: TypeAlias = Callable[[str, bytes, Arrival], None]
"""Adds what a topic's payload holds to the arrival's `found`. It never raises."""


class Session(Stateful):
    """What a format keeps and does between messages. Only Sparkplug does anything here."""

    due = inf
    """No `tick` before this monotonic time does anything."""

    @property
    def revision(self) -> int:
        """Rises whenever `dump` would give something new, as after a Sparkplug birth."""
        return 0

    def requests(self) -> list[tuple[str, bytes]]:
        """Hands over, once, the topics and payloads to publish, at QoS 0 and not retained."""
        return []

    def succeed(self, previous: Self) -> None:
        """Go on from the session of an earlier config, with no message missed in between."""

    def connect(self, now: float, max_silence: Mapping[str, float]) -> None:
        """Live messages flow from now on. `max_silence` gives each sensor's, in seconds."""

    def disconnect(self) -> None:
        """Messages may be missed from now on."""

    def judged(self, name: str, trusted: bool, now: float) -> None:
        """Whether a sensor's newest reading was believed. If not, another may be asked for."""

    def tick(self, now: float, wall: float) -> list[Decoded]:
        """It may also leave `requests`."""
        return []


class Format(Session, ABC):
    """One instance serves all the sensors of a format. Register it in `config.payload.FORMATS`."""

    def __init__(self, sensors: Mapping[str, SensorConfig]) -> None:
        self.sensors = sensors

    @abstractmethod
    def reader(self, names: Sequence[str]) -> Reader:
        """For the topics that match just these sensors' filters. Slow preparation belongs here."""

    def filter_of(self, name: str) -> str:
        return self.sensors[name].topic
