"""Quantities computed from other sensors, by the same code in the trainer and the agent."""

from collections.abc import Callable, Mapping
from math import inf, isfinite, nan

from firedamp.config.face import DerivedConfig, Kind
from firedamp.events import Reading, Rejection
from firedamp.state import Stateful

MIN_OXYGEN_DEFICIT = 0.3
"""In %. Below it, an index is mostly the analysers' error."""
GRACE_SECONDS = 2.0
"""How long the first new input waits for the others, so that old and new are not mixed."""

_INDICES: dict[Kind, Callable[[Mapping[str, float]], float]] = {
    "graham": lambda gas: 100 * gas["co"],
    "young": lambda gas: gas["co2"],
    "jones_trickett": lambda gas: gas["co2"] + 0.75 * gas["co"] - 0.25 * gas.get("h2", 0.0),
}


def derive(config: DerivedConfig, values: Mapping[str, float]) -> float:
    """The quantity, from each role's value. NaN where it is undefined.

    >>> graham = DerivedConfig(kind="graham", inputs=dict(co="a", o2="b", n2="c"), ppm=["co"])
    >>> round(derive(graham, {"co": 100, "o2": 19.2, "n2": 80}), 9)
    0.5
    >>> derive(graham, {"co": 100, "o2": 20.9, "n2": 79})  # fresh air
    nan
    """
    if config.kind == "ratio":
        value = values["numerator"] / values["denominator"] if values["denominator"] else nan
    else:
        gas = {role: v / 1e4 if role in (config.ppm or ()) else v for role, v in values.items()}
        deficit = 0.265 * gas["n2"] - gas["o2"]
        value = _INDICES[config.kind](gas) / deficit if deficit >= MIN_OXYGEN_DEFICIT else nan
    return value if isfinite(value) else nan


class Derivation(Stateful):
    """Turns its inputs' readings into those of a sensor of its own.

    It speaks when every input has a new reading, or a grace after the first did. An input's
    last value stands for as long as that input may be silent.
    """

    STATE = ("due", "_inputs", "_renewed")

    def __init__(self, name: str, config: DerivedConfig, silences: Mapping[str, float]) -> None:
        self.name, self.config, self._silences = name, config, silences
        self.due = inf
        # sensor -> (time, value, whether the time is its own, calibrating)
        self._inputs: dict[str, tuple[float, float, bool, bool]] = {}
        self._renewed: list[str] = []

    def read(self, reading: Reading, calibrating: bool) -> list[Reading | Rejection]:
        now, wall, dated = reading.now, reading.wall, reading.time is not None
        events = self.flush(now, wall) if reading.sensor in self._renewed else []
        time = wall if reading.time is None else reading.time
        self._inputs[reading.sensor] = (time, reading.value, dated, calibrating)
        self._renewed.append(reading.sensor)
        self.due = min(self.due, now + GRACE_SECONDS)
        if len(self._renewed) == len(self._silences):
            events += self.flush(now, wall)
        return events

    def lose(self, sensor: str, now: float, wall: float) -> Rejection:
        self._inputs.pop(sensor, None)
        return Rejection(now, wall, self.name, "input unknown", fault=True)

    def flush(self, now: float, wall: float) -> list[Reading | Rejection]:
        self.due, self._renewed = inf, []
        if self._inputs.keys() != self._silences.keys():
            return []
        newest, _, dated, _ = max(self._inputs.values())
        if any(newest - self._inputs[name][0] > limit for name, limit in self._silences.items()):
            return [Rejection(now, wall, self.name, "input unknown", fault=True)]
        values = {role: self._inputs[sensor][1] for role, sensor in self.config.inputs.items()}
        if not isfinite(value := derive(self.config, values)):
            return [Rejection(now, wall, self.name, "undefined", fault=True)]
        calibrating = any(each[3] for each in self._inputs.values())
        return [Reading(now, wall, self.name, value, newest if dated else None, False, calibrating)]
