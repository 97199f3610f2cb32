"""Flags beside a value that the config does not name, and OPC UA's statuses and structures."""

import json

import pytest

from firedamp.config import SensorConfig
from firedamp.decode import Decoder
from rig.drive import T0, Drive
from rig.sparkplug import words

BAD, RAISES = ["bad quality!"], [1.8, "bad quality!"]
METHANE, OXYGEN = {"limits": {"alarm": 1.0}}, {"low_limits": {"alarm": 19.5}}
OPC = {"format": "opcua", "value": "ch4"}
DEVICE_FAILURE, AT_HIGH_LIMIT = 0x808B0000, 0x40940200


def events(payload, now=0, **keys):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return Decoder({"ch4": SensorConfig(topic="t", **keys)}).decode("t", body, now, T0 + now)


def read(payload, **keys):
    return words(events(payload, **keys))


def state_after(*payloads, **keys):
    face = Drive('[sensors.ch4]\ntopic = "t"\nlimits.alarm = 1.0')
    for payload in payloads:
        face.wait(10)
        for event in events(payload, face.now, **METHANE, **keys):
            face.messages += face.engine.handle(event)
    return face.state


def test_a_zero_of_bad_quality_ends_no_exceedance_though_no_key_names_the_flag():
    failed = [{"value": 0, "quality": "BAD"}] * 20
    assert state_after({"value": 1.4}, *failed) == "exceeded"
    assert state_after({"value": 0.4}, *failed) == "unknown"


@pytest.mark.parametrize(
    ("key", "sound", "unsound"),
    [
        (
            "quality",
            ["GOOD", "Good_Clamped", "ok", 192, "192", True],
            ["Bad", 0, 1, 24, "C7", None],
        ),
        ("Quality", ["OK (0x0)"], ["StatusBad (0x80000000)", "UNCERTAIN", False]),
        ("qualityCode", [192], [64]),
        ("q", [True, 192], [False, 0, "bad"]),
        ("value_quality", ["good"], ["bad"]),
        ("valueQuality", ["good"], ["bad"]),
        ("isValid", [True, 1], [False, 0]),
        ("fault", [False, 0], [True, 1]),
        ("error", [None, "", 0, "No error"], [3002, "no response"]),
        ("status", ["ok", "alarm", "default", "no_fault", 3], ["SENSOR_FAULT", "Offline", "error"]),
        ("StatusCode", [0, "Good"], [DEVICE_FAILURE, "0x808B0000", "BadDeviceFailure"]),
        ("status", ["no errors", "No faults", "NoError", "not failed"], ["no error, offline"]),
        ("state", ["no alarm", "fan ok"], ["NOK", "CH4_NOK", "not ok", "NotConnected"]),
        ("status", [{"code": "Good"}, {"wifi": "offline"}], [{"code": "Bad"}]),
        ("quality", [{"code": 192, "by": "plc"}, "no errors"], [{"code": "BAD"}, {"Value": 0}]),
        ("error", [{"code": 0, "message": "fine"}, "no errors"], [{"code": 7}]),
        ("sensor_fault", [False], [True]),
        ("sensorStatus", ["ok"], ["fault"]),
        ("DEVICESTATE", ["alarm"], ["offline"]),
        ("wifi_status", ["offline", {"code": "Bad"}], []),
        ("link_quality", [87], []),
        ("linkquality", [87], []),
        ("seq", [87], []),
    ],
)
def test_a_usual_flag_must_be_known_to_be_good(key, sound, unsound):
    assert [read({"value": 0, key: each}) for each in sound] == [[0]] * len(sound)
    assert [read({"value": 0, key: each}) for each in unsound] == [BAD] * len(unsound)


@pytest.mark.parametrize(
    ("payload", "keys", "expected"),
    [
        ({"quality": "bad", "d": {"ch4": 0}}, {"value": "d.ch4"}, BAD),
        ({"d": [{"v": 0, "q": 0}]}, {"value": "d[0].v"}, BAD),
        ({"quality": "bad", "r": [{"value": 0}]}, {"records": "r"}, BAD),
        ({"quality": "bad"}, {}, BAD),
        (b"gas,quality=bad ch4=0", {"format": "influx", "value": "fields.ch4"}, BAD),
        ([{"n": "ch4", "v": 0, "quality": "bad"}], {"format": "senml", "value": "ch4"}, BAD),
        ({"value": 0, "quality": "BAD"}, {"quality": "Quality", "good": "good"}, BAD),
        ({"value": 0, "quality": 0}, {"quality": "quality", "good": 0}, [0]),
        ({"value": 0, "quality": 87, "state": 0}, {"quality": "state", "good": 0}, [0]),
        ({"co": 0, "quality": "bad"}, {"value": "ch4"}, []),
        ({"ch4": 0, "co_quality": "bad", "co": {"quality": "bad"}}, {"value": "ch4"}, [0]),
        ({"ch4": 0, "Q": 25}, {"value": "ch4"}, [0]),
        ({"ch4": 0, "Q": "12.5"}, {"value": "ch4"}, [0]),
        ({"ch4": 0, "Q": {"value": 12.5}}, {"value": "ch4"}, [0]),
        ({"ch4": 0, "Q": "0x808B0000"}, {"value": "ch4"}, BAD),
        ({"CH4": 0, "ch4_quality": "BAD"}, {"value": "CH4"}, BAD),
        ({"D": {"ch4": 0, "CH4_Quality": "BAD"}}, {"value": "D.ch4"}, BAD),
        ({"CH4": 0, "CO": 0, "co_quality": {"code": "BAD"}}, {"value": "CH4"}, [0]),
        ({"state": {"ch4": 0, "valid": False}}, {"value": "state.ch4"}, BAD),
        ({"d": {"quality": "BAD", "values": [{"value": 0}]}}, {"records": "d.values"}, BAD),
        ({"e": {"quality": "BAD"}, "d": {"values": [{"value": 0}]}}, {"records": "d.values"}, [0]),
        ({"fault": True}, {"value": "fault"}, [1]),
    ],
)
def test_a_flag_describes_what_is_beside_and_below_it(payload, keys, expected):
    assert read(payload, **keys) == expected


def test_a_flag_that_no_key_names_hides_no_exceedance():
    assert state_after({"value": 1.8, "quality": 0}) == "exceeded"
    assert read({"value": 1.8, "ok": False}, **METHANE) == RAISES
    assert read({"value": 9, "ok": False}, fault_values=[9], **METHANE) == BAD
    assert read({"value": 0, "quality": "BAD"}, **OXYGEN) == BAD


def test_under_a_named_flag_only_an_uncertain_value_raises_an_alarm():
    keys = {"quality": "q", "good": "Good"} | METHANE
    assert read({"value": 1.8, "q": "Bad"}, **keys) == BAD
    assert read({"value": 1.8, "q": "Uncertain"}, **keys) == RAISES


@pytest.mark.parametrize("quality", ["Status", "status", "StatusCode", "Value.Status", "Health"])
@pytest.mark.parametrize("good", ["Good", 0])
def test_an_opc_ua_status_counts_whatever_quality_names(quality, good):
    def given(status):
        message = {"Health": good, "Payload": {"ch4": {"Value": 0, "Status": status}}}
        return read(message, quality=quality, good=[good, 0x40900000], **OPC)

    for status in DEVICE_FAILURE, "BadDeviceFailure", {"Symbol": "BadDeviceFailure"}, "Stale":
        assert given(status) == BAD
    assert given(None) == given(0) == given(0x40900000) == [0]


@pytest.mark.parametrize("wrap", [lambda value: {"Value": value}, lambda value: value])
def test_a_data_sets_status_may_be_another_fields(wrap):
    def data_set(value):
        fields = {"air": {"Status": DEVICE_FAILURE}, "ch4": wrap(value)}
        return {"Messages": [{"Status": DEVICE_FAILURE, "Payload": fields}]}

    assert state_after(data_set(1.8), **OPC) == "exceeded"
    assert state_after(data_set(0.4), **OPC) == "unknown"
    assert read(data_set(0), **OPC, **OXYGEN) == BAD


@pytest.mark.parametrize(
    ("value", "status", "state"),
    [
        (4.0, AT_HIGH_LIMIT, "exceeded"),
        (4.0, {"Symbol": "UncertainEngineeringUnitsExceeded"}, "exceeded"),
        (0.0, 0x40940100, "unknown"),
        (4.0, DEVICE_FAILURE, "unknown"),
    ],
)
def test_an_uncertain_opc_ua_value_can_raise_an_alarm_and_ends_none(value, status, state):
    sent = {"Payload": {"ch4": {"Value": value, "Status": status}}}
    assert state_after({"Payload": {"ch4": 0.4}}, sent, **OPC) == state


@pytest.mark.parametrize("sibling", [{"Status": 1}, {"Value": 3}, {"Code": 7}, {"Type": 2}])
def test_a_member_is_read_whatever_its_siblings_are_called(sibling):
    head = {"ch4": 1.8} | sibling
    for field in head, {"Value": head}, {"Value": {"Type": 22, "Body": {"Body": head}}}:
        assert read({"Payload": {"head": field}}, format="opcua", value="head.ch4") == [1.8]
    for message in head, {"Value": head}, {"Payload": head}, sibling | {"ch4": {"Value": 1.8}}:
        assert read(message, **OPC) == [1.8]


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ({"co": 3}, ["not a number!"]),
        ({}, ["not a number!"]),
        ({"Value": {"co": 3}}, ["not a number!"]),
        ({"UaType": 22, "Value": {"UaTypeId": "i=7"}}, ["not a number!"]),
        ({"Status": DEVICE_FAILURE}, BAD),
        ({"co": {"Value": 3}}, []),  # a vendor's group, of which only what changed is sent
    ],
)
def test_a_structure_that_omits_the_member_is_counted(head, expected):
    assert read({"Payload": {"head": head}}, format="opcua", value="head.ch4") == expected
