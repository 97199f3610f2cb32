"""A live head's checks: which readings they compare, and what they tell its alarms.

Readings are paired by when they arrive, so no sensor's clock needs to agree with another's.
"""

from math import inf, nan

from firedamp.alarms.sensor import Sensor
from firedamp.events import Reading
from firedamp.messages import Message, Problem
from firedamp.neighbours.check import STEP_SECONDS, checks_for
from firedamp.state import Parts, State, Stateful, stored


class Head(Stateful):
    """Is shown each reading of its sensor and of the neighbours, once that has been checked."""

    STATE = stored(checks="_checks", clock="_clock", waiting="_waiting")

    def __init__(self, sensor: Sensor, neighbours: list[Sensor], named: bool) -> None:
        self.sensor, self.neighbours = sensor, neighbours
        labels = {each.name: each.config.label or each.name for each in neighbours}
        self._checks = Parts(
            (each.reason, each) for each in checks_for(sensor.config, labels, named)
        )
        everyone = sensor, *neighbours
        self._holding = {each for each in everyone if getattr(each.config, "on_change", False)}
        self._clock = 0.0  # the head's own elapsed time, at the last reading that was taken up
        self._waiting: tuple[float, float] | None = None
        """For the neighbours' readings of that moment: the seconds since the last, and a value."""

    @property
    def quiet_until(self) -> float:
        """Up to this time on the stopwatch, readings that come on time are compared with none."""
        order = self.sensor.order
        left = STEP_SECONDS - abs(order.elapsed(order.heard) - self._clock) - 1e-3
        rests = self.sensor.last and not self._waiting and self.sensor not in self._holding
        return order.heard + left if rests else -inf

    def read(self, reading: Reading, out: list[Message]) -> None:
        sensor, now = self.sensor, reading.now
        own = reading.sensor == sensor.name
        if own and (reading.calibrating or sensor.in_maintenance(now)):
            self._waiting = None
            for check in self._checks.values():
                check.end_doubt()
            self._tell()
        elif own or sensor in self._holding:  # a covered head may have no change to report
            if self._waiting:  # a neighbour that is slower is waited for no longer
                self._compare(self._waiting, reading, out)
            clock = sensor.order.elapsed(now)
            if (seconds := abs(clock - self._clock)) >= STEP_SECONDS and sensor.last:
                # Compared faster than any neighbour is read, one peak of theirs would be a run.
                for each in self.neighbours if self._is_sound(sensor, now) else ():
                    if each in self._holding or seconds >= 0.9 * each.order.period.seconds:
                        self._clock, self._waiting = clock, (seconds, sensor.last.value)
                        break
        if self._waiting:
            for each in reversed(self.neighbours):  # the last is the likeliest to be still to come
                before = each.heard < sensor.heard and each.order.newest != sensor.order.newest
                if before and not each.trouble:
                    return
            self._compare(self._waiting, reading, out)

    def restore(self, state: State) -> None:
        super().restore(state)
        self._tell()

    def _compare(self, own: tuple[float, float], reading: Reading, out: list[Message]) -> None:
        sensor, now, sound, self._waiting = self.sensor, reading.now, {}, None
        for each in self.neighbours:
            if each.last and not each.disagreement and self._is_sound(each, now):
                sound[each.name] = each.last.value
        for check in self._checks.values():
            check.compare(*own, sound)
            if check.finding or sensor.disagreement:
                self._tell()
        if sensor.disagreement:
            sensor.announce(sensor.order.date(now), reading, out)

    def _tell(self) -> None:
        sensor = self.sensor
        sensor.disagreement, sensor.implied = None, nan
        for check in self._checks.values():
            if check.finding:
                key = f"{sensor.section}.neighbours"
                sensor.disagreement = Problem(check.reason, check.finding, key)
                sensor.implied = check.implied

    def _is_sound(self, sensor: Sensor, now: float) -> bool:
        """Whether its last value is of the air now. It may fall silent before `max_silence`."""
        silence = now - sensor.heard
        heard = silence <= STEP_SECONDS or silence <= 1.5 * sensor.order.period.seconds
        sound = sensor.current and not sensor.in_maintenance(now)
        return sound and (heard or sensor in self._holding)
