"""What must hold, judged from the world's truth and the alarms that the agent announces.

It never looks inside the agent, and takes no constant from it. It forgives only what
exemptions.py lists.
"""

from collections import Counter, deque
from enum import StrEnum
from math import inf
from typing import NamedTuple

import orjson

from simulation.devices import Analyser
from simulation.evidence import SLACK_SECONDS, Evidence
from simulation.exemptions import COMMIT_SECONDS, Exemptions
from simulation.timeline import EPOCH
from simulation.truth import Kind

MAX_CHANGES, FREE_CHANGES, HOLD_SECONDS = 12, 8, 600.0
YEAR_SECONDS = 365 * 86400
GRACE_SECONDS = 2.1
"""A derived sensor may wait this long for more of its inputs."""
HIGH_BAND, LOW_BAND = 0.1, 0.02
"""The shares of a threshold within which `exceeded` may stand."""


def recovery_seconds(plan):
    """From a healthy world to the right state: 5 minutes, or until five messages have come.

    `HOLD_SECONDS` are added after a flood.
    """
    interval = plan.silence_seconds if plan.steady else plan.interval
    return max(
        300, 5 * interval + plan.delay_seconds + Analyser.REPORT_SECONDS * ("analyser" in plan.kind)
    )


class Property(StrEnum):
    EVIDENCE = "clear needs evidence"
    EXCEEDANCE = "no exceedance is missed"
    RECOVERY = "the state recovers"
    FLOOD = "no flood"
    CAUSE = "exceeded needs a reading"
    ERROR = "the agent works"


class Violation(BaseException):
    """It must pass through the agent, which would catch and log an `Exception`."""

    def __init__(self, broken, text):
        super().__init__(f"{broken}: {text}")
        self.property = broken


class Change(NamedTuple):
    """When the sample that caused it was taken: truly, and by its date or else its arrival."""

    taken: float
    stamp: float


class Limit:
    """One limit of a sensor, with the state that the agent last announced."""

    def __init__(self, sensor, name):
        self.sensor, self.name, self.low = sensor, name, sensor.device.plan.measures.low
        self.threshold = self.state = self.announced_threshold = None
        self.changes = deque(maxlen=MAX_CHANGES + 1)
        self.all_changes = self.unsettled_changes = 0
        """The latter since the world was last calm for long enough to end a hold."""
        self.reached = -inf
        """When a value past the threshold last came, be it a fault code."""
        self.owed = None
        """A true reading past the threshold for which no `exceeded` has been announced."""
        self.hidden = None
        """The excuse for one that is not owed."""
        self.unanswered = None
        """A true reading past the threshold, with no evidence since that the gas has gone."""

    def reached_by(self, value):
        if value is None:
            return False
        return value <= self.threshold if self.low else value >= self.threshold

    def right_state(self, gas):
        """None where noise or the limit's band leaves the choice open."""
        margin = self.threshold - gas.level if self.low else gas.level - self.threshold
        band = (LOW_BAND if self.low else HIGH_BAND) * self.threshold
        return "exceeded" if margin > gas.noise else "clear" if -margin > gas.noise + band else None

    def fail(self, broken, text):
        name = f"{self.sensor.device.name}/{self.name}"
        raise Violation(broken, f"{name} is {self.state}, but {text}")


class Sensor:
    def __init__(self, device):
        self.device, self.recovery_seconds = device, recovery_seconds(device.plan)
        self.exemptions = Exemptions(device)
        self.evidence = Evidence(device, self.exemptions)
        self.limits = {name: Limit(self, name) for name in device.plan.measures.limits}
        self.remedied = -inf
        self.remedies = {}
        """When the crew last applied each."""


class Oracle:
    """`health` is that of the gateway, its link and the broker."""

    def __init__(self, timeline, devices, health):
        self._timeline, self._health = timeline, health
        self._sensors = {name: Sensor(device) for name, device in devices.items()}
        self._limits = [each for s in self._sensors.values() for each in s.limits.values()]
        self._running, self._delivering, self._stored, self._overstated = False, (), 0.0, -inf
        self.counts, self.needed = Counter(), set()
        """The latter holds the excuses without which a check would have failed."""
        self.crew = None
        self._checked = None
        """The time of the last check, unless there has been anything new to check since."""

    def configured(self, settings):
        self._checked = None
        for limit in self._limits:
            name, newest = limit.sensor.device.name, limit.sensor.evidence.newest
            config = settings.sensors.get(name) or settings.derived[name]
            limit.threshold = (config.limits | config.low_limits)[limit.name].at
            if limit.unanswered and not limit.reached_by(limit.unanswered.value):
                limit.unanswered = limit.owed = None
            if newest and limit.reached_by(newest.value):
                limit.reached = self._timeline.now

    def started(self, alarms):
        """An agent starts with the states that it has recovered, which are no changes."""
        self._running, self._checked = True, None
        for alarm in alarms:
            self._sensors[alarm.sensor].limits[alarm.limit].state = alarm.state

    def stopped(self):
        self._running = False
        self.link_lost()
        for sensor in self._sensors.values():
            sensor.exemptions.hear_stop(self._timeline.now)

    def link_lost(self):
        self._checked = None
        for sensor in self._sensors.values():
            sensor.evidence.heard = False

    def rebooted(self, gained):
        """`gained` is by how many seconds the gateway's date overstates the agent's pause."""
        now = self._timeline.now
        pause = now - self._stored  # nothing records for how long it ran after that
        unseen = pause if gained > YEAR_SECONDS - pause else min(max(-gained, 0.0), pause)
        if gained > 0 and not unseen:
            self._overstated = now
        for sensor in self._sensors.values():
            sensor.exemptions.hear_reboot(unseen)

    def delivering(self, delivery, date):
        message, now = delivery.message, self._timeline.now
        if message.from_agent:
            return
        self._timeline.note("delivery", delivery)
        if message.qos and not self._running:
            return  # an agent that is stopping leaves it to the next
        self.counts["messages"] += 1
        self._stored, self._checked = now - COMMIT_SECONDS, None
        if message.arrived is None:
            message.arrived = now
        if message.stamp is not None:
            self._sensors[message.source[0]].exemptions.hear_date(message, now, date)
        if facts := message.sparkplug:
            self._sensors[facts.node].evidence.hear_sparkplug(facts, now)
        self._delivering = message.samples
        for sample in message.samples:
            sensor, first = self._sensors[sample.sensor], not sample.delivered
            if sensor.evidence.take(sample, message, now):
                true = first and sample.kind is Kind.MEASUREMENT
                self._weigh(sensor, sample, true, true and sensor.exemptions.hides(sample, facts))

    def delivered(self):
        self._delivering = ()

    def announced(self, alarm):
        limit, now = self._sensors[alarm.sensor].limits[alarm.limit], self._timeline.now
        self._timeline.note("alarm", alarm)
        self.counts["changes"] += 1
        self._checked = None
        limit.unsettled_changes += 1
        limit.all_changes += 1
        was, announced_threshold = limit.state, limit.announced_threshold
        limit.state, limit.announced_threshold = alarm.state, alarm.threshold
        if alarm.state == "exceeded":
            limit.owed = limit.hidden = None
            if was != "exceeded" and now > limit.reached + GRACE_SECONDS:
                limit.fail(Property.CAUSE, "no reading has reached the limit")
            if alarm.value is not None and not limit.reached_by(alarm.value) and was != "exceeded":
                limit.fail(Property.CAUSE, f"its value is {alarm.value}")
        if announced_threshold in (None, alarm.threshold):  # a reload must be told, and is no input
            self._check_flood(limit, alarm, now)

    def malfunction(self, text):
        raise Violation(Property.ERROR, text)

    def check(self):
        """Call before the agent learns of anything new, and once it has dealt with that."""
        now = self._timeline.now
        if not self._running or self._checked == now:
            return
        self._checked = now
        for sensor in self._sensors.values():
            evidence, device = sensor.evidence, sensor.device
            since = max(self._health.since, device.health.since, device.gas.steady_since)
            for limit in sensor.limits.values():
                state = limit.state
                if limit.owed and now >= limit.reached + GRACE_SECONDS * bool(limit.owed.parts):
                    limit.fail(Property.EXCEEDANCE, f"a reading of {limit.owed.value} has come")
                if limit.hidden and now >= limit.reached + GRACE_SECONDS:
                    self.needed.add(limit.hidden)
                ended = limit.unanswered and state != "exceeded"
                if (state == "clear" or ended) and not limit.owed:
                    if doubt := evidence.doubt(limit, now):
                        if not ended:
                            limit.fail(Property.EVIDENCE, doubt)
                        value = limit.unanswered.value
                        limit.fail(Property.EXCEEDANCE, f"{value} came, and {doubt}")
                    if state == "clear" and (excuse := evidence.excuse(limit, now)):
                        self.needed.add(excuse)
                if now - since > sensor.recovery_seconds:
                    self._check_recovery(limit, since, now)

    def check_retained(self, retained):
        """What a new subscriber would be told, in a world that is healthy."""
        for limit in self._limits:
            message = retained.get(
                f"firedamp/gateway/alarm/{limit.sensor.device.name}/{limit.name}"
            )
            state = orjson.loads(message.payload)["state"] if message else None
            if state != limit.state:
                limit.fail(Property.RECOVERY, f"the broker retains {state}")

    def _weigh(self, sensor, sample, true, excuse):
        now = self._timeline.now
        for limit in sensor.limits.values():
            if limit.reached_by(sample.value):
                limit.reached = now
                if excuse and limit.state != "exceeded":
                    limit.hidden = excuse
                if true and not excuse:
                    self.counts["readings past a limit"] += 1
                    limit.unanswered = sample
                    limit.owed = None if limit.state == "exceeded" else sample
            elif limit.unanswered and not sensor.evidence.doubt(limit, now):
                limit.unanswered = None

    def _check_recovery(self, limit, since, now):
        """The world has been healthy, and the gas steady, `since` then."""
        sensor, device = limit.sensor, limit.sensor.device
        overdue = now - max(since, sensor.remedied) - sensor.recovery_seconds
        if overdue <= 0 or not (right := limit.right_state(device.gas)):
            return
        if limit.state != right and overdue <= HOLD_SECONDS:
            # The dates of earlier changes come again on a clock that was set back.
            set_back = device.clock.set_back > -inf
            if (limit.all_changes if set_back else limit.unsettled_changes) >= FREE_CHANGES:
                return
        if limit.state == right or (limit.state == "warning" and right == "clear"):
            self.counts["checks of a recovered state"] += 1
            limit.unsettled_changes *= overdue <= HOLD_SECONDS
            return
        text = f"the gas is at {device.gas.level}, and all has been well for {now - since:.0f} s"
        if limit.state == "clear" or self._is_ordinary(sensor):
            limit.fail(Property.RECOVERY, text)
        remedy = self.crew.settle(device.name, limit.name)
        if not remedy or sensor.remedies.get(remedy, -inf) > since:
            limit.fail(Property.RECOVERY, f"{text}, and its reason names nothing that settles it")
        self._timeline.note("crew", " ".join(remedy))
        self.needed.add(f"remedy: {remedy[0]}")
        sensor.remedied = sensor.remedies[remedy] = now
        sensor.exemptions.hear_reset(remedy[1])

    def _is_ordinary(self, sensor):
        """Whether it must recover with no help. See `ordinary.py`."""
        device, now = sensor.device, self._timeline.now
        if device.plan.kind == "sparkplug" and not (device.plan.rebirth or device.remedies):
            return False  # only a birth settles an alias or a flag, and nothing asks for one
        right = abs(device.clock.error) <= 1 and abs(self.crew.date() - EPOCH - now) <= 1
        return right or max(device.clock.set_back, self._overstated) == -inf

    def _check_flood(self, limit, alarm, now):
        """Every message with a new id counts. They flood if both clocks put them so close."""
        causes = [each for each in self._delivering if each.value == alarm.value]
        causes.sort(key=lambda each: abs((each.stamp or alarm.time) - alarm.time))
        cause = next(iter(causes or self._delivering[-1:]), None)
        taken = cause.taken if cause and cause.sensor == alarm.sensor else now
        device = limit.sensor.device
        stamp = cause.stamp if taken != now else device.clock.date(now)
        limit.changes.append(Change(taken, stamp if device.plan.dated else now))
        span = max(max(times) - min(times) for times in zip(*limit.changes, strict=True))
        if len(limit.changes) > MAX_CHANGES and span < HOLD_SECONDS - SLACK_SECONDS:
            limit.fail(Property.FLOOD, f"that is change {len(limit.changes)} in 10 minutes")
