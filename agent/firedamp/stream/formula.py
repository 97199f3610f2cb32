"""Compute a formula, by the same code in the trainer and the agent.

Each part of it has bounds, which are equal if it is known. `highest` of a span that has not all
been seen has only a lower bound, and a quotient by zero has none. So whatever is known of the
result is sure, and may raise an alarm.
"""

import operator
from collections.abc import Callable, Mapping
from itertools import product, starmap
from math import inf, isfinite, isnan, nan
from typing import TypeAlias

from firedamp.config import DerivedConfig
from firedamp.config.formula import Call, Node, names_in, walk
from firedamp.messages import Payload
from firedamp.state import Parts, Stateful, stored
from firedamp.stream.explosibility import Mixture
from firedamp.stream.span import Span

MIN_OXYGEN_DEFICIT = 0.3
"""In %. Below it, an index is mostly the analysers' error."""
PATH_SAMPLES = 24

Bounds: TypeAlias = tuple[float, float]
_UNKNOWN = -inf, inf


def _deficit(o2: float, n2: float) -> float:
    deficit = 0.265 * n2 - o2
    return deficit if deficit >= MIN_OXYGEN_DEFICIT else nan


_FUNCTIONS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / b if b else nan,
    "min": min,
    "max": max,
    "abs": abs,
    "deficit": _deficit,
}


def derive(config: DerivedConfig, values: Mapping[str, float]) -> float:
    """The quantity of one sample, from each role's value. NaN where that does not settle it.

    >>> graham = DerivedConfig(kind="graham", inputs=dict(co="a", o2="b", n2="c"), ppm=["co"])
    >>> round(derive(graham, {"co": 100, "o2": 19.2, "n2": 80}), 9)
    0.5
    >>> derive(graham, {"co": 100, "o2": 20.9, "n2": 79})  # fresh air
    nan
    """
    low, high = Formula(config).bounds(values)
    return low if low == high else nan


class Formula(Stateful):
    """`meanings` says what each role reads. A span outlasts any reload that leaves that alone."""

    STATE = stored(
        time="_time", arrival="_arrival", shift="_shift", mixture="mixture", spans="spans"
    )

    def __init__(
        self, config: DerivedConfig, hold: float = 0.0, meanings: Mapping[str, object] = {}
    ) -> None:
        self._tree, self._hold = config.tree, hold
        # Unrounded, 0.3 - 0.1 is 0.19999999999999998 and would not reach a limit of 0.2.
        self._digits = ".10g" if config.formula else ""
        self._keys = {
            call: repr((call[1:], *map(meanings.get, names_in(call))))
            for call in walk(self._tree)
            if isinstance(call, Call) and call.seconds
        }
        self.spans = Parts({key: Span(call.seconds, hold) for call, key in self._keys.items()})
        self.misled = False
        """Set it while an input gives plausible values that are not believed."""
        self._time = self._arrival = nan  # of the newest sample
        self._shift = 0.0  # from its timestamp to its time in the spans
        self.mixture: Payload = {}
        """Of an explosibility: the keys that its `reading` message has besides the usual ones."""

    @property
    def wait(self) -> float:
        """For how long, at least, some span will still have been seen too little."""
        return max((span.wait for span in self.spans.values()), default=0.0)

    def bounds(
        self, values: Mapping[str, float], time: float | None = None, arrival: float | None = None
    ) -> Bounds:
        """Only the newest sample has an `arrival`. One without a `time` enters no span.

        Where the clock is set back or leaps ahead, the stopwatch stands in. A leap may be a true
        gap, so it gives only bounds, and counts as one if the next sample goes on from it.
        """
        leapt = False
        if time is not None and arrival is not None:
            step, waited = time - self._time, max(arrival - self._arrival, 0)
            self._time, self._arrival = time, arrival
            leapt = step > waited + self._hold
            self._shift = self._shift + waited - step if leapt or step < 0 else max(self._shift, 0)

        def of(node: Node) -> Bounds:
            if not isinstance(node, Call):
                value = values[node] if isinstance(node, str) else node
                return value, value
            parts = list(map(of, node.arguments))
            if node.seconds:
                return over_span(node.function, self.spans[self._keys[node]], *parts[0])
            if node.function == "explosibility":
                mixture = Mixture.of(*(low for low, _ in parts))
                if arrival is not None:
                    self._trace(mixture)
                return (mixture.distance,) * 2
            # Each function is monotonic on either side of zero, so its extremes are among these.
            corners = ({low, high, min(max(low, 0), high)} for low, high in parts)
            results = list(starmap(_FUNCTIONS[node.function], product(*corners)))
            return _UNKNOWN if any(map(isnan, results)) else (min(results), max(results))

        def over_span(function: str, span: Span, value: float, high: float) -> Bounds:
            if time is None or value != high or not isfinite(value):
                span.interrupted = True
                return _UNKNOWN
            if arrival is None:
                span.add_late(time + self._shift, value)
            else:
                span.add(time + self._shift, value, self.misled)
                span.interrupted = leapt
                if not leapt:
                    value = span.figures()[function]
                    if not span.wait:
                        return value, value
            return {"highest": (value, inf), "lowest": (-inf, value)}.get(function, _UNKNOWN)

        low, high = (float(format(each, self._digits)) for each in of(self._tree))
        return _UNKNOWN if low == inf or high == -inf else (low, high)

    def interrupt(self) -> None:
        for span in self.spans.values():
            span.interrupted = True

    def _trace(self, mixture: Mixture) -> None:
        point, *triangle = ([round(each.real, 3), round(each.imag, 3)] for each in mixture)
        path = [*self.mixture.get("mixture", {}).get("path", ()), point][-PATH_SAMPLES:]
        self.mixture = {"zone": mixture.zone, "mixture": {"triangle": triangle, "path": path}}
