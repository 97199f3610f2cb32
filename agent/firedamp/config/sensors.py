"""Sensors and their limits."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, StrictFloat, model_validator

from firedamp.config.payload import PayloadConfig
from firedamp.config.section import Duration, Name, Section, Sentence, must

WARN_PROBABILITY = 0.18
"""From which a limit warns, until its own record says otherwise."""
HARMLESS_KEYS = {
    "limits",
    "low_limits",
    "range",
    "max_silence",
    "max_flat",
    "on_change",
    "rebirth",
    "label",
    "column",
    "neighbours",
}
"""They judge or name a reading, and do not change what its value is."""
Range = Annotated[
    tuple[float, float], must(lambda ends: ends[0] < ends[1], "range must be [lowest, highest]")
]


class LimitConfig(Section):
    """A limit, written as a bare number or as a table."""

    at: StrictFloat
    clear_below: float | None = None
    clear_above: float | None = None
    warn: bool = True
    false_a_week: float = Field(2, gt=0, le=1000)
    warn_probability: float | None = Field(None, gt=0, le=1)
    """A fixed threshold, in place of the one that `false_a_week` gives."""
    action: Sentence | None = None
    """What the mine's own plan says to do."""

    @model_validator(mode="before")
    @classmethod
    def _bare_number(cls, given: Any) -> Any:
        return given if isinstance(given, dict | cls) else {"at": given}


class QuantityConfig(Section):
    """What measured and derived sensors share."""

    TABLE: ClassVar[str] = "sensors"
    """Its place in the config."""

    label: Name | None = None
    """The name that people see."""
    column: Name | None = None
    """Its name in histories, and in models trained on them."""
    unit: str | None = None
    range: Range | None = None
    max_silence: Duration | None = None
    max_flat: Duration = 24 * 3600.0
    limits: dict[Name, LimitConfig] = {}
    low_limits: dict[Name, LimitConfig] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if shared := self.limits.keys() & self.low_limits.keys():
            raise ValueError(f"limits and low_limits both name {min(shared)!r}; rename one")
        for name, limit in self.limits.items():
            if limit.clear_above is not None:
                raise ValueError(f"limits.{name} is a high limit: write clear_below")
            if limit.clear_below is not None and limit.clear_below > limit.at:
                raise ValueError(f"limits.{name}.clear_below must not be above {limit.at:g}")
        for name, limit in self.low_limits.items():
            if limit.clear_below is not None:
                raise ValueError(f"low_limits.{name} is a low limit: write clear_above")
            if limit.clear_above is not None and limit.clear_above < limit.at:
                raise ValueError(f"low_limits.{name}.clear_above must not be below {limit.at:g}")
        return self


class SensorConfig(PayloadConfig, QuantityConfig):
    on_change: bool = False
    neighbours: list[Name] | None = None
    """The sensors that it is checked against. By default, they are among its forecasts' inputs."""
