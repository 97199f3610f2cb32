"""What months of running cost: growth in memory, and wear on the SD card. Linux only.

Both run the real agent on 50 simulated sensors that report every 10 s, each with a limit and a
forecast from a trained model.
"""

import argparse
import json
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psutil

from firedamp.models import read_model
from firedamp.service.store.journal import SNAPSHOT_ENTRIES, SNAPSHOT_SECONDS
from firedamp.service.store.reader import FILE_NAME, Reader
from firedamp.service.store.records import unpack_entries
from firedamp.units import format_time
from firedamp_trainer.demo.longwall import simulate
from rig.agent import Agent
from rig.broker import Mosquitto
from rig.trained import train_on_longwall
from rig.waiting import wait_for

SENSORS, PERIOD_SECONDS = 50, 10
ROUNDS_AT_ONCE = 60
DAY_SECONDS = 86400
MAX_GROWTH, MAX_BYTES_A_DAY = 0.05, 1e9


class Mine:
    """Publishes a round of readings at a time, on a clock of its own."""

    def __init__(self, broker: Any, agent: Any) -> None:
        self.agent, self.rounds = agent, 0
        self._client = broker.client(f"firedamp/+/forecast/s{SENSORS - 1}")
        history = simulate(days=7, step_seconds=PERIOD_SECONDS, dropouts=False)
        self._values = history.column("corner").tolist()
        self._start = time.time() // 600 * 600

    def publish_round(self, pause_seconds: float = 0.0) -> None:
        self.rounds += 1
        for sensor in range(SENSORS):
            value = self._values[(self.rounds + 1000 * sensor) % len(self._values)]
            reading = {"time": self._start + self.rounds * PERIOD_SECONDS, "value": value}
            self._client.publish(f"mine/s{sensor}", reading, wait=False)
            if pause_seconds:
                time.sleep(pause_seconds)

    def hurry_to(self, readings: int) -> None:
        """As fast as the agent takes them, with a scrape of its metrics now and then."""
        while self.rounds * SENSORS < readings:
            for _ in range(ROUNDS_AT_ONCE):
                self.publish_round()
            origin = format_time(self._start + self.rounds * PERIOD_SECONDS)
            self._client.wait_for(f"s{SENSORS - 1}", 600, origin=origin)
            self._client.messages.clear()
            self.agent.get("/metrics")
            print(f"\r{self.rounds * SENSORS:,} readings", end="", file=sys.stderr, flush=True)
        print(file=sys.stderr)


@contextmanager
def running(folder: Path, model: Path) -> Iterator[Mine]:
    lines, columns = ['shed_after = "1d"'], read_model(model).spec.inputs
    for sensor in (f"s{number}" for number in range(SENSORS)):
        lines += [f"[sensors.{sensor}]", f'topic = "mine/{sensor}"', "limits.alarm = 1.0"]
        lines += [f"[forecasts.{sensor}]", f"model = {json.dumps(str(model.absolute()))}"]
        lines += [f'inputs.{json.dumps(column)} = "{sensor}"' for column in columns]
    with (
        Mosquitto(folder / "broker") as broker,
        Agent(folder / "agent", broker.url, "\n".join(lines)) as agent,
    ):
        yield Mine(broker, agent)


def memory(mine: Mine, readings: int) -> bool:
    process, sizes = psutil.Process(mine.agent.process.pid), []
    for mark in (readings // 10, readings):
        mine.hurry_to(mark)
        sizes.append(process.memory_info().rss)
        print(f"{sizes[-1] / 1e6:7.1f} MB resident after {mine.rounds * SENSORS:,} readings")
    growth = sizes[1] / sizes[0] - 1
    print(f"{growth:7.1%} growth (at most {MAX_GROWTH:.0%})")
    return bool(growth < MAX_GROWTH)


def wear(mine: Mine, seconds: float) -> bool:
    """Commits go by the clock, so they are measured in real time. Snapshots are counted apart."""
    agent = mine.agent
    process = psutil.Process(agent.process.pid)

    def snapshot() -> int:
        before, reloads = process.io_counters().write_bytes, agent.metric("firedamp_reloads_total")
        agent.process.send_signal(signal.SIGHUP)  # a reload takes one
        wait_for(lambda: agent.metric("firedamp_reloads_total") > reloads)
        wait_for(lambda: log_since_snapshot()[0] <= 1)
        time.sleep(5)  # for the checkpoint, which writes it a second time
        return int(process.io_counters().write_bytes - before)

    def log_since_snapshot() -> tuple[int, int]:
        with closing(Reader(agent.folder / "state" / FILE_NAME)) as reader:
            rows = list(reader.log(after=reader.state("snapshot")[0]))
        return sum(len(unpack_entries(row)) for row in rows), sum(map(len, rows))

    mine.hurry_to(100_000)  # so that the learners' state has its full size
    snapshot()
    before, first = process.io_counters().write_bytes, mine.rounds
    for _ in range(round(seconds / PERIOD_SECONDS)):
        mine.publish_round(PERIOD_SECONDS / SENSORS)
    periods_a_day = DAY_SECONDS / ((mine.rounds - first) * PERIOD_SECONDS)
    commits = (process.io_counters().write_bytes - before) * periods_a_day
    assert commits, "this file system does not count writes: put --folder on a disk"
    entries, kept = (each * periods_a_day for each in log_since_snapshot())
    count, size = max(entries / SNAPSHOT_ENTRIES, DAY_SECONDS / SNAPSHOT_SECONDS), snapshot()
    total = commits + count * size
    print(f"{commits / 1e6:7.0f} MB a day in commits, from {seconds:g} s in real time")
    print(f"{count * size / 1e6:7.0f} MB a day in {count:.0f} snapshots of {size / 1e6:.1f} MB")
    print(f"{total / 1e6:7.0f} MB written a day (at most {MAX_BYTES_A_DAY / 1e6:.0f})")
    print(f"{kept / 1e6:7.0f} MB of log kept a day")
    return bool(total < MAX_BYTES_A_DAY)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readings", type=int, default=1_000_000, help="for memory; 0 skips it")
    parser.add_argument("--seconds", type=float, default=300, help="for wear; 0 skips it")
    parser.add_argument("--model", type=Path, help="default: a GRU trained on the simulation")
    parser.add_argument("--folder", type=Path, help="on the disk to be measured")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        model = arguments.model or train_on_longwall(Path(scratch)).model
        with running(Path(scratch), model) as mine:
            held = [
                not arguments.readings or memory(mine, arguments.readings),
                not arguments.seconds or wear(mine, arguments.seconds),
            ]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
