"""A Sparkplug B edge node with one gas head, which reports by exception."""

from firedamp.decode.sparkplug.wire import _Payload
from simulation.devices import Device
from simulation.truth import Kind, Message, SparkplugFacts

UINT64, DOUBLE, STRING = 8, 10, 12
GAS, OTHER, STATUS = "Gas", "Other", "Status"
WILL_SECONDS = 22
"""How long the broker takes to miss a node: one and a half keepalives."""


class Node(Device):
    """Its other metric holds values that would pass for safe gas, were the aliases mixed up."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.birth = None
        self._aliases = {GAS: 1, OTHER: 2, STATUS: 3}
        self._session, self._sequence, self._online = -1, 0, False
        self._reported, self._last, self._missed = {}, None, []
        self._value_message = None
        self.broker.listen(f"spBv1.0/mine/NCMD/{self.name}", self._rebirth)

    def config(self, threshold, spare):
        keys = {"topic": self._topic("DDATA"), "on_change": True, "rebirth": self.plan.rebirth}
        gas = keys | {"value": GAS, "quality": STATUS, "good": ["ok"]}
        sensors = {self.name: gas | self.limit_config(threshold)}
        return {"sensors": sensors | ({f"{self.name}2": keys | {"value": OTHER}} if spare else {})}

    def reboot(self, seconds, _):
        """It counts its sessions from 0 again, and may deal its aliases differently."""
        self._drop()
        yield from self.fall_silent(seconds, None)
        self._session = -1
        if self.plan.rebirth:
            self._aliases |= {GAS: self._aliases[OTHER], OTHER: self._aliases[GAS]}

    def die(self, seconds, _):
        """The node loses its head, and says so."""
        if self._online:
            self._last = self.sample(Kind.FAULT, None)
            self._publish("DDEATH", {}, self._last)
        yield from self._be("dead", seconds)
        self._rebirth()

    def lose_messages(self, seconds, _):
        return self._be("lossy", seconds)

    def run(self):
        self._connection = self.broker.restarts
        while True:
            if self._connection != self.broker.restarts:
                self._online, self._connection = False, self.broker.restarts
            if not self.uplink.connected:
                self._drop()
                if self.plan.upload and self.condition is None:
                    self._missed.append(self.sample(Kind.MEASUREMENT, self.gas.sample()))
            elif self.condition != "silent":
                self.report()
            yield self.plan.period

    def report(self):
        if not self._online:
            self._online, self._session = True, (self._session + 1) % 256
            self._be_born()
            if self._missed:
                missed, self._missed = self._missed, []
                self._publish("DDATA", {}, *missed, history=missed)
        elif self.condition != "dead":
            metrics, sample = self._scan()
            changed = {k: v for k, v in metrics.items() if v != self._reported.get(k, ())}
            if GAS not in changed and STATUS not in changed:
                sample = None
            elif GAS not in changed:  # the value that it vouches for came in an earlier message
                sample.parts = (self._value_message,)
            if changed:
                self._report("DDATA", changed, sample)

    def _scan(self):
        fault, value = self.fault_now(), self.gas.sample()
        bad = fault and fault.bad_quality
        value = fault.sent if fault and not bad else value
        metrics = {GAS: value, STATUS: "bad" if bad else "ok", OTHER: self._reported.get(OTHER)}
        if metrics[OTHER] is None or self.random.random() < 0.2:
            metrics[OTHER] = round(self.plan.calm + self.random.uniform(0, 0.01), 4)
        return metrics, self.sample(Kind.FAULT if fault else Kind.MEASUREMENT, value)

    def _be_born(self):
        self._sequence = 0
        self._publish("NBIRTH", {"bdSeq": self._session})
        if self.condition != "dead":
            self.birth = self._report("DBIRTH", *self._scan())

    def _rebirth(self):
        if self._online and self.uplink.connected and self.condition != "silent":
            self.timeline.note(self.name, "is born again")
            self._be_born()

    def _drop(self):
        if self._online and self.broker.running:
            will = self._message("NDEATH", {"bdSeq": self._session}, self.sample(Kind.FAULT, None))
            will.qos = 1
            self.timeline.start(self._leave(will))
        self._online = False

    def _leave(self, will):
        with self.health.troubled():
            yield WILL_SECONDS
            self.broker.publish(will)

    def _report(self, kind, metrics, sample):
        self._reported |= metrics
        message = self._publish(kind, metrics, *filter(None, [sample]))
        self._last = sample or self._last
        if GAS in metrics:
            self._value_message = message
        return message

    def _publish(self, kind, metrics, *samples, history=()):
        message = self._message(kind, metrics, *samples, history=history)
        self._sequence = (self._sequence + 1) % 256
        if self.condition != "lossy" or kind != "DDATA" or self.random.random() < 0.5:
            self.broker.publish(message)
        return message

    def _message(self, kind, metrics, *samples, history=()):
        stamp = samples[0].stamp if samples and not history else self.clock.date(self.timeline.now)
        payload = _Payload(timestamp=round(stamp * 1000))
        if kind != "NDEATH":
            payload.seq = self._sequence
        by_alias = self.plan.aliases and kind == "DDATA"
        for name, value in metrics.items():
            self._add_metric(payload, name, value, by_alias)
        for sample in history:
            metric = self._add_metric(payload, GAS, sample.value, by_alias)
            metric.timestamp, metric.is_historical = round(sample.stamp * 1000), True
        message = Message(self._topic(kind), payload.SerializeToString(), samples, qos=0)
        message.source, message.stamp = self.name, stamp
        message.text = f"seq={self._sequence} {metrics or ''}" + " historical" * bool(history)
        message.sparkplug = SparkplugFacts(
            node=self.name,
            kind=kind,
            session=self._session,
            last=self._last if kind == "DDATA" else None,
            alias=self._aliases[GAS],
            birth=self.birth if by_alias else None,
            status=self._reported.get(STATUS),
            sends_status=STATUS in metrics,
        )
        return message

    def _add_metric(self, payload, name, value, by_alias):
        metric = payload.metrics.add()
        if not by_alias:
            metric.name = name.encode()
        if self.plan.aliases and name in self._aliases:
            metric.alias = self._aliases[name]
        if name == "bdSeq":
            metric.datatype, metric.long_value = UINT64, value
        elif name == STATUS:
            metric.datatype, metric.string_value = STRING, value.encode()
        elif value is None:
            metric.datatype, metric.is_null = DOUBLE, True
        else:
            metric.datatype, metric.double_value = DOUBLE, value
        return metric

    def _topic(self, kind):
        return f"spBv1.0/mine/{kind}/{self.name}" + "/head" * kind.startswith("D")
