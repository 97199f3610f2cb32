"""No single message stops the readings, and a connection that keeps dropping is explained."""

import socket
from contextlib import ExitStack
from pathlib import Path
from select import select

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers

from firedamp.config.service import MqttConfig
from firedamp.service.mqtt.client import READ_AHEAD_BYTES
from firedamp.service.mqtt.connection import new_client
from rig.broker import Mosquitto
from rig.gateway import ALARM, SENSOR, exported, gateway, wait_for_log
from rig.scripted import ScriptedBroker, packet
from rig.waiting import wait_for


def publish(topic, mid, properties, payload):
    head = len(topic).to_bytes(2) + topic + mid.to_bytes(2)
    return packet(0x32, head + VariableByteIntegers.encode(len(properties)) + properties + payload)


def test_a_reading_with_a_byte_order_mark_in_a_property_is_read(tmp_path, broker):
    broker.must_have("MQTT 5")
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty, properties.ContentType = ("site", "\ufeffface 7"), "\ufefftext/plain"
    with gateway(tmp_path, broker, SENSOR) as agent:
        client = broker.client("firedamp/#")
        sender = new_client(MqttConfig())
        sender.connect("127.0.0.1", broker.port)
        sender.loop_start()
        sender.publish("mine/ch4", "1.4", qos=1, properties=properties).wait_for_publish(60)
        sender.disconnect()
        sender.loop_stop()
        client.wait_for(ALARM, state="exceeded")
        assert agent.metric("firedamp_mqtt_connections_total") == 1


def test_any_properties_leave_the_payload_readable():
    heard = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = new_client(MqttConfig(), "reader", persistent=True)
        client.on_message = lambda _client, _data, message: heard.append(message)
        client.connect(*listener.getsockname())

        @given(st.binary(max_size=300), st.binary(max_size=20), st.binary(max_size=20))
        def deliver(properties, topic, payload):
            far.sendall(publish(topic, 7, properties, payload))
            assert client.loop(10) == 0
            message = heard.pop()
            assert (message.mid, message.payload) == (7, payload)

        with listener.accept()[0] as far:
            deliver()


@pytest.mark.parametrize("v5", [True, False])
def test_the_links_client_reads_what_paho_reads_however_the_bytes_are_cut(v5):
    messages = st.tuples(
        st.sampled_from([0x30, 0x31, 0x32, 0x33, 0x3A, 0x3B]),
        st.text(min_size=1, max_size=9).map(str.encode),
        st.integers(1, 65535),
        st.binary(max_size=200) | st.just(bytes(40_000)),
    )

    def heard_by(client, far, stream, cut):
        heard = []
        client.on_message = lambda _client, _data, m: heard.append(
            (m.topic, m.mid, m.qos, m.dup, m.retain, m.payload)
        )
        for part in stream[:cut], stream[cut:]:
            far.sendall(part)
            while getattr(client, "unread", None) or select([client.socket()], [], [], 0.002)[0]:
                assert client.loop_read() == 0
        return heard

    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        ends = []
        tolerant = new_client(MqttConfig(), "reader", v5=v5, persistent=True)
        tolerant.read_ahead_bytes = READ_AHEAD_BYTES
        plain = Client(CallbackAPIVersion.VERSION2, protocol=tolerant.protocol, manual_ack=True)
        for client in plain, tolerant:
            client.connect(*listener.getsockname())
            far = stack.enter_context(listener.accept()[0])
            far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            ends.append((client, far))

        @settings(max_examples=30)
        @given(st.lists(messages, min_size=1, max_size=4), st.integers(0, 60))
        def deliver(sent, cut):
            stream = b""
            for header, topic, mid, payload in sent:
                head = len(topic).to_bytes(2) + topic + mid.to_bytes(2) * bool(header & 6)
                stream += packet(header, head + b"\5\2\0\0\0\7" * v5 + payload)
            theirs, ours = (heard_by(client, far, stream, cut) for client, far in ends)
            assert (ours, len(ours)) == (theirs, len(sent))

        deliver()


def test_messages_that_a_lax_broker_lets_through_are_acknowledged(tmp_path):
    odd = [
        (b"mine/ch4", b"\x01\x02"),  # a payload format that does not exist
        (b"mine/ch4", b"\x03\0\1a\x03\0\1b"),  # two content types
        (b"mine/ch4", b"\x26\0\1\0\0\1\xff"),  # a null, and a byte that is not UTF-8
        (b"mine/ch4", b"\x26\0\1a\0\1b" * 200_000),
        (b"mine/\xff", b""),
        (b"", b""),
    ]
    with ScriptedBroker() as broker, gateway(tmp_path, broker, SENSOR) as agent:
        for mid, (topic, properties) in enumerate(odd, 1):
            broker.send(publish(topic, mid, properties, b"1.4"))
        at_qos_2 = b"\x34" + publish(b"mine/ch4", 7, b"", b"1.4")[1:]
        broker.send(at_qos_2 + packet(0x62, b"\0\7"))
        wait_for(lambda: (broker.acknowledged, broker.completed) == ([1, 2, 3, 4, 5, 6], [7]))
        assert agent.metric("firedamp_readings_total") == 5
        assert broker.connections == 1


def test_a_huge_message_is_counted_and_never_held_in_memory(tmp_path, mosquitto):
    def peak_bytes():
        status = Path(f"/proc/{agent.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    with gateway(tmp_path, mosquitto, SENSOR) as agent:
        client, before = mosquitto.client("firedamp/#"), peak_bytes()
        client.publish("mine/ch4", b"0.3" + b" " * 30_000_000)
        client.publish("mine/ch4", "1.4")
        client.wait_for(ALARM, state="exceeded")
        assert agent.metric("firedamp_readings_rejected_total", reason="too large") == 1
        assert peak_bytes() - before < 20_000_000


def test_readings_queued_at_qos_2_are_read(tmp_path, broker):
    broker.must_have("QoS 2")
    with gateway(tmp_path, broker, SENSOR.replace("mine/ch4", "mine/+")) as agent:
        agent.stop()
        client = broker.client()
        for _ in range(3):
            client.paho.publish("mine/ch4", "1.4", qos=2).wait_for_publish(60)
        agent.start()
        wait_for(lambda: len(exported(agent, "--all")) == 3)


@pytest.mark.parametrize(
    ("greeting", "words"),
    [(packet(0xE0, b"\x97"), "Quota exceeded"), (packet(0x00, b""), "not valid MQTT")],
    ids=["with a reason", "unreadable"],
)
def test_drops_with_a_known_cause_are_not_blamed_on_a_rival(tmp_path, greeting, words):
    with ScriptedBroker() as broker:
        broker.greeting = greeting
        with gateway(tmp_path, broker, SENSOR).running(ready=False) as agent:
            wait_for_log(agent, "keeps dropping")
            assert words in agent.get("/healthz")[1]
            assert "client id" not in agent.log


def test_a_broker_that_hangs_up_on_our_message_is_not_taken_for_a_rival(tmp_path):
    """In MQTT 3.1.1 it can neither announce its limit nor give a reason."""
    with (
        Mosquitto(tmp_path / "broker", "max_packet_size 380") as broker,
        gateway(tmp_path, broker, 'protocol = "3.1.1"\n' + SENSOR).running(ready=False) as agent,
    ):
        wait_for_log(agent, "hangs up before it answers our messages")
        wait_for(lambda: f"bytes to firedamp/face-7/{ALARM}" in agent.get("/readyz")[1])
        assert "client id" not in agent.log
