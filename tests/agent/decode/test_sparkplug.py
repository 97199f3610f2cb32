"""The payloads are another encoder's: see record_sparkplug.py."""

import json
import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firedamp.config import SensorConfig
from firedamp.decode import Decoder
from firedamp.decode.sparkplug import births, wire
from firedamp.events import Reading
from rig.agent import Agent
from rig.sparkplug import words
from rig.waiting import wait_for

T = 1_772_352_000
RECORDED = json.loads(Path(__file__).with_name("sparkplug.json").read_text())
PAYLOADS = {name: bytes.fromhex(text) for name, text in RECORDED.items()}
TOPIC = "spBv1.0/mine/DDATA/sub3/head"


class Host:
    def __init__(self, value="Gas/CH4", **keys):
        self.sensors = {"s": SensorConfig(**{"topic": TOPIC, "value": value} | keys)}
        self.decoder, self.now = Decoder(self.sensors), 0

    def events(self, name, kind=None, at="sub3/head", stored=False):
        if not kind:
            kind = next((k for k in ("BIRTH", "DEATH") if k.lower() in name), "DATA")
            kind, at = ("N" + kind, at.split("/")[0]) if "node" in name else ("D" + kind, at)
        payload = PAYLOADS.get(name, name)
        return self.decoder.decode(f"spBv1.0/mine/{kind}/{at}", payload, self.now, T, stored)

    def hear(self, *names, **options):
        """What the last of the messages gives."""
        found = [self.events(name, **options) for name in names][-1]
        return words(found)

    def born(self):
        self.hear("node birth", "birth")
        return self

    def restart(self, **sensors):
        state = json.loads(json.dumps(self.decoder.dump(), allow_nan=False))
        self.decoder = Decoder(sensors or self.sensors)
        self.decoder.restore(state)
        return self


def test_a_birth_names_the_aliases_that_data_then_uses():
    host = Host()
    assert host.decoder.filters == ["spBv1.0/mine/+/sub3/#"]
    assert host.hear("node birth", "birth") == [0.7]
    [reading] = host.events("ch4")
    assert (reading.value, reading.time, reading.stored) == (0.42, T + 10, False)


def test_a_node_has_metrics_of_its_own():
    assert Host("Supply", topic="spBv1.0/mine/NDATA/sub3").hear("node birth") == [24]


@pytest.mark.parametrize(
    ("kind", "value"),
    {
        "INT8": -128,
        "INT16": -87,
        "INT32": -70_000,
        "INT64": -5_000_000_000,
        "UINT8": 200,
        "UINT16": 65_449,
        "UINT32": 4_294_967_209,
        "UINT64": 2**63,
        "FLOAT": 0.42,
        "DOUBLE": 0.1,
        "BOOLEAN": 1,
        "STRING": 0.5,
        "BYTES": "not a number!",
    }.items(),
)
def test_each_datatype_gives_the_value_that_was_encoded(kind, value):
    assert Host(kind).hear("birth of every kind") == [value]


@pytest.mark.parametrize("name", ["pressure in 16 bits", "pressure in 32 bits"])
def test_a_negative_int16_is_read_however_it_was_widened(name):
    assert Host("Pressure").born().hear(name) == [-87]


def test_a_member_of_a_template_is_named_after_it():
    assert Host("Head/Drift").hear("birth of a template", "template") == [-87]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("null", ["null!"]),
        ("nan", ["not a number!"]),
        ("ch4 of good quality", [0.42]),
        ("ch4 of stale quality", ["bad quality!"]),
        ("state 3", []),
        ("death", ["death!"]),
        ("node death", ["death!"]),
        ("earlier node death", []),
    ],
)
def test_what_a_message_says_of_a_sensor(name, expected):
    assert Host().born().hear(name) == expected


def test_history_is_stored_and_comes_first_and_its_nulls_are_no_fault_now():
    host = Host().born()
    assert host.hear("history") == [1.4, "null", 0.3]
    old, _, new = host.events("history")
    assert (old.time, old.stored, new.stored) == (T + 2, True, False)


def test_a_birth_vouches_for_a_value_that_is_reported_only_on_change():
    assert Host().events("birth")[0].time == T - 3600
    assert Host(on_change=True).events("birth")[0].time == T


def test_data_by_alias_is_rejected_without_a_birth_but_data_by_name_is_read():
    host = Host()
    assert host.hear("ch4") == ["no birth!"]
    assert host.hear("ch4 by name") == [0.42]
    assert host.decoder.session.requests() == []


def test_a_rebirth_is_asked_for_where_allowed_once_a_minute_until_it_comes():
    host, asked = Host(rebirth=True), []
    for host.now in range(0, 130, 10):
        host.hear("ch4")
        asked += host.decoder.session.requests()
    assert [topic for topic, _ in asked] == ["spBv1.0/mine/NCMD/sub3"] * 3
    assert wire.parse(asked[0][1]) == wire.parse(PAYLOADS["rebirth"])
    assert asked[0][1] == PAYLOADS["rebirth"]
    host.now = 1000
    host.born().hear("ch4")
    assert host.decoder.session.requests() == []
    assert host.hear("ch4 after a gap") == ["stale", 0.42, "no birth!"]
    assert len(host.decoder.session.requests()) == 1


def test_a_new_birth_deals_the_aliases_anew():
    host = Host("Gas/CO").born()
    assert host.hear("ch4") == []
    assert host.hear("birth with aliases swapped", "ch4") == [0.42]


@pytest.mark.parametrize("name", ["death", "node death", "node birth"])
def test_aliases_end_with_the_session_that_dealt_them(name):
    assert Host().born().hear(name, "ch4")[-1] == "no birth!"


def test_aliases_end_with_a_birth_that_cannot_be_read():
    host = Host().born()
    assert host.hear(PAYLOADS["birth"][:-3], kind="DBIRTH") == ["not sparkplug!"]
    assert host.hear("ch4")[0] == "no birth!"


def test_an_unknown_alias_discredits_the_birth_only_if_another_may_have_been_missed():
    assert Host().born().hear("ch4 and a new alias") == [0.42]
    assert Host().born().hear("ch4 and a new alias after a gap") == ["stale", "no birth!"]


def test_retained_births_may_come_in_any_order():
    host = Host()
    host.hear("birth", "node birth", stored=True)
    assert host.hear("ch4")[-2:] == [0.42, "no birth!"]


def test_aliases_survive_a_restart_as_a_guess_also_for_a_sensor_added_since():
    host = Host().born()
    assert host.restart().hear("ch4") == [0.42, "no birth!"]
    added = SensorConfig(topic=TOPIC, value="Pressure")
    assert host.restart(added=added).hear("pressure in 16 bits") == [-87, "no birth!"]


def test_the_revision_rises_with_a_birth_and_not_with_data():
    host = Host().born()
    revision = host.decoder.session.revision
    host.hear("ch4")
    assert host.decoder.session.revision == revision > 0


def test_a_flag_holds_until_it_changes_even_over_a_restart():
    host = Host(quality="State", good=[0], calibration="State", calibrating=[2]).born()
    assert not host.events("ch4")[0].calibrating
    assert host.hear("state 2") == []
    assert host.restart().events("ch4")[0].calibrating
    assert host.hear("state 3") == host.hear("ch4") == ["bad quality!", "no birth!"]


def test_another_device_is_not_this_sensor():
    host = Host().born()
    for name in ("birth with aliases swapped", "ch4", "death"):
        assert host.hear(name, at="sub3/other") == []
    assert host.hear("ch4") == [0.42]


def test_behind_a_wildcard_only_the_death_of_its_own_node_is_a_fault():
    host = Host(topic="spBv1.0/mine/DDATA/+/head").born()
    assert host.hear("node death", at="sub4") == []
    assert host.hear("node death") == ["death!"]


def test_a_command_to_the_device_is_no_reading():
    assert Host().born().hear("ch4 by name", kind="DCMD") == []


def test_the_oldest_births_are_forgotten_when_there_are_too_many(monkeypatch):
    monkeypatch.setattr(births, "MAX_METRICS", 100)
    host = Host(topic="spBv1.0/mine/#")
    for number in range(10):
        host.hear("birth", at=f"sub3/{number}")
    assert (host.hear("ch4", at="sub3/0"), host.hear("ch4", at="sub3/9")) == (["no birth!"], [0.42])


def test_too_many_metrics_are_refused():
    assert Host().hear(PAYLOADS["ch4"] * 10_001, kind="DDATA") == ["too many records!"]


def test_a_killed_agent_clears_nothing_by_alias_and_asks_for_a_birth(mosquitto, tmp_path):
    config = f"""[sensors.ch4]
        topic = "{TOPIC}"
        value = "Gas/CH4"
        time_format = "arrival"
        rebirth = true
        limits = {{ alarm = 0.6 }}"""
    node = mosquitto.client("spBv1.0/mine/NCMD/sub3", "firedamp/+/alarm/#")
    with Agent(tmp_path / "agent", mosquitto.url, config) as agent:
        node.publish("spBv1.0/mine/DBIRTH/sub3/head", PAYLOADS["birth"])
        node.wait_for("ch4/alarm", state="exceeded", value=0.7)
    with agent:
        node.publish(TOPIC, PAYLOADS["ch4"])
        assert wait_for(lambda: agent.metric("firedamp_sensor_trouble", reason="no birth") == 1)
        assert agent.metric("firedamp_alarm_state", state="exceeded") == 1
        assert wait_for(lambda: any("NCMD" in message.topic for message in node.messages))
        node.publish("spBv1.0/mine/DBIRTH/sub3/head", PAYLOADS["birth"])
        node.publish(TOPIC, PAYLOADS["ch4"])
        assert wait_for(lambda: agent.metric("firedamp_sensor_value") == 0.42)


DAMAGED = st.builds(
    lambda body, at, junk: body[: at % len(body)] + junk + body[at % len(body) + len(junk) :],
    st.sampled_from(list(PAYLOADS.values())),
    st.integers(0, 400),
    st.binary(max_size=4),
)
KINDS = st.sampled_from(["NBIRTH", "DBIRTH", "DDATA", "DDATA", "DDEATH", "NDEATH", "NDATA"])


@settings(max_examples=300)
@given(st.lists(st.tuples(KINDS, DAMAGED | st.binary(max_size=30)), max_size=4))
def test_no_payload_raises_or_gives_a_value_that_is_not_finite(messages):
    host = Host(rebirth=True, scale=1e300, calibration="Gas/CO", quality="State", good=0).born()
    for kind, payload in messages:
        for event in host.events(payload, kind, "sub3" if kind[0] == "N" else "sub3/head"):
            assert not isinstance(event, Reading) or math.isfinite(event.value)
    assert host.decoder.dump() == host.restart().decoder.dump()
