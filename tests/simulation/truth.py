"""What devices measure and send, together with the facts that the agent cannot see."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    MEASUREMENT = "a measurement"
    STUCK = "the value of a stuck head"
    FAULT = "no measurement"
    MISSED = "a value that never reached the agent"


@dataclass(slots=True, eq=False)
class Sample:
    sensor: str
    kind: Kind
    value: float | None
    """The number that was sent, if any. A fault code is a number too."""
    taken: float
    """The true time."""
    stamp: float | None = None
    """The date that the device gave it."""
    parts: tuple["Message", ...] = ()
    """It is delivered only once all of these messages are."""
    delivered: bool = False


@dataclass(slots=True, eq=False)
class Message:
    topic: str
    payload: bytes
    samples: tuple[Sample, ...] = ()
    """Oldest first."""
    qos: int = 1
    retain: bool = False
    published: float = 0.0
    """When it reached the broker."""
    arrived: float | None = None
    """When it first reached the agent."""
    source: str | None = None
    stamp: float | None = None
    """The config's name for what sent it, and the latest date in it."""
    lowest_offset: float | None = None
    """As in `ordinary.py`, when it first reached the agent."""
    from_agent: bool = False
    text: str | None = None
    """For the trace, where the payload is not text."""
    sparkplug: "SparkplugFacts | None" = None


class SparkplugFacts(NamedTuple):
    """What was true of a node when it sent a message."""

    node: str
    kind: str
    session: int
    """Its `bdSeq`."""
    last: Sample | None
    """Its last sample before. If that was lost, this message's `seq` shows a gap."""
    alias: int
    """Of the gas."""
    birth: Message | None
    """The one that dealt the aliases, if this message uses them."""
    status: str | None
    """Its quality flag, which is sent only when it changes."""
    sends_status: bool
