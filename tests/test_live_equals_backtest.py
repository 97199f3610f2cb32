"""Real rows, gaps included, through Mosquitto to the real agent."""

import csv
import json
from datetime import datetime
from itertools import pairwise

import pytest

from rig.agent import Agent, firedamp
from rig.needs import real_data
from rig.waiting import wait_for

COLUMNS = ["044A02", "044A03", "044A11", "009A13", "044A15"]
ROWS = 1500


def spacing(rows):
    times = [datetime.fromisoformat(row["Time"]) for row in rows]
    return {(b - a).total_seconds() for a, b in pairwise(times)}


def broken_stretch(rows):
    """The first stretch with a gap that is filled, and an outage."""
    for start in range(20_000, len(rows), ROWS):
        gaps = spacing(rows[start : start + ROWS])
        if gaps & {240, 360, 480} and max(gaps) > 3600:
            return start
    raise AssertionError("no such stretch")


def write(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, ["Time", *COLUMNS], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.mark.slow
def test_a_subscriber_gets_the_forecasts_of_the_backtest(mosquitto, tmp_path):
    with real_data("w15117.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    start = broken_stretch(rows)
    earlier, rows = (
        write(tmp_path / "a.csv", rows[start - 4000 : start]),
        rows[start : start + ROWS],
    )
    for row in rows[100], *rows[700:720]:  # an input misses a reading, and later dies for a while
        row[COLUMNS[1]] = ""
    model, messages = tmp_path / "corner.firedamp", tmp_path / "messages.jsonl"
    firedamp(
        *("train", earlier, "--timezone", "UTC", "--target", COLUMNS[0], "--out", model),
        *("--inputs", ",".join(COLUMNS), "--horizon", "30m", "--set", "updates=50"),
    )
    config = "".join(f'[sensors.{name}]\ntopic = "mine/{name}"\n' for name in reversed(COLUMNS))
    config += f'limits = {{ alarm = 0.3 }}\n[forecasts.corner]\nmodel = "{model}"\n'
    agent = Agent(tmp_path / "agent", mosquitto.url, config, trial=True)
    history = write(tmp_path / "b.csv", rows)
    firedamp("backtest", model, history, "--config", agent.config, "--messages", messages)
    lines = [json.loads(line) for line in messages.read_text().splitlines()]
    expected = [line["payload"] for line in lines if line["payload"].get("status") == "ok"]
    assert len(expected) > 0.9 * ROWS
    assert any(forecast["imputed"] for forecast in expected)
    assert any(forecast["missing_inputs"] for forecast in expected)

    client = mosquitto.client("firedamp/face-7/forecast/corner")
    with agent:
        for row in rows:
            time = row["Time"].replace(" ", "T") + "Z"
            for name in filter(row.get, COLUMNS):
                client.publish(
                    f"mine/{name}", {"value": float(row[name]), "time": time}, wait=False
                )
        last = expected[-1]["origin"].encode()
        wait_for(lambda: client.messages and last in client.messages[-1].payload, 180)
    assert [each for each in client.payloads("corner") if each["status"] == "ok"] == expected
