"""Measure `firedamp watch` on a simulated mine, beside a bare subscriber to the same messages.

Each sensor has two limits and a forecast. A page is open in Chromium, and /metrics is scraped.
"""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import psutil

from firedamp.surface.store.writer import SurfaceWriter
from firedamp_trainer.demo.longwall import simulate
from measuring import Table, peak_megabytes
from rig.broker import Mosquitto
from rig.browser import chromium
from rig.watch import Sender, Watch

READING_SECONDS, ROUND_SECONDS, SCRAPE_SECONDS = 10, 30, 10
BARE = """
import sys
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
client.on_connect = lambda *_: client.subscribe("firedamp/#", qos=1)
client.connect("127.0.0.1", int(sys.argv[1]))
client.loop_forever()
"""


def speak(faces: list[Any], sensors: int, watch: Any, stop: threading.Event) -> None:
    """As real gateways do: each repeats all its alarms at once, at a moment of its own."""
    start, random = time.monotonic(), np.random.default_rng(0)
    for second in count():
        for number, face in enumerate(faces):
            if (second + number) % ROUND_SECONDS == 0:
                face.repeat()
            for sensor in range((second + number) % READING_SECONDS, sensors, READING_SECONDS):
                face.reading(f"s{sensor}", round(random.uniform(0.2, 0.5), 2))
            for sensor in range((second + number) % ROUND_SECONDS, sensors, ROUND_SECONDS):
                face.forecast(f"s{sensor}", 0.3, 0.4)
        if second % SCRAPE_SECONDS == 0:
            watch.get("/metrics")
        if stop.wait(start + second + 1 - time.monotonic()):
            return


def delays_on_the_page(url: str, face: Any, seconds: float) -> list[float]:
    """From publishing a change until the page's title has it."""
    delays, end = [], time.monotonic() + seconds
    with chromium() as browser:
        page = browser.new_page()
        page.goto(url)
        page.wait_for_selector(".face")
        while time.monotonic() < end:
            for state, shown in ("warning", True), ("clear", False):
                time.sleep(np.random.default_rng().uniform(1, 2))
                sent = time.monotonic()
                face.alarm("s0", state)
                while page.title().startswith("WARNING") != shown:
                    time.sleep(0.05)
                delays.append(time.monotonic() - sent)
    return delays


def bytes_a_sensor_day(folder: Path, sensors: int = 10, hours: int = 48) -> float:
    """Of simulated methane to two decimals, with jitter in its times, and no alarm."""
    gas = simulate(7, step_seconds=READING_SECONDS, dropouts=False).column("corner").round(2)
    random, sizes = np.random.default_rng(0), []
    with closing(SurfaceWriter(folder / "sized.db")) as store:
        for step in range(hours * 360):
            now = 1.8e9 + READING_SECONDS * step
            for sensor in range(sensors):
                around = gas[step + 1000 * sensor :][:3]
                reading = {"value": around[1], "min": around.min(), "max": around.max()}
                taken, arrived = now + random.random(2).cumsum()
                store.add_reading("face", f"s{sensor}", taken, arrived, reading)
            if step % 180 == 0:
                store.commit(now)
                store.tidy(now)
                sizes.append(store.size_bytes)
    return (sizes[-1] - sizes[-1 - 48]) / sensors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faces", type=int, default=20)
    parser.add_argument("--sensors", type=int, default=50, help="of each face")
    parser.add_argument("--seconds", type=float, default=90)
    asked, table, stop = parser.parse_args(), Table(), threading.Event()
    with (
        tempfile.TemporaryDirectory() as name,
        Mosquitto(Path(name, "broker")) as broker,
        Watch(Path(name, "watch"), broker.url) as watch,
    ):
        publish = partial(broker.client().publish, retain=True, wait=False)
        faces = [Sender(f"face-{number}", publish).status() for number in range(asked.faces)]
        for face in faces:
            for sensor in range(asked.sensors):
                for limit in "alarm", "cut":
                    face.alarm(f"s{sensor}", "clear", limit=limit, label=f"Methane {sensor}")
        bare = subprocess.Popen([sys.executable, "-c", BARE, str(broker.port)])
        speaker = threading.Thread(target=speak, args=(faces, asked.sensors, watch, stop))
        speaker.start()
        try:
            time.sleep(READING_SECONDS)
            processes = [psutil.Process(each.pid) for each in (watch.process, bare)]
            start, before = time.monotonic(), [sum(each.cpu_times()[:2]) for each in processes]
            delays = delays_on_the_page(watch.page, Sender("face-x", publish), asked.seconds)
            cpu, bare_cpu = (
                (sum(each.cpu_times()[:2]) - then) / (time.monotonic() - start)
                for each, then in zip(processes, before, strict=True)
            )
            peak, bare_peak = (peak_megabytes(each.pid) for each in processes)
        finally:
            stop.set()
            speaker.join()
            bare.kill()
            bare.wait()
        month = bytes_a_sensor_day(Path(name)) * 31 * asked.faces * asked.sensors / 1e6
    table.row("peak memory", f"{peak:.0f} MB", f"bare: {bare_peak:.0f} MB", "", peak < 150)
    table.row("CPU, of one core", f"{cpu:.1%}", f"bare: {bare_cpu:.1%}", "", cpu < 0.2)
    slowest, usual = max(delays), f"median {median(delays):.2f} s of {len(delays)}"
    table.row("slowest change onto the page", f"{slowest:.2f} s", usual, "", slowest < 2)
    table.row("readings of 31 days, extrapolated", f"{month:.0f} MB", "limit: 2000 MB")
    return int(not table.held)


if __name__ == "__main__":
    sys.exit(main())
