"""When to ask an edge node for a birth.

A birth is large, and every other host on the broker must take it in too. So the requests to one
node are spaced out: a minute apart while it does not answer, and at pauses that double up to a
minute while each answer is followed by another need.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

from firedamp.decode.sparkplug.births import MAX_NODES, Node
from firedamp.decode.sparkplug.wire import rebirth_command

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 60.0


@dataclass(slots=True)
class _Requests:
    wanted: bool = False
    """A birth is needed, and none has come."""
    asked: float = -inf
    allowed: float = -inf
    """The earliest time of the next request."""
    pause_seconds: float = 0.0


class Rebirths:
    def __init__(self) -> None:
        self._nodes: dict[Node, _Requests] = {}

    def want(self, node: Node, urgent: bool = False) -> None:
        """An `urgent` need is one that a node cannot cause at will, so it waits for no pause."""
        if node not in self._nodes and len(self._nodes) >= MAX_NODES:
            return
        requests = self._nodes.setdefault(node, _Requests())
        if urgent and not requests.wanted:
            requests.allowed = -inf
        requests.wanted = True

    def born(self, node: Node) -> None:
        if (requests := self._nodes.get(node)) and requests.wanted:
            requests.wanted, requests.allowed = False, requests.asked + requests.pause_seconds

    @property
    def due(self) -> float:
        return min((each.allowed for each in self._nodes.values() if each.wanted), default=inf)

    def ask(self, now: float, wall: float) -> Iterator[tuple[str, bytes]]:
        """The commands to publish now, each after its topic."""
        for (group, name), requests in self._nodes.items():
            if requests.wanted and now >= requests.allowed:
                again = now - requests.asked < 2 * LONGEST_PAUSE_SECONDS
                pause = 2 * requests.pause_seconds if again else FIRST_PAUSE_SECONDS
                requests.pause_seconds = min(pause, LONGEST_PAUSE_SECONDS)
                requests.asked, requests.allowed = now, now + LONGEST_PAUSE_SECONDS
                yield f"spBv1.0/{group}/NCMD/{name}", rebirth_command(wall)
