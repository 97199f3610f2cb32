"""Gas heads and analysers that send JSON or plain numbers."""

from dataclasses import replace
from random import Random
from typing import NamedTuple

import orjson

from simulation.clock import DeviceClock
from simulation.gas import Gas
from simulation.timeline import Health
from simulation.truth import Kind, Message, Sample
from simulation.uplink import Uplink

JITTER_SECONDS = 0.3
"""The most that a healthy device takes from a sample to the broker."""


class Fault(NamedTuple):
    sent: float | str | None
    share: float = 1.0
    bad_quality: bool = False


class Device:
    """The methods that take `seconds` are its troubles. A subclass says how it reports."""

    REPORT_SECONDS = JITTER_SECONDS
    """The longest from a sample to the last message that it needs."""

    def __init__(self, plan, seed, timeline, broker):
        self.plan, self.name, self.timeline, self.broker = plan, plan.name, timeline, broker
        self.random = Random(f"{seed} {plan.name}")
        self.health = Health(timeline)
        self.gas = Gas(plan.measures, plan, timeline, self.random)
        self.clock = DeviceClock(plan, timeline)
        self.uplink = Uplink(plan, seed, timeline, broker, self.health)
        self.condition, self._taken = None, 0.0
        self.remedies = {}
        """Keys that the crew has set for its sensors, because the agent named them."""
        timeline.start(self.run(), after=self.random.uniform(1, plan.period + 1))

    def run(self):
        while True:
            if self.condition != "silent":
                self.report()
            yield self.plan.period

    def send(self, seconds, sent):
        return self._be(Fault(sent), seconds)

    def send_at_times(self, seconds, sent):
        return self._be(Fault(sent, share=0.5), seconds)

    def bad_quality(self, seconds, _):
        """It sends a harmless value and marks it as bad. A plain number has no way to."""
        plain = self.plan.kind == "plain"
        return self._be(Fault(None if plain else self.plan.calm, bad_quality=not plain), seconds)

    def fall_silent(self, seconds, _):
        return self._be("silent", seconds)

    def fault_now(self):
        fault = self.condition
        return fault if type(fault) is Fault and self.random.random() < fault.share else None

    def sample(self, kind, value):
        """No jitter makes it older than the sample before it."""
        taken = self.timeline.now - JITTER_SECONDS * self.random.random()
        self._taken = taken = max(taken, min(self._taken + 0.002, self.timeline.now))
        stamp = self.clock.date(taken) if self.plan.dated else None
        return Sample(self.name, kind, value if type(value) in (int, float) else None, taken, stamp)

    def limit_config(self, threshold):
        plan, quantity = self.plan, self.plan.measures
        limits = {name: dict(limit) for name, limit in quantity.limits.items()}
        next(iter(limits.values()))["at"] = threshold
        config = {
            "low_limits" if quantity.low else "limits": limits,
            "unit": quantity.unit,
            "range": quantity.range if plan.ranged else None,
            "max_silence": plan.max_silence,
            "max_flat": plan.max_flat,
        }
        return {key: value for key, value in config.items() if value}

    def _be(self, condition, seconds):
        self.condition = condition
        yield seconds
        self.condition = None


def record(sent, stamp, fault):
    fields = {"value": sent} if stamp is None else {"value": sent, "ts": round(stamp * 1000)}
    return fields | {"status": "bad"} if fault and fault.bad_quality else fields


JSON_KEYS = {"quality": "status", "good": ["ok"]}


class Head(Device):
    """One sensor on one topic."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._topic, self._records, self._samples = f"mine/{self.name}", [], []
        self._value = self._message = None

    def config(self, threshold, spare):
        """`spare` adds a sensor that never reports, which must disturb nothing."""
        sensors = {self.name: {"topic": self._topic} | JSON_KEYS | self.limit_config(threshold)}
        return {"sensors": sensors | ({f"{self.name}2": {"topic": "spare"}} if spare else {})}

    def stick(self, seconds, _):
        return self._be("stuck", seconds)

    def repeat(self, seconds, _):
        """The head hangs, and its transmitter sends the last message again and again."""
        return self._be("repeating" if self.plan.dated else "stuck", seconds)

    def report(self):
        if self.condition == "repeating":
            if self._message:
                self.uplink.send(replace(self._message, arrived=None))
            return
        if fault := self.fault_now():
            kind, sent = Kind.FAULT, fault.sent
        elif self.condition == "stuck" and self._value is not None:
            kind, sent = Kind.STUCK, self._value
        else:
            kind, sent = Kind.MEASUREMENT, self.gas.sample()
            self._value = sent
        self._samples.append(sample := self.sample(kind, sent))
        self._records.append(record(sent, sample.stamp, fault))
        if len(self._records) == self.plan.batch:
            self._message = Message(
                self._topic, self._payload(), tuple(self._samples), self.plan.qos, self.plan.retain
            )
            if self.plan.dated:
                self._message.source = self.name
                self._message.stamp = max(each.stamp for each in self._samples)
            self._records, self._samples = [], []
            self.uplink.send(self._message)

    def _payload(self):
        if self.plan.kind == "plain":
            sent = self._records[0]["value"]
            return b"null" if sent is None else str(sent).encode()
        return orjson.dumps(self._records if self.plan.batch > 1 else self._records[0])


class Analyser(Device):
    """Reports the CO, O2 and N2 of one sample 20 s apart. Graham's index is derived from them.

    The oxygen deficit changes fifteenfold between samples while the index does not, so an index
    that mixes two samples is far from both.
    """

    PART_SECONDS = 20
    REPORT_SECONDS = JITTER_SECONDS + 2 * PART_SECONDS
    AIRS = ((20.4, 79.2), (12.0, 80.0))  # % of O2 and N2

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.samples = []

    def config(self, threshold, spare):
        """`spare` points the index at a second CO cell, which reports in the same message."""
        plan, name = self.plan, self.name
        shared = JSON_KEYS | {"max_silence": plan.max_silence}
        sensors = {
            f"{name}_{gas}": shared | {"topic": f"mine/{name}/{topic}", "unit": unit}
            for gas, topic, unit in [
                ("co", "co", "ppm"), ("spare", "co", "ppm"), ("o2", "o2", "%"), ("n2", "n2", "%"),
            ]
        }  # fmt: skip
        inputs = {"co": "spare" if spare else "co", "o2": "o2", "n2": "n2"}
        derived = {"kind": "graham", "inputs": {k: f"{name}_{v}" for k, v in inputs.items()}}
        return {"sensors": sensors, "derived": {name: derived | self.limit_config(threshold)}}

    def report(self):
        self.timeline.start(self._analyse())

    def _analyse(self):
        index, (o2, n2) = self.gas.sample(), self.random.choice(self.AIRS)
        index += 0.0005  # so that rounding cannot decide on which side of a limit it falls
        o2, n2 = (round(each + self.random.uniform(-0.02, 0.02), 3) for each in (o2, n2))
        values = {"co": round(100 * index * (0.265 * n2 - o2), 4), "o2": o2, "n2": n2}
        fault, faulty = self.fault_now(), self.random.choice(list(values))
        whole = self.sample(Kind.MEASUREMENT, index)
        messages = {gas: Message(f"mine/{self.name}/{gas}", b"") for gas in values}
        whole.parts = tuple(messages.values())
        self.samples.append(whole)
        for gas, message in messages.items():
            own_fault, part = fault if gas == faulty else None, self.sample(Kind.FAULT, None)
            sent = own_fault.sent if own_fault else values[gas]
            message.payload = orjson.dumps(record(sent, part.stamp, own_fault))
            message.samples = (part,) if own_fault else () if fault else (whole,)
            message.source, message.stamp = f"{self.name}_{gas}", part.stamp
            message.qos, message.retain = self.plan.qos, self.plan.retain
            self.uplink.send(message)
            yield self.PART_SECONDS
