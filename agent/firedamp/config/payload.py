"""Where a sensor's readings arrive, and how its payloads are read."""

from firedamp.config.section import Section, Zone


class PayloadConfig(Section):
    topic: str
    value: str | None = None
    time: str | None = None
    timezone: Zone | None = None
    records: str | None = None
    where: dict[str, str | bool | int | float] = {}
    quality: str | None = None
    good: tuple[str | bool | int | float, ...] = ()
    scale: float = 1.0
    offset: float = 0.0
    fault_values: tuple[float, ...] = ()
