"""The pretrained network that ships with the agent. It is read once, on import, as code is."""

from pathlib import Path
from threading import Lock

from firedamp.models.manifest import Vector
from firedamp.models.runner import Runner
from firedamp.units import Floats

FILE = Path(__file__).with_name("surge.tflite")
_RUNNER, _LOCK = Runner(FILE.read_bytes(), xnnpack=False), Lock()


def surge_chances(features: Floats) -> Vector:
    """All forecasts share one interpreter, which keeps nothing between calls."""
    with _LOCK:
        return _RUNNER(features)
