"""The agent keeps to what an MQTT 5 broker announces, and says what it cannot do."""

import pytest

from firedamp.config.service import MqttConfig
from firedamp.service.mqtt.connection import connected
from rig.broker import Mosquitto
from rig.gateway import ALARM, FORECAST, SENSOR, Head, gateway, wait_for_log
from rig.scripted import ScriptedBroker
from rig.waiting import wait_for


@pytest.mark.parametrize("window", [1, 10])
def test_the_marker_counts_towards_the_receive_maximum(tmp_path, window):
    config = SENSOR + "".join(f"limits.l{n} = {n + 2}\n" for n in range(12))
    with ScriptedBroker(ReceiveMaximum=window) as broker, gateway(tmp_path, broker, config):
        wait_for(lambda: len({topic for topic in broker.topics if "/alarm/" in topic}) == 13)
        assert "firedamp/face-7/marker" in broker.topics
        assert (broker.connections, broker.most_in_flight) == (1, window)


def test_the_brokers_keep_alive_replaces_ours(tmp_path):
    with (
        ScriptedBroker(ServerKeepAlive=1) as broker,
        gateway(tmp_path, broker, 'keepalive = "1h"\n' + SENSOR),
    ):
        assert wait_for(lambda: broker.pings)


def test_a_subscription_granted_at_qos_0_is_reported_and_used(tmp_path):
    with ScriptedBroker(granted_qos=0) as broker, gateway(tmp_path, broker, SENSOR) as agent:
        for said in agent.log, agent.get("/healthz")[1]:
            assert said.count("grants only QoS 0") == said.count("QoS 0 on mine/ch4") == 1


@pytest.mark.parametrize("limit", ["max_packet_size", "message_size_limit"])
def test_a_forecast_that_is_too_large_is_named_and_holds_up_no_alarm(tmp_path, limit):
    config = SENSOR + FORECAST.replace('"2m"', '"20m"')
    with (
        Mosquitto(tmp_path / "broker", f"{limit} 700") as broker,
        gateway(tmp_path, broker, config, trial=True) as agent,
    ):
        head = Head(broker.client("firedamp/#"))
        head.wander(100)
        wait_for_log(agent, "refused a publish to firedamp/face-7/forecast/ch4")
        assert ("size of 700 bytes" in agent.log) == (limit == "max_packet_size")
        assert agent.get("/readyz")[0] == 503
        head.send(1.4)
        head.client.wait_for(ALARM, state="exceeded")
        assert agent.metric("firedamp_mqtt_connections_total") == 1


def test_a_small_packet_size_shortens_alarms_and_splits_subscriptions(tmp_path):
    config = SENSOR + "".join(f'[sensors.s{n}]\ntopic = "{n}{"x" * 90}"\n' for n in range(8))
    with (
        Mosquitto(tmp_path / "broker", "max_packet_size 400") as broker,
        gateway(tmp_path, broker, config) as agent,
    ):
        client = broker.client("firedamp/#")
        client.publish("mine/ch4", "0.3")
        client.publish("mine/ch4", "the head is being changed over")
        assert client.wait_for(ALARM, reason="not a number")["detail"] is None
        client.publish("mine/ch4", "1.4")
        client.wait_for(ALARM, state="exceeded")
        assert agent.metric("firedamp_mqtt_connections_total") == 1


def test_the_largest_maximum_packet_size_is_accepted():
    with (
        ScriptedBroker(MaximumPacketSize=2**32 - 1, ReceiveMaximum=10) as broker,
        connected(MqttConfig(url=broker.url, protocol="5")) as client,
    ):
        assert client.user_data_get().ReceiveMaximum == 10


def test_a_broker_that_retains_nothing_is_named_with_the_fix(tmp_path):
    with (
        Mosquitto(tmp_path / "broker", "retain_available false") as broker,
        gateway(tmp_path, broker, SENSOR).running(ready=False) as agent,
    ):
        wait_for_log(agent, "retain_available true")
        assert agent.get("/readyz")[0] == 503
