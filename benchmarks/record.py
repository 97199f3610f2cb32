"""Time a chart, the events and a review on full stores of simulated readings.

The surface's has a month of 600 sensors at one reading a minute, and 450,000 alarm changes. The
gateway's has a month of 100 sensors read every 10 s. Each is 26 million readings.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import orjson

from firedamp.messages import Alarm, AlarmState
from firedamp.service.store.reader import StoreReader
from firedamp.service.store.records import pack
from firedamp.surface.store import format
from firedamp.surface.store.reader import Change
from firedamp.surface.store.writer import SurfaceWriter
from firedamp.units import format_time
from measuring import Table
from rig.agent import FIREDAMP
from rig.drive import T0
from rig.stored import StoredDrive
from rig.watch import ServedMine

DAY = 86400
STATES: tuple[AlarmState, ...] = ("warning", "exceeded", "clear", "unknown", "clear")


def gas(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(0.3, 0.02, shape).round(2)


def fill_surface(path: Path, days: int) -> None:
    """As format 1, so that the episodes are made by its upgrade."""
    with closing(SurfaceWriter(path)) as store:
        for number in range(600):
            face, sensor = f"face-{number // 30}", f"s{number % 30}"
            store.set_span(face, "online", T0, T0 + days * DAY)
            store.describe(face, sensor, unit="%")
            for step, at in enumerate(np.linspace(T0, T0 + days * DAY, 25 * days).tolist()):
                state = STATES[step % 5]
                value = 1.2 if state == "exceeded" else 0.3
                alarm = Alarm(sensor, "cut", int(at * 1000), state, at, value, 1, "high", at + 90)
                store.add_change(Change(face, sensor, "cut", at, at, alarm.payload()))
            store.commit(T0)
    with closing(sqlite3.connect(path)) as connection, connection:
        for hour, values in enumerate(gas(24 * days, 60)):
            times = T0 + 3600 * hour + 60 * np.arange(60)
            packed = format.pack(np.column_stack([times, times, *[values] * 3, *[0 * times] * 2]))
            rows = [(n + 1, times[0], times[-1], times[-1], packed) for n in range(600)]
            connection.executemany("INSERT INTO readings VALUES (?, ?, ?, ?, ?)", rows)
        connection.executescript(
            "DROP TABLE episodes; ALTER TABLE sensors DROP max_silence; PRAGMA user_version = 1"
        )


def fill_gateway(folder: Path, days: int) -> Path:
    names = [f"s{number}" for number in range(100)]
    config = "".join(f'[sensors.{name}]\ntopic = "{name}"\nlimits.cut = 1\n' for name in names)
    drive = StoredDrive(folder, config)
    for name in names:
        drive.read(0.3, after=0, sensor=name)
    path: Path = drive.stop()
    values = gas(360, 100).tolist()
    with closing(sqlite3.connect(path)) as connection, connection:
        for now in range(10, days * DAY, 10):
            wall, pairs = T0 + now, list(zip(names, values[now // 10 % 360], strict=True))
            entries = pack(orjson.dumps([(0, 0, now, wall, *pair, wall) for pair in pairs]))
            row = now, wall, entries, wall, wall
            connection.execute("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?)", row)
            if now % 60 == 0:
                minute = {name: [[wall - 30, value - 0.01, value]] for name, value in pairs}
                connection.execute(
                    "INSERT INTO minutes VALUES (?, ?)", (now, pack(orjson.dumps(minute)))
                )
    return path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30)
    days, table = parser.parse_args().days, Table()
    end = T0 + days * DAY

    def timed(what: str, work: Callable[[], object], most: float | None = 1.0) -> None:
        start = time.process_time()
        work()
        seconds = time.process_time() - start
        table.row(what, f"{seconds:.2f} s of CPU", "", "", seconds < most if most else None)

    def review(what: str, store: Path, start: float) -> None:
        command = [*FIREDAMP, "review", "--store", store, "--json", "--from", format_time(start)]
        _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        peak, cpu = used.ru_maxrss / 1024, f"{used.ru_utime + used.ru_stime:.0f} s of CPU"
        table.row(f"review of {what}", f"{peak:.0f} MB", cpu, "", not status and peak < 400)

    with tempfile.TemporaryDirectory() as name:
        fill_surface(surface := Path(name, "watch.db"), days)
        review("a shift at the surface", surface, end - 8 * 3600)
        timed("upgrade of watch.db", lambda: SurfaceWriter(surface).close(), None)
        with ServedMine(Path(name), now=end) as mine:
            timed("a week's chart at the surface", lambda: mine.history("face-3", "s3", 168))
            timed("a month's chart at the surface", lambda: mine.history("face-3", "s3", 720))
            timed("events that nothing matches", lambda: mine.events(kind="calibration"))
            timed("the handover", lambda: mine.events(hours=8))
        with closing(StoreReader(store := fill_gateway(Path(name, "gateway"), days))) as reader:
            timed("a week's chart on a gateway", lambda: reader.past("s3", (days - 7) * DAY))
        review("a month on a gateway", store, T0)
        review("a month at the surface, with 90,000 exceedances", surface, T0)
    return int(not table.held)


if __name__ == "__main__":
    sys.exit(main())
