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

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from firedamp.decode.format import ABSENT, Arrival, Reason, Unreadable
from firedamp.decode.sparkplug.wire import Metric, Payload, parse, signed
from firedamp.state import Stateful, stored

MAX_METRICS = 100_000
"""Of all births together. Past it, the oldest are forgotten."""
MAX_NODES = 1000
LATE_WILL_SECONDS = 120.0
"""How long after a birth the broker may still send the will of the connection before it."""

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
                return cls(kind[1:], (group, node), "")
            case ["spBv1.0", group, "DBIRTH" | "DDATA" | "DDEATH" as kind, node, device] if device:
                return cls(kind[1:], (group, node), device)
        return None

    @property
    def data_topic(self) -> str:
        """The topic on which its data comes."""
        kind, (group, node) = "DDATA" if self.device else "NDATA", self.node
        return f"spBv1.0/{group}/{kind}/{node}/{self.device}".removesuffix("/")


class NodeUpdate(NamedTuple):
    metrics: list[Metric]
    """Each under its full name, and with its sign."""
    stamp: int | None = None
    nameless: bool = False
    """There were others, whose aliases mean nothing to us."""
    died: bool = False
    gap: bool = False
    """Messages of the node were missed before this one."""
    doubtful: bool = False
    """It has aliases whose meaning is a guess."""
    lost: Reason | None = None
    """Why it could not be read."""


class _Will(NamedTuple):
    """The death that may yet come for a connection which its node has replaced."""

    session: int
    until: float


class Births(Stateful):
    STATE = stored(_births="_births")

    def __init__(self) -> None:
        # (node, device) -> bdSeq, names by alias, datatypes by name, the flags' last values
        self._births: dict[tuple[Node, str], dict[str, Any]] = {}
        self._sequences: dict[Node, int] = {}
        self._unbroken: set[tuple[Node, str]] = set()  # the births since which nothing was missed
        self._dead: set[Node] = set()
        self._replaced: dict[Node, _Will] = {}
        self.revision = 0

    def hear(self, address: Address, content: bytes, arrival: Arrival) -> NodeUpdate:
        try:
            payload = parse(content)
        except Unreadable as error:
            if address.kind == "BIRTH":
                self._end(address, forget=True)
            return NodeUpdate([], died=address.kind == "DEATH", lost=error.reason)
        if address.kind == "DEATH" and not address.device:
            return self._node_death(address, payload, arrival)
        gap = not arrival.retained and self._follow(address, payload.sequence)
        if address.kind == "DEATH":
            self._end(address, forget=not arrival.stored)
            return NodeUpdate([], died=True, gap=gap)
        if address.kind == "BIRTH":
            self._birth(address, payload, arrival)
        return self._named(address, payload, gap)

    def disconnect(self) -> None:
        self._unbroken.clear()

    def lacks_birth(self, address: Address, update: NodeUpdate) -> bool:
        """Whether a message shows that its node's next birth would tell us something new."""
        unborn = address.kind == "DATA" and (address.node, "") not in self._unbroken
        return unborn or update.gap or update.nameless or update.doubtful

    def vouches(self, address: Address) -> bool:
        """Whether nothing has been missed since this device's birth."""
        return address[1:] in self._unbroken

    def announced(self) -> list[Address]:
        return [Address("DATA", node, device) for node, device in self._births]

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

    def _follow(self, address: Address, sequence: int | None) -> bool:
        """Returns whether there is a gap before this message."""
        node = address.node
        last = self._sequences.pop(node, None)
        if sequence is not None and len(self._sequences) < MAX_NODES:
            self._sequences[node] = sequence
        if last is None or sequence is None or (address.kind, address.device) == ("BIRTH", ""):
            return False
        if gap := (sequence - last) % 256 > 1:
            self._end(address._replace(device=""), forget=False)
        return gap

    def _birth(self, address: Address, payload: Payload, arrival: Arrival) -> None:
        session = _session(payload)
        if not address.device and session is not None and not arrival.retained:
            before = self._births.get(address[1:], {}).get("session")
            if before != session and address.node not in self._dead:
                replaced = (session - 1) % 256 if before is None else before
                self._replaced[address.node] = _Will(replaced, arrival.now + LATE_WILL_SECONDS)
        self._dead.discard(address.node)
        # Retained births come in any order: a node's after its devices'.
        self._end(address, forget=not arrival.stored)
        if not arrival.retained:  # a later birth need not have been retained
            self._unbroken.add(address[1:])
        self._remember(address, session, payload.metrics)

    def _remember(self, address: Address, session: int | None, metrics: list[Metric]) -> None:
        self._births.pop(address[1:], None)
        self._births[address[1:]] = {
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
                self._unbroken.discard(key)
        self.revision += 1

    def _node_death(self, address: Address, payload: Payload, arrival: Arrival) -> NodeUpdate:
        """A node that reboots may count its sessions from 0 again, so a lower bdSeq proves little.

        A death is passed over only if it is the one will that a birth left outstanding, and we
        have missed nothing since that birth.
        """
        node, dying = address.node, _session(payload)
        will = self._replaced.pop(node, None)
        if arrival.stored and self._sequences.get(node) == 0:
            will = None  # in a queue, the data that follows may be from before this death
        if (
            will
            and will.session == dying
            and arrival.now < will.until
            and (node, "") in self._unbroken
        ):
            return NodeUpdate([])
        self._sequences.pop(node, None)
        if len(self._dead) < MAX_NODES:
            self._dead.add(node)
        # Should it be an old will after all, the node lives on, and its data needs the aliases.
        born = self._births.get(address[1:], {}).get("session")
        ours = born is None or dying in (None, born)
        self._end(address, forget=ours and not arrival.stored)
        return NodeUpdate([], died=True)

    def _end(self, address: Address, forget: bool) -> None:
        """The birth of a device, or all those of a node, may no longer be the newest."""
        for node, device in list(self._births):
            if node == address.node and address.device in ("", device):
                self._unbroken.discard((node, device))
                if forget:
                    del self._births[node, device]
                    self.revision += 1

    def _named(self, address: Address, payload: Payload, gap: bool) -> NodeUpdate:
        birth = self._births.get(address[1:], {})
        names, datatypes = birth.get("names", {}), birth.get("datatypes", {})
        aliases = {each.alias for each in payload.metrics if not each.name}
        nameless = not aliases <= names.keys()
        doubtful = bool(aliases) and not self.vouches(address)
        if nameless and doubtful and names:
            self._end(address, forget=True)
            names, datatypes = {}, {}
        metrics = []
        for each in payload.metrics:
            if name := each.name or names.get(each.alias):
                name += each.member
                value = signed(each.value, each.datatype or datatypes.get(name, 0))
                guessed = doubtful and not each.name
                metrics.append(each._replace(name=name, value=value, guessed=guessed))
        return NodeUpdate(metrics, payload.stamp, nameless, gap=gap, doubtful=doubtful)


def _session(payload: Payload) -> int | None:
    """A node counts its connections, and its will carries the number that its birth did."""
    return next(
        (m.value for m in payload.metrics if m.name == "bdSeq" and type(m.value) is int), None
    )
