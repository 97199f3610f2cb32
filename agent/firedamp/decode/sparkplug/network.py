"""What the edge nodes have announced, without which their data cannot be read.

A birth gives each metric's name, alias and datatype, and data may then carry the alias alone. The
next birth may deal the aliases differently, and using old ones would pass one sensor's value off
as another's. So a birth is forgotten at a death, at its node's next birth, and when data
contradicts it after messages may have been missed.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from firedamp.decode.format import Arrival, Unreadable
from firedamp.decode.gauge import ABSENT
from firedamp.decode.sparkplug.wire import Metric, Payload, parse, rebirth_command, signed
from firedamp.state import Stateful

MAX_METRICS = 100_000
"""Of all births together. Past it, the oldest are forgotten."""
MAX_NODES = 1000
REBIRTH_SECONDS = 60.0
_KINDS = {f"{who}{what}": what for who in "ND" for what in ("BIRTH", "DATA", "DEATH")}

Node: TypeAlias = tuple[str, str]
"""A group and an edge node."""


class Address(NamedTuple):
    kind: str
    node: Node
    device: str
    """Empty for the node itself."""

    @classmethod
    def of(cls, topic: str) -> "Address | None":
        """None for commands, a host's state, and whatever else brings no readings."""
        match topic.split("/"):
            case ["spBv1.0", group, "NBIRTH" | "NDATA" | "NDEATH" as kind, node]:
                return cls(_KINDS[kind], (group, node), "")
            case ["spBv1.0", group, "DBIRTH" | "DDATA" | "DDEATH" as kind, node, device] if device:
                return cls(_KINDS[kind], (group, node), device)
        return None


class News(NamedTuple):
    metrics: list[Metric]
    """Each under its full name, and with its sign."""
    stamp: int | None = None
    nameless: bool = False
    """There were others, whose aliases mean nothing to us."""
    died: bool = False


class Network(Stateful):
    STATE = ("_births",)

    def __init__(self) -> None:
        # (node, device) -> bdSeq, names by alias, datatypes by name, the flags' last values
        self._births: dict[tuple[Node, str], dict[str, Any]] = {}
        self._sequences: dict[Node, int | None] = {}  # of nodes followed unbroken since their birth
        self._asked: dict[Node, float] = {}
        self._unknown: set[Node] = set()
        self.revision = 0

    def hear(self, address: Address, content: bytes, stored: bool) -> News:
        """Raises `Unreadable`."""
        try:
            payload = parse(content)
        except Unreadable:
            if address.kind == "BIRTH":
                self._forget(address)
            raise
        if address.kind == "DEATH" and not address.device:
            return self._node_death(address, payload, stored)
        self._follow(address, payload.sequence)
        if address.kind == "DEATH":
            if not stored:
                self._forget(address)
            return News([], died=True)
        if address.kind == "BIRTH":
            self._birth(address, payload, stored)
        return self._named(address, payload)

    def flags(self, address: Address) -> Mapping[str, Any]:
        """A flag is sent only when it changes, so its last value holds, also over a restart."""
        flags: Mapping[str, Any] = self._births.get(address[1:], {}).get("flags", {})
        return flags

    def set_flag(self, address: Address, name: str, value: Any) -> Mapping[str, Any]:
        """Returns all the device's flags."""
        if value is not ABSENT and value != self.flags(address).get(name, ABSENT):
            if address[1:] not in self._births:
                self._remember(address, None, [])
            self._births[address[1:]]["flags"][name] = value
            self.revision += 1
        return self.flags(address)

    def ask_for_birth(self, node: Node, arrival: Arrival) -> list[tuple[str, bytes]]:
        """The command to publish, if we may have missed a birth and have not just asked."""
        if node in self._sequences and node not in self._unknown:
            return []
        if node in self._asked and arrival.now < self._asked[node] + REBIRTH_SECONDS:
            return []
        self._asked = {n: t for n, t in self._asked.items() if arrival.now < t + REBIRTH_SECONDS}
        if len(self._asked) >= MAX_NODES:
            return []
        self._asked[node] = arrival.now
        return [(f"spBv1.0/{node[0]}/NCMD/{node[1]}", rebirth_command(arrival.wall))]

    def _follow(self, address: Address, sequence: int | None) -> None:
        node = address.node
        if address.kind == "BIRTH" and not address.device:
            if len(self._sequences) < MAX_NODES:
                self._sequences[node] = sequence
            self._unknown.discard(node)
        elif node in self._sequences:
            last, self._sequences[node] = self._sequences[node], sequence
            if last is not None and sequence is not None and (sequence - last) % 256 > 1:
                del self._sequences[node]

    def _birth(self, address: Address, payload: Payload, stored: bool) -> None:
        if not stored:  # retained births come in any order, so a node's may follow its devices'
            self._forget(address)
        self._remember(address, _session(payload), payload.metrics)

    def _remember(self, address: Address, session: int | None, metrics: list[Metric]) -> None:
        self._births.pop(address[1:], None)
        self._births[address[1:]] = {
            "session": session,
            "names": {m.alias: m.name for m in metrics if m.alias is not None and m.name},
            "datatypes": {m.name + m.member: m.datatype for m in metrics},
            "flags": {},
        }
        sizes = {key: 20 + len(each["datatypes"]) for key, each in self._births.items()}
        excess = sum(sizes.values()) - MAX_METRICS
        for key, size in sizes.items():
            if excess <= 0:
                break
            del self._births[key]
            excess -= size
        self.revision += 1

    def _node_death(self, address: Address, payload: Payload, stored: bool) -> News:
        born = self._births.get(address[1:], {}).get("session")
        dying = _session(payload)
        # The will of a connection that the node has since replaced. A later session's is real.
        if born is not None and dying is not None and 0 < (born - dying) % 256 < 128:
            return News([])
        self._sequences.pop(address.node, None)
        if not stored:  # a retained death comes again with every subscription
            self._forget(address)
        return News([], died=True)

    def _forget(self, address: Address) -> None:
        for node, device in list(self._births):
            if node == address.node and address.device in ("", device):
                del self._births[node, device]
                self.revision += 1

    def _named(self, address: Address, payload: Payload) -> News:
        birth = self._births.get(address[1:], {})
        names, datatypes = birth.get("names", {}), birth.get("datatypes", {})
        nameless = any(not each.name and each.alias not in names for each in payload.metrics)
        if nameless and address.node in self._sequences:
            self._unknown.add(address.node)
        elif nameless and names:
            self._forget(address)
            names, datatypes = {}, {}
        metrics = []
        for each in payload.metrics:
            if name := each.name or names.get(each.alias):
                name += each.member
                datatype = each.datatype or datatypes.get(name, 0)
                metrics.append(each._replace(name=name, value=signed(each.value, datatype)))
        return News(metrics, payload.stamp, nameless)


def _session(payload: Payload) -> int | None:
    """A node counts its connections, and its will carries the number that its birth did."""
    return next(
        (m.value for m in payload.metrics if m.name == "bdSeq" and type(m.value) is int), None
    )
