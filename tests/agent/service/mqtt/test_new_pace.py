"""Sensors that send no time are added, and look like the broker's queue until they keep on."""

import time

import pytest

from rig.gateway import ALARM, SENSOR, changes, gateway

OTHERS = [f"s{number}" for number in range(6)]


@pytest.mark.slow
def test_new_undated_sensors_are_checked_for_at_most_two_minutes_and_need_no_key(
    tmp_path, mosquitto
):
    client = mosquitto.client("firedamp/#")
    with gateway(tmp_path, mosquitto, '[sensors.old]\ntopic = "mine/old"\n') as agent:
        agent.stop()
        agent.configure(SENSOR + "".join(f'[sensors.{n}]\ntopic = "mine/{n}"\n' for n in OTHERS))
        agent.start(ready=False)
        while not any(each["state"] == "clear" for each in changes(client)):
            assert agent.process.poll() is None
            for name in "ch4", *OTHERS:
                client.publish(f"mine/{name}", "0.3")
                time.sleep(1 / 7)
        client.wait_for("status", ready=True, problems=[])

    # A new reason for the same `unknown` keeps its id, and goes out with the repeats.
    doubts = [each for each in client.payloads(ALARM) if each["state"] == "unknown"]
    assert {(each["reason"], each["key"]) for each in doubts} - {("no reading yet", None)} == {
        ("checking backlog", None)
    }
    assert "up to 2 minutes" in doubts[-1]["detail"]
    unknown, clear = changes(client)
    assert 100 < (clear["id"] - unknown["id"]) / 1000 <= 120  # an id is a time in milliseconds
    assert not any("time_format" in str(each.payload) for each in client.messages)
    assert "time_format" not in agent.log
