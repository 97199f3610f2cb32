"""Every case in which the oracle asks for less than the truth.

A wrong `clear` is excused only where a healthy mine in an ordinary world sends the same bytes at
the same times, so that no agent can be right in both. `Excuse` names that other world. The
conditions are facts of the world and of what was delivered, and their figures are the world's own.
"""

from collections import defaultdict
from enum import StrEnum
from math import inf

from simulation.devices import JITTER_SECONDS
from simulation.ordinary import AGREEMENT_SECONDS, OrdinaryClock
from simulation.scenario import FASTEST_DRIFT, LONGEST_DELAY_SECONDS
from simulation.truth import Kind

COMMIT_SECONDS = 2
QUEUE_SECONDS = 10
"""How long after a connection an undated value may still be from the queue."""


class Excuse(StrEnum):
    DELAY = "clear: a delay of up to 30 s looks like a clock that is so much behind"
    UNDATED = "clear: an old value with no date looks like a new one"
    FIRST = "clear: a first reading is old, and agrees with a gateway's date that is wrong"
    PACE = "clear: a backlog near real pace looks like live readings on another clock"
    STEP = "clear: a reading is as late as its clock was set forward"
    DRIFT = "clear: a reading is as late as its fast clock has gained"
    STUCK = "clear: a stuck head looks like steady air, until max_flat"
    FLAG = "clear: a quality flag changed in a message that was lost"
    ALIAS = "missed: a Sparkplug value has an alias or a flag from a message that was lost"
    REPEAT = "missed: a clock that was upset gives a reading an earlier one's date and value"
    GASES = "missed: nothing tells which of an analyser's gases belong together"


class Exemptions:
    """For one device. Each public method gives the excuse that applies, or None."""

    def __init__(self, device):
        self._device, self._plan = device, device.plan
        self._clocks = defaultdict(OrdinaryClock)  # by source
        self._looks_live = {}  # source -> excuse, and the offset that went with it, and when
        self._punctual, self._has_rebooted = -inf, False
        self._flat_value, self._flat_since, self._flat_arrived = None, 0.0, 0.0
        self._dated_values, self._booted = set(), -inf
        self._first_sent = {}
        self._birth_revoked, self._status = -inf, None

    def latest_time(self, sample, message):
        """The latest at which the sample can have been taken, for all that the agent can know."""
        if sample.stamp is None:
            return max(sample.taken, message.published), Excuse.UNDATED
        analysed = sample.parts and not message.sparkplug
        first = sample.parts[0] if analysed else message
        latest = max(sample.stamp - first.lowest_offset, sample.taken)
        excuse, *_ = self._looks_live.get(first.source, [None])
        if excuse and latest > sample.taken + LONGEST_DELAY_SECONDS:
            return latest, excuse
        gained = max(self._plan.drift, 0) * max(sample.taken - max(self._punctual, 0), 0)
        latest = min(latest, sample.taken + LONGEST_DELAY_SECONDS + gained)
        return (
            latest,
            Excuse.DRIFT if latest > sample.taken + LONGEST_DELAY_SECONDS else Excuse.DELAY,
        )

    def passes_for_measurement(self, sample, facts, now):
        if self._is_within_max_flat(sample, now) and sample.kind is Kind.STUCK:
            return Excuse.STUCK
        asks = self._plan.rebirth or "rebirth" in self._device.remedies
        unasked = facts and not asks and sample.value is not None
        return Excuse.FLAG if unasked and facts.status != self._status else None

    def hides(self, sample, facts):
        """Whether a true reading may fail to raise an alarm."""
        if facts and (facts.status != self._status or self._is_unknown(facts.birth)):
            return Excuse.ALIAS
        if self._is_repeat(sample):
            return Excuse.REPEAT
        if not sample.parts or facts:
            return None
        untold = self._is_amid_queue if sample.stamp is None else self._is_off_cycle
        return Excuse.GASES if untold(sample) else None

    def _is_within_max_flat(self, sample, now):
        """It counts from the first reading of that value, unless that was never stored."""
        if sample.kind is Kind.FAULT:
            return False
        time = now if sample.stamp is None else sample.taken
        if sample.stamp is not None:  # the same date and value again are what a repeat sends
            time = self._first_sent.setdefault((sample.stamp, sample.value), time)
        if sample.value != self._flat_value:
            self._flat_value, self._flat_since, self._flat_arrived = sample.value, time, now
        plan = self._plan
        longest = plan.flat_seconds + plan.interval + plan.delay_seconds + QUEUE_SECONDS
        return time - self._flat_since <= longest

    def _is_repeat(self, sample):
        if sample.stamp is None or not self._device.clock.changes:
            return False
        seen = (sample.stamp, sample.value) in self._dated_values
        self._dated_values.add((sample.stamp, sample.value))
        return seen

    def _is_amid_queue(self, sample):
        """Undated gases are of one sample, or of several whose other gases were lost.

        Their arrival would tell, unless one is from a queue, or may be, or a reboot lies between.
        """
        connected, arrivals = self._device.broker.connected, [p.arrived for p in sample.parts]
        queued = any(part.arrived > part.published + 0.01 for part in sample.parts)
        just_connected = any(0 <= each - connected < QUEUE_SECONDS for each in arrivals)
        return queued or just_connected or min(arrivals) < self._booted

    def _is_off_cycle(self, sample):
        """Gases whose dates were upset are of one sample, or are live ones and a buffer's.

        Their arrival would tell, if the sample before had come whole, and nothing late since.
        """
        device, since = self._device, sample.taken - 2 * self._plan.period
        if not device.clock.was_upset(sample.taken, sample.taken + device.REPORT_SECONDS):
            return False
        follows = any(
            since + 1 < each.taken < sample.taken and all(part.arrived for part in each.parts)
            for each in device.samples
        )
        return not follows or max(device.broker.connected, device.uplink.uploaded) > since

    def _is_unknown(self, birth):
        """An alias whose birth was missed or revoked stands for the gas, or for something else."""
        return bool(birth) and (birth.arrived is None or birth.arrived < self._birth_revoked)

    # The rest only keeps the record.

    def hear_date(self, message, now, date):
        """Follow whether a source's messages, though late, are just what live ones would be."""
        source, stamp, clock = message.source, message.stamp, self._clocks[message.source]
        first = self._punctual == -inf and not self._has_rebooted and stamp - now >= clock.offset
        clock.hear(stamp, now, date)
        message.lowest_offset = clock.offset
        excuse, offset, since = self._looks_live.get(source, (None, inf, now))
        # Messages that gain more than this have shown that they were late.
        if clock.offset > offset + AGREEMENT_SECONDS + FASTEST_DRIFT * (now - since):
            del self._looks_live[source]
            excuse = None
        changes = self._device.clock.changes
        if (
            abs(stamp - self._device.clock.date(now))
            <= self._plan.delay_seconds + 2 * JITTER_SECONDS
        ):
            self._punctual, self._looks_live[source] = now, (None, clock.offset, now)
        elif clock.looks_live:
            self._looks_live[source] = excuse or Excuse.PACE, clock.offset, now
        elif source in self._looks_live:
            if any(each.at > self._punctual and each.seconds > 0 for each in changes):
                self._looks_live[source] = excuse or Excuse.STEP, offset, since
        elif first and abs(stamp - date) <= AGREEMENT_SECONDS:
            self._looks_live[source] = Excuse.FIRST, clock.offset, now

    def hear_undated(self, sample, now):
        """An old value amid a stuck head's is what a healthy head sends when the air changes."""
        self._is_within_max_flat(sample, now)

    def hear_reset(self, source):
        """The crew has said that this clock was set back, and it was."""
        self._clocks.pop(source.replace("_spare", "_co"), None)

    def hear_stop(self, now):
        if not self._plan.qos and now - self._flat_arrived <= COMMIT_SECONDS:
            self._flat_value = None

    def hear_reboot(self, unseen_seconds):
        self._booted = self._device.timeline.now
        self._has_rebooted, self._looks_live = True, {}
        self._flat_since += unseen_seconds
        for clock in self._clocks.values():
            clock.reboot(unseen_seconds)

    def hear_sparkplug(self, facts, now):
        birth = self._device.birth
        late_will = birth and 0 < birth.sparkplug.session - facts.session < 128
        if facts.kind in ("NBIRTH", "NDEATH", "DDEATH") and not late_will:
            self._birth_revoked = now
        if facts.sends_status:
            self._status = facts.status
