"""Collect the messages that `discover` receives, and work out the config that reads them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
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
from firedamp.decode.topics import Index
from firedamp.text import counted

MAX_KEPT_BYTES = 32 * 2**20
MAX_KEPT_BYTES_A_TOPIC = 4 * 2**20
_TOPICS_NAMED = 20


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
        else:
            self._overflowed = True
        return self._sparkplug.hear(received)

    def config(self, head: dict[str, Any], mqtt: dict[str, Any], notes: Sequence[str] = ()) -> str:
        sensors, deliveries, remarks = self._survey()
        return propose(head, mqtt, sensors, deliveries, [*notes, *remarks])

    def joined(self, existing: ExistingConfig, given: dict[str, Any], notes: Sequence[str]) -> str:
        """An existing config, whose sensors have the topics that they were heard on."""
        sensors, deliveries, remarks = self._survey()
        as_it_is = self._deliveries(existing.settings.sensors)
        working = [name for name, delivery in as_it_is.items() if delivery.readings]
        text, summary = join(existing, given, sensors, deliveries, working)
        self.summary += f" {summary}"
        return "".join(f"{toml_comment(line)}\n" for line in (*notes, *remarks, summary)) + text

    def _deliveries(self, sensors: Mapping[str, SensorConfig]) -> dict[str, Delivery]:
        """The figures come from the agent's own decoder, so they show what a config will give."""
        decoder = Decoder(sensors)
        deliveries = {name: Delivery() for name in sensors}
        for received in self._kept:
            for event in received.decode(decoder):
                deliveries[event.sensor].add(event)
        return deliveries

    def _survey(self) -> tuple[dict[str, Candidate], dict[str, Delivery], list[str]]:
        """The sensors by name, what each delivered, and sentences for the head of the config."""
        by_topic: dict[str, list[Received]] = {}
        for received in self._kept:
            if not received.topic.startswith(SPARKPLUG_PREFIX):
                by_topic.setdefault(received.topic, []).append(received)
        found = list(self._sparkplug.candidates.values())
        unread = [
            f"{toml(topic)} was rejected as {reason}"
            for topic, reason in sorted(self._sparkplug.unreadable.items())
        ]
        left_out: list[str] = []
        for topic, messages in sorted(by_topic.items()):
            candidates = survey(topic, messages)
            found += candidates
            if not candidates and (kind := unreadable_format(messages[-1].payload)):
                unread.append(f"{toml(topic)} looks like {kind}, which the agent cannot read")
            elif not candidates:
                left_out.append(f"{toml(topic)} carried no number")
        left_out[:0] = unread
        found = [each for candidate in found for each in self._writable(candidate, left_out)]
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
            summary.append(f"The format of {counted(len(unread), 'topic')} cannot be read.")
        if self._sparkplug.unborn:
            summary.append("Some Sparkplug data came by alias, with no birth: try --rebirth.")
            left_out[:0] = [f"{toml(each)} had no birth" for each in sorted(self._sparkplug.unborn)]
        self.summary = " ".join(summary)
        left_out = [f"Left out: {each}." for each in dict.fromkeys(left_out)]
        if len(left_out) > _TOPICS_NAMED:
            left_out[_TOPICS_NAMED:] = [f"Left out: {len(left_out) - _TOPICS_NAMED} more."]
        return sensors, deliveries, [*summary, *left_out]

    def _writable(self, candidate: Candidate, left_out: list[str]) -> Iterable[Candidate]:
        """A config trims its topics, so a level with a stray blank becomes a wildcard."""
        topic = candidate.keys["topic"]
        levels = topic.split("/")
        if topic != topic.strip():
            loose = "/".join(each if each == each.strip() else "+" for each in levels)
            index = Index([(loose, "")])
            if not any(index.match(other) for other in self._bytes if other != topic):
                candidate = replace(candidate, keys=candidate.keys | {"topic": loose})
        try:
            if SensorConfig(**candidate.keys).topic == candidate.keys["topic"]:
                return [candidate]
        except ValidationError:
            pass
        left_out.append(f"{toml(topic)} cannot be written in a config")
        return []
