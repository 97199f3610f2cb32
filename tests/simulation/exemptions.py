"""Every case in which the oracle asks for less than the truth.

Each is a pair of worlds that send the agent the same bytes at the same times, so that no agent can
be right in both. The first line of its docstring names the pair. Its conditions are facts of the
world and of what was delivered, and never the agent's opinion.
"""

from collections import deque
from math import inf
from typing import NamedTuple

from simulation.devices import JITTER_SECONDS
from simulation.truth import Kind

REAL_PACE = 1.02
"""Readings that come no faster than this, against their own times, may be live ones."""
SLOWEST_CLOCK = 0.99
WEEK_SECONDS, YEAR_SECONDS = 7 * 86400, 365 * 86400
COMMIT_SECONDS = 2
QUEUE_SECONDS = 10
"""How long after a connection an undated value may still be from the queue."""


class Arrival(NamedTuple):
    taken: float
    arrived: float


class Exemptions:
    """For one device. The public methods gather the pairs by what they excuse."""

    def __init__(self, device, settling_seconds):
        self._device, self._plan, self._settling_seconds = device, device.plan, settling_seconds
        self._punctual = -inf  # when a sample last came without delay
        self._power_returned = self._gap_ended = 0.0
        self._newest, self._arrivals = None, deque(maxlen=20)
        self._believed_delay = self._hidden_setback = 0.0
        self._flat_value, self._flat_since, self._flat_arrived = None, 0.0, 0.0
        self._dated_values, self._pause_overstated = set(), False
        self._birth_revoked, self._status = -inf, None

    def latest_time(self, sample, delivery, now, date):
        """The latest at which the sample can have been taken, for all that the agent can know."""
        if sample.stamp is None:
            return self._undated_upload(sample, delivery.message)
        facts = delivery.message.sparkplug
        if not (facts and facts.kind == "NDEATH"):  # a real will is written at the connection
            self._hear_date(sample)
        if sample is delivery.message.samples[-1]:
            self._arrivals.append(Arrival(sample.taken, now))
        first_late = sample.parts and sample.parts[0].arrived > sample.taken + JITTER_SECONDS + 0.01
        if (delay := now - sample.taken) <= self._device.REPORT_SECONDS + 0.01 and not first_late:
            self._punctual, self._believed_delay = now, 0.0
            return sample.taken
        if self._backlog_at_real_pace(sample, now) or self._replay(sample, delivery, date):
            self._believed_delay = delay
        hidden = max(self._believed_delay, self._first_contact(sample, delay, date))
        hidden += self._clock_set_forward(sample) + self._slow_clock(sample)
        return sample.taken + min(hidden, delay)

    def passes_for_measurement(self, sample, facts, now):
        if self._stuck_head(sample, now) or sample.kind is Kind.MEASUREMENT:
            return True
        unasked = facts and not self._plan.rebirth and sample.value is not None
        return bool(unasked) and self._missed_flag(facts.status)

    def hides(self, sample, facts):
        """Whether a true reading may fail to raise an alarm."""
        if facts and (self._missed_flag(facts.status) or self._unknown_alias(facts.birth)):
            return True
        if sample.parts and (self._sample_amid_queue(sample) or self._sample_amid_buffer(sample)):
            return True
        return self._repeat(sample) or self._scattered_sample(sample)

    def may_stay_in_doubt(self):
        """Whether a sensor in a healthy world may go on being `unknown`, or `exceeded`."""
        plan = self._plan
        if plan.kind == "sparkplug" and not plan.rebirth:  # only a birth would settle these
            birth = self._device.birth if plan.aliases else None
            if self._missed_flag("ok") or self._unknown_alias(birth):
                return True
        return self._clock_set_back_unseen() or self._date_set_over_reboot()

    def misleading_order(self, sample, newest, message):
        """Two readings straddle a clock's step back, or were taken in the order of their dates.

        Only where the order of arrival says nothing: in one batch, or if the older comes second.
        """
        if sample.stamp is None or newest.stamp is None:
            return False
        if sample.taken < newest.taken:
            return sample.stamp > newest.stamp and sample.kind is Kind.MEASUREMENT
        earlier = [each for each in message.samples if each.taken < sample.taken]
        return any(sample.stamp < each.stamp for each in earlier)

    def dates_come_again(self):
        """A clock was set back to the time of an earlier flood, or late readings add to that."""
        return any(each.seconds <= -600 for each in self._device.clock.changes)

    def _undated_upload(self, sample, message):
        """A device sends an old value with no date, or has just measured it."""
        return max(sample.taken, message.published)

    def _backlog_at_real_pace(self, sample, now):
        """A backlog comes at the pace of live readings, or live ones come from a slower clock.

        Only where nothing ties that clock to true time: at first contact, after a power cut, after
        the clock was changed, or after a gap in the dates that were delivered.
        """
        changed = max((change.at for change in self._device.clock.changes), default=0.0)
        if self._punctual > max(self._power_returned, changed, self._gap_ended):
            return False
        return any(
            0 < sample.taken - taken <= REAL_PACE * (now - arrived) + JITTER_SECONDS
            for taken, arrived in self._arrivals
            if self._punctual < arrived <= now - 1
        )

    def _first_contact(self, sample, delay, date):
        """The first readings are old but new by the gateway's date, or that date is right."""
        first = self._punctual == -inf and sample.stamp < date + self._plan.silence_seconds
        return max(sample.stamp + delay - date, 0.0) if first else 0.0

    def _replay(self, sample, delivery, date):
        """The first readings are an upload from a clock that is years out, or a fast replay."""
        from_broker = delivery.queued or delivery.retain
        return self._punctual == -inf and date - sample.stamp > WEEK_SECONDS and not from_broker

    def _clock_set_forward(self, sample):
        """A reading is an hour late from a clock that was just set an hour on, or is punctual.

        A clock that was not set may also have run slow through that hour.
        """
        since = self._punctual - self._settling_seconds
        changes = self._device.clock.changes
        leap = sum(max(each.seconds, 0) for each in changes if since < each.at < sample.taken)
        return leap * (2 - SLOWEST_CLOCK)

    def _slow_clock(self, sample):
        """Readings have fallen behind by up to 1% of the time, or their clock has lost as much."""
        elapsed = max(sample.taken - max(self._punctual, 0.0), 0.0)
        return (1 + self._plan.drift - SLOWEST_CLOCK) * elapsed

    def _clock_set_back_unseen(self):
        """A clock was set back by less than a pause in its readings, or they have been late since.

        The dates never fall either way.
        """
        return self._hidden_setback > 0

    def _date_set_over_reboot(self):
        """The gateway's date was set ahead over a reboot, or a long pause left a backlog."""
        return self._pause_overstated

    def _stuck_head(self, sample, now):
        """A head is stuck, or the air is steady. That ends with `max_flat`.

        It counts from the first reading of that value, unless that was lost before it was stored.
        """
        if sample.kind is Kind.FAULT:
            return False
        time = now if sample.stamp is None else sample.taken
        if sample.value != self._flat_value:
            self._flat_value, self._flat_since, self._flat_arrived = sample.value, time, now
        longest = self._plan.flat_seconds + self._plan.interval + QUEUE_SECONDS
        return time - self._flat_since <= longest

    def _repeat(self, sample):
        """A reading has the date and the value of an earlier one, or that one came twice."""
        if sample.stamp is None or not self._device.clock.changes:
            return False
        seen = (sample.stamp, sample.value) in self._dated_values
        self._dated_values.add((sample.stamp, sample.value))
        return seen

    def _scattered_sample(self, sample):
        """Late gases with no date to go by are of one sample, or of several that lost the rest."""
        end = sample.taken + self._device.REPORT_SECONDS
        late = any(part.arrived > min(end, part.published) + 0.01 for part in sample.parts)
        return late and (sample.stamp is None or self._device.clock.was_upset(sample.taken, end))

    def _sample_amid_queue(self, sample):
        """An undated gas comes live just after a connection, or is the last of an old queue."""
        first = min(part.arrived for part in sample.parts)
        return sample.stamp is None and 0 <= first - self._device.broker.connected < QUEUE_SECONDS

    def _sample_amid_buffer(self, sample):
        """Of two values of a gas with one frozen date, the first is the live one, or the second."""
        start, end = (sample.taken + way * self._device.REPORT_SECONDS for way in (-1, 1))
        upset = self._device.clock.was_upset(sample.taken, end)
        return upset and sample.stamp is not None and self._device.uplink.uploaded > start

    def _unknown_alias(self, birth):
        """An alias whose birth was missed or revoked stands for the gas, or for something else."""
        return bool(birth) and (birth.arrived is None or birth.arrived < self._birth_revoked)

    def _missed_flag(self, status):
        """A quality flag changed in a message that was lost, or did not change."""
        return status != self._status

    # The rest only keeps the record.

    def hear_stop(self, now):
        if not self._plan.qos and now - self._flat_arrived <= COMMIT_SECONDS:
            self._flat_value = None

    def hear_power_return(self, now):
        self._power_returned, self._flat_value = now, None
        self._arrivals.clear()

    def hear_reboot(self, now, date, gained):
        if 0 < gained < YEAR_SECONDS and abs(date - self._device.clock.date(now)) > 1:
            self._pause_overstated = True

    def hear_sparkplug(self, facts, now):
        birth = self._device.birth
        late_will = birth and 0 < birth.sparkplug.session - facts.session < 128
        if facts.kind in ("NBIRTH", "NDEATH", "DDEATH") and not late_will:
            self._birth_revoked = now
        if facts.sends_status:
            self._status = facts.status

    def _hear_date(self, sample):
        newest = self._newest
        if newest and sample.taken <= newest.taken:
            return
        if newest:
            changes = self._device.clock.changes
            moved = sum(each.seconds for each in changes if newest.taken < each.at <= sample.taken)
            # Each gas of an analyser has a date of its own, so one may rise while another falls.
            hidden = sample.stamp >= newest.stamp - 2 * JITTER_SECONDS * bool(sample.parts)
            self._hidden_setback = max(self._hidden_setback - moved, 0) if hidden else 0
            if sample.stamp - newest.stamp > self._plan.silence_seconds:
                self._gap_ended = sample.taken
        self._newest = sample
