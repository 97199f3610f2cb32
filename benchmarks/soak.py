"""Stream real rows while killing the agent and restarting the broker, then count what was lost.

The same rows go first through an unbroken run, which is the reference. The seed fixes the order
and the pauses of the blows, but not where in its work each one finds the agent.

Both runs are trials, since the rows come far faster than they were measured.

Both runs are under the flood bound. Blows add changes, so the broken run may hold an `exceeded`
where the unbroken one went on crossing. A crossing inside a hold is not missed: the alarm stood.
"""

import argparse
import csv
import json
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from rig.agent import Agent, firedamp
from rig.broker import Mosquitto
from rig.waiting import wait_for

COLUMNS = {"044A11": "intake", "044A03": "return", "044A02": "corner"}
"""Each forecast's inputs come before its target, so that no slot waits out its grace."""
FIRST_ROW = "2018-02-02"
CALM_ROWS = 5
"""These come after the last blow, since a restart withdraws the forecasts until the next slot."""
PATIENCE_SECONDS = 300
FLOOD_CHANGES, FLOOD_SECONDS = 12, 600
FORECASTS = {"corner": ["return", "intake"], "return": []}

Row = list[tuple[str, str, float]]  # time, sensor, value


@dataclass
class Outcome:
    stored: Counter[tuple[str, str, float]]
    made: list[dict[str, str]]
    """The alarm changes in the store."""
    heard: list[dict[str, Any]]
    """The alarm changes that a subscriber got, each where it first got it."""
    forecasts: dict[str, Any]


def read_rows(path: Path, count: int) -> list[Row]:
    with path.open() as file:
        records = (each for each in csv.DictReader(file) if each["Time"] >= FIRST_ROW)
        return [
            [
                (record["Time"].replace(" ", "T") + "Z", sensor, float(record[column]))
                for column, sensor in COLUMNS.items()
                if record[column]
            ]
            for record in islice(records, count)
        ]


def config_for(rows: list[Row], neighbours: bool) -> str:
    """Each limit is at its sensor's upper quartile, so that alarms change often."""
    lines = ['shed_after = "1h"']
    for sensor in COLUMNS.values():
        values = sorted(value for row in rows for _, name, value in row if name == sensor)
        limit = values[len(values) * 3 // 4]
        lines += [f"[sensors.{sensor}]", f'topic = "mine/{sensor}"', f"limits.alarm = {limit}"]
        lines += [] if neighbours else ["neighbours = []"]
    for name, inputs in FORECASTS.items():
        lines += [f"[forecasts.{name}]", f'sensor = "{name}"', f"inputs = {json.dumps(inputs)}"]
        lines += ['step = "2m"', 'horizon = "30m"']
    return "\n".join(lines)


def stream(
    folder: Path, config: str, rows: list[Row], blows: list[str], chance: random.Random
) -> Outcome:
    with (
        Mosquitto(folder / "broker", persistent=True) as broker,
        Agent(folder / "agent", broker.url, config, trial=True) as agent,
    ):
        surface = broker.client("firedamp/#", session="surface")
        mine = broker.client(session="mine")

        def publish(some: list[Row]) -> None:
            for moment, sensor, value in (reading for row in some for reading in row):
                mine.publish(f"mine/{sensor}", {"time": moment, "value": value}, wait=False)

        rough = len(rows) - CALM_ROWS
        cuts = [0, *sorted(chance.randrange(rough) for _ in range(2 * len(blows)))]
        stretches = (rows[start:end] for start, end in pairwise(cuts))
        for number, blow in enumerate(blows, 1):
            if chance.random() < 0.85:
                agent.wait_until_ready(PATIENCE_SECONDS)
            else:  # strike while it starts, recovers or catches up
                time.sleep(chance.uniform(0.0, 1.5))
            publish(next(stretches))
            time.sleep(chance.expovariate(1 / 0.05))
            assert agent.process.poll() is None, agent.log
            agent.stop(signal.SIGKILL) if blow == "kill" else broker.stop()
            publish(next(stretches))
            agent.start(ready=False) if blow == "kill" else broker.start()
            print(f"\rblow {number} of {len(blows)}", end="", file=sys.stderr, flush=True)
        agent.wait_until_ready(PATIENCE_SECONDS)
        publish(rows[cuts[-1] :])

        last = {sensor: moment for row in rows for moment, sensor, _ in row}
        forecasts = {
            name: surface.wait_for(f"forecast/{name}", PATIENCE_SECONDS, origin=last[name])
            for name in FORECASTS
        }
        wait_for(lambda: agent.metric("firedamp_queue_entries", queue="alarms") == 0)
        agent.stop()
        surface.wait_for("status", PATIENCE_SECONDS, state="offline")
        heard = {(a["sensor"], a["id"]): a for a in reversed(surface.payloads("/alarm"))}
        order = dict.fromkeys((a["sensor"], a["id"]) for a in surface.payloads("/alarm"))
        return Outcome(
            Counter((r["time"], r["sensor"], float(r["value"])) for r in export(agent, "--all")),
            export(agent, "--events"),
            [heard[key] for key in order],
            forecasts,
        )


def export(agent: Any, option: str) -> list[dict[str, str]]:
    table = firedamp("export", "--config", agent.config, "--out", "-", option).stdout
    return list(csv.DictReader(table.splitlines()))


def crossings(alarms: list[dict[str, Any]]) -> Counter[tuple[str, str, bool]]:
    """Each start and end of `exceeded`. Restarts add `unknown`s, but must leave these alone."""
    over, found = dict.fromkeys(COLUMNS.values(), False), Counter[tuple[str, str, bool]]()
    for alarm in alarms:
        if (exceeded := alarm["state"] == "exceeded") != over[alarm["sensor"]]:
            over[alarm["sensor"]] = exceeded
            found[alarm["sensor"], alarm["time"], exceeded] += 1
    return found


def dated(alarms: list[dict[str, Any]], sensor: str, end: str) -> list[dict[str, Any]]:
    """A sensor's changes in the rows' time. One that a blow caused takes that of the next."""
    found, time = [], end
    for alarm in reversed([each for each in alarms if each["sensor"] == sensor]):
        time = alarm["time"] if alarm["time"] <= end else time
        found.append(alarm | {"time": time})
    return found[::-1]


def holds(alarms: list[dict[str, Any]], sensor: str, end: str) -> list[tuple[str, str]]:
    """From when until when an `exceeded` was held."""
    changes = [*dated(alarms, sensor, end), {"time": end}]
    return [
        (alarm["time"], after["time"])
        for alarm, after in pairwise(changes)
        if alarm["held"] and alarm["state"] == "exceeded"
    ]


def floods(alarms: list[dict[str, Any]], sensor: str, end: str) -> int:
    """How many changes came after the most that the bound allows."""
    times = sorted(
        datetime.fromisoformat(a["time"]).timestamp() for a in dated(alarms, sensor, end)
    )
    return sum(b - a < FLOOD_SECONDS for a, b in zip(times, times[FLOOD_CHANGES:], strict=False))


def comparable(unbroken: Outcome, broken: Outcome, end: str) -> Counter[tuple[str, str, bool]]:
    """The unbroken run's crossings, less those that a hold hid or put off in either run."""
    hidden = {sensor: holds(broken.heard, sensor, end) for sensor in COLUMNS.values()}
    put_off = {(s, until) for s in COLUMNS.values() for _, until in holds(unbroken.heard, s, end)}
    return Counter(
        (sensor, time, exceeded)
        for sensor, time, exceeded in crossings(unbroken.heard).elements()
        if (exceeded or (sensor, time) not in put_off)
        and not any(since <= time <= until for since, until in hidden[sensor])
    )


def judge(rows: list[Row], unbroken: Outcome, broken: Outcome) -> dict[str, tuple[int, int]]:
    """Each kind of fault, with its count and the number of chances that it had."""
    sent = Counter(reading for row in rows for reading in row)
    made = {(alarm["sensor"], int(alarm["id"]), alarm["state"]) for alarm in broken.made}
    heard = {(alarm["sensor"], alarm["id"], alarm["state"]) for alarm in broken.heard}
    steps = [
        step
        for sensor in COLUMNS.values()
        for step in pairwise(alarm["id"] for alarm in broken.heard if alarm["sensor"] == sensor)
    ]
    end = max(moment for moment, _, _ in sent)
    expected, found = comparable(unbroken, broken, end), crossings(broken.heard)
    flooding = sum(floods(broken.heard, sensor, end) for sensor in COLUMNS.values())
    differing = [name for name in FORECASTS if broken.forecasts[name] != unbroken.forecasts[name]]
    return {
        "acknowledged readings lost": ((sent - broken.stored).total(), sent.total()),
        "readings counted twice": ((broken.stored - sent).total(), sent.total()),
        "alarm changes lost": (len(made - heard), len(made)),
        "alarm changes out of order": (sum(a > b for a, b in steps), len(steps)),
        "crossings of the unbroken run missed": ((expected - found).total(), expected.total()),
        "alarm changes past the flood bound": (flooding, len(heard)),
        "final forecasts unlike the unbroken run's": (len(differing), len(FORECASTS)),
    }


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("FIREDAMP_DATA"))
    parser.add_argument("--rows", type=int, default=6000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--restarts", type=int, default=20, help="of the broker")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--no-neighbours", dest="neighbours", action="store_false", help="compare no heads"
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the logs and stores")
    arguments = parser.parse_args(argv)
    if not arguments.data or not (arguments.data / "w15117.csv").exists():
        parser.error("set FIREDAMP_DATA, or --data, to the folder that holds w15117.csv")
    rows = read_rows(arguments.data / "w15117.csv", arguments.rows)
    config, chance = config_for(rows, arguments.neighbours), random.Random(arguments.seed)
    blows = ["kill"] * arguments.kills + ["restart"] * arguments.restarts
    chance.shuffle(blows)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        unbroken = stream(folder / "unbroken", config, rows, [], chance)
        broken = stream(folder / "broken", config, rows, blows, chance)
    assert all(forecast["status"] == "ok" for forecast in unbroken.forecasts.values())
    print(f"\n{len(rows)} rows, {arguments.kills} kills, {arguments.restarts} broker restarts")
    held = [sum(alarm["held"] for alarm in each.heard) for each in (unbroken, broken)]
    total = crossings(unbroken.heard).total()
    print(f"unbroken: {total} crossings, {held[0]} held messages; broken: {held[1]} held messages")
    for name in FORECASTS:
        means = zip(unbroken.forecasts[name]["mean"], broken.forecasts[name]["mean"], strict=True)
        print(f"the final means of {name} are up to {max(abs(a - b) for a, b in means):.5f} apart")
    faults = judge(rows, unbroken, broken)
    for fault, (count, chances) in faults.items():
        print(f"{count:6} {fault}, of {chances}")
    return int(any(count for count, _ in faults.values()))


if __name__ == "__main__":
    sys.exit(main())
