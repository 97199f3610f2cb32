"""Building what is shipped, and giving it work."""

import os
import subprocess
import sys
import time

from firedamp.units import format_time
from firedamp_trainer.demo.longwall import simulate
from rig.needs import ROOT
from rig.waiting import wait_for

SENSORS = ("return", "corner")  # the target last, since it closes the slot


def run(*command, status=0, **options):
    """Returns all that it printed."""
    done = subprocess.run(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
        **options,
    )
    assert done.returncode == status, done.stdout[-4000:]
    return done.stdout


def unpacked_archive(folder, machine, python):
    settings = {"PYTHON": sys.executable, "DIST": str(folder), "MACHINE": machine}
    run(ROOT / "deploy/archive/build.sh", env=os.environ | settings | {"PYTHONS": python})
    (packed,) = folder.glob("*.tar.gz")
    run("tar", "-xf", packed, cwd=folder)
    return folder / packed.name.removesuffix(".tar.gz")


def face(model):
    """A config with one trained forecast and one that learns online."""
    return f"""
        [sensors.corner]
        topic = "mine/corner"
        limits = {{ alarm = 1.0 }}
        [sensors.return]
        topic = "mine/return"
        [forecasts.trained]
        model = "{model}"
        [forecasts.online]
        sensor = "corner"
        step = "30s"
        horizon = "2m"
    """


def forecasts(broker, rows, gateways=("face-7",)):
    """Publish simulated rows up to now, in step with the agents. Returns their `ok` forecasts."""
    client = broker.client("firedamp/+/forecast/+")
    topics = [
        f"{gateway}/forecast/{name}" for gateway in gateways for name in ("trained", "online")
    ]
    history, start = simulate(days=1, seed=1, dropouts=False), (time.time() // 30 - rows) * 30
    for row in range(rows):
        origin = format_time(start + 30 * row)
        for sensor in SENSORS:
            reading = {"time": origin, "value": float(history.column(sensor)[row])}
            client.publish(f"mine/{sensor}", reading)
        if row >= 20:
            for topic in topics:
                client.wait_for(topic, origin=origin)
    wait_for(lambda: all(client.payloads(topic)[-1]["status"] == "ok" for topic in topics), 1)
    return {topic: [f for f in client.payloads(topic) if f["status"] == "ok"] for topic in topics}
