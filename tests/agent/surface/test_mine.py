"""What `watch` makes of messages, through its HTTP side and its store, with no broker."""

import json
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firedamp.errors import UserError
from firedamp.surface import mine as mine_module
from firedamp.surface.desk import Desk
from firedamp.surface.store.format import FORMAT_VERSION
from firedamp.surface.store.reader import SurfaceReader
from firedamp.units import format_time
from rig.watch import T0, Sender, ServedMine


def record(served):
    served.desk.save()
    return closing(SurfaceReader(served.folder / "watch.db"))


def test_faces_come_worst_first_and_a_stopped_agent_is_not_a_lost_link(served):
    faces = {name: served.face(name).status() for name in ("f10", "f9", "cut", "off", "w", "x")}
    for name, sender in faces.items():
        sender.alarm("a", {"w": "warning", "x": "exceeded"}.get(name, "clear"))
    faces["off"].status("offline")
    served.wait(80)
    for name in "f10", "f9", "w":
        faces[name].repeat()
    board = served.wait(20).board()
    assert [(name, each["state"], each["contact"]) for name, each in board["faces"].items()] == [
        ("x", "exceeded", "no_contact"),
        ("w", "warning", "online"),
        ("cut", "unknown", "no_contact"),
        ("off", "unknown", "stopped"),
        ("f9", "clear", "online"),
        ("f10", "clear", "online"),
    ]


def test_a_restart_keeps_faces_exceedances_and_acknowledgements_but_no_clear(served, face):
    number = face.alarm("a", "exceeded", 1.2)
    assert served.acknowledge("f7", "a", number, note="on my way")[0] == 200
    served.stop()
    served.start()
    assert served.states("f7") == ("exceeded", "no_contact", {"a": "exceeded", "b": "unknown"})
    assert served.board()["attention"][0]["answers"][0]["note"] == "on my way"
    face.repeat()
    assert served.wait(1).states("f7") == ("exceeded", "online", {"a": "exceeded", "b": "clear"})
    assert [each["id"] for each in served.events(kind="exceeded")] == [number]


def test_an_acknowledgement_covers_one_id_and_changes_no_state(served, face):
    first = face.alarm("a", "warning")
    assert served.sounding() == [("a", first)]
    served.acknowledge("f7", "a", first)
    face.repeat()
    assert (served.sounding(), served.states("f7")[0]) == ([], "warning")
    assert served.acknowledge("f7", "a", first, name="Bo")[1].startswith("Li has already")
    second = face.alarm("a", "exceeded", 1.1)
    assert served.acknowledge("f7", "a", first)[0] == 409
    assert served.sounding() == [("a", second)]


@pytest.mark.parametrize("order", [(2, 3), (3, 2), (3, 2, 2)])
def test_an_exceedance_that_a_backlog_brings_waits_to_be_acknowledged(served, face, order):
    for number in order:
        late = {"state": "exceeded", "lifetime": -600} if number == 2 else {"state": "clear"}
        face.alarm("a", id=number, **late)
    assert (served.states("f7")[0], served.sounding()) == ("clear", [("a", 2)])
    served.acknowledge("f7", "a", 2)
    face.alarm("a", "exceeded", id=2, lifetime=-600)
    assert served.sounding() == []
    with record(served) as reader:
        changes = [each.message for each in reader.changes("f7", "a")]
    assert [(c["id"], len(c.get("answers", ()))) for c in changes] == [(1, 0), (2, 1), (3, 0)]


def test_calibration_gas_is_listed_without_a_sound(served, face):
    face.alarm("a", "exceeded", 2.0, maintenance=True)
    assert (len(served.board()["attention"]), served.sounding()) == (1, [])
    assert served.states("f7")[0] == "exceeded"


def test_a_reading_past_the_limit_ends_a_clear_whose_alarm_lags(served, face):
    face.reading("a", 1.3)
    assert served.wait(1).states("f7")[2] == {"a": "unknown", "b": "clear"}


def test_a_face_whose_alarms_cannot_come_up_is_out_of_contact(served, face):
    served.hear("links/f7", "0")
    face.status().reading("a", 0.4)
    assert served.wait(1).states("f7")[:2] == ("unknown", "no_contact")
    face.repeat()
    assert served.wait(1).states("f7")[:2] == ("clear", "online")


def test_a_limit_that_only_a_forecast_has_named_keeps_its_face_from_clear(served, face):
    face.reading("c", 1.4)
    face.forecast("c", 1.4, 1.6, probability=1.0)
    assert served.wait(1).states("f7")[0] == "unknown"


def test_an_alarm_that_the_broker_kept_is_no_sign_of_life(served, face):
    served.wait(3600)
    face.alarm("a", "exceeded", 1.2, lifetime=-3000)
    assert served.board()["faces"]["f7"]["heard"] == served.now - 3000


def test_the_value_is_the_newest_also_after_the_sensors_clock_was_set_back(served, face):
    face.reading("a", 0.9)
    served.wait(2)
    face.alarm("a", "exceeded", 1.1)
    assert served.board()["faces"]["f7"]["sensors"][0]["value"] == 1.1
    served.wait(8)
    face.reading("a", 1.6, time=format_time(T0 - 3600))
    assert served.wait(1).board()["faces"]["f7"]["sensors"][0]["value"] == 1.6


def test_a_removed_face_stays_away_until_it_speaks(served, face):
    order = {"face": "f7", "name": "Li"}
    assert served.request("/remove", order)[0] == 409
    face.status("offline")
    assert served.request("/remove", order)[0] == 200
    served.stop()
    served.start()
    kept = Sender("f7", lambda *said: served.hear(*said, retained=True), lambda: served.now)
    kept.status("offline")
    assert served.states("f7") is None
    face.status()
    assert served.states("f7") == ("unknown", "online", {})


def test_a_limit_that_left_the_config_goes_or_can_be_forgotten(served, face):
    served.hear("firedamp/f7/alarm/a/cut", "")
    face.alarm("b", "exceeded", 1.2)
    face.alarms.clear()
    face.alarm("c", "clear")
    for _ in range(12):
        served.wait(30)
        face.repeat()
    assert served.states("f7")[2] == {"b": "exceeded", "c": "clear"}
    assert served.request("/remove", {"face": "f7", "name": "Li"})[0] == 200
    assert served.states("f7") == ("clear", "online", {"c": "clear"})
    with record(served) as reader:
        assert [c.sensor for c in reader.changes("f7") if c.message["state"] == "removed"] == [
            *"ab"
        ]


def test_the_record_says_who_was_away_and_when(served, face):
    for _ in range(20):  # last heard at T0 + 3
        served.wait(10)
    face.repeat()
    served.wait(1).wait(9)
    face.status("offline")
    served.wait(1).wait(10).mine.lose_broker(served.now)
    served.wait(50).mine.gain_broker(served.now)
    face.repeat()
    served.wait(10)
    with record(served) as reader:
        assert [(span.state, span.end - T0) for span in reader.spans("f7")] == [
            ("no_contact", 205),
            ("online", 215),
            ("stopped", 225),
            ("not_listening", 275),
            ("online", 285),
        ]


def test_a_broker_that_fell_silent_was_not_heard_since_its_last_message(served, face):
    served.wait(10)
    face.repeat()
    served.wait(22).mine.lose_broker(served.now)
    served.mine.gain_broker(served.now)
    face.repeat()
    served.wait(10)
    with record(served) as reader:
        assert reader.spans("f7")[-2] == ("not_listening", T0 + 14, T0 + 36)


def test_an_unreadable_alarm_is_counted_and_its_face_is_not_clear(served, face):
    with pytest.raises(ValueError, match="schema 2"):
        face.alarm("new", "exceeded", schema=2)
    assert served.wait(1).states("f7")[0] == "unknown"
    assert 'firedamp_watch_refused_total{reason="unreadable"} 1' in served.request("/metrics")[1]


def test_a_flood_of_topics_leaves_room_for_alarms(served, face, monkeypatch):
    monkeypatch.setattr(mine_module, "MAX_TOPICS_A_FACE", 40)
    monkeypatch.setattr(mine_module, "MAX_FACES", 3)
    for number in range(100):
        with suppress(ValueError):
            face.reading(f"r{number}", 0.1)
        with suppress(ValueError):
            served.face(f"g{number}").status()
    face.alarm("c", "exceeded", 1.2, label=["wrong"], threshold="high", why="w" * 9999)
    board = served.board()
    assert (len(board["faces"]), len(board["faces"]["f7"]["sensors"])) == (3, 30)
    assert board["faces"]["f7"]["state"] == "exceeded"
    assert board["problems"] == ["messages were left out for lack of room"]


ODD = [None, True, -1, 0, 1e308, 2**63, "", "ok", [], [None, {}], {}, "0001-01-01T00:00:00Z"]


def test_no_value_of_any_key_breaks_the_page_the_metrics_or_the_store(served):
    sound = []
    sender = Sender("f", lambda topic, payload: sound.append((topic, payload)), lambda: T0)
    sender.status(problems=["p"], models={"a": "m"}, timezone="UTC", ready=True)
    forecast = {"origin": format_time(T0), "earliest_seconds": 60}
    sender.alarm("a", "warning", forecast=forecast, since=format_time(T0), late=True, label="A")
    sender.reading("a", 0.4, reason=None)
    sender.forecast("a", 0.4, 0.6)
    figures = {"value": 1, "lower": 0, "upper": 2}
    sender.send(["estimate", "e"], status="ok", origin=format_time(T0), **figures)
    spoiled = [(topic, json.loads(p), key) for topic, p in sound for key in json.loads(p)]

    @given(st.lists(st.tuples(st.sampled_from(spoiled), st.sampled_from(ODD)), max_size=12))
    @settings(max_examples=60)
    def check(changes):
        for (topic, message, key), value in changes:
            with suppress(ValueError):
                served.hear(topic, json.dumps(message | {key: value}))
        served.wait(1)
        assert [served.request(path)[0] for path in ("/mine.json?face=f", "/metrics")] == [200] * 2

    check()
    assert not served.desk.store_trouble
    served.stop()
    assert served.start().states("f")


def test_a_store_that_fails_takes_nothing_from_the_page_and_catches_up(served, face):
    with closing(sqlite3.connect(served.folder / "watch.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        face.alarm("a", "exceeded", 1.2)
        served.desk.turn()
        assert served.states("f7")[0] == "exceeded"
        assert "not being written" in served.board()["problems"][0]
    assert served.wait(5).board()["problems"] == []
    with record(served) as reader:
        assert "exceeded" in [change.message["state"] for change in reader.changes("f7")]


def test_a_damaged_store_is_set_aside_and_a_folder_has_one_watch(tmp_path):
    (tmp_path / "watch.db").write_bytes(b"not a database" * 100)
    with ServedMine(tmp_path) as served:
        assert "set aside as damaged-1.db" in served.board()["problems"][0]
        with pytest.raises(UserError, match="another firedamp watch"):
            Desk(tmp_path)
    assert (tmp_path / "damaged-1.db").stat().st_size == 1400


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_store_of_every_format_opens_whole(tmp_path, version):
    shutil.copy(Path(__file__).with_name("stores") / f"{version}.db", tmp_path / "watch.db")
    with ServedMine(tmp_path, now=T0 + 9000) as served, record(served) as reader:
        assert served.states("f7") == ("exceeded", "no_contact", {"a": "exceeded", "b": "unknown"})
        assert served.sounding() == [("b", 1)]
        assert reader.readings("f7", "a").value.tolist() == [0.4, 1.2]
        assert (reader.state("timezone"), reader.sensors()[0].label) == ("Europe/Warsaw", "corner")
        assert len(reader.changes("f7")) == 3
        [exceedance] = served.events(sensor="a", kind="exceeded")
        assert (exceedance["peak"], exceedance["answers"][0]["name"]) == (1.2, "shift 1")
        [gap] = (each for each in served.events(kind="unknown") if each["start"] < T0 + 100)
        assert (gap["reasons"], gap["end"]) == (["no contact"], T0 + 7213)
