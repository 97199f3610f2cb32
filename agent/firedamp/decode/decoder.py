"""Route a message to the sensors that listen to its topic, through the formats that they speak."""

from collections.abc import Mapping
from functools import lru_cache
from operator import itemgetter
from pkgutil import resolve_name

from firedamp.config import SensorConfig
from firedamp.config.payload import FORMATS
from firedamp.decode.format import Arrival, Decoded, Format, Reader, Session
from firedamp.decode.topics import Index, disjoint
from firedamp.state import State

OWN_PREFIX = "firedamp/"
_REMEMBERED_TOPICS = 8192
_REMEMBERED_TOPIC_LENGTH = 256


class Decoder:
    """Never raises on a payload, and gives only finite values.

    >>> decoder = Decoder({"corner": SensorConfig(topic="mine/+/corner", scale=0.01)})
    >>> [reading] = decoder.decode("mine/face7/corner", b'{"value": 42, "ts": 1772352000500}', 0, 0)
    >>> reading.sensor, reading.value, reading.time
    ('corner', 0.42, 1772352000.5)
    """

    def __init__(self, sensors: Mapping[str, SensorConfig]) -> None:
        self._sensors = sensors
        self._formats: dict[str, Format] = {
            kind: resolve_name(FORMATS[kind])(
                {name: config for name, config in sensors.items() if config.format_name == kind}
            )
            for kind in sorted({config.format_name for config in sensors.values()})
        }
        self.session: Session = self._formats.get("sparkplug") or Session()
        wanted = [
            (each.filter_of(name), name) for each in self._formats.values() for name in each.sensors
        ]
        self.filters = disjoint(topic_filter for topic_filter, _ in wanted)
        """What to subscribe to. No topic matches two of them."""
        self._index = Index(wanted)
        # A wildcard can match any number of topics, so only so many are remembered.
        self._route = lru_cache(_REMEMBERED_TOPICS)(self._find_route)
        self._readers = lru_cache(_REMEMBERED_TOPICS)(self._find_readers)

    def decode(
        self,
        topic: str,
        payload: bytes,
        now: float,
        wall: float,
        stored: bool = False,
        retained: bool = False,
    ) -> list[Decoded]:
        """Oldest first. `stored` and `retained` are as in `Arrival`."""
        if not payload:  # which is how a retained message is deleted
            return []
        arrival = Arrival(now, wall, stored, retained, found=[])
        route = self._route if len(topic) <= _REMEMBERED_TOPIC_LENGTH else self._find_route
        for read in route(topic):
            read(topic, payload, arrival)
        return [event for _, event in sorted(arrival.found, key=itemgetter(0))]

    def listeners(self, topic: str) -> tuple[str, ...]:
        """The sensors whose filters match a topic."""
        names = self._index.match(topic)
        if topic.startswith(OWN_PREFIX):
            # An alarm has a value and a time too. A wide filter must not feed it back in.
            return tuple(n for n in names if self._sensors[n].topic.startswith(OWN_PREFIX))
        return names

    def dump(self) -> State:
        return self.session.dump()

    def restore(self, state: State) -> None:
        """The state may come from a decoder with other sensors."""
        self.session.restore(state)

    def succeed(self, previous: "Decoder") -> None:
        """Go on from the decoder of an earlier config, which must not be used afterwards."""
        if type(previous.session) is type(self.session):
            self.session.succeed(previous.session)

    def _find_route(self, topic: str) -> list[Reader]:
        return self._readers(self.listeners(topic))

    def _find_readers(self, names: tuple[str, ...]) -> list[Reader]:
        return [
            each.reader(its_own)
            for each in self._formats.values()
            if (its_own := [name for name in names if name in each.sensors])
        ]
