import json
import socket
import threading

import pytest

from firedamp.cli import main
from firedamp.commission.deliveries import Expectations, judge, remarks
from firedamp.commission.listening import Delivery, Received
from firedamp.config import SensorConfig
from firedamp.decode import Decoder
from firedamp.models.file import read_model
from rig.agent import Agent
from rig.broker import Mosquitto
from rig.needs import ROOT
from rig.waiting import free_port

T = 1_772_352_000
MODEL = ROOT / "tests/agent/models/formats/1.firedamp"
CH4 = '[sensors.ch4]\ntopic = "ch4"\nlimits = { alarm = 1.0 }\n'


@pytest.fixture
def check(tmp_path, capsys):
    """Gives the problems that were printed."""

    def run(url, config, *options, top=""):
        path = tmp_path / "firedamp.toml"
        http = f'[http]\nlisten = "127.0.0.1:{free_port()}"\n' * ("[http]" not in config)
        path.write_text(f'{top}\n{http}[mqtt]\nurl = "{url}"\n{config}', encoding="utf-8")
        status = main(["check", "--config", str(path), *options])
        run.printed = capsys.readouterr().out
        problems = [line for line in run.printed.splitlines() if line.startswith("PROBLEM")]
        assert status == (2 if problems else 0)
        return problems

    return run


def assert_one_each(problems, *texts):
    assert [sum(text in each for each in problems) for text in texts] == [1] * len(texts), problems
    assert len(problems) == len(texts), problems


def test_a_sound_config_passes_and_nothing_is_left_behind(check, broker, tmp_path):
    assert check(broker.url, CH4) == []
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("setting", "protocol", "words"),
    [
        ("retain_available false", "5", "retain_available true"),
        ("retain_available false", "3.1.1", "retain_available true"),
        ("max_packet_size 500", "5", "at most 500 bytes"),
    ],
)
def test_a_broker_that_run_cannot_use_is_a_problem(check, tmp_path, setting, protocol, words):
    with Mosquitto(tmp_path / "broker", setting) as broker:
        assert_one_each(check(broker.url, f'protocol = "{protocol}"\n{CH4}'), words)


def test_a_broker_without_qos_1_is_a_problem(check, tmp_path):
    with Mosquitto(tmp_path / "broker", "max_qos 0") as broker:
        assert_one_each(check(broker.url, CH4), "needs QoS 1", "grants only QoS 0 on ch4")


def test_every_mistake_in_the_file_is_reported_at_once_and_none_that_only_follows(check):
    config = """
        keepalive = "often"
        username = 3
        password = "p"
        [sensors.a]
        topic = "a/#/b"
        quality = 3
        good = [0]
        [sensors.b]
        topic = "b"
        limit = 1
        max_silence = "soon"
        range = [4, 0]
        [forecasts.a]
        sensor = "a"
        step = "never"
    """
    assert_one_each(
        check("tcp:/broker", config),
        "mqtt.url",
        "mqtt.keepalive",
        "mqtt.username",
        "sensors.a.topic",
        "sensors.a.quality",
        "did you mean 'limits'",
        "sensors.b.max_silence",
        "range must be [lowest, highest]",
        "forecasts.a.step",
    )


@pytest.mark.parametrize(
    ("forecast", "text"),
    [
        ('model = "lost.firedamp"', "copy the model there"),
        ('sensor = "c"', "forecasts.c: input 'c' has no sensor"),
        (f'model = "{MODEL}"\nsensor = "nowhere"', "no sensor 'nowhere'"),
    ],
)
def test_every_problem_with_a_valid_file_is_reported_at_once(check, tmp_path, forecast, text):
    (tmp_path / "file").touch()
    inputs = "".join(f'[sensors.{n}]\ntopic = "{n}"\n' for n in read_model(MODEL).spec.inputs)
    with socket.create_server(("127.0.0.1", 0)) as taken, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        http = f'[http]\nlisten = "127.0.0.1:{taken.getsockname()[1]}"\n'
        problems = check(
            f"mqtt://127.0.0.1:{deaf.getsockname()[1]}",
            f"{http}{inputs}[forecasts.c]\n{forecast}",
            top='state_dir = "file/state"',
        )
    assert_one_each(problems, text, "file is a file", "a free port", "cannot reach the broker")


def test_a_trained_file_that_its_forecast_does_not_name_is_mentioned(check, mosquitto, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/a%2Fb.firedamp").touch()
    forecasts = '[forecasts."a/b"]\nsensor = "ch4"\n[forecasts.c]\nsensor = "ch4"'
    assert check(mosquitto.url, CH4 + forecasts) == []
    [note] = [line for line in check.printed.splitlines() if line.startswith("note")]
    assert "forecasts.a/b" in note
    assert 'model = "models/a%2Fb.firedamp"' in note


def test_the_default_broker_is_not_tried_in_place_of_a_mistyped_one(check, monkeypatch):
    monkeypatch.setattr("firedamp.commission.diagnosis.connected", lambda _: pytest.fail("it was"))
    assert_one_each(check("tcp:/broker", CH4), "mqtt.url")


@pytest.mark.parametrize(
    "text",
    [
        "sensors = 3",
        "sensors = { a = 3 }\nforecasts = [1]",
        '[sensors.""]\ntopic = "t"',
        '[[sensors]]\ntopic = "t"',
        '[sensors.a]\ntopic = "t"\nlimits = { alarm = "high", cut = {} }\nwhere = { a = [] }',
        '[derived.d]\nkind = "graham"\ninputs = {}',
        '_env_file = "x"\nmqtt = "x"',
    ],
)
def test_a_mistake_of_any_shape_is_a_problem(tmp_path, capsys, text):
    (tmp_path / "c.toml").write_text(f'gateway = "face-7"\n{text}')
    assert main(["check", "--config", str(tmp_path / "c.toml")]) == 2
    assert capsys.readouterr().out.startswith("PROBLEM")


def test_a_broker_that_refuses_the_agents_messages_is_a_problem(check, tmp_path):
    (tmp_path / "acl").write_text("topic read #\n")
    with Mosquitto(tmp_path / "broker", f"acl_file {tmp_path / 'acl'}") as broker:
        assert_one_each(check(broker.url, CH4), "let this user write firedamp/gateway/#")


def test_a_running_agent_is_neither_a_problem_nor_disturbed(mosquitto, tmp_path):
    with Agent(tmp_path / "agent", mosquitto.url, CH4) as agent:
        control_room = mosquitto.client("firedamp/face-7/status")
        assert main(["check", "--config", str(agent.config)]) == 0
        control_room.publish("ch4", "0.4")
        assert agent.get("/readyz")[0] == 200
        assert {each["state"] for each in control_room.payloads("status")} == {"online"}
    assert (mosquitto.folder / "mosquitto.log").read_text().count("as firedamp-face-7") == 1


def test_listening_flags_a_silent_sensor_and_ppm_for_a_model_in_percent(check, mosquitto):
    spec = read_model(MODEL).spec
    others = [name for name in spec.inputs if name != spec.target]
    config = "".join(f'[sensors.{n}]\ntopic = "{n}"\n' for n in (*spec.inputs, "mute"))
    config += f'[forecasts.ch4]\nmodel = "{MODEL}"\n'
    config += '[sensors.ratio]\ntopic = "pack"\nformat = "senml"\nvalue = "ch4"\n'
    sensors, done = mosquitto.client(), threading.Event()

    def publish():
        while not done.wait(0.05):
            sensors.publish(spec.target, "4200")
            sensors.publish("pack", '[{"n": "ch4", "u": "/", "v": 0.018}]')
            sensors.publish("pack", '[{"n": "air", "v": 2}]')
            for name in others:
                sensors.publish(name, sum(spec.ranges[name]) / 2)

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        problems = check(mosquitto.url, config, "--listen", "2")
    finally:
        done.set()
        thread.join()
    assert_one_each(problems, "sensors.mute: silent", "set scale = 0.0001", "is a ratio")


def findings(payloads, expected=None, every=10, retained=False, **keys):
    config, delivery = SensorConfig(topic="t", **keys), Delivery()
    decoder = Decoder({"s": config})
    for n, payload in enumerate(payloads):
        delivery.message = Received(
            "t", json.dumps(payload).encode(), n * every, T + n * every, retained
        )
        for event in decoder.decode(*delivery.message):
            delivery.add(event)
    problems = judge(config, delivery, expected or Expectations())
    return " ".join([*problems, *remarks(config, delivery)])


SENML = {"format": "senml", "value": "ch4", "limits": {"alarm": 1}}
CO_MODEL = Expectations(trained=[("forecasts.co", 0, 40)], longest_period=(180, "forecasts.co"))


@pytest.mark.parametrize(
    ("payloads", "options", "text"),
    [
        ([{"values": {"CH4": 1}}], {"value": "values.ch4"}, "did you mean 'values.CH4'"),
        ([{"tags": [{"name": "T1", "value": 1}]}], {}, 'records = "tags", where = { name = "T1" }'),
        (["offline"], {}, "rejected as not a number"),
        ([{"value": 1, "ts": "noon"}], {}, "time_format"),
        ([0.4], {"retained": True}, "silent but for a retained message"),
        ([42], {"range": [0, 4]}, "outside its range"),
        ([-12], {"limits": {"alarm": 30}}, "takes for a fault code, as it has no range"),
        (["OVER"], {}, "(it sent OVER)"),
        ([{"value": 1, "last_seen": T, "q": True}], {}, 'time = "last_seen"'),
        ([{"value": 1, "q": False}], {}, "rejected as bad quality"),
        ([{"value": n, "ts": T} for n in range(4)], {}, "all have one timestamp"),
        ([1, 2], {"every": 600}, "trusted for only 5m. If that is its usual rate, set max_silence"),
        ([0.9, 1.1, 0.91, 1.12], {"limits": {"alarm": 1}}, "alternate between"),
        ([1.6, 0.31, 1.62, 0.37, 1.64, 0.44], {}, "alternate between about 0.37 and 1.62"),
        ([0.1, 0.1, 0.1, 0.6] * 3, {"limits": {"alarm": 1}}, "alternate between about 0.1 and 0.6"),
        ([0.3, 1.2, 2.1] * 2, {}, "alternate between about 0.3 and 2.1"),
        ([42, 42], {"unit": "%", "limits": {"alarm": 1}}, "42 times its limit of 1"),
        ([819], {"low_limits": {"alarm": 19.5}}, "42 times its limit of 19.5"),
        ([{"ts": T, "value": 1, "at": T - 7200}], {"time": "at"}, "2 h older than their messages"),
        ([[{"n": "ch4", "v": 1}]], {}, 'format = "senml", value = "ch4"'),
        ([[{"n": "ch4", "u": "/", "v": 0.018}]], SENML, "is a ratio, so 1.8% comes as 0.018"),
        ([[{"n": "ch4", "bu": "%", "v": 0.018}]], SENML, "may be either a ratio"),
        ([0.0012], {"expected": CO_MODEL}, "set scale = 10000"),
        ([1, 2], {"every": 600, "expected": CO_MODEL}, "too seldom for forecasts.co"),
        ([1, 2], {"every": 600, "max_silence": "2m"}, "trusted for only 2m"),
        ([1, 2], {"every": 2, "max_silence": "54m"}, "stays clear for its long max_silence"),
        ([{"value": 1, "ts": T + 8 * 3600}], {}, "off by a time zone"),
        ([{"value": 1, "state": 0}], {"quality": "stat", "good": 0}, "no 'stat'"),
    ],
)
def test_what_is_wrong_with_a_sensors_readings_is_named(payloads, options, text):
    assert text in findings(payloads, **options)


def test_a_long_step_allows_a_slow_sensor_its_pace():
    assert findings([1, 2], Expectations(longest_silence=1800), every=600) == ""


@pytest.mark.parametrize(
    ("unit", "keys"), [("/", {"scale": 100}), ("/", {"unit": "/"}), ("%", {"scale": 100})]
)
def test_a_senml_ratio_that_the_config_allows_for_is_no_problem(unit, keys):
    assert findings([[{"n": "ch4", "u": unit, "v": 0.018}]], **SENML, **keys) == ""


@pytest.mark.parametrize("payloads", [[0, 0], [12, "glitch", 13], [70, 75], [12, 65535, 12]])
def test_clean_air_a_new_high_or_one_glitch_is_no_problem(payloads):
    assert findings(payloads, CO_MODEL) == ""


@pytest.mark.parametrize(
    "values",
    [
        [0.3, 0.4] * 9,
        [0, 0.02] * 9,
        [0.3] * 5 + [1.6] * 5,
        [0.3, 0.3, 2, 0.3],
        [0.2, 0.5, 0.9, 1.7],
    ],
)
def test_a_flickering_digit_a_step_a_spike_or_a_rise_is_not_alternation(values):
    assert findings(values, limits={"alarm": 1.0}) == ""
