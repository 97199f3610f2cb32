"""What has truly been delivered of one sensor, and so what an alarm may say of it."""

from math import inf

from simulation.devices import JITTER_SECONDS
from simulation.exemptions import Excuse
from simulation.truth import Kind, Sample

SLACK_SECONDS = 1.0
"""For the time in transit, which the agent cannot measure."""


class Evidence:
    def __init__(self, device, exemptions):
        self._plan, self._exemptions = device.plan, exemptions
        self.newest = None
        self.heard = False
        """Something has come since the agent started, and since it last found the link lost."""
        self._measured, self._latest_time, self._truly_newest = False, -inf, None
        self._time_excuse = self._value_excuse = None
        self._alias = None  # of the gas, by the last Sparkplug birth to arrive

    def doubt(self, limit, now):
        """Why nothing shows the gas to be on the safe side of the limit, or None."""
        if not (self.heard and (newest := self.newest)):
            return "nothing has come from it since the agent started or lost the link"
        if not self._measured:
            return f"its newest sample is {newest.kind}"
        if limit.reached_by(newest.value):
            return f"its newest reading is {newest.value}"
        if now > self._latest_time + self._plan.silence_seconds + SLACK_SECONDS:
            return f"its newest reading is {now - newest.taken:.0f} s old"
        return None

    def excuse(self, limit, now):
        """Where there is no `doubt`: the exemption that it takes for there to be none, if any."""
        truly = self._truly_newest
        if now > truly.taken + self._plan.silence_seconds + SLACK_SECONDS:
            return self._time_excuse
        if truly.kind is Kind.MEASUREMENT and not limit.reached_by(truly.value):
            return None
        return self._value_excuse if truly is self.newest else self._time_excuse

    def hear_sparkplug(self, facts, now):
        self._exemptions.hear_sparkplug(facts, now)
        if facts.kind == "DBIRTH":
            self._alias = facts.alias
        if facts.last and not facts.last.delivered:
            self._miss(facts.last)

    def take(self, sample, message, now):
        """Returns whether the sample has now been delivered, with all that it takes to read it."""
        exemptions, facts = self._exemptions, message.sparkplug
        if facts and facts.birth and facts.alias != self._alias:
            self._miss(sample)
            return False
        if sample.parts and any(part.arrived is None for part in sample.parts):
            return False
        is_new = not sample.delivered
        self.heard = sample.delivered = True
        time, excuse = exemptions.latest_time(sample, message)
        if newest := not self._truly_newest or sample.taken >= self._truly_newest.taken:
            self._truly_newest = sample
        # An older sample takes the newest one's place only if it is excused for looking newer.
        harmless = sample.stamp is None or sample.kind is Kind.MEASUREMENT
        looks_newer = excuse not in (Excuse.DELAY, Excuse.DRIFT) and time > max(
            self._latest_time, sample.taken
        )
        if newest or (harmless and looks_newer):
            self._value_excuse = exemptions.passes_for_measurement(sample, facts, now)
            self._measured = sample.kind is Kind.MEASUREMENT or bool(self._value_excuse)
            self.newest = sample
            if time >= self._latest_time:
                self._latest_time, self._time_excuse = time, excuse
        elif sample.stamp is None and is_new:
            exemptions.hear_undated(sample, now)
        return True

    def _miss(self, sample):
        if not self._truly_newest or sample.taken > self._truly_newest.taken:
            # A birth that is asked for at once is newer, though jitter may put it earlier.
            missed = Sample(sample.sensor, Kind.MISSED, None, sample.taken - JITTER_SECONDS)
            self.newest, self._truly_newest, self._measured = missed, missed, False
