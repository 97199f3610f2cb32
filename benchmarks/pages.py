"""Time the two pages, the two `/metrics` and `watch`, on simulated sensors.

The CPU and the memory are the server's. Each function is one part of `bench.py`.
"""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from fleet import WARM_UP_TURNS, forecasting
from measuring import Cost, cpu_seconds, peak_megabytes
from rig.broker import Mosquitto
from rig.browser import chromium
from rig.waiting import wait_for
from rig.watch import Sender, Watch
from setting import Setting, Version

SENSORS, FACES = 5, 2
SENSORS_A_FACE = 50
SCRAPES, LOADS = 20, 3


def gateway_pages(at: Setting) -> None:
    with ExitStack() as stack:

        @cache
        def server(version: Version, sensors: int) -> Any:
            model = at.fleet_model(version, wide=True)
            running = forecasting(at.scratch(), model, sensors, version=version)
            fleet, agent = stack.enter_context(running)
            fleet.hurry(WARM_UP_TURNS * sensors)
            return agent

        browser = stack.enter_context(chromium())
        what = "the gateway's {}, {{}} forecasts".format
        at.scaling(what("/metrics"), SENSORS, lambda *case: _scraping(server(*case)))
        at.scaling(what("page"), SENSORS, lambda *case: _loading(server(*case), browser, ".card"))


def surface_pages(at: Setting) -> None:
    with ExitStack() as stack:

        @cache
        def server(_: Version, faces: int) -> tuple[Any, Cost]:
            return stack.enter_context(_watching(at.scratch(), faces))

        browser = stack.enter_context(chromium())
        measures: dict[str, Callable[[Version, int], Cost]] = {
            "watch, from its start to all shown": lambda *case: server(*case)[1],
            "the surface's /metrics": lambda *case: _scraping(server(*case)[0]),
            "the surface's page": lambda *case: _loading(server(*case)[0], browser, ".face"),
        }
        for what, measure in measures.items():
            at.scaling(what + ", {} faces", FACES, measure, new=True)


def watch(at: Setting) -> None:
    """Its own requirements, at a mine's steady pace."""
    faces, script = FACES if at.smallest else 10 * FACES, Path(__file__).with_name("watch.py")
    command = [sys.executable, str(script), "--faces", str(faces), "--seconds", str(2 * at.seconds)]
    met = subprocess.run(command, check=False).returncode == 0
    at.table.row(f"watch, {faces} faces: memory, CPU and delay", "", holds=met)


@contextmanager
def _watching(folder: Path, faces: int) -> Iterator[tuple[Any, Cost]]:
    """`watch`, and what it took to take in all that the broker retains of the mine."""
    with Mosquitto(folder / "broker") as broker:
        publish = partial(broker.client().publish, retain=True)
        for number in range(faces):
            face = Sender(f"face-{number}", publish).status()
            for sensor in (f"s{each}" for each in range(SENSORS_A_FACE)):
                face.alarm(sensor, "clear")
                face.reading(sensor, 0.3)
                face.forecast(sensor, 0.3, 0.4)
        start, alarms = time.perf_counter(), faces * SENSORS_A_FACE
        with Watch(folder / "watch", broker.url) as server:
            shown = server.board
            wait_for(lambda: sum(len(f["alarms"]) for f in shown()["faces"].values()) == alarms)
            pid = server.process.pid
            yield server, Cost(time.perf_counter() - start, cpu_seconds(pid), peak_megabytes(pid))


def _scraping(server: Any) -> Cost:
    def scrape() -> None:
        assert server.get("/metrics")[0] == 200

    return _mean_cost(server, scrape, SCRAPES)


def _loading(server: Any, browser: Any, selector: str) -> Cost:
    """Until Chromium has drawn the sensors or the faces."""
    with browser.new_page() as page:

        def load() -> None:
            page.goto(f"http://127.0.0.1:{server.port}/")
            page.wait_for_selector(selector)

        return _mean_cost(server, load, LOADS)


def _mean_cost(server: Any, ask: Callable[[], None], times: int) -> Cost:
    ask()
    pid = server.process.pid
    start, before = time.perf_counter(), cpu_seconds(pid)
    for _ in range(times):
        ask()
    seconds, cpu = time.perf_counter() - start, cpu_seconds(pid) - before
    return Cost(seconds / times, cpu / times, peak_megabytes(pid))
