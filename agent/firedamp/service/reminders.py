"""Log problems that last, since a state that never changes writes no line itself."""

from math import inf

from firedamp.engine import Engine
from firedamp.messages import Problem
from firedamp.service.logs import ALWAYS, log

CHECK_SECONDS = 60.0
"""A problem has lasted if two checks in a row find it."""
REPEAT_SECONDS = 6 * 3600.0


class Reminders:
    def __init__(self) -> None:
        self.due = -inf
        self._next: dict[tuple[str, str], float] = {}  # subject and reason -> when to log them

    def check(self, engine: Engine, now: float) -> None:
        """Call once `due`."""
        self.due, before, self._next = now + CHECK_SECONDS, self._next, {}
        for subject, problem in problems_of(engine).items():
            key = subject, problem.reason
            self._next[key] = before.get(key, self.due)
            if now >= self._next[key]:
                self._next[key] = now + REPEAT_SECONDS
                log.warning("%s has a lasting problem: %s", subject, problem, extra=ALWAYS)


def problems_of(engine: Engine) -> dict[str, Problem]:
    """By subject, such as `sensor corner`."""
    problems = {
        f"sensor {name}": problem
        for name, sensor in engine.sensors.items()
        if (problem := sensor.problem)
    }
    for kind, channels in ("forecast", engine.forecasts), ("estimate", engine.estimates):
        for name, channel in channels.items():
            if (message := channel.message) and message.reason:
                problems[f"{kind} {name}"] = Problem(message.reason, message.detail, message.key)
    return problems
