"""A simulated face in a real engine, behind the agent's real HTTP server. No broker, no waiting."""

import http.client
import threading
from dataclasses import replace
from math import isnan
from types import SimpleNamespace

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from firedamp.config.service import HttpConfig
from firedamp.engine.view import look
from firedamp.models.manifest import MinMaxScaler, Model, Spec
from firedamp.scaling.levels import Levels
from firedamp.service.web.health import HealthReport
from firedamp.service.web.routes import start_http
from firedamp_trainer.demo.longwall import simulate
from rig.drive import Drive

CONFIG = """
[sensors.intake]
topic = "intake"
unit = "%"
limits = { alarm = 0.5 }
[sensors.return]
topic = "return"
unit = "%"
limits = { alarm = 1.0 }
[sensors.corner]
topic = "corner"
unit = "%"
range = [0, 4]
limits = { alarm = 1.0, cut = 1.5 }
[sensors.air_speed]
topic = "air_speed"
unit = "m/s"
low_limits = { still = 0.5 }
[sensors.shearer]
topic = "shearer"
unit = "A"
[forecasts.corner]
sensor = "corner"
inputs = ["shearer"]
"""
ESTIMATE = """
[estimates.drum]
model = "drum.firedamp"
"""


def drum_model():
    """The shearer drum's temperature is 20 °C plus a tenth of the current, give or take 2."""
    levels = Levels.fit(np.array([[0.0, 20.0], [400.0, 60.0]]), ["shearer", "drum"])
    spec = Spec(
        job="estimate",
        learner="line",
        target="drum",
        inputs=("shearer",),
        unit="°C",
        step_seconds=30,
        scaler=MinMaxScaler.of(levels),
        calibration={"factor": 1.0, "coverage": 0.9},
        ranges={"shearer": (0, 400), "drum": (20, 60)},
    )
    return Model("line-000000", spec, lambda scaled: np.array([scaled[0], (2 / 40) ** 2]))


class ServedFace(Drive):
    def __init__(self, config=CONFIG + ESTIMATE):
        super().__init__(config, dict.fromkeys(["estimates.drum", "estimates.idle"], drum_model()))
        self.vitals = HealthReport("face-7", None, False, True, [], [], [])
        self.answering = threading.Lock()
        """Whoever holds it keeps the server from answering."""
        health = SimpleNamespace(
            look=self.look,
            report=lambda: self.vitals,
            past=lambda *_: ([], []),
            metrics=lambda _: (),
        )
        self.server = start_http(HttpConfig(listen="127.0.0.1:0"), health)
        self.url = f"http://127.0.0.1:{self.server.port}/"
        self.history, self.row = simulate(days=2, seed=1, dropouts=False), 0

    def look(self, report):
        with self.answering:
            pass
        doubts = {"linked": report.connected, "stalled": bool(report.unhealthy)}
        return look(self.engine, self.now, self.wall_offset + self.now, **doubts)

    def feel(self, **vitals):
        self.vitals = self.vitals._replace(**vitals)

    def step(self, steps=1, **instead):
        """The next rows of the simulation. A sensor named here reads that, or nothing for NaN."""
        for _ in range(steps):
            self.wait(30)
            row = {name: float(values[self.row]) for name, values in self.history.columns.items()}
            for sensor, value in (row | instead).items():
                if not isnan(value):
                    self.read(value, after=0, sensor=sensor)
            self.row += 1
        return self

    def rise_to_a_warning(self):
        value = self.engine.sensors["corner"].last.value
        while self.alarms(sensor="corner")[-1].state != "warning":
            value = round(value + 0.02, 2)
            assert value < 1, "no warning came before the limit"
            self.step(corner=value)
        return self

    def foresee(self, **figures):
        """Set figures of the newest forecast's first limit, where a test needs to know them."""
        channel = self.engine.forecasts["corner"]
        first, *others = channel.message.limits
        channel.message = replace(channel.message, limits=[replace(first, **figures), *others])
        return self

    def request(self, path, method="GET"):
        """(status, headers, text)"""
        connection = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=60)
        try:
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.headers, response.read().decode()
        finally:
            connection.close()

    def families(self):
        return list(text_string_to_metric_families(self.request("/metrics")[2]))

    def samples(self, name, **labels):
        return [
            sample
            for family in self.families()
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def values(self, name, **labels):
        return [sample.value for sample in self.samples(name, **labels)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.close()
