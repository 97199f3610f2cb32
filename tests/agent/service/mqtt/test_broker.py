"""The real process against a broker that is down, restarts, queues, or is old."""

import json
import signal
import time
from datetime import datetime

import paho.mqtt.client as mqtt
import pytest

from rig.agent import Agent
from rig.broker import Mosquitto
from rig.gateway import (
    ALARM,
    FORECAST,
    SENSOR,
    Head,
    LiveHead,
    changes,
    exported,
    gateway,
    patched,
    retained,
    states,
    wait_for_log,
    wait_for_metric,
)
from rig.relay import Relay
from rig.waiting import wait_for


def expired(payload):
    return datetime.fromisoformat(payload["expires"]).timestamp() <= time.time()


def test_it_waits_for_a_broker_and_tells_all_again_to_one_that_forgot(tmp_path):
    broker = Mosquitto(tmp_path / "broker")
    agent = gateway(tmp_path, broker, trial=True).start(ready=False)
    try:
        wait_for_metric(agent, "mqtt_connected", 0)
        wait_for(lambda: "cannot reach the broker" in agent.get("/readyz")[1])
        assert (agent.get("/healthz")[0], agent.get("/readyz")[0]) == (200, 503)
        with broker:
            agent.wait_until_ready()
            head = Head(broker.client("firedamp/#"))
            head.wander(30)
            forecast = head.client.wait_for("forecast/ch4", origin=head.time, status="ok")
            alarm = head.client.wait_for(ALARM, state="clear")

            broker.stop(kill=True)
            broker.start()
            wait_for(lambda: len(retained(broker)) == 4)
            again = {topic: json.loads(payload) for topic, payload in retained(broker).items()}
            assert again["forecast/ch4"] == forecast
            assert (again[ALARM]["reason"], again["status"]["state"]) == ("link lost", "online")
            assert again["reading/ch4"]["reason"] == "link lost"
            assert again[ALARM]["id"] > alarm["id"]
            agent.wait_until_ready()
            head.client = broker.client("firedamp/#")
            head.send(1.4)
            head.client.wait_for(ALARM, state="exceeded")
    finally:
        agent.__exit__()


def test_every_forecast_of_a_burst_goes_out(tmp_path, broker):
    config = 'shed_after = "1h"\n' + SENSOR + FORECAST + FORECAST.replace("s.ch4", "s.twin")
    with gateway(tmp_path, broker, config, trial=True):
        head = Head(broker.client("firedamp/#"))
        head.wander(30)
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok")
        before = len(head.client.payloads("forecast/ch4"))
        head.wander(1000)
        head.client.wait_for("forecast/ch4", origin=head.time)
        origins = [forecast["origin"] for forecast in head.client.payloads("forecast/ch4")[before:]]
        assert origins == sorted(set(origins))
        assert len(origins) == 1000


def test_bad_payloads_are_all_acknowledged_and_fill_no_log(tmp_path, broker):
    with gateway(tmp_path, broker) as agent:
        client = broker.client("firedamp/#")
        for number in range(500):
            client.publish("mine/ch4", f"rubbish\n{number}", wait=False)
        client.publish("mine/ch4", "1.4")
        client.wait_for(ALARM, state="exceeded")
        assert agent.metric("firedamp_readings_rejected_total", sensor="ch4") == 500
        assert len(agent.log.splitlines()) < 10


def test_overlapping_filters_count_a_reading_once_also_after_a_reload(tmp_path, broker):
    wide = '[sensors.any]\ntopic = "mine/+"\n'
    with gateway(tmp_path, broker, SENSOR) as agent:
        agent.configure(SENSOR + wide)
        agent.process.send_signal(signal.SIGHUP)
        wait_for_log(agent, "reloaded")
        agent.wait_until_ready()
        client = broker.client("firedamp/#")
        client.publish("mine/ch4", "0.3")
        client.publish("mine/other", "0.3")
        wait_for_metric(agent, "readings_total", 2, sensor="any")
        assert agent.metric("firedamp_readings_total", sensor="ch4") == 1
        assert not agent.metric("firedamp_readings_rejected_total")


def test_a_handler_that_raises_costs_one_message(tmp_path, mosquitto):
    bug = """
from firedamp.decode import Decoder
from firedamp.engine import Engine
decode, handle = Decoder.decode, Engine.handle
Decoder.decode = lambda self, *a: 1 / 0 if a[1] == b"13" else decode(self, *a)
Engine.handle = lambda self, event: [][0] if getattr(event, "value", 0) == 0.13 else handle(self, event)
"""  # noqa: E501
    with gateway(tmp_path, mosquitto, command=patched(bug)) as agent:
        client = mosquitto.client("firedamp/#")
        for payload in ["13"] * 150 + ["0.13", "1.4"]:  # more than the broker keeps in flight
            client.publish("mine/ch4", payload, wait=False)
        client.wait_for(ALARM, state="exceeded")
        assert agent.metric("firedamp_errors_total") == 151
        assert agent.log.count("ZeroDivisionError") == agent.log.count("IndexError") == 1


def test_a_failure_in_the_network_code_ends_the_process(tmp_path, mosquitto):
    bug = "import firedamp.service.mqtt.client as it\nit.TolerantClient._deliver = lambda *_: 1 / 0"
    with gateway(tmp_path, mosquitto, command=patched(bug)) as agent:
        client = mosquitto.client("firedamp/#")
        client.publish("mine/ch4", "0.3")
        assert agent.process.wait(60) == 1
        assert expired(client.wait_for("status", state="offline"))


def test_a_shared_client_id_is_named_and_backed_off_from(tmp_path, broker):
    with (
        Agent(tmp_path / "first", broker.url, SENSOR) as first,
        Agent(tmp_path / "second", broker.url, SENSOR).start(ready=False).process as process,
    ):
        try:
            wait_for_log(first, "another client uses the client id 'firedamp-face-7'")
            assert "client id" in first.get("/healthz")[1]
            before = first.metric("firedamp_mqtt_connections_total")
            time.sleep(2)
            assert first.metric("firedamp_mqtt_connections_total") - before <= 3
        finally:
            process.kill()


@pytest.mark.parametrize("marker", ["comes back", "is eaten"])
def test_an_undated_reading_that_waited_at_the_broker_clears_nothing(tmp_path, marker):
    acl = tmp_path / "acl"
    acl.write_text("topic readwrite #\ntopic deny firedamp/face-7/marker\n")
    settings = f"acl_file {acl}" if marker == "is eaten" else ""
    with Mosquitto(tmp_path / "broker", settings) as broker, gateway(tmp_path, broker) as agent:
        client = broker.client("firedamp/#")
        client.publish("mine/ch4", "1.4")
        client.wait_for(ALARM, state="exceeded")
        assert agent.stop() == 0
        for _ in range(150):
            client.publish("mine/ch4", "0.3", wait=False)
        client.publish("mine/ch4", "0.3", retain=True)
        agent.start()
        wait_for(lambda: agent.metric("firedamp_mqtt_received_total") >= 152)
        assert agent.metric("firedamp_alarm_state", state="exceeded") == 1
        assert ("did not come back" in agent.log) == (marker == "is eaten")
        client.publish("mine/ch4", "0.2")
        assert client.wait_for(ALARM, state="clear")["value"] == 0.2


def test_after_an_outage_each_change_arrives_but_only_the_newest_forecast(tmp_path, broker):
    with Relay(broker) as link, gateway(tmp_path, link, trial=True) as agent:
        head = Head(broker.client("firedamp/#"))
        head.wander(30)
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok")
        link.cut()
        head.client.wait_for("status", state="offline")
        assert agent.get("/readyz")[0] == 503
        before = len(head.client.payloads("forecast/ch4"))
        head.send(1.2, 0.3, 1.3, 0.3)
        head.wander(100)
        link.up = True
        head.client.wait_for("forecast/ch4", origin=head.time)
        forecasts = head.client.payloads("forecast/ch4")
        assert forecasts[-1]["origin"] == head.time
        if "order across topics" not in broker.lacks:  # there the marker may overtake the queue
            assert len(forecasts) == before + 1
        wait_for(lambda: states(head.client)[-4:] == ["exceeded", "clear"] * 2)


def test_changes_lost_on_the_wire_outlive_a_kill_and_never_pass_as_current(tmp_path, broker):
    broker.must_have("retained messages by wildcard")
    with Relay(broker) as link, gateway(tmp_path, link, 'keepalive = "5m"\n' + SENSOR) as agent:
        client = broker.client("firedamp/#")
        client.wait_for(ALARM, state="unknown")
        link.swallowing = {"up"}
        head = LiveHead(client)
        head.send(0.3, 1.4)
        # Only a reading that is taken after the exceedance has arrived can end it.
        wait_for(lambda: len(exported(agent, "--events")) == 3)
        head.send(0.3)
        wait_for(lambda: len(exported(agent, "--events")) == 4)
        agent.stop(signal.SIGKILL)
        assert states(client) == ["unknown"]
        link.swallowing = set()
        agent.start()

        wait_for(lambda: states(client)[1:] == ["clear", "exceeded", "clear", "unknown"])
        assert [expired(change) for change in changes(client)[1:]] == [True, True, True, False]
        assert json.loads(retained(broker)[ALARM])["state"] == "unknown"


def test_a_silently_dead_link_is_noticed_and_what_it_swallowed_is_sent_again(tmp_path, broker):
    config = 'keepalive = "2s"\n' + SENSOR + 'max_silence = "2s"\n'
    with Relay(broker) as link, gateway(tmp_path, link, config) as agent:
        client = broker.client("firedamp/#")
        client.publish("mine/ch4", "0.3")
        client.wait_for(ALARM, state="clear")
        link.swallowing = {"up", "down"}
        wait_for_metric(agent, "mqtt_connected", 0)
        link.cut()
        link.up = True
        client.wait_for(ALARM, state="unknown", reason="silent")


@pytest.mark.parametrize("old", ["refuses", "hangs up"])
def test_a_broker_without_mqtt_5_gets_a_lasting_session_in_3_1_1(tmp_path, mosquitto, old):
    with Relay(mosquitto, old) as link, gateway(tmp_path, link, trial=True) as agent:
        assert "MQTT 3.1.1" in agent.log
        head = Head(mosquitto.client("firedamp/#"))
        link.cut()
        head.wander(60)
        link.up = True
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok")


def test_a_window_of_one_message_does_not_wait_a_commit_for_each(tmp_path):
    with (
        Mosquitto(tmp_path / "broker", "max_inflight_messages 1") as broker,
        gateway(tmp_path, broker, 'protocol = "3.1.1"\n' + SENSOR, trial=True) as agent,
    ):
        Head(broker.client()).wander(200)  # at a commit every 2 s, this would take 400 s
        wait_for_metric(agent, "readings_total", 200)


def test_what_a_dead_agent_leaves_expires_but_for_bad_news(tmp_path, broker):
    broker.must_have("MQTT 5")
    quick = "import firedamp.service.mqtt.outbox as outbox\noutbox.ECHO_SECONDS = 0.2"
    config = SENSOR + "limits.low = { at = 0.1, warn = false }\n" + FORECAST
    with gateway(tmp_path, broker, config, command=patched(quick), trial=True) as agent:
        lifetimes = {}
        watcher = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
        watcher.on_connect = lambda *_: watcher.subscribe("firedamp/#", 1)
        watcher.on_message = lambda _client, _data, message: lifetimes.update(
            {
                message.topic.split("/", 2)[2]: getattr(
                    message.properties, "MessageExpiryInterval", 0
                )
            }
        )
        watcher.connect("127.0.0.1", broker.port)
        watcher.loop_start()
        head = Head(broker.client("firedamp/#"))
        head.wander(30)
        head.client.wait_for(ALARM, state="clear")
        head.client.wait_for("forecast/ch4", origin=head.time, status="ok")
        wait_for(
            lambda: all(0 < lifetimes.get(t, 0) <= 90 for t in (ALARM, "forecast/ch4", "status"))
        )
        assert lifetimes["alarm/ch4/low"] == 0  # it never expires
        watcher.loop_stop()

        agent.stop(signal.SIGKILL)
        assert expired(head.client.wait_for("status", state="offline"))


def test_alarms_and_status_are_repeated_before_they_expire(tmp_path, mosquitto):
    quick = "import firedamp.service.mqtt.outbox as outbox\noutbox.REPEAT_SECONDS = 0.3"
    with gateway(tmp_path, mosquitto, command=patched(quick)):
        client = mosquitto.client("firedamp/#")
        wait_for(lambda: len({each["expires"] for each in client.payloads(ALARM)}) > 3)
        wait_for(lambda: len({each["expires"] for each in client.payloads("status")}) > 3)
        assert states(client) == ["unknown"]


def test_a_forecast_that_expired_in_an_outage_comes_back_as_no_data(tmp_path, broker):
    quick = "import firedamp.service.mqtt.outbox as outbox\noutbox.MIN_LIFETIME_SECONDS = 0"
    config = SENSOR + FORECAST.replace('"30s"', '"0.5s"')
    with (
        Relay(broker) as link,
        gateway(tmp_path, link, config, command=patched(quick), trial=True) as agent,
    ):
        client, start = broker.client("firedamp/#"), time.time() // 1
        for slot in range(30):
            client.publish("mine/ch4", {"time": start + slot / 2, "value": 0.3 + slot % 3 / 100})
        wait_for_metric(agent, "readings_total", 30)
        link.cut()
        time.sleep(1.5)
        link.up = True
        assert "mean" not in client.wait_for("forecast/ch4", status="no_data")
