"""SenML, OPC UA, line protocol, registers, read errors and compressed Sparkplug."""

import gzip
import json
import struct
import zlib

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firedamp.config import SensorConfig
from firedamp.decode import MAX_PAYLOAD_BYTES, Decoder
from firedamp.decode.sparkplug import wire
from rig.sparkplug import EdgeNode, words

T = 1_772_352_000
NOW, EARLIER = "2026-03-01T08:00:00.0000000Z", "2026-03-01T07:00:00Z"


def events(payload, stored=False, topic="t", **keys):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return Decoder({"s": SensorConfig(topic=topic, **keys)}).decode(topic, body, 0, T, stored)


def test_senml_base_fields_hold_until_the_next_ones():
    pack = [
        {"bn": "a/", "bt": T - 20, "bv": 0.7, "n": "ch4", "v": 0.1},
        {"n": "ch4", "t": 10, "v": 0.2},
        {"bn": "b/", "n": "ch4", "v": 9},
        {"bn": "a/ch4", "bt": T, "bv": 0, "v": 0.5},
        {"s": 77},
    ]
    found = events(pack, format="senml", value="a/ch4")
    assert [(each.value, each.time) for each in found] == [(0.8, T - 20), (0.9, T - 10), (0.5, T)]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"unit": "%"}, "unscaled ratio!"),
        ({"unit": "ppm"}, "unscaled ratio!"),
        ({"unit": "%", "scale": 100}, 1.8),
        ({"unit": "/"}, 0.018),
    ],
)
def test_a_senml_ratio_is_not_taken_for_a_percentage(keys, expected):
    pack = [{"bu": "/", "n": "ch4", "v": 0.018}]
    assert words(events(pack, format="senml", value="ch4", **keys)) == [expected]


def test_senml_times_before_now_count_from_arrival_unless_the_message_was_stored():
    pack = [{"n": "ch4", "v": 1.6}, {"n": "ch4", "t": -60, "v": 0.4}]
    live, stored = (events(pack, each, format="senml", value="ch4") for each in (False, True))
    assert [(e.value, e.time, e.age_seconds) for e in live] == [(0.4, T - 60, 60), (1.6, None, 0)]
    assert orjson.loads(orjson.dumps(live[0]))["age_seconds"] == 60  # as the journal must
    assert [(each.time, each.stored) for each in stored] == [(None, True)] * 2


@pytest.mark.parametrize(
    ("pack", "expected"),
    [
        ({"bn": "ch", "e": [{"n": "4", "v": 0.4}]}, [0.4]),
        ([{"n": "ch4", "vb": True}], [1]),
        ([{"n": "ch4", "vs": "OVER"}], ["not a number!"]),
        ([{"n": "ch4", "bv": 1, "v": None}], ["not a number!"]),
        ([{"n": "ch4", "t": "noon", "v": 0.4}], ["unreadable time", 0.4]),
        ([{"n": "ch4", "v": 0.4, "scale_": 10}], ["wrong format!"]),
        ([{"n": "ch4", "v": 0.4, "bver": 11}], ["wrong format!"]),
        ([{"n": "ch4", "v": 0.4, "bver": 26, "u": "ppm"}], [0.4]),
        ([{"n": "ch4", "v": 0.4, "bver": 42}], ["wrong format!"]),
        (0.4, ["wrong format!"]),
        ([{"n": "air", "v": 0.4}], []),
    ],
)
def test_senml_records_of_other_kinds(pack, expected):
    assert words(events(pack, format="senml", value="ch4")) == expected


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (0.4, 0.4),
        ({"Value": 0.4}, 0.4),
        ({"Type": 11, "Body": 0.4}, 0.4),
        ({"UaType": 11, "Value": 0.4, "Status": {}}, 0.4),
        ({"Value": {"Type": 11, "Body": 0.4}, "Status": 0x00A20000}, 0.4),
        ({"value": {"value": 0.4}, "statusCode": {"value": 0}}, 0.4),
        ({"Value": 0.4, "StatusCode": {"Symbol": "GoodClamped"}}, 0.4),
        ({"Value": 0, "Status": 0x808A0000}, "bad quality!"),
        ({"Value": 0, "Status": {"Code": 0x40900000}}, "bad quality!"),
        ({"StatusCode": {"Symbol": "BadNotConnected", "Code": 0x808A0000}}, "bad quality!"),
        ({"Value": 0, "StatusCode": "BadSensorFailure"}, "bad quality!"),
        ({"Type": 19, "Body": 0x808A0000}, "bad quality!"),
        ({"Code": 0x808A0000}, "bad quality!"),
        ({"SourceTimestamp": NOW}, "not a number!"),
    ],
)
def test_an_opc_ua_field_gives_its_value_or_its_status(field, expected):
    message = {"MessageType": "ua-data", "Messages": [{"Payload": {"air": 2, "ch4": field}}]}
    assert words(events(message, format="opcua", value="ch4")) == [expected]


def test_an_opc_ua_data_set_gives_its_time_status_and_writer_to_its_fields():
    field = {"ch4": {"Value": 0.4, "SourceTimestamp": EARLIER}}
    messages = [
        {"DataSetWriterId": 1, "Timestamp": NOW, "Payload": field},
        {"DataSetWriterId": 2, "Status": 0x80000000, "Payload": field},
    ]
    keys = {"format": "opcua", "value": "ch4"}
    [reading] = events(messages, where={"DataSetWriterId": 1}, **keys)
    assert (reading.time, reading.age_seconds) == (T - 3600, 3600)
    assert words(events(messages, where={"DataSetWriterId": 2}, **keys)) == ["bad quality!"]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (rb'my\ gas,head=a\,b note="x=1, \"ch4=9\" ",ch4=4e-1', [0.4]),
        (b"# comment\r\ngas ch4=2i 1772352001000\r\n\r\ngas ch4=1u 1772352000000000000\n", [1, 2]),
        (b'gas note="one\n# two\r\ngas ch4=0\n",ch4=1.8\ngas,a="b ch4=2 \n # "end', [1.8, 2]),
        (b'gas note="cut\ngas note="whole",ch4=1', ["wrong format!"]),
        (b"gas\nch4=1", ["wrong format!"]),
        (b"gas ch4=1 gas ch4=2", ["wrong format!"]),
        (b"gas ch4=T", [1]),
        (b"gas air=2", []),
        (b"gas ch4=NaN", ["not a number!"]),
        (b"gas ch4=", ["wrong format!"]),
        (b'gas ch4=1,note="cut', ["wrong format!"]),
    ],
)
def test_line_protocol(lines, expected):
    assert words(events(lines, format="influx", value="fields.ch4")) == expected


@given(st.text('a1 ,="\\\n#i-.', max_size=30))
def test_no_line_makes_the_decoder_raise(line):
    assert all(e.sensor == "s" for e in events(line.encode(), format="influx", value="fields.a"))


@pytest.mark.parametrize("order", ["high_first", "low_first"])
@pytest.mark.parametrize(
    ("kind", "code", "value"),
    [("float32", "f", 0.7), ("float32", "f", -2.5), ("int32", "i", -70000), ("uint32", "I", 2**31)],
)
@pytest.mark.parametrize("word", "Hh")
def test_two_registers_give_the_number_that_was_packed_into_them(order, kind, code, value, word):
    pair = struct.unpack(f">2{word}", struct.pack(f">{code}", value))
    block = [7, *(pair if order == "high_first" else reversed(pair))]
    assert words(events({"d": block}, value="d[1]", registers=kind, word_order=order)) == [value]


@pytest.mark.parametrize(
    ("payload", "keys", "expected"),
    [
        (65534, {"registers": "int16"}, [-2]),
        ({"value": "[160]"}, {"registers": "uint16", "scale": 0.01}, [1.6]),
        ({"40001": 1, "40002": 2}, {"registers": "uint32", "value": "40001"}, [65538]),
        ({"40003": 1}, {"registers": "uint32", "value": "40001"}, []),
        ([65535], {"registers": "int16", "fault_values": [65535]}, ["fault code!"]),
        ([65535, 65535], {"registers": "float32"}, ["not a number!"]),
        ([16030], {"registers": "float32"}, ["not a number!"]),
        ([70000], {"registers": "uint16"}, ["not a number!"]),
        ({"value": "[]"}, {"registers": "uint16"}, ["not a number!"]),
    ],
)
def test_registers_as_gateways_write_them(payload, keys, expected):
    assert words(events(payload, **keys)) == expected


def test_a_read_error_is_a_fault_of_its_own_sensor_alone_among_many():
    names = [f"T{n}" for n in range(9)]
    by_path = {n: SensorConfig(topic="t", value=f"values.{n}") for n in names}
    by_name = {n: SensorConfig(topic="t", records="tags", where={"name": n}) for n in names}
    message = {
        "values": {"T2": 0.4},
        "errors": {"T1": 3002},
        "tags": [{"name": "T1", "error": 3002}, {"name": "T2", "value": 0.4}],
    }
    for sensors in by_path, by_name:
        found = Decoder(sensors).decode("t", json.dumps(message).encode(), 0, T)
        fault, reading = sorted(found, key=lambda each: each.sensor)
        assert (fault.sensor, fault.reason, fault.sent) == ("T1", "read error", "3002")
        assert (fault.fault, reading.value) == (True, 0.4)


def test_a_records_short_time_is_its_own_by_default_but_a_temperature_is_not():
    message = {"timestamp": T, "r": [{"value": 1, "t": T - 90}, {"value": 2, "t": 21.5}]}
    assert [(e.time, e.age_seconds) for e in events(message, records="r")] == [(T - 90, 90), (T, 0)]


def envelope(body):
    return wire._Payload(uuid=b"SPBV1.0_COMPRESSED", body=body).SerializeToString()


TOPIC, DATA = EdgeNode(lambda: T).data(ch4=1.6)


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (envelope(zlib.compress(DATA)), 1.6),
        (envelope(gzip.compress(DATA)), 1.6),
        (envelope(zlib.compress(DATA, wbits=-15)), 1.6),
        (envelope(zlib.compress(DATA)[:-6]), "not sparkplug!"),
        (envelope(b""), "not sparkplug!"),
        (envelope(zlib.compress(bytes(8 * MAX_PAYLOAD_BYTES))), "too large!"),
        (envelope(zlib.compress(envelope(zlib.compress(DATA)))), "too deep!"),
        (wire._Payload(uuid=b"vendor", body=DATA).SerializeToString(), "not sparkplug!"),
    ],
    ids=range(8),
)
def test_a_compressed_sparkplug_payload_is_read_or_counted(payload, expected):
    assert words(events(payload, topic=TOPIC, value="ch4")) == [expected]


def test_a_sparkplug_metric_is_as_old_as_its_payloads_time_says():
    payload = wire._Payload.FromString(DATA)
    payload.metrics[0].timestamp = (T - 7200) * 1000
    [reading] = events(payload.SerializeToString(), topic=TOPIC, value="ch4")
    assert reading.age_seconds == 7200


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"registers": "int16", "word_order": "low_first"}, "two registers"),
        ({"registers": "int16", "signed_bits": 16}, "remove signed_bits"),
        ({"format": "senml", "time": "t"}, "no use for time"),
    ],
)
def test_keys_that_do_not_fit_together_are_refused(keys, complaint):
    with pytest.raises(ValueError, match=complaint):
        SensorConfig(topic="t", **keys)
