"""Collect the messages that `discover` receives, and work out the config that reads them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from firedamp.commission.formats import unreadable_format
from firedamp.commission.joining import ExistingConfig, join
from firedamp.commission.listening import Delivery, Received
from firedamp.commission.proposal import measures_gas, name_all, propose, toml, toml_comment
from firedamp.commission.records import MAX_SENSORS
from firedamp.commission.sparkplug_survey import SparkplugSurvey
from firedamp.commission.survey import Candidate, survey
from firedamp.commission.vocabulary import SECRET
from firedamp.config import SensorConfig
from firedamp.config.payload import SPARKPLUG_PREFIX
from firedamp.decode import Decoder
from firedamp.decode.decoder import OWN_PREFIX
from firedamp.text import counted

MAX_KEPT_BYTES = 32 * 2**20
MAX_KEPT_BYTES_A_TOPIC = 4 * 2**20
_TOPICS_NAMED = 20
_UNWRITABLE = "cannot be written in a config, except with + for its odd level"


class Discovery:
    """The messages heard, and the config that reads them."""

    def __init__(self) -> None:
        self._kept: list[Received] = []
        self._bytes: Counter[str] = Counter()
        self._total_bytes = 0
        self._overflowed = False
        self._sparkplug = SparkplugSurvey()
        self.summary = ""

    def hear(self, received: Received) -> list[tuple[str, bytes]]:
        """Returns the Sparkplug rebirth request that would help, if any."""
        topic = received.topic
        if topic.startswith(OWN_PREFIX) or any(map(SECRET.fullmatch, topic.split("/"))):
            return []
        if self._total_bytes < MAX_KEPT_BYTES and self._bytes[topic] < MAX_KEPT_BYTES_A_TOPIC:
            self._kept.append(received)
            self._bytes[topic] += received.size
            self._total_bytes += received.size
            return self._sparkplug.hear(received)
        self._overflowed = True
        return []

    def config(self, head: dict[str, Any], mqtt: dict[str, Any], notes: Sequence[str] = ()) -> str:
        sensors, deliveries, remarks = self._survey()
        return propose(head, mqtt, sensors, deliveries, [*notes, *remarks])

    def joined(self, existing: ExistingConfig, given: dict[str, Any], notes: Sequence[str]) -> str:
        """An existing config, whose sensors have the topics that they were heard on."""
        sensors, deliveries, remarks = self._survey(existing.settings.timezone or "UTC")
        as_it_is = self._deliveries(existing.settings.sensors)
        working = [name for name, delivery in as_it_is.items() if delivery.readings]
        text, summary, details = join(existing, given, sensors, deliveries, working)
        self.summary += f" {summary}"
        return "\n".join([*map(toml_comment, (*notes, *remarks, summary, *details)), "", text])

    def _deliveries(self, sensors: Mapping[str, SensorConfig]) -> dict[str, Delivery]:
        """The figures come from the agent's own decoder, so they show what a config will give."""
        decoder = Decoder(sensors)
        deliveries = {name: Delivery() for name in sensors}
        for received in self._kept:
            for event in received.decode(decoder):
                deliveries[event.sensor].add(event)
        return deliveries

    def _survey(
        self, timezone: str = "UTC"
    ) -> tuple[dict[str, Candidate], dict[str, Delivery], list[str]]:
        """The sensors by name, what each delivered, and sentences for the head of the config."""
        by_topic = defaultdict(list)
        for received in self._kept:
            if not received.topic.startswith(SPARKPLUG_PREFIX):
                by_topic[received.topic].append(received)
        found = list(self._sparkplug.candidates.values())
        unread, empty = dict(self._sparkplug.unread), {}
        for topic, messages in sorted(by_topic.items()):
            if candidates := survey(topic, messages, timezone):
                found += candidates
            elif kind := unreadable_format(messages[-1].payload):
                unread[topic] = f"looks like {kind}, which the agent cannot read"
            else:
                empty[topic] = "carried no number"
        unread |= {each.keys["topic"]: _UNWRITABLE for each in found if not _is_writable(each)}
        found = list(filter(_is_writable, found))
        crowded = len(found) > MAX_SENSORS or self._overflowed
        sensors = name_all(sorted(found, key=measures_gas, reverse=True)[:MAX_SENSORS])
        deliveries = self._deliveries({n: SensorConfig(**c.keys) for n, c in sensors.items()})

        summary = [
            f"Found {counted(len(sensors), 'sensor')} on {counted(len(self._bytes), 'topic')}."
        ]
        if not self._bytes:
            summary.append("Listen for longer, and see that the broker lets this user read.")
        if crowded:
            summary.append("There was too much to look at all of it: narrow it with --topic.")
        if unread:
            summary.append(f"{counted(len(unread), 'topic')} cannot be read: see the file's head.")
        self.summary = " ".join(summary)
        left_out = [f"Left out: {toml(topic)} {why}." for topic, why in (unread | empty).items()]
        if len(left_out) > _TOPICS_NAMED:
            left_out[_TOPICS_NAMED:] = [f"Left out: {len(left_out) - _TOPICS_NAMED} more."]
        return sensors, deliveries, [*summary, *left_out]


def _is_writable(candidate: Candidate) -> bool:
    """A config refuses some topics, and trims the blanks around others."""
    try:
        return bool(SensorConfig(**candidate.keys).topic == candidate.keys["topic"])
    except ValidationError:
        return False
