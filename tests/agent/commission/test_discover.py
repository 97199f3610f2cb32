import json
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firedamp.cli import main
from firedamp.commission.discovery import Discovery
from firedamp.commission.listening import Received
from firedamp.config.settings import Settings
from firedamp.decode import Decoder
from firedamp.engine.wiring import Wiring
from firedamp.events import Reading
from rig.agent import Agent
from rig.broker import Mosquitto
from rig.needs import ROOT
from rig.waiting import wait_for

T = 1_772_352_000
RECORDED = json.loads((ROOT / "tests/agent/decode/sparkplug.json").read_text())
SPARKPLUG = {name: bytes.fromhex(text) for name, text in RECORDED.items()}


def discovered(*messages):
    """The config's text, and the values that each of its sensors reads from the same messages."""
    findings, heard = Discovery(), []
    for number, (topic, payload) in enumerate(messages):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        heard.append(Received(topic, body, 10 * number, T + 10 * number, False))
        findings.hear(heard[-1])
    text = findings.config({"gateway": "g"}, {"url": "mqtt://127.0.0.1"})
    config = Settings(**tomllib.loads(text))
    Wiring(config, {})
    decoder, values = Decoder(config.sensors), {name: [] for name in config.sensors}
    for event in (event for each in heard for event in decoder.decode(*each)):
        values[event.sensor].append(event.value if isinstance(event, Reading) else event.reason)
    return text, values


@pytest.mark.parametrize(
    ("payloads", "expected"),
    [
        ([b"0,42", b"0.5"], {"mine_t": [0.42, 0.5]}),
        (
            [{"timestamp": T, "node": "n", "values": {"T1": 0.4}, "errors": {"T2": 3002}}],
            {"t_t1": [0.4]},
        ),
        (
            [{"tags": [{"name": "T1", "value": 0.4}, {"name": "T2", "value": 0.1}]}],
            {"t_t1": [0.4], "t_t2": [0.1]},
        ),
        (
            [{"name": "bus", "tags": {"slave_id": n}, "fields": {"co": int(n)}} for n in "121"],
            {"bus_1_co": [1, 1], "bus_2_co": [2]},
        ),
        (
            [{"face7": [{"ts": T, "values": {"ch4": 0.4}}, {"ts": T + 1, "values": {"ch4": 0.5}}]}],
            {"face7_ch4": [0.4, 0.5]},
        ),
        (
            [{"Time": "2026-03-01T16:00:00", "MQ4": {"CH4": 0.4}, "POWER": "ON"}],
            {"mq4_ch4": [0.4], "t_power": [1]},
        ),
        ([{"id": n, "value": n, "state": 0} for n in (7, 8, 9)], {"mine_t": [7, 8, 9]}),
        ([{"id": n, "value": n} for n in (7, 8, 7)], {"mine_t_7": [7, 7], "mine_t_8": [8]}),
        ([{"gas": 0.4}, {"gas": 1}, {"gas": 2}], {"t_gas": [0.4, 1, 2]}),
        ([{"time": "yesterday", "value": 1}], {"mine_t": [1]}),
        ([b"Online", b"{"], {}),
    ],
)
def test_each_kind_of_payload_gives_the_sensors_that_it_holds(payloads, expected):
    assert discovered(*(("mine/t", each) for each in payloads))[1] == expected


def test_the_config_tells_the_rate_and_range_and_forecasts_a_gas():
    text, _ = discovered(*(("face7/ch4", value) for value in (0.3, 0.5, 0.4)), ("face7/fan", 1))
    assert "# 3 readings, every 10 s, 0.3 to 0.5" in text
    assert list(tomllib.loads(text)["forecasts"]) == ["face7_ch4"]


def test_sparkplug_metrics_are_found_by_their_birth():
    text, values = discovered(
        ("spBv1.0/mine/NBIRTH/sub3", SPARKPLUG["node birth"]),
        ("spBv1.0/mine/DBIRTH/sub3/head", SPARKPLUG["birth"]),
        ("spBv1.0/mine/DDATA/sub3/head", SPARKPLUG["ch4"]),
        ("spBv1.0/mine/DDATA/sub4/head", SPARKPLUG["ch4"]),
    )
    assert values["gas_ch4"] == [0.7, 0.42]
    assert values.keys() == {"gas_ch4", "gas_co", "head_pressure", "head_state", "sub3_supply"}
    assert '"spBv1.0/mine/DDATA/sub4/head" had no birth' in text


def test_passwords_in_payloads_and_the_agents_own_messages_are_left_out():
    text, values = discovered(
        ("device/setup", {"wifi_password": "864213", "tags": [{"name": "PIN", "value": 864213}]}),
        ("device/password", 864213),
        ("firedamp/face-7/alarm/corner/cut", {"value": 0.4}),
    )
    assert "864213" not in text
    assert not values


def test_a_topic_with_a_stray_blank_is_named_with_the_way_to_read_it():
    text, values = discovered(("mine/ch4 ", 0.4))
    assert '"mine/ch4 " cannot be written in a config, except with +' in text
    assert not values


AWKWARD = st.text("ab.\"'\\\n\r[]{}#=$ 0瓦\x7f\u2028\x1b", max_size=6) | st.text(max_size=4)


@settings(max_examples=150)
@given(st.lists(AWKWARD.filter(lambda key: key == "" or not key.isalpha()), unique=True), AWKWARD)
def test_any_keys_and_ids_give_a_config_that_reads_each_value(keys, name):
    payload = {"name": name, "values": {key: number for number, key in enumerate(keys)}}
    text, values = discovered(("mine/t", payload))
    assert sorted(values.values()) == [[number] for number in range(len(keys))]
    assert text.replace("\n", "").isprintable()


@given(st.lists(AWKWARD, max_size=4, unique=True))
def test_any_topics_give_a_config_that_loads_and_mixes_none_up(levels):
    topics = [f"mine/{level}".replace("#", "_").replace("+", "-") for level in levels]
    _, values = discovered(*((topic, n) for n, topic in enumerate(dict.fromkeys(topics))))
    assert all(len(each) == 1 for each in values.values())


def test_run_takes_the_printed_config_as_it_is(mosquitto, tmp_path, capsys, monkeypatch):
    sensor, topic, payload = mosquitto.client(), '矿/"face" 7', {"瓦斯.1": 0.42}
    sensor.publish(topic, payload, retain=True)
    monkeypatch.setenv("FIREDAMP_MQTT__PASSWORD", "hunter2")
    assert main(["discover", "--url", mosquitto.url, "--seconds", "1", "--username", "u"]) == 0
    printed = capsys.readouterr()
    assert "hunter2" not in printed.out + printed.err
    agent = Agent(tmp_path / "agent", mosquitto.url, "")
    agent.config.write_text(printed.out, encoding="utf-8")
    agent.env = {"FIREDAMP_HTTP__LISTEN": f"127.0.0.1:{agent.port}"}
    with agent:
        sensor.publish(topic, payload)
        assert wait_for(lambda: agent.metric("firedamp_sensor_value")) == 0.42


def test_nodes_are_asked_for_a_birth_only_on_request(mosquitto):
    node = mosquitto.client("spBv1.0/mine/NCMD/#")
    for name, option in ("quiet", []), ("asked", ["--rebirth"]):
        topic = f"spBv1.0/mine/NDATA/{name}"
        node.publish(topic, SPARKPLUG["ch4"], retain=True)
        main(["discover", "--url", mosquitto.url, "--seconds", "1", "--topic", topic, *option])
    assert [m.topic for m in wait_for(lambda: node.messages)] == ["spBv1.0/mine/NCMD/asked"]


def test_a_password_in_the_url_is_refused_without_being_repeated(mosquitto, capsys):
    assert main(["discover", "--url", mosquitto.url.replace("//", "//u:hunter2@")]) == 2
    printed = capsys.readouterr()
    assert "FIREDAMP_MQTT__PASSWORD" in printed.err
    assert "hunter2" not in printed.out + printed.err


def test_what_was_heard_is_printed_when_the_broker_goes_away(tmp_path, capsys):
    with Mosquitto(tmp_path, "log_type subscribe") as broker, ThreadPoolExecutor() as pool:
        sensor = broker.client()
        sensor.publish("mine/ch4", "0.4", retain=True)
        status = pool.submit(main, ["discover", "--url", broker.url, "--seconds", "100"])
        wait_for(lambda: " 0 #" in (tmp_path / "mosquitto.log").read_text())
        sensor.publish("mine/ch4", "0.4")  # its answer follows the broker's to the subscription
        broker.stop()
        assert status.result(60) == 0
    printed = capsys.readouterr().out
    assert "hung up early" in printed
    assert "[sensors.mine_ch4]" in printed
