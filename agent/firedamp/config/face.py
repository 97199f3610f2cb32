"""What one gateway watches, derives, forecasts and estimates: all that the engine is told."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from firedamp.config.derived import DerivedConfig as DerivedConfig
from firedamp.config.section import ConfigPath, Duration, Name, Section
from firedamp.config.sensors import QuantityConfig, SensorConfig

MAX_HORIZON_STEPS = 500
DEFAULT_MAX_GAP = 5
MaxGap = Annotated[int, Field(ge=0, le=100)]
"""The most missed slots in a row that are filled."""


def _listed_names(given: Any) -> Any:
    return {str(name): name for name in given} if isinstance(given, list) else given


Inputs = Annotated[dict[Name, Name], BeforeValidator(_listed_names)]
"""A model's column -> sensor. A list stands for sensors that keep their own names."""


class ForecastConfig(Section):
    model: ConfigPath | None = None
    sensor: Name | None = None
    inputs: Inputs = {}
    step: Duration | None = None
    horizon: Duration | None = None
    max_gap: MaxGap | None = None

    @model_validator(mode="after")
    def _model_or_sensor(self) -> Self:
        if not self.model and not self.sensor:
            raise ValueError("give a model file, or a sensor to learn from online")
        step_known = self.step or not self.model
        if step_known and not 1 <= self.horizon_steps <= MAX_HORIZON_STEPS:
            raise ValueError(f"the horizon must be 1 to {MAX_HORIZON_STEPS} steps")
        return self

    @property
    def step_seconds(self) -> float:
        return self.step or 30.0

    @property
    def horizon_steps(self) -> int:
        return round(self.horizon / self.step_seconds) if self.horizon else 20


class EstimateConfig(QuantityConfig):
    TABLE = "estimates"

    model: ConfigPath
    inputs: Inputs = {}
    constants: dict[Name, float] = {}
    step: Duration | None = None


class Face(Section):
    trial: bool = False
    """It is fed replays and no live mine, so timestamps may run faster than real time."""
    sensors: dict[Name, SensorConfig] = {}
    derived: dict[Name, DerivedConfig] = {}
    forecasts: dict[Name, ForecastConfig] = {}
    estimates: dict[Name, EstimateConfig] = {}

    @property
    def quantities(self) -> dict[str, QuantityConfig]:
        """The measured and the derived sensors."""
        return {**self.sensors, **self.derived}

    def model_files(self) -> dict[str, Path]:
        """Each model file, by the key under which the engine is handed its model."""
        files = {f"forecasts.{name}": each.model for name, each in self.forecasts.items()}
        files |= {f"estimates.{name}": each.model for name, each in self.estimates.items()}
        return {key: path for key, path in files.items() if path}
