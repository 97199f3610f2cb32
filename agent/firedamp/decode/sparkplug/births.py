"""What the edge nodes have announced, without which their data cannot be read.

A birth gives each metric's name, alias and datatype, and data may then carry the alias alone. The
next birth may assign the aliases differently, and old ones would then give one sensor's value
to another. So a birth vouches for its aliases only while nothing of its node has been missed:
until a restart, a lost link, a gap or a death. After that they are a guess, which can raise an
alarm and end none. A birth is forgotten at a death, at its node's next birth, and when data
contradicts the guess.

A node numbers its messages from 0 to 255, across all its devices, so a gap shows a missed one.
A birth starts that count again, so numbers that follow on after a lost link prove nothing.
"""

from math import inf
from typing import Any, NamedTuple, TypeAlias

from firedamp.decode.format import Arrival, Reason, Unreadable
from firedamp.decode.sparkplug.wire import Metric, Payload, parse, signed
from firedamp.state import Stateful, stored

MAX_METRICS = 100_000
"""Of all births together. Past it, the oldest are forgotten."""
MAX_NODES = 1000
LATE_WILL_SECONDS = 120.0
"""How long after a birth the broker may still send the will of the connection before it."""

Node: TypeAlias = tuple[str, str]
"""A group and an edge node."""
Source: TypeAlias = tuple[Node, str]
"""And a device, which is empty for the node itself."""


class Address(NamedTuple):
    kind: str
    node: Node
    device: str

    @classmethod
    def of(cls, topic: str) -> "Address | None":
        """None for commands, a host's state, and whatever else brings no readings."""
        match topic.split("/"):
            case ["spBv1.0", group, "NBIRTH" | "NDATA" | "NDEATH" as kind, node]:
                return cls(kind[1:], (group, node), "")
            case ["spBv1.0", group, "DBIRTH" | "DDATA" | "DDEATH" as kind, node, device] if device:
                return cls(kind[1:], (group, node), device)
        return None

    @property
    def data_topic(self) -> str:
        """The topic on which its data comes."""
        kind, (group, node) = "DDATA" if self.device else "NDATA", self.node
        return f"spBv1.0/{group}/{kind}/{node}/{self.device}".removesuffix("/")


def covers(source: Source, other: Source) -> bool:
    """What befalls a node befalls its devices too."""
    return source in (other, (other[0], ""))


class NodeUpdate(NamedTuple):
    metrics: list[Metric]
    """Each under its full name, and with its sign."""
    stamp: int | None = None
    nameless: bool = False
    """There were others, whose aliases mean nothing to us."""
    gap: bool = False
    """Messages of the node were missed before this one."""
    doubtful: bool = False
    """It has aliases whose meaning is a guess."""
    died: bool = False
    lost: Reason | None = None
    """Why it could not be read."""


class Births(Stateful):
    STATE = stored(_births="_births")

    def __init__(self) -> None:
        # bdSeq, names by alias, datatypes by name, and under "flags" the `last_values`
        self._births: dict[Source, dict[str, Any]] = {}
        self._sequences: dict[Node, int] = {}
        self.unbroken: set[Source] = set()
        """The births since which nothing was missed."""
        self._dead: set[Node] = set()
        # The session that a node has replaced, and until when its will may yet come.
        self._wills: dict[Node, tuple[int, float]] = {}
        self.revision = 0

    def hear(self, address: Address, content: bytes, arrival: Arrival) -> NodeUpdate:
        kind, node, device = address
        source = node, device
        try:
            payload = parse(content)
        except Unreadable as error:
            if kind == "BIRTH":
                self._end(source, forget=True)
            return NodeUpdate([], died=kind == "DEATH", lost=error.reason)
        if kind == "DEATH" and not device:
            return NodeUpdate([], died=self._node_dies(node, _session(payload), arrival))
        gap = not arrival.retained and self._follow(address, payload.sequence)
        if kind == "DEATH":
            self._end(source, forget=not arrival.stored)
            return NodeUpdate([], died=True, gap=gap)
        if kind == "BIRTH":
            self._birth(source, payload, arrival)
        return self._named(source, payload, gap)

    def lacks_birth(self, address: Address, update: NodeUpdate) -> bool:
        """Whether a message shows that its node's next birth would tell us something new."""
        unborn = address.kind == "DATA" and (address.node, "") not in self.unbroken
        return unborn or update.gap or update.nameless or update.doubtful

    def announced(self) -> list[Address]:
        return [Address("DATA", *source) for source in self._births]

    def last_values(self, source: Source) -> dict[Any, Any]:
        """Of the metrics that sensors read, by name. Raise `revision` to have a change stored."""
        if source not in self._births:
            self._remember(source, None, [])
        values: dict[Any, Any] = self._births[source]["flags"]
        return values

    def _follow(self, address: Address, sequence: int | None) -> bool:
        """Returns whether there is a gap before this message."""
        node = address.node
        last = self._sequences.pop(node, None)
        if sequence is not None and len(self._sequences) < MAX_NODES:
            self._sequences[node] = sequence
        if last is None or sequence is None or address == ("BIRTH", node, ""):
            return False
        if gap := (sequence - last) % 256 > 1:
            self._end((node, ""), forget=False)
        return gap

    def _birth(self, source: Source, payload: Payload, arrival: Arrival) -> None:
        node, device = source
        session, before = _session(payload), self._births.get(source, {}).get("session")
        anew = before != session and not (device or arrival.retained or node in self._dead)
        if anew and session is not None:
            replaced = (session - 1) % 256 if before is None else before
            self._wills[node] = replaced, arrival.now + LATE_WILL_SECONDS
        self._dead.discard(node)
        # Retained births come in any order: a node's after its devices'.
        self._end(source, forget=not arrival.stored)
        if not arrival.retained:  # a later birth need not have been retained
            self.unbroken.add(source)
        self._remember(source, session, payload.metrics)

    def _remember(self, source: Source, session: int | None, metrics: list[Metric]) -> None:
        self._births.pop(source, None)
        self._births[source] = {
            "session": session,
            "names": {m.alias: m.name for m in metrics if m.alias is not None and m.name},
            "datatypes": {m.name + m.member: m.datatype for m in metrics},
            "flags": {},
        }
        held = 0
        for key, birth in reversed(list(self._births.items())):
            held += 20 + len(birth["datatypes"])
            if held > MAX_METRICS:
                del self._births[key]
                self.unbroken.discard(key)
        self.revision += 1

    def _node_dies(self, node: Node, dying: int | None, arrival: Arrival) -> bool:
        """A node that reboots may count its sessions from 0 again, so a lower bdSeq proves little.

        A death is passed over only if it is the one will that a birth left outstanding, and we
        have missed nothing since that birth.
        """
        source, (session, until) = (node, ""), self._wills.pop(node, (None, -inf))
        # In a queue, the data that follows a birth may be from before this death.
        unfollowed = arrival.stored and self._sequences.get(node) == 0
        if session == dying and arrival.now < until and source in self.unbroken and not unfollowed:
            return False
        self._sequences.pop(node, None)
        if len(self._dead) < MAX_NODES:
            self._dead.add(node)
        # Should it be an old will after all, the node lives on, and its data needs the aliases.
        born = self._births.get(source, {}).get("session")
        ours = born is None or dying in (None, born)
        self._end(source, forget=ours and not arrival.stored)
        return True

    def _end(self, source: Source, forget: bool) -> None:
        """The birth of a device, or all those of a node, may no longer be the newest."""
        for each in list(self._births):
            if covers(source, each):
                self.unbroken.discard(each)
                if forget:
                    del self._births[each]
                    self.revision += 1

    def _named(self, source: Source, payload: Payload, gap: bool) -> NodeUpdate:
        birth = self._births.get(source, {})
        names, datatypes = birth.get("names", {}), birth.get("datatypes", {})
        aliases = {each.alias for each in payload.metrics if not each.name}
        nameless = not aliases <= names.keys()
        doubtful = bool(aliases) and source not in self.unbroken
        if nameless and doubtful and names:
            self._end(source, forget=True)
            names = datatypes = {}
        metrics = []
        for each in payload.metrics:
            if name := each.name or names.get(each.alias):
                name += each.member
                value = signed(each.value, each.datatype or datatypes.get(name, 0))
                guessed = doubtful and not each.name
                metrics.append(each._replace(name=name, value=value, guessed=guessed))
        return NodeUpdate(metrics, payload.stamp, nameless, gap, doubtful)


def _session(payload: Payload) -> int | None:
    """A node counts its connections, and its will carries the number that its birth did."""
    return next(
        (m.value for m in payload.metrics if m.name == "bdSeq" and type(m.value) is int), None
    )
