"""An edge node that numbers its messages, and reports by exception."""

from firedamp.decode.sparkplug import wire
from firedamp.events import LinkLost, Reading

_DOUBLE, _INT64 = 10, 4


def words(events):
    """A reading's value, or a rejection's reason with ! for a fault, or "stale"."""

    def word(event):
        if isinstance(event, LinkLost):
            return "stale"
        return event.value if isinstance(event, Reading) else event.reason + "!" * event.fault

    return [word(event) for event in events]


class EdgeNode:
    """Each method gives a topic and a payload. A metric is a number, or (number, quality)."""

    def __init__(self, clock, name="sub3"):
        self.clock, self.name, self.sequence = clock, name, -1
        self.aliases = {}
        """A birth announces these, and data then carries them in place of the names."""

    def birth(self, session=0):
        self.sequence = -1
        return self._message("NBIRTH", session=session)

    def death(self, session=0):
        payload = wire._Payload()
        payload.metrics.add(name=b"bdSeq", datatype=_INT64, long_value=session)
        return f"spBv1.0/mine/NDEATH/{self.name}", payload.SerializeToString()

    def device_birth(self, device="head", **metrics):
        return self._message("DBIRTH", f"/{device}", **metrics)

    def data(self, device="head", **metrics):
        return self._message("DDATA", f"/{device}", **metrics)

    def _message(self, kind, device="", session=None, **metrics):
        self.sequence = (self.sequence + 1) % 256
        payload = wire._Payload(timestamp=int(1000 * self.clock()), seq=self.sequence)
        if session is not None:
            payload.metrics.add(name=b"bdSeq", datatype=_INT64, long_value=session)
        for name, given in metrics.items():
            value, quality = given if isinstance(given, tuple) else (given, None)
            metric = payload.metrics.add(name=name.encode(), datatype=_DOUBLE)
            if name in self.aliases:
                metric.alias = self.aliases[name]
                if kind == "DDATA":
                    metric.ClearField("name")
            if value is not None:
                metric.double_value = value
            if quality is not None:
                metric.properties.keys.append(b"Quality")
                metric.properties.values.add(int_value=quality)
        return f"spBv1.0/mine/{kind}/{self.name}{device}", payload.SerializeToString()
