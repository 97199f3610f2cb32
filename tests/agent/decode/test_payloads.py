import gc
import json
import math
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firedamp.config import SensorConfig
from firedamp.decode import Decoder, Reason, json_format
from firedamp.decode.format import MAX_DEPTH, MAX_PAYLOAD_BYTES, MAX_RECORDS
from firedamp.events import Reading

T = 1_772_352_000
LINES = Path(__file__).with_name("payloads.jsonl").read_text(encoding="utf-8").splitlines()
CASES = [json.loads(line) for line in LINES]


def decoder_of(**sensors):
    return Decoder({name: SensorConfig(**{"topic": "t"} | keys) for name, keys in sensors.items()})


def events(payload, **keys):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return decoder_of(s=keys).decode("t", body, 0, T)


def outcome(payload, **keys):
    return [e.value if isinstance(e, Reading) else e.reason for e in events(payload, **keys)]


def epoch(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_a_reported_payload_gives_its_readings_or_its_rejection(case):
    wall = epoch(case["received"])
    found = decoder_of(s=case["sensor"]).decode("t", case["payload"].encode(), 0, wall)
    if "rejected" in case:
        [rejection] = found
        assert rejection.reason == case["rejected"]
        assert rejection.fault
    else:
        expected = [(each["value"], epoch(each["time"]), False) for each in case["readings"]]
        assert [(each.value, each.time or wall, each.stored) for each in found] == expected


@pytest.mark.parametrize(
    ("payload", "keys"),
    [
        (b"+0.42", {}),
        (b".42", {}),
        (b'"0,42"', {}),
        (b"4.2E-1\0", {}),
        (b"\xef\xbb\xbf0.42", {}),
        (b"0.42 %", {"unit": "%"}),
        (b'\xef\xbb\xbf{"value": 0.42}\0', {}),
        (b'{"value": 0.42, "a": -Infinity, "b": -nan(ind), "c": 1e999, "d": 1.#QNAN}', {}),
        (b'{"value": 0.42, "note": "nan \\" [", "t": ovf}', {}),
        (b'{"value": 0.42, "humidity": nan,}', {}),
        (b'{"value": 00.42}', {}),
        ('{"value": 0.42, "位置": "上隅角"}'.encode("gbk"), {}),
        ([{"ts": T, "values": {"ch4": 0.42}}], {"value": "values.ch4"}),
        ({"T.1": {"raw": [7, 0.42]}}, {"value": '["T.1"].raw[1]'}),
        ({"raw": [7, 0.42]}, {"value": "$.raw.1"}),
        ([7, 0.42], {"value": "[1]"}),
        ({"data": {"value": 0.42}}, {"records": "data"}),
        ({"id": "7", "value": 0.42}, {"where": {"id": 7}}),
        ({"node": "a", "tags": [{"value": 0.42}]}, {"records": "tags", "where": {"node": "a"}}),
        ({"value": 0.42, "q": "GOOD"}, {"quality": "q", "good": "Good"}),
        ({"value": 0.42}, {"quality": "q", "good": [0]}),
        ({"value": 5.68}, {"scale": 0.25, "offset": -1}),
    ],
)
def test_payloads_as_devices_really_write_them_give_the_clean_value(payload, keys):
    assert outcome(payload, **keys) == [0.42]


def test_ids_that_are_not_utf_8_stay_apart_and_spoil_no_key_that_is():
    payload = b'[{"id": "S\xfcd", "KEY": 0.42}, {"id": "S\xe4d", "KEY": 9}]'
    payload = payload.replace(b"KEY", "瓦斯".encode())
    assert outcome(payload, where={"id": "Süd"}, value="瓦斯") == [0.42]


@pytest.mark.parametrize(
    "payload",
    [b"1_0", b"1,2,3", b"0.4 0.5", b"inf", b"OFF", b"420 ppm", b"9" * 400, b"[0.4, 0.5]", b"null"],
)
def test_what_is_not_plainly_one_number_is_rejected(payload):
    assert outcome(payload, unit="%") == ["not a number"]


@pytest.mark.parametrize(
    ("payload", "keys", "sent"),
    [
        (b"OVER", {}, "OVER"),
        (b"Err", {"value": "ch4"}, "Err"),
        (b"inf", {}, "inf"),
        (b'{"value": NaN}', {}, "NaN"),
        (b'{"value": OVER}', {}, "OVER"),
        (b'{"value": ">5.00"}', {}, ">5.00"),
        (b'{"value": null}', {}, "null"),
        (b'{"value": {"raw": 1}}', {}, "an object"),
        (b'{"value": 1.8, "ti', {}, '{"value": 1.8, "ti'),
        (b"\x1b[2J\xff" + b"E" * 99, {}, "\\u001b[2Jÿ" + "E" * 29 + "…"),
    ],
)
def test_an_unreadable_value_is_a_doubt_that_says_what_was_sent(payload, keys, sent):
    [rejection] = events(payload, **keys)
    assert (rejection.fault, rejection.sent) == (True, sent)


def test_a_fault_keeps_its_own_date():
    assert [events({"value": None} | more)[0].time for more in ({"ts": T - 9}, {})] == [T - 9, None]


def test_a_fault_that_the_sensor_declares_says_its_code():
    [code] = events(-127, fault_values=[-127])
    [quality] = events({"value": 0.3, "state": 3}, quality="state", good=[0])
    assert [(each.fault, each.sent) for each in (code, quality)] == [(True, "-127"), (True, "3")]


@pytest.mark.parametrize(
    ("keys_of", "payload"),
    [
        (lambda n: {"value": f"values.T{n}"}, {"values": {"T7": 1}}),
        (lambda n: {"value": f"T{n}.ch4"}, {"T7": {"ch4": 1}}),
        (lambda n: {"records": "tags", "where": {"id": n}}, {"tags": [{"id": 7, "value": 1}]}),
        (lambda n: {"records": f"device{n}"}, {"device7": [{"value": 1}]}),
        (lambda n: {"topic": "t" if n == 7 else f"+/{n}"}, 1),
    ],
)
def test_a_message_for_one_of_500_sensors_takes_no_more_work_than_for_one_of_10(keys_of, payload):
    def calls(sensors):
        decoder = decoder_of(**{f"s{n}": keys_of(n) for n in range(sensors)})
        body, made = json.dumps(payload).encode(), []
        decoder.decode("t", body, 0, T)
        gc.collect()  # or a collection may fall among the calls, and bring its own
        sys.setprofile(lambda *call: made.append(call))
        found = decoder.decode("t", body, 0, T)
        sys.setprofile(None)
        assert [each.sensor for each in found] == ["s7"]
        return len(made)

    assert calls(500) == calls(10)


def test_a_message_is_parsed_once_even_for_sensors_with_different_filters(monkeypatch):
    parsed, parse = [], json_format.parse
    monkeypatch.setattr(json_format.JsonFormat, "parse", lambda _, b: parsed.append(b) or parse(b))
    decoder = decoder_of(a={"topic": "m/+", "value": "a"}, b={"topic": "m/x", "value": "b"})
    assert [each.value for each in decoder.decode("m/x", b'{"a": 1, "b": 2}', 0, T)] == [1, 2]
    assert len(parsed) == 1


def test_a_wide_filter_does_not_read_the_agents_own_alarms():
    decoder = decoder_of(s={"topic": "#"})
    assert decoder.decode("firedamp/face-7/alarm/s/cut", b'{"value": 0.1}', 0, T) == []


def test_payloads_are_read_up_to_each_limit_and_refused_past_it():
    def nested(depth):
        return b'{"value": 1, "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    assert outcome(b"1".ljust(MAX_PAYLOAD_BYTES)) == outcome(nested(MAX_DEPTH)) == [1]
    assert outcome({"value": 1, "text": "[" * 100}) == [1]
    assert len(outcome([{"value": 1}] * MAX_RECORDS)) == MAX_RECORDS
    assert outcome(b"1".ljust(MAX_PAYLOAD_BYTES + 1)) == ["too large"]
    assert outcome(nested(MAX_DEPTH + 1)) == outcome(b"[" * 500_000) == ["too deep"]
    assert outcome([{"value": 1}] * (MAX_RECORDS + 1)) == ["too many records"]


def test_protobuf_is_not_imported_without_a_sparkplug_sensor():
    script = (
        "import sys; from firedamp.config import SensorConfig\n"
        "from firedamp.decode import Decoder\n"
        "Decoder({'s': SensorConfig(topic='t')}); sys.exit('google.protobuf' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


KEYS = st.sampled_from(["value", "ts", "time", "q", "id", "list", "0"])
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(10**25), 10**25)
    | st.floats()
    | st.text(max_size=8)
    | st.text("0123456789-+.,eE:TZ² ", max_size=26)
    | st.datetimes().map(str)
)
DOCUMENTS = st.recursive(
    st.dictionaries(KEYS, SCALARS) | SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=6,
).map(lambda document: json.dumps(document).encode())
CUT = st.builds(
    lambda body, at, junk: body[:at] + junk + body[at + 1 :],
    DOCUMENTS,
    st.integers(0, 30),
    st.binary(max_size=2),
)
EVERY_KIND = {
    "plain": {},
    "huge": {"scale": 1e300, "offset": 1e308, "signed_bits": 16, "time_format": "ms"},
    "flags": {"quality": "q", "good": [0], "calibration": "id", "states": {"on": 1}},
    "batch": {"records": "list", "where": {"id": 0}, "value": "value.0"},
    "local": {"timezone": "Europe/Warsaw"},
    "pattern": {"time_format": "%Y-%m-%d %H:%M:%S", "timezone": "Pacific/Kiritimati"},
}


@settings(max_examples=300)
@given(st.lists(DOCUMENTS | CUT | st.binary(max_size=20), min_size=1, max_size=3))
def test_no_payload_raises_or_gives_a_value_that_is_not_finite(payloads):
    decoder = decoder_of(**EVERY_KIND)
    for now, payload in enumerate(payloads):
        for event in decoder.decode("t", payload, now, T + now):
            if isinstance(event, Reading):
                assert type(event.value) is float and math.isfinite(event.value)
                assert event.time is None or -86400 <= event.time < epoch("9000-01-01T00:00Z")
            else:
                assert event.reason in list(Reason)
                assert event.sent is None or (event.sent.isprintable() and len(event.sent) <= 40)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"topic": "mine/#/ch4"}, "whole level"),
        ({"topic": "mine/face+"}, "whole level"),
        ({"topic": ""}, "1 to 1024 bytes"),
        ({"topic": "mine\tface"}, "control characters"),
        ({"topic": "$share/g/mine"}, "only some of the readings"),
        ({"value": "values..ch4"}, "not a path"),
        ({"where": {"tags[": 1}}, "not a path"),
        ({"format": "sparkplugb"}, "did you mean 'sparkplug'"),
        ({"time_format": "%H:%M"}, "a pattern like"),
        ({"scale": 0}, "same value"),
        ({"quality": "state"}, "go together"),
        ({"calibrating": [2]}, "add calibration"),
        ({"rebirth": True}, "for Sparkplug"),
        ({"topic": "spBv1.0/mine/DDATA/node", "value": "x"}, "a Sparkplug topic is"),
        ({"topic": "spBv1.0/mine/NDATA/node"}, "name the Sparkplug metric"),
    ],
)
def test_a_config_that_could_not_work_is_refused_with_the_reason(keys, complaint):
    with pytest.raises(ValueError, match=complaint):
        SensorConfig(**{"topic": "t"} | keys)


@pytest.mark.parametrize("payload", [b"Online", b"42", b'{"ch4": 0.'])
def test_behind_a_wildcard_only_a_sensors_own_topic_puts_it_in_doubt(payload):
    decoder = decoder_of(s={"topic": "head/#", "value": "ch4"})

    def doubts(topic):
        [rejection] = decoder.decode(topic, payload, 0, T)
        return rejection.fault

    assert doubts("head/status")  # until a reading shows which topic is its own
    decoder.decode("head/data", b'{"ch4": 0.3}', 0, T)
    assert not doubts("head/status")
    assert doubts("head/data")
    assert decoder.decode("head/spare", b'{"ch4": null}', 0, T)[0].fault
