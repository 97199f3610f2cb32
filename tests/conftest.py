import os

import pytest
from hypothesis import HealthCheck, settings

from rig.broker import Mosquitto
from rig.trained import train_on_longwall

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_overrides_from_the_shell(monkeypatch):
    for name in list(os.environ):
        if name.startswith("FIREDAMP_") and name not in ("FIREDAMP_DATA", "FIREDAMP_NO_SKIPS"):
            monkeypatch.delenv(name)


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path / "broker") as broker:
        yield broker


@pytest.fixture(scope="session")
def longwall(tmp_path_factory):
    """A simulated history and a small model of its first days, trained once for all workers."""
    folder = tmp_path_factory.getbasetemp()
    return train_on_longwall(folder.parent if os.environ.get("PYTEST_XDIST_WORKER") else folder)
