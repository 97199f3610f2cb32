"""Find the sensors that Sparkplug nodes announce."""

from math import isfinite

from firedamp.commission.listening import Received
from firedamp.commission.records import MAX_SENSORS, date_of
from firedamp.commission.survey import Candidate
from firedamp.commission.vocabulary import SECRET
from firedamp.decode.format import Arrival
from firedamp.decode.sparkplug.births import Address, Births
from firedamp.decode.sparkplug.rebirths import Rebirths
from firedamp.decode.sparkplug.wire import Metric
from firedamp.decode.values import parse_number

_HOUSEKEEPING = ("bdSeq", "Node Control/", "Device Control/", "Properties/", "Node Info/")
_DATE_TIME = 13
_REBIRTH_HINT = (
    {"rebirth": True},
    "To let the agent ask for a birth, without which no alias clears:",
)


class SparkplugSurvey:
    def __init__(self) -> None:
        self._births, self._rebirths = Births(), Rebirths()
        self.candidates: dict[tuple[str, str], Candidate] = {}
        self.unborn: set[str] = set()
        """Topics that brought data by alias, with no birth to say what it is."""
        self.unreadable: dict[str, str] = {}
        """Topics whose payloads were rejected, and why."""

    def hear(self, received: Received) -> list[tuple[str, bytes]]:
        """Returns the rebirth request that would help, if any."""
        if not (address := Address.of(received.topic)):
            return []
        (group, node), topic = address.node, address.data_topic
        arrival = Arrival(received.now, received.wall, received.retained, received.retained)
        update = self._births.hear(address, received.payload, arrival)
        if update.lost:
            if len(self.unreadable) < MAX_SENSORS:
                self.unreadable[received.topic] = update.lost
        elif update.nameless and len(self.unborn) < MAX_SENSORS:
            self.unborn.add(topic)
        elif address.kind == "BIRTH":
            self.unborn.discard(topic)
        for metric in update.metrics:
            if _is_measured(metric, received.wall) and len(self.candidates) <= MAX_SENSORS:
                self.candidates[topic, metric.name] = Candidate(
                    [group, node, address.device, *metric.name.split("/")],
                    {"topic": topic, "value": metric.name, "on_change": True},
                    [_REBIRTH_HINT],
                )
        if self._births.lacks_birth(address, update):
            self._rebirths.want(address.node)
        elif address.kind == "BIRTH" and not (address.device or received.retained):
            self._rebirths.born(address.node)
        return list(self._rebirths.ask(received.now, received.wall).items())


def _is_measured(metric: Metric, wall: float) -> bool:
    name, value = metric.name, metric.value
    if metric.datatype == _DATE_TIME or date_of((name,), value, wall) is not None:
        return False
    if name.startswith(_HOUSEKEEPING) or any(map(SECRET.fullmatch, name.split("/"))):
        return False
    if isinstance(value, str):
        return isfinite(parse_number(value))
    return value is None or isinstance(value, int | float)
