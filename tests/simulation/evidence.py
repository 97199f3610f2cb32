"""What has truly been delivered of one sensor, and so what an alarm may say of it."""

from math import inf

from simulation.devices import JITTER_SECONDS
from simulation.truth import Kind, Sample

SLACK_SECONDS = 1.0
"""For the time in transit, which the agent cannot measure."""


class Evidence:
    def __init__(self, device, exemptions):
        self._plan, self._exemptions = device.plan, exemptions
        self.newest = None
        self.heard = False
        """Something has come since the agent started, and since it last found the link lost."""
        self._measured, self._latest_time, self._newest_taken = False, -inf, -inf
        self._truly_newest = None  # which `newest` is not, where the dates mislead
        self._alias = None  # of the gas, by the last Sparkplug birth to arrive

    def doubt(self, limit, now):
        """Why nothing shows the gas to be on the safe side of the limit, or None."""
        if not (self.heard and (newest := self.newest)):
            return "nothing has come from it since the agent started or lost the link"
        if not self._measured:
            return f"its newest sample is {newest.kind}"
        if limit.reached_by(newest.value) and not self._truly_safe(limit, now):
            return f"its newest reading is {newest.value}"
        if now > self._latest_time + self._plan.silence_seconds + SLACK_SECONDS:
            return f"its newest reading is {now - newest.taken:.0f} s old"
        return None

    def hear_sparkplug(self, facts, now):
        self._exemptions.hear_sparkplug(facts, now)
        if facts.kind == "DBIRTH":
            self._alias = facts.alias
        if facts.last and not facts.last.delivered:
            self._miss(facts.last)

    def take(self, sample, delivery, now, date):
        """Returns whether the sample has now been delivered, with all that it takes to read it."""
        exemptions, message = self._exemptions, delivery.message
        facts = message.sparkplug
        if facts and facts.birth and facts.alias != self._alias:
            self._miss(sample)
            return False
        if sample.parts and any(part.arrived is None for part in sample.parts):
            return False
        self.heard = sample.delivered = True
        time = exemptions.latest_time(sample, delivery, now, date)
        newest = sample.taken >= self._newest_taken
        if newest:
            self._truly_newest = sample
        if self.newest and exemptions.misleading_order(sample, self.newest, message):
            newest = not newest
        harmless = sample.stamp is None or sample.kind is Kind.MEASUREMENT
        if newest or (harmless and time >= self._latest_time and time > sample.taken):
            self._measured = exemptions.passes_for_measurement(sample, facts, now)
            self.newest, self._latest_time = sample, max(time, self._latest_time)
            self._newest_taken = max(self._newest_taken, sample.taken)
        return True

    def _truly_safe(self, limit, now):
        """An older reading with a misleading date does not make a true `clear` wrong."""
        sample = self._truly_newest
        return (
            self.newest.stamp is not None
            and sample.taken == self._newest_taken
            and sample.kind is Kind.MEASUREMENT
            and not limit.reached_by(sample.value)
            and now <= sample.taken + self._plan.silence_seconds
        )

    def _miss(self, sample):
        if sample.taken > self._newest_taken:
            self.newest = Sample(sample.sensor, Kind.MISSED, None, sample.taken)
            # A birth that is asked for at once is newer, though jitter may put it earlier.
            self._measured = False
            self._newest_taken = max(self._newest_taken, sample.taken - JITTER_SECONDS)
