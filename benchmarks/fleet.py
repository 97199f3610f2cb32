"""Many simulated sensors, and a real process that answers each of their readings. Linux only."""

import json
import subprocess
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import psutil

from firedamp.models.file import GRAPH, MANIFEST, pack_model, read_model
from firedamp.units import format_time
from firedamp_trainer.demo.longwall import simulate, write_csv
from measuring import cpu_seconds
from rig.agent import Agent, firedamp
from rig.broker import Mosquitto
from rig.waiting import wait_for
from setting import TODAY, Version

MOST_UNANSWERED = 2000
WARM_UP_TURNS = 60
"""Enough for every window to fill, and for the online learning to have begun."""


def default_model(out: Path, *options: str) -> Path:
    """What `train` makes of the simulated longwall, whose five columns are its inputs."""
    print("training the default model on a simulated longwall", file=sys.stderr)
    history = write_csv(simulate(days=4), out.with_suffix(".csv"))
    firedamp("train", history, "--target", "corner", *options, "--out", out)
    return out


@cache
def _gas(period_seconds: float) -> list[float]:
    return list(simulate(7, step_seconds=period_seconds, dropouts=False).column("corner").tolist())


class Fleet:
    """Publishes the sensors' readings in turn, dated by a clock of its own."""

    def __init__(self, broker: Any, pid: int, sensors: int, period_seconds: float) -> None:
        self.process, self.sensors, self.readings = psutil.Process(pid), sensors, 0
        self._period, self._start = period_seconds, time.time() // 600 * 600
        self.broker, self.client = broker, broker.client("firedamp/+/forecast/#")
        self.client.paho.on_message = self._hear
        self._newest: dict[str, bytes] = {}
        self._sent: dict[str, deque[float]] = defaultdict(deque)
        self._delays: list[float] = []

    @property
    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)

    def hurry(self, readings: int) -> None:
        """As fast as they are answered."""
        for count in range(1, readings + 1):
            sensor, moment = self.publish()
            if count % MOST_UNANSWERED == 0 or count == readings:
                self._wait_for(sensor, moment)

    def pace(self, readings: int, a_second: float) -> list[float]:
        """Returns the seconds from a reading to its answer, which hold if each has one."""
        start = time.perf_counter()
        self._sent.clear()
        self._delays = []
        for count in range(readings):
            time.sleep(max(start + count / a_second - time.perf_counter(), 0))
            self._sent[f"s{self.readings % self.sensors}"].append(time.perf_counter())
            self.publish()
        time.sleep(1 / a_second)
        return self._delays

    def publish(self) -> tuple[str, float]:
        turn, number = divmod(self.readings, self.sensors)
        values, moment = _gas(self._period), self._start + (turn + 1) * self._period
        reading = {
            "time": format_time(moment),
            "value": values[(turn + 997 * number) % len(values)],
        }
        self.client.publish(f"mine/s{number}", reading, wait=False)
        self.readings += 1
        return f"s{number}", moment

    def _wait_for(self, sensor: str, moment: float) -> None:
        """A forecast's origin is a whole step, which may be a few readings back."""
        marks = (b'"origin":"%s"', b'"time": "%s"')
        wanted = [mark % format_time(moment // 30 * 30).encode() for mark in marks]
        wait_for(lambda: any(each in self._newest.get(sensor, b"") for each in wanted), 600)

    def _hear(self, _client: object, _data: object, message: Any) -> None:
        sensor = message.topic.rpartition("/")[2]
        self._newest[sensor] = message.payload
        if self._sent[sensor]:
            self._delays.append(time.perf_counter() - self._sent[sensor].popleft())


@contextmanager
def echoing(folder: Path, sensors: int, protocol: str = "3.1.1") -> Iterator[Fleet]:
    with Mosquitto(folder / "broker") as broker:
        command = [sys.executable, str(Path(__file__).with_name("echo.py")), str(broker.port)]
        with subprocess.Popen([*command, protocol], stdout=subprocess.PIPE) as echo:
            try:
                assert echo.stdout and echo.stdout.readline()
                yield Fleet(broker, echo.pid, sensors, 30)
            finally:
                echo.kill()


@contextmanager
def forecasting(
    folder: Path,
    model: Path,
    sensors: int,
    period_seconds: float = 30,
    *,
    version: Version = TODAY,
    shed_after: str | None = "1d",
    more: str = "",
) -> Iterator[tuple[Fleet, Any]]:
    """A trial. `more` is added to the config. With no `shed_after`, the agent has its default."""
    shedding = f'shed_after = "{shed_after}"' if shed_after else ""
    config = "\n".join([shedding, face_of(folder, model, sensors), more])
    with (
        Mosquitto(folder / "broker") as broker,
        Agent(
            folder / "agent", broker.url, config, env=version.env, trial=version.has_trials
        ) as agent,
    ):
        yield Fleet(broker, agent.process.pid, sensors, period_seconds), agent


def face_of(folder: Path, model: Path, sensors: int) -> str:
    """Each sensor has a limit, and feeds every input of a forecast with its own model file."""
    lines, columns = [], read_model(model).spec.inputs
    folder.mkdir(parents=True, exist_ok=True)
    for sensor in (f"s{number}" for number in range(sensors)):
        own = _own_copy(model, folder.absolute() / f"{sensor}.firedamp")
        lines += [f"[sensors.{sensor}]", f'topic = "mine/{sensor}"', "limits.alarm = 1.0"]
        lines += [f"[forecasts.{sensor}]", f"model = {json.dumps(str(own))}"]
        lines += [f'inputs.{json.dumps(column)} = "{sensor}"' for column in columns]
    return "\n".join(lines)


def graph_and_input(model: Path) -> tuple[bytes, list[float]]:
    with ZipFile(model) as archive:
        return archive.read(GRAPH), json.loads(archive.read(MANIFEST))["self_test"]["input"]


def _own_copy(model: Path, path: Path) -> Path:
    """Equal files would share an interpreter."""
    spec = read_model(model).spec.model_copy(update={"scores": {"copy": path.stem}})
    graph, test_input = graph_and_input(model)
    path.write_bytes(pack_model(spec, graph, np.array(test_input)))
    return path
