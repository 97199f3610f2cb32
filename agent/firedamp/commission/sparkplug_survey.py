"""Find the sensors that Sparkplug nodes announce."""

from math import isfinite

from firedamp.commission.listening import Received
from firedamp.commission.records import MAX_SENSORS, date_of
from firedamp.commission.survey import Candidate
from firedamp.commission.vocabulary import SECRET
from firedamp.decode.format import Arrival
from firedamp.decode.sparkplug.births import Address, Births, Node
from firedamp.decode.sparkplug.wire import Metric, rebirth_command
from firedamp.decode.values import parse_number

_HOUSEKEEPING = ("bdSeq", "Node Control/", "Device Control/", "Properties/", "Node Info/")
_DATE_TIME = 13
_REBIRTH = "To let the agent ask for a birth, without which no alias clears:"


class SparkplugSurvey:
    def __init__(self) -> None:
        self._births, self._asked = Births(), set[Node]()
        self.candidates: dict[tuple[str, str], Candidate] = {}
        self.unread: dict[str, str] = {}
        """Topics whose messages could not all be read, and why."""

    def hear(self, received: Received) -> list[tuple[str, bytes]]:
        """Returns the rebirth request that would help, if any. Each node is asked once."""
        if not (address := Address.of(received.topic)):
            return []
        (group, node), topic = address.node, address.data_topic
        arrival = Arrival(received.now, received.wall, received.retained, received.retained, [])
        update = self._births.hear(address, received.payload, arrival)
        if update.lost:
            self.unread[received.topic] = f"was rejected as {update.lost}"
        elif update.nameless:
            self.unread[topic] = "had no birth to name its aliases, so try --rebirth"
        elif address.kind == "BIRTH":
            self.unread.pop(topic, None)
        for metric in update.metrics:
            if _is_measured(metric, received.wall) and len(self.candidates) <= MAX_SENSORS:
                self.candidates[topic, metric.name] = Candidate(
                    [group, node, address.device, *metric.name.split("/")],
                    {"topic": topic, "value": metric.name, "on_change": True},
                    {_REBIRTH: {"rebirth": True}},
                )
        if address.node in self._asked or not self._births.lacks_birth(address, update):
            return []
        self._asked.add(address.node)
        return [(f"spBv1.0/{group}/NCMD/{node}", rebirth_command(received.wall))]


def _is_measured(metric: Metric, wall: float) -> bool:
    name, value = metric.name, metric.value
    if metric.datatype == _DATE_TIME or date_of((name,), value, wall) is not None:
        return False
    if name.startswith(_HOUSEKEEPING) or any(map(SECRET.fullmatch, name.split("/"))):
        return False
    if isinstance(value, str):
        return isfinite(parse_number(value))
    return isinstance(value, int | float | None)
