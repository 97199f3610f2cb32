"""The real process says "clear" only on evidence, and says why when it cannot."""

import json
import signal
import time
from contextlib import closing

from firedamp.events import LinkLost
from firedamp.service.store.reader import StoreReader
from firedamp.service.store.records import unpack_entries
from rig.gateway import (
    ALARM,
    SENSOR,
    Head,
    LiveHead,
    exported,
    gateway,
    retained,
    states,
    wait_for_log,
    wait_for_metric,
)
from rig.relay import Relay
from rig.sparkplug import EdgeNode
from rig.unordered import UnorderedBroker
from rig.waiting import wait_for

SPARKPLUG = """[sensors.ch4]
topic = "spBv1.0/mine/DDATA/sub3/head"
value = "ch4"
on_change = true
limits.alarm = 1.0
"""


def journaled(agent):
    with closing(StoreReader(agent.folder / "state/store.db")) as reader:
        return {type(event) for row in reader.log() for event, _ in unpack_entries(row)}


def test_a_lost_link_is_unknown_until_a_new_reading_and_the_forecast_comes_again(
    tmp_path, mosquitto
):
    with Relay(mosquitto) as link, gateway(tmp_path, link, trial=True) as agent:
        head = Head(mosquitto.client("firedamp/#"))
        head.wander(30)
        forecast = head.client.wait_for("forecast/ch4", origin=head.time, status="ok")
        heard = len(head.client.payloads("forecast/ch4"))
        link.cut()
        wait_for_metric(agent, "mqtt_connected", 0)
        wait_for_metric(agent, "alarm_state", 1, state="unknown")
        assert agent.metric("firedamp_sensor_trouble", reason="link lost") == 1
        wait_for(lambda: LinkLost in journaled(agent))

        link.up = True
        agent.wait_until_ready()
        head.client.wait_for(ALARM, state="unknown", reason="link lost")
        wait_for(lambda: head.client.payloads("forecast/ch4")[heard:] == [forecast])
        assert json.loads(retained(mosquitto)[ALARM])["state"] == "unknown"
        head.wander(1)
        head.client.wait_for(ALARM, state="clear")
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok", imputed=0)


def test_what_a_sensor_sent_in_place_of_a_number_is_told_everywhere(tmp_path, mosquitto):
    with gateway(tmp_path, mosquitto, SENSOR) as agent:
        client = mosquitto.client("firedamp/#")
        client.publish("mine/ch4", "0.9")
        client.publish("mine/ch4", "OVER")
        assert "OVER" in client.wait_for(ALARM, state="unknown", reason="not a number")["detail"]
        assert "OVER" in agent.get("/board.json")[1]
        assert agent.metric("firedamp_sensor_trouble", reason="not a number") == 1
        wait_for_log(agent, "it sent OVER")


def test_undated_readings_that_the_marker_overtook_clear_nothing(tmp_path):
    config = 'protocol = "3.1.1"\n' + SENSOR
    with UnorderedBroker() as broker, gateway(tmp_path, broker, config) as agent:
        broker.publish("mine/ch4", b"1.4")
        wait_for_metric(agent, "alarm_state", 1, state="exceeded")
        agent.stop()
        broker.queue = [("mine/ch4", b"0.3")] * 300
        agent.start()
        assert agent.metric("firedamp_mqtt_received_total") == 300
        assert agent.metric("firedamp_alarm_state", state="exceeded") == 1
        broker.publish("mine/ch4", b"0.2")
        wait_for_metric(agent, "alarm_state", 1, state="clear")
        agent.stop()
        assert [row["value"] for row in exported(agent, "--events")][1:] == ["1.4", "0.2"]


def test_a_sparkplug_value_that_rose_during_a_short_drop_is_asked_for(tmp_path, mosquitto):
    config = SPARKPLUG + 'rebirth = true\nmax_silence = "1h"'
    client = mosquitto.client("firedamp/#", "spBv1.0/mine/NCMD/sub3")
    node = EdgeNode(time.time)

    def answer(number, value):
        wait_for(lambda: sum("NCMD" in each.topic for each in list(client.messages)) == number)
        for message in node.birth(), node.device_birth(ch4=value):
            client.paho.publish(*message, qos=0)

    with Relay(mosquitto) as link, gateway(tmp_path, link, config) as agent:
        answer(1, 0.4)
        client.wait_for(ALARM, state="clear")
        link.cut()
        wait_for_metric(agent, "alarm_state", 1, state="unknown")
        node.data(ch4=1.8)  # at QoS 0, so nothing keeps it for the agent
        link.up = True
        answer(2, 1.8)
        client.wait_for(ALARM, state="exceeded")
        assert states(client) == ["unknown", "clear", "unknown", "exceeded"]


def test_the_count_of_exceedances_does_not_fall_after_a_kill(tmp_path, mosquitto):
    """One lies before the last snapshot, and two after it."""

    def exceed(count):
        for value, state in [(1.4, "exceeded"), (0.3, "clear")] * count:
            head.send(value)
            head.client.wait_for(ALARM, state=state)
        wait_for(lambda: len(exported(agent)) == head.count)

    with gateway(tmp_path, mosquitto, SENSOR) as agent:
        head = LiveHead(mosquitto.client("firedamp/#"))
        head.send(0.3, 0.3, 0.3)
        exceed(1)
        agent.configure(SENSOR + '[sensors.other]\ntopic = "other"')
        agent.process.send_signal(signal.SIGHUP)
        wait_for_log(agent, "reloaded")
        exceed(2)
        before = agent.metric("firedamp_alarm_changes_total", state="exceeded")
        agent.stop(signal.SIGKILL)
        agent.start()
        assert agent.metric("firedamp_alarm_changes_total", state="exceeded") == before == 3


def test_every_exceedance_is_in_the_log_however_many_come_at_once(tmp_path, mosquitto):
    config = "".join(f'[sensors.s{n}]\ntopic = "gas"\nlimits.alarm = 1.0\n' for n in range(50))
    with gateway(tmp_path, mosquitto, config) as agent:
        client = mosquitto.client()
        client.publish("gas", "0.3")
        client.publish("gas", "1.4")
        wait_for_log(agent, "s9/alarm: exceeded")  # the last, by the alphabet
        assert all(f" s{n}/alarm: exceeded (1.4)" in agent.log for n in range(50))
