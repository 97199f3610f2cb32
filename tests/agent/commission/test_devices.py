"""Other people's devices, from what they send to the config that `discover` prints for them."""

import gzip
import json
import re
import threading
import time
import tomllib
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firedamp.cli import main
from firedamp.commission.deliveries import Expectations, judge
from firedamp.commission.discovery import Discovery
from firedamp.commission.listening import Delivery, Received
from firedamp.config import SensorConfig
from firedamp.decode import Decoder
from firedamp.events import Reading
from rig.agent import Agent
from rig.drive import T0, Drive

LINES = Path(__file__).with_name("devices.jsonl").read_text(encoding="utf-8").splitlines()
CASES = {case["case"]: case for case in map(json.loads, LINES)}
USERS_KEYS = {
    "a register in quoted brackets, in hundredths": {
        "records": "gas",
        "where": {"name": "ch4"},
        "value": "data",
        "registers": "uint16",
        "scale": 0.01,
    },
    "a 32-bit float in two registers, high word first": {"registers": "float32"},
}


def dated(payload, now):
    def spell(mark):
        time = int(now) + int(mark[2])
        if mark[1] == "iso":
            return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return str(time * {"s": 1, "ms": 10**3, "ns": 10**9}[mark[1]])

    if isinstance(payload, bytes):
        return payload
    text = payload if isinstance(payload, str) else json.dumps(payload)
    return re.sub(r"<(s|ms|ns|iso):(-?\d+)>", spell, text).encode()


def heard(payloads, seconds=None):
    seconds = seconds or range(0, 10 * len(payloads), 10)
    pairs = zip(payloads, seconds, strict=True)
    return [Received("mine/t", dated(each, T0 + at), at, T0 + at, False) for each, at in pairs]


def printed(messages):
    discovery = Discovery()
    for each in messages:
        discovery.hear(each)
    return discovery.config({"gateway": "g"}, {"url": "mqtt://127.0.0.1"})


def proposed(messages):
    return tomllib.loads(printed(messages)).get("sensors", {})


def decoded(sensors, messages):
    decoder = Decoder({name: SensorConfig(**keys) for name, keys in sensors.items()})
    events = {name: [] for name in sensors}
    for event in (event for each in messages for event in each.decode(decoder)):
        events[event.sensor].append(event)
    return events


def series(payloads):
    messages = heard(payloads)
    events = decoded(proposed(messages), messages).values()
    return [[e.value if isinstance(e, Reading) else e.reason for e in each] for each in events]


@pytest.mark.parametrize("name", CASES)
def test_a_reported_device_gives_its_newest_values_at_their_age(name):
    case = CASES[name]
    messages = heard(*zip(*((m["payload"], m["at"]) for m in case["messages"]), strict=True))
    if case["by_discover"]:
        sensors = proposed(messages)
    else:
        sensors = {"ch4": {"topic": "mine/t"} | USERS_KEYS[name]}
    newest = {sensor[-3:]: events[-1] for sensor, events in decoded(sensors, messages).items()}
    assert len(sensors) == len(case["newest"])
    assert {sensor: each.value for sensor, each in newest.items()} == case["newest"]
    for each in newest.values():
        assert each.wall == messages[-1].wall
        assert each.wall - (each.time or each.wall) == case["age_seconds"]


@pytest.mark.parametrize(
    "payload",
    [
        '{"timestamp":<ms:0>,"values":[{"id":"CH4","v":V,"q":true,"t":<ms:-7200>}]}',
        '{"ch4":V,"timestamp":<s:0>,"last_seen":"<iso:-7200>"}',
        '{"sent":"<iso:0>","ch4":{"val":V,"at":<ms:-7200>}}',
        '{"ts":<s:0>,"ch4":V,"ch4_time":<s:-7200>}',
        '{"header":{"time":"<iso:0>"},"points":[{"tag":"ch4","value":V,"ts":<s:-7200>}]}',
        '{"NodeId":"i=7","Timestamp":"<iso:0>","Value":{"Value":V,"SourceTimestamp":"<iso:-7200>"}}',
        '[{"bt":<s:0>,"n":"ch4","t":-7200,"v":V}]',
        '{"Timestamp":"<iso:0>","ch4":{"Value":V,"SourceTimestamp":"<iso:-7200>"}}',
        '{"ts":<ms:0>,"d":[{"NodeId":"i=7","Value":{"Value":V,"SourceTimestamp":"<iso:-7200>"}}]}',
        '[{"n":"ch4","t":-7200,"v":V}]',
    ],
)
def test_a_stale_value_in_a_new_message_never_clears_an_alarm(payload):
    messages = heard(
        [payload.replace("V}", f"0.3{n}}}").replace("V,", f"0.3{n},") for n in range(60)]
    )
    [keys] = proposed(messages[:3]).values()
    drive = Drive('[sensors.ch4]\ntopic = "t"\nlimits = { alarm = 1.0 }')
    for reading in decoded({"ch4": keys}, messages)["ch4"]:
        assert reading.age_seconds == 7200
        drive.read(reading.value, 10 * bool(reading.now), time=reading.time, age_seconds=7200)
    assert {each.state for each in drive.alarms()} == {"unknown"}
    assert "values 2 h older than their messages" in printed(messages[:3])


HIGH, LOW = [1.6, 1.62, 1.64], [0.31, 0.37, 0.44]


def in_turn(shape, codes):
    return [
        shape(code, v)
        for pair in zip(HIGH, LOW, strict=True)
        for code, v in zip(codes, pair, strict=True)
    ]


@pytest.mark.parametrize(
    "payloads",
    [
        in_turn(lambda code, v: {"kanal": code, "odczyt": v}, ["A", "B"]),
        in_turn(lambda code, v: {"k": code, "x": v}, [7, 9]),
        in_turn(lambda code, v: {"k": code, "x": v}, ["07", "09"]),
        in_turn(lambda code, v: {"position": code, "x": v}, ["high", "low"]),
        in_turn(lambda code, v: {"meta": {"src": code}, "value": v}, ["a", "b"]),
        in_turn(lambda code, v: {"unit": code, "value": v}, ["%", "m/s"]),
        in_turn(lambda code, v: {"站": code, "list": [{"值": v}]}, [1, 2]),
        in_turn(lambda code, v: f"gas,head={code} ch4={v}", ["a", "b"]),
        in_turn(lambda code, v: {"Path": code, "Value": v, "SourceTimestamp": "<iso:0>"}, "ab"),
        in_turn(lambda n, v: {"DataSetWriterId": n, "Payload": {"ch4": {"Value": v}}}, [1, 2]),
        in_turn(lambda d, v: {"d": d, "ch4": {"Value": v, "SourceTimestamp": "<iso:0>"}}, "ab"),
        in_turn(lambda d, v: {d: {"ch4": {"Value": v, "SourceTimestamp": "<iso:0>"}}}, "ab"),
        in_turn(lambda d, v: {"ts": T0, "data": [{"NodeId": d, "Value": {"Value": v}}]}, "ab"),
        in_turn(lambda code, v: [{"bn": code, "n": "ch4", "v": v}], ["a/", "b/"]),
        [[{"k": 1, "x": a}, {"k": 2, "x": b}] for a, b in zip(HIGH, LOW, strict=True)],
        [{"where": "a", "x": v} for v in HIGH] + [{"where": "b", "x": v} for v in LOW],
    ],
)
def test_sensors_on_one_topic_are_told_apart_whatever_their_key_is_called(payloads):
    assert series(payloads) == [HIGH, LOW]


@pytest.mark.parametrize(
    "other",
    [
        {"level": ["normal", "alarm", "normal", "alarm"]},
        {"shift": ["day", "day", "night", "night"]},
        {"trace": [f"{n}f3a9c1e-77aa-4c1e-9a55-0123456789ab" for n in range(4)]},
        {"people": [3, 4, 3, 4]},
        {"count": [1, 2, 3, 4]},
    ],
)
def test_a_state_a_serial_number_or_a_count_does_not_split_a_sensor(other):
    [(key, codes)], values = other.items(), [0.3, 0.32, 0.33, 0.36]
    assert values in series([{"ch4": v, key: code} for v, code in zip(values, codes, strict=True)])


@pytest.mark.parametrize("codes", [[7, 7, 9, 7, 9, 9], [7, 9], ["high", "low", "low"]])
def test_a_key_that_may_name_the_sensor_is_asked_about(codes):
    text = printed(heard([{"k": code, "ch4": 0.3} for code in codes]))
    assert f"Use only that one:\n# where = {{ k = {json.dumps(codes[0])} }}" in text


@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [
        ("q", True, False),
        ("quality", 192, 0),
        ("Quality", "GOOD", "Bad_NoCommunication"),
        ("status", "Good", "Uncertain"),
        ("valid", 1, 0),
        ("fault", False, True),
        ("ch4_quality", 192, 24),
    ],
)
def test_a_quality_flag_is_taken(key, good, bad):
    messages = heard([{"ch4": 0.4, key: good}, {"ch4": 0, key: bad}])
    [[reading, rejection]] = decoded(proposed(messages[:1]), messages).values()
    assert (reading.value, rejection.reason) == (0.4, "bad quality")


def test_a_flag_that_is_bad_while_we_listen_is_not_taken_for_good():
    assert series([{"ch4": 0, "q": False}]) == [["bad quality"]]


def test_a_state_that_may_turn_to_alarm_hides_no_reading():
    messages = heard([{"ch4": 0.4, "status": "ok"}, {"ch4": 1.6, "status": "alarm"}])
    [events] = decoded(proposed(messages[:1]), messages).values()
    assert [each.value for each in events] == [0.4, 1.6]


def test_no_timestamp_is_proposed_as_a_sensor_and_a_calibration_does_not_date_a_value():
    payload = (
        '{"ch4":0.4,"x":<ms:0>,"boot":<s:-9999>,"calibrated":"<iso:-99999>","uptime":7,"t":21}'
    )
    sensors = proposed(heard([payload]))
    assert [(each["value"], each["time"]) for each in sensors.values()] == [
        ("ch4", "x"),
        ("t", "x"),
    ]


@pytest.mark.parametrize(
    ("payload", "name"),
    [
        (gzip.compress(b'{"ch4": 0.4}', mtime=0), "gzip"),
        (b"<ch4>0.4</ch4>", "XML"),
        (b"\xa1\x63ch4\xf9\x36\x66", "CBOR or MessagePack"),
        (b"\x81\xa3ch4\xca\x3e\xcc\xcc\xcd", "CBOR or MessagePack"),
        (b"\x01\x03\x02\x00\xa0\xb8\x3c", "a raw Modbus frame"),
        (b"head4;0.4;2.1", "delimited text"),
        (b"ch4=0.4 air=2.1 co=3", "key=value text"),
        (b"\x00\x00\x07\x00", "binary data"),
    ],
)
def test_a_format_that_cannot_be_read_is_named(payload, name):
    assert f'"mine/t" looks like {name}' in printed(heard([payload]))


def test_the_gases_are_known_in_chinese_and_polish():
    gases = [
        "甲烷浓度",
        "瓦斯",
        "一氧化碳",
        "CO浓度",
        "metan",
        "stężenie_metanu",
        "tlenek węgla",
        "czad",
    ]
    others = ["二氧化碳", "风速", "dwutlenek_wegla", "CO2", "metanol", "tlen"]
    config = tomllib.loads(printed(heard([dict.fromkeys(gases + others, 0.4)])))
    assert [config["sensors"][name]["value"] for name in config["forecasts"]] == gases


WORDS = "n v t bn bt e NodeId Value Payload Messages SourceTimestamp Status name time ts q ch4"
KEYS = st.sampled_from([*WORDS.split(), "ch4_q", "unit", "tags", "0", "1"])
LEAVES = st.sampled_from([None, True, 0, 1, -5, 0.4, 1e308, T0, "", " ", "a", "[1]", "<iso:0>"])
DOCUMENTS = st.recursive(LEAVES, lambda x: st.lists(x, max_size=3) | st.dictionaries(KEYS, x))


@settings(max_examples=200)
@given(st.lists(DOCUMENTS, min_size=1, max_size=4))
def test_any_mixture_of_the_formats_keys_gives_a_config_whose_sensors_all_hear_something(payloads):
    messages = heard([json.dumps(each) for each in payloads])
    decoded({kind: {"topic": "mine/t", "format": kind} for kind in ("senml", "opcua")}, messages)
    assert all(decoded(proposed(messages), messages).values())


@contextmanager
def publishing(client, payloads_by_topic):
    done = threading.Event()

    def publish():
        while not done.wait(0.2):
            for topic, payloads in payloads_by_topic.items():
                for payload in payloads:
                    client.publish(topic, dated(payload, time.time()))

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_methane_beside_air_speed_is_exceeded_from_discover_to_run(mosquitto, tmp_path, capsys):
    cases = {
        "senml": "SenML: two sensors in one pack",
        "opcua": "OPC UA: two nodes on one topic",
        "influx": "InfluxDB line protocol",
    }
    payloads = {
        kind: [m["payload"] for m in CASES[name]["messages"]] for kind, name in cases.items()
    }
    agent = Agent(tmp_path / "agent", mosquitto.url, "")
    control_room = mosquitto.client("firedamp/+/alarm/#")
    with publishing(mosquitto.client(), payloads):
        assert main(["discover", "--url", mosquitto.url, "--seconds", "1.5"]) == 0
        config = capsys.readouterr().out
        methane = re.findall(r"\[sensors\.(\w+_ch4)\]", config)
        assert len(methane) == 3
        config = re.sub(r"(\[sensors\.\w+_ch4\])", r"\1\nlimits = { alarm = 1.0 }", config)
        agent.config.write_text(f'{config}[http]\nlisten = "127.0.0.1:{agent.port}"\n', "utf-8")
        assert main(["check", "--config", str(agent.config), "--listen", "1.5"]) == 0
        with agent:
            for name in methane:
                control_room.wait_for(f"{name}/alarm", state="exceeded")
    assert "clear" not in {each["state"] for each in control_room.payloads("/alarm")}


def test_a_counter_of_seconds_is_no_sensor_and_a_day_dates_no_value():
    payloads = [{"ch4": 0.4, "z": 946684800 + 10 * n, "date": "2026-03-01"} for n in range(3)]
    assert list(proposed(heard(payloads)).values()) == [{"topic": "mine/t", "value": "ch4"}]


def test_a_date_that_stands_still_while_the_value_changes_is_not_its_time():
    messages = heard([{"ch4": v, "ts": "<s:0>", "fw": "2025-01-01T00:00:00Z"} for v in LOW])
    [readings] = decoded(proposed(messages), messages).values()
    assert [each.time for each in readings] == [each.wall for each in messages]


def test_a_label_names_the_gas_and_the_id_picks_the_sensor():
    payloads = [
        {"测点编号": n, "类型": kind, "监测值": "0.3"} for n, kind in (("A", "甲烷"), ("B", "风速"))
    ]
    config = tomllib.loads(printed(heard(payloads)))
    assert [config["sensors"][name]["where"] for name in config["forecasts"]] == [{"测点编号": "A"}]


def test_a_senml_ratio_is_scaled_to_percent_and_its_percent_may_be_either():
    ratio, percent = ([{"n": "ch4", "u": unit, "v": 0.018}] for unit in "/%")
    assert (series([ratio]), series([percent])) == ([[1.8]], [[0.018]])
    assert [keys["unit"] for keys in proposed(heard([ratio])).values()] == ["%"]
    assert re.search(r"may be either.*\n# scale = 100", printed(heard([percent])))


def test_one_sensors_good_quality_shows_that_anothers_is_bad():
    payload = [{"id": "a", "v": 0.4, "quality": 192}, {"id": "b", "v": 0, "quality": 0}]
    assert series([payload]) == [[0.4], ["bad quality"]]


@pytest.mark.parametrize(
    "payloads",
    [
        in_turn(lambda code, v: {"ch4_sensor": code, "value": v}, ["T1", "T2"]),
        in_turn(lambda code, v: f"gas channel={code},value={v}", [1, 2]),
        in_turn(lambda code, v: f"gas k={code},value={v}", [1, 2]),
        in_turn(lambda tag, v: f"gas{tag} ch4={v}", ["", ",head=b"]),
        in_turn(lambda code, v: f"gas,ch4_head={code} value={v}", [1, 2]),
        in_turn(lambda code, v: {"location": code, "ch4": v}, ["", "b"]),
        in_turn(lambda more, v: {"ch4": v} | more, [{}, {"sensor": "b"}]),
        [
            {"DataSetWriterId": 1, "Payload": {"ch4": {"Value": both}}}
            for both in zip(HIGH, LOW, strict=True)
        ],
    ],
)
def test_sensors_are_told_apart_by_an_id_that_is_unusual_or_missing(payloads):
    assert series(payloads) == [HIGH, LOW]


def test_radio_devices_that_were_heard_once_each_are_told_apart():
    payloads = [{"devEUI": f"70b3d57ed005a1c{n}", "ch4": v} for n, v in enumerate([1.6, 0.3])]
    assert series(payloads) == [[1.6], [0.3]]


def test_an_item_of_an_inner_list_is_picked_by_its_own_name():
    tags = [{"name": "ch4", "v": 1.6}, {"name": "air", "v": 0.3}]
    sensors = proposed(heard([{"devices": [{"tags": tags}]}]))
    assert {each["value"]: each["where"] for each in sensors.values()} == {
        "tags.0.v": {"tags.0.name": "ch4"},
        "tags.1.v": {"tags.1.name": "air"},
    }


def test_a_tag_that_turns_to_alarm_does_not_split_a_sensor():
    assert series(["gas,status=ok ch4=0.3", "gas,status=alarm ch4=1.6"]) == [[0.3, 1.6]]


@pytest.mark.parametrize(
    ("shape", "good", "bad"),
    [
        ('opcua ch4=0.4,Quality="@"', "OK (0x0)", "StatusBad (0x80000000)"),
        ("gas,quality=@ ch4=0.4", "good", "bad"),
        ('[{"bn":"a/","n":"ch4","v":0.4,"q":@}]', "true", "false"),
        ('{"ch4":0.4,"error":@}', "0", "3002"),
        ('{"NodeId":"i=7","Value":{"Value":0.4,"StatusCode":"@"}}', "0x00000000", "0x808A0000"),
        ('{"NodeId":"i=7","Value":{"Value":{"ch4":0.4}@}}', "", ',"StatusCode":2156527616'),
        ('{"DataSetWriterId":1,"Payload":{"ch4":@}}', "0.4", '{"Symbol":"BadNotConnected"}'),
    ],
)
def test_a_value_that_its_gateway_marks_as_bad_is_no_reading(shape, good, bad):
    messages = heard([shape.replace("@", good), shape.replace("@", bad)])
    [[reading, rejection]] = decoded(proposed(messages[:1]), messages).values()
    assert (reading.value, rejection.reason) == (0.4, "bad quality")


@pytest.mark.parametrize(
    ("keys", "age"), [({}, 0), ({"timezone": "Asia/Shanghai"}, 60), ({"timezone": "UTC"}, 28860)]
)
def test_a_zone_that_only_the_message_lacks_is_not_taken_for_an_age(keys, age):
    messages = heard(['{"time":"2026-03-01 16:00:00","data":[{"ts":<s:-60>,"value":0.4}]}'])
    [reading] = decoded({"ch4": {"topic": "mine/t", "records": "data"} | keys}, messages)["ch4"]
    assert reading.age_seconds == age


def test_a_heartbeat_that_reports_no_error_is_no_fault():
    assert decoded({"ch4": {"topic": "mine/t"}}, heard([{"error": "none"}])) == {"ch4": []}


@pytest.mark.parametrize(
    ("values", "problems"),
    [
        ([0.4, 2.0, 0.41, 3.1, 0.4, 2.4, 0.42, 3.4], 1),
        ([0.4, 0.41, 0.4, 0.42, 2, 2.4, 3.1, 3.4], 0),
    ],
)
def test_methane_in_turn_with_a_gusty_air_speed_is_a_problem_and_a_rise_is_not(values, problems):
    delivery = Delivery(message=heard([values[-1]])[0])
    for second, value in enumerate(values):
        delivery.add(Reading(second, second, "ch4", value))
    found = judge(SensorConfig(topic="t"), delivery, Expectations())
    assert ["alternate" in each for each in found] == [True] * problems


@pytest.mark.parametrize(("base_name", "age"), [("a/", 7200), ("b/", 0)])
def test_a_senml_value_is_as_old_as_its_own_devices_newest_record_shows(base_name, age):
    pack = '[{"bn":"a/","bt":<s:0>,"n":"air","v":2},{"bn":"@","bt":<s:-7200>,"n":"ch4","v":0.3}]'
    keys = {"topic": "mine/t", "format": "senml", "value": f"{base_name}ch4"}
    [reading] = decoded({"ch4": keys}, heard([pack.replace("@", base_name)]))["ch4"]
    assert reading.age_seconds == age
