"""Replay through a real Mosquitto, read back by the agent's decoder."""

import json
import time

import pytest

from firedamp.cli import main
from firedamp.config.settings import load_settings
from firedamp.decode import Decoder
from firedamp_trainer.replay import publisher
from rig.broker import Mosquitto
from rig.gateway import ALARM, SENSOR, gateway, states
from rig.mine import Gateway, login
from rig.waiting import free_port, wait_for

START = 1773439200
DATA = "time,CH4,air\n" + "".join(
    f"{START + 60 * row},{cells}\n" for row, cells in enumerate(["0.3,1.8", "0.37,", "1.21,-0.5"])
)
READINGS = [
    ("ch4", 0, 0.3),
    ("air", 0, 1.8),
    ("ch4", 60, 0.37),
    ("ch4", 120, 1.21),
    ("air", 120, -0.5),
]
PROBE = "firedamp/%replay/status"
PLAIN = 'ch4 = { topic = "face/ch4" }\nair = { topic = "face/air" }'


@pytest.fixture
def replay(tmp_path):
    def replay(url, sensors, *options, trial=True):
        (data := tmp_path / "data.csv").write_text(DATA)
        (config := tmp_path / "face.toml").write_text(
            "trial = true\n" * trial + f'[mqtt]\nurl = "{url}"\n[sensors]\n{sensors}'
        )
        return main(["replay", str(data), "--config", str(config), "--speed", "0", *options])

    return replay


def replayed(client, messages):
    """All that was published but the empty status, by which `replay` tries its right to read."""

    def heard():
        return [
            each for each in list(client.messages) if (each.topic, each.payload) != (PROBE, b"")
        ]

    wait_for(lambda: len(heard()) >= messages, what="the replayed messages")
    return heard()


def decoded(client, folder, messages):
    heard = replayed(client, messages)
    assert [(each.qos, each.retain) for each in heard] == [(1, False)] * messages
    decoder = Decoder(load_settings(folder / "face.toml").sensors)
    return [e for each in heard for e in decoder.decode(each.topic, each.payload, 0, 0)]


@pytest.mark.parametrize(
    ("shared", "ch4", "air", "messages"),
    [
        ("", 'topic = "face/ch4"', 'topic = "face/air"', 5),
        ("", 'topic = "face/+/ch4"', 'topic = "fan/#"', 5),
        (
            'topic = "plc", time = "head.ts",',
            'value = "values.ch4"',
            "value = 'values[\"T.1\"]'",
            3,
        ),
        (
            'topic = "plc", records = "tags", value = "v",',
            "where = { id = 1 }",
            "where = { id = 2 }",
            3,
        ),
        (
            'topic = "plc", value = "fields.v",',
            'where = { name = "a" }',
            'where = { name = "b" }',
            5,
        ),
        (
            'topic = "plc", time_format = "ms",',
            'value = "r[0]", scale = 0.01',
            'value = "r[1]", scale = 0.1, offset = -4',
            3,
        ),
        (
            'time_format = "%d.%m.%Y %H:%M", timezone = "CET", quality = "q", good = [192],',
            'topic = "a"',
            'topic = "b", signed_bits = 16',
            5,
        ),
    ],
    ids=["plain", "wildcards", "one message", "records", "picked", "registers", "local time"],
)
def test_the_agent_reads_back_the_history(replay, mosquitto, tmp_path, shared, ch4, air, messages):
    client = mosquitto.client("#")
    assert replay(mosquitto.url, f"ch4 = {{ {shared} {ch4} }}\nair = {{ {shared} {air} }}") == 0
    heard = decoded(client, tmp_path, messages)
    assert sorted((each.sensor, each.time - START, each.value) for each in heard) == sorted(
        READINGS
    )
    assert [each.time for each in heard] == sorted(each.time for each in heard)


def test_columns_reach_sensors_through_a_forecasts_inputs_or_an_option(replay, mosquitto):
    client = mosquitto.client("#")
    sensors = (
        'corner = { topic = "corner" }\nfan = { topic = "fan" }\n'
        '[forecasts.corner]\nmodel = "corner.firedamp"\ninputs = { CH4 = "corner" }'
    )
    assert replay(mosquitto.url, sensors, "--as", "air=fan", "--from", "2026-03-13T22:02Z") == 0
    assert [(each.topic, json.loads(each.payload)) for each in replayed(client, 2)] == [
        ("corner", {"timestamp": "2026-03-13T22:02:00Z", "value": 1.21}),
        ("fan", {"timestamp": "2026-03-13T22:02:00Z", "value": -0.5}),
    ]


def test_excluded_readings_are_flagged_where_the_sensor_can_say_so(replay, mosquitto, tmp_path):
    client = mosquitto.client("#")
    (periods := tmp_path / "periods.csv").write_text(f"sensor,start,end\n*,{START},{START}\n")
    sensors = 'ch4 = { topic = "a", calibration = "cal" }\nair = { topic = "b" }'
    assert replay(mosquitto.url, sensors, "--exclude", str(periods)) == 0
    assert [(each.sensor, each.calibrating) for each in decoded(client, tmp_path, 4)] == [
        ("ch4", True), ("ch4", False), ("ch4", False), ("air", False),
    ]  # fmt: skip


def test_rows_are_not_published_before_they_are_due(replay, mosquitto):
    started = time.monotonic()
    assert replay(mosquitto.url, PLAIN, "--speed", "60") == 0
    assert time.monotonic() - started >= 1.0 + 2.0  # the first second is spent listening


@pytest.mark.parametrize(
    ("sensors", "message"),
    [
        ('co = { topic = "a" }', "--as COL=SENSOR"),
        ('ch4 = { topic = "a" }\nair = { topic = "a" }', "for its own"),
        ('ch4 = { topic = "a", value = "$" }', "no message can hold"),
        ('ch4 = { topic = "a", scale = 0.005, signed_bits = 8 }', "would not read back 1.21"),
        ('ch4 = { topic = "spBv1.0/g/NDATA/n", value = "CH4" }', "sparkplug"),
        (PLAIN, "cannot reach the broker"),
    ],
)
def test_what_cannot_be_replayed_is_refused(replay, capsys, sensors, message):
    assert replay(f"mqtt://127.0.0.1:{free_port()}", sensors) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_a_broker_that_refuses_the_messages_is_no_success(replay, tmp_path, capsys):
    (rights := tmp_path / "acl").write_text("topic read #\ntopic write firedamp/#\n")
    with Mosquitto(tmp_path / "broker", f"acl_file {rights}") as broker:
        assert replay(broker.url, PLAIN) == 2
    assert "the right to publish on the sensors' topics" in capsys.readouterr().err


def test_a_broker_that_goes_away_is_no_success(replay, mosquitto, monkeypatch, capsys):
    monkeypatch.setattr(publisher, "TIMEOUT_SECONDS", 0.2)
    publish = publisher.Publisher.publish
    monkeypatch.setattr(
        publisher.Publisher, "publish", lambda *given: (mosquitto.stop(), publish(*given))
    )
    assert replay(mosquitto.url, PLAIN) == 2
    assert "stopped answering after 0 messages" in capsys.readouterr().err


def assert_nothing_was_published(client):
    client.publish("end", "end")
    wait_for(lambda: any(each.topic == "end" for each in list(client.messages)))
    assert [each.topic for each in client.messages if not each.retain] == ["end"]


def test_a_config_that_is_no_trial_is_refused(replay, mosquitto, capsys):
    client = mosquitto.client("#")
    assert replay(mosquitto.url, PLAIN, trial=False) == 2
    assert "needs `trial = true`" in capsys.readouterr().err
    assert_nothing_was_published(client)


@pytest.mark.parametrize(
    "status",
    [
        {"state": "online", "trial": False},
        {"state": "offline", "trial": False},
        {"state": "online"},
        {"state": "online", "trial": "true", "problems": ['"trial":true']},
        {"state": "online", "models": {"trial": True}},
        "no JSON",
        "[]",
    ],
    ids=["online", "offline", "a release", "in words", "nested", "unreadable", "no object"],
)
def test_a_broker_with_any_live_gateway_is_refused(replay, mosquitto, capsys, status):
    for name, held in ("a", {"trial": True}), ("face-9", status), ("z", {"trial": True}):
        mosquitto.client().publish(f"firedamp/{name}/status", held, retain=True)
    client = mosquitto.client("#")
    assert replay(mosquitto.url, PLAIN) == 2
    said = capsys.readouterr().err.splitlines()[-1]
    assert "firedamp/face-9/status" in said and "set mqtt.url to a test broker" in said
    assert_nothing_was_published(client)

    client.publish("firedamp/face-9/status", "", retain=True)
    assert replay(mosquitto.url, PLAIN) == 0


def test_a_login_that_cannot_see_the_statuses_is_refused(replay, tmp_path, capsys, monkeypatch):
    """The shipped ACL lets the sensors' login subscribe to firedamp/#, and sends it nothing."""
    for key, value in zip(("USERNAME", "PASSWORD"), login("sensors"), strict=True):
        monkeypatch.setenv(f"FIREDAMP_MQTT__{key}", value)
    with Gateway(tmp_path / "broker") as broker:
        client = broker.as_user("sensors", "#")
        assert replay(broker.url, PLAIN) == 2
        assert "cannot tell whether a live gateway" in capsys.readouterr().err
        assert_nothing_was_published(client)


@pytest.mark.parametrize("trial", [False, True], ids=["live", "trial"])
def test_old_rows_end_the_exceedance_of_a_trial_and_never_of_a_live_gateway(
    replay, mosquitto, tmp_path, trial
):
    with gateway(tmp_path, mosquitto, SENSOR, trial=trial) as agent:
        client = mosquitto.client("firedamp/#")
        client.publish("mine/ch4", {"time": START - 60, "value": 1.4})
        client.wait_for(ALARM, state="exceeded")
        assert replay(mosquitto.url, 'ch4 = { topic = "mine/ch4" }') == (0 if trial else 2)
        if trial:
            wait_for(lambda: states(client)[-3:] == ["exceeded", "clear", "exceeded"])
        else:
            assert agent.metric("firedamp_mqtt_received_total") == 1
