"""The upper corner of a real face climbs from 0.08% to 0.84% in 34 minutes, on 25 April 2018."""

import csv
from datetime import datetime, timedelta

import pytest

from rig.agent import Agent, firedamp
from rig.needs import real_data
from rig.waiting import wait_for

COLUMNS = ["044A02", "044A03", "044A11", "009A13", "044A15"]
LIVE_ROWS = 1500


@pytest.mark.slow
def test_the_agent_warns_of_it_ten_minutes_ahead(mosquitto, tmp_path):
    history, model = real_data("w15117.csv"), tmp_path / "corner.firedamp"
    with history.open(newline="") as file:
        rows = list(csv.DictReader(file))[-LIVE_ROWS:]
    firedamp(
        *("train", history, "--timezone", "UTC", "--until", rows[0]["Time"], "--rows", 6000),
        *("--target", COLUMNS[0], "--inputs", ",".join(COLUMNS), "--horizon", "30m"),
        *("--model", "bp", "--out", model),
    )
    config = "".join(f'[sensors.{name}]\ntopic = "mine/{name}"\n' for name in reversed(COLUMNS))
    config += f'limits.alarm = 0.8\n[forecasts.corner]\nmodel = "{model}"\n'
    client = mosquitto.client("firedamp/face-7/#")
    with Agent(tmp_path / "agent", mosquitto.url, config, trial=True):
        for row in rows:
            time = row["Time"].replace(" ", "T") + "Z"
            for name in filter(row.get, COLUMNS):
                reading = {"value": float(row[name]), "time": time}
                client.publish(f"mine/{name}", reading, wait=False)
        wait_for(lambda: client.payloads("corner")[-1:] and _newest(client)["origin"] == time, 180)

    changes = {alarm["id"]: alarm for alarm in client.payloads("alarm/044A02/alarm")}
    *_, warning, crossing = changes.values()
    assert (warning["state"], crossing["state"]) == ("warning", "exceeded")
    assert crossing["time"] == "2018-04-25T21:38:00Z"
    lead = datetime.fromisoformat(crossing["time"]) - datetime.fromisoformat(warning["time"])
    assert timedelta(minutes=10) <= lead <= timedelta(minutes=34)
    assert warning["forecast"]["earliest_seconds"] <= 1800
    (rising,) = [each for each in client.payloads("corner") if each.get("last") == 0.729091]
    assert rising["mean"][-1] > rising["last"] and rising["upper"][3] > 0.87


def _newest(client):
    return client.payloads("corner")[-1]
