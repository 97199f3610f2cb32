"""The config's sections, as frozen types. `settings.py` reads them from a file."""

from firedamp.config.derived import DerivedConfig
from firedamp.config.face import EstimateConfig, Face, ForecastConfig
from firedamp.config.sensors import LimitConfig, QuantityConfig, SensorConfig

__all__ = [
    "DerivedConfig",
    "EstimateConfig",
    "Face",
    "ForecastConfig",
    "LimitConfig",
    "QuantityConfig",
    "SensorConfig",
]
