"""The one record of episodes, through the HTTP side of `watch`."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from firedamp.episodes import replay
from firedamp.units import format_time
from rig.drive import Drive
from rig.watch import T0, Sender, ServedMine

TWO_LIMITS = """
[sensors.ch4]
topic = "t"
unit = "%"
range = [0, 4]
limits.alarm = { at = 1.0, action = "Slow down" }
limits.cut = { at = 1.5, action = "Cut the power" }
"""
CO = '[sensors.ch4]\ntopic = "t"\nunit = "ppm"\nlimits.cut = { at = 24, action = "Withdraw" }'


def acknowledge_all(served):
    for item in served.board()["attention"]:
        if item["sounds"]:
            order = {key: item[key] for key in ("face", "sensor", "limit", "id", "turn")}
            assert served.request("/acknowledge", order | {"name": "Li"})[0] == 200
    assert served.sounding() == []


@pytest.mark.parametrize("ids", [(5, 9), (9, 5), (5, 5)])
@pytest.mark.parametrize("skew", [0, -45, 3600])
def test_two_gateways_of_one_name_show_the_worse_and_are_named(served, ids, skew):
    gassy, clean = served.face("f7"), Sender("f7", served.hear, lambda: served.now + skew)
    clean.status().alarm("a", "clear", 0.2, id=ids[0])
    served.wait(2)
    gassy.status().alarm("a", "exceeded", 1.6, id=ids[1])
    seen = []
    for _ in range(8):
        for each in clean, gassy:
            served.wait(15)
            each.repeat()
            seen.append(served.wait(1).states("f7")[0])
    assert seen[1:] == ["exceeded"] * 15
    assert "two gateways share this name" in served.board()["faces"]["f7"]["problems"][0]
    assert [each["peak"] for each in served.events(kind="exceeded") if not each["end"]] == [1.6]


@pytest.mark.parametrize("skew", [0, -45, 3600])
@pytest.mark.parametrize("gas_first", [True, False])
def test_the_first_word_of_a_second_gateway_hides_no_exceedance(served, gas_first, skew):
    gassy, clean = served.face("f7"), Sender("f7", served.hear, lambda: served.now + skew)
    words = [
        lambda: gassy.status().alarm("a", "exceeded", 1.6, id=5, peak=1.6),
        lambda: clean.status().alarm("a", "clear", 0.2, id=9),
    ]
    words[not gas_first]()
    served.wait(5)
    (gassy if gas_first else clean).repeat()
    served.wait(1)
    words[gas_first]()
    face = served.wait(1).board()["faces"]["f7"]
    assert (face["state"], served.sounding()) == ("exceeded", [("a", 5)])
    assert "two gateways share this name" in face["problems"][0]


def test_repeats_that_come_behind_their_successor_are_no_second_gateway(served, face):
    face.alarm("a", "exceeded", 1.2)
    queue = []
    cut_off = Sender("f7", lambda *said: queue.append(said), lambda: served.now)
    cut_off.alarms = face.alarms
    served.wait(30)
    cut_off.repeat()
    served.wait(10)
    cut_off.alarm("a", "clear")
    for message in reversed(queue):
        served.hear(*message)
    assert served.wait(1).states("f7")[0] == "clear"


def test_a_second_gateway_that_starts_under_the_name_ends_no_exceedance(served, face):
    face.alarm("a", "exceeded", 1.6)
    served.wait(1)
    for number, state, reason in (50, "unknown", "no reading yet"), (51, "clear", None):
        served.face("f7").alarm("a", state, id=number, reason=reason)
        assert served.wait(1).states("f7")[2] == {"a": "exceeded", "b": "unknown"}


@pytest.mark.parametrize("pause", [1, 600])
def test_an_id_that_a_restored_gateway_uses_again_is_a_new_episode(served, face, pause):
    for peak in 1.2, 1.4:
        served.wait(pause)
        face.status().alarm("a", "exceeded", peak, id=2)
        assert served.sounding() == [("a", 2)]
        assert served.acknowledge("f7", "a", 2, name=f"of {peak}")[0] == 200
        assert served.wait(1).sounding() == []
        face.alarm("a", "clear", id=3)
    events = served.wait(1).events(kind="exceeded")
    found = [(each["peak"], each["answers"][0]["name"]) for each in events]
    assert found == [(1.4, "of 1.4"), (1.2, "of 1.2")]


def test_a_backup_from_within_an_exceedance_sounds_as_of_now(served, face):
    face.alarm("a", "exceeded", 1.2)
    served.acknowledge("f7", "a", 2)
    backup = dict(face.alarms)
    face.alarm("a", "clear")
    served.wait(600)
    face.alarms = backup
    face.repeat()
    assert served.sounding() == [("a", 2)]
    assert served.board()["attention"][0]["start"] == served.now


@pytest.mark.parametrize("earlier_peak", [30, 200])
def test_gas_that_returns_during_a_hold_sounds_again(served, earlier_peak):
    drive = Drive(CO).stream([earlier_peak, 4] * 8, after=5)
    assert drive.shown("cut").held
    acknowledge_all(served.relay(drive))
    assert served.relay(drive.stream([4, 5], after=15)).sounding() == []
    assert len(served.relay(drive.read(180)).sounding()) == 1
    acknowledge_all(served)
    assert served.relay(drive.stream([4, 5] * 40, after=10)).board()["attention"] == []


def test_an_acknowledged_exceedance_sounds_again_half_a_limit_further_on(served, face):
    served.acknowledge("f7", "a", face.alarm("a", "exceeded", 1.1))
    for value, sounds in (1.5, []), (1.7, [("a", 2)]):
        served.wait(10)
        face.reading("a", value)
        assert served.sounding() == sounds


def test_a_restart_between_two_limits_ends_nothing(served):
    drive = Drive(TWO_LIMITS).stream([0.3, 1.2])
    acknowledge_all(served.relay(drive))
    drive.restart(down=20)
    served.relay(drive).relay(drive.stream([1.21, 1.2], time=None))
    [exceedance] = served.events(kind="exceeded")
    assert (exceedance["end"], served.sounding()) == (None, [])
    assert {each["kind"] for each in served.events()} == {"exceeded", "unknown"}


def test_a_rise_through_two_limits_is_one_episode_that_sounds_at_each(served):
    drive = Drive(TWO_LIMITS).stream([0.3, 1.2])
    acknowledge_all(served.relay(drive))
    [item] = served.relay(drive.read(1.55)).board()["attention"]
    assert (item["sounds"], item["action"]) == (True, "Cut the power")
    acknowledge_all(served)
    served.relay(drive.stream([1.2, 0.3]))
    [found] = served.history("f7", "ch4")["exceedances"]
    start = served.now - 30
    assert (found["start"], found["end"]) == (format_time(start), format_time(served.now))
    assert (found["limit"], found["peak"], served.sounding()) == ("cut", 1.55, [])


def test_the_warning_after_an_exceedance_is_of_the_same_episode_and_silent(served, face):
    face.alarm("a", "warning", 0.8)
    served.wait(60).acknowledge("f7", "a", face.alarm("a", "exceeded", 1.1))
    served.wait(20)
    tail = face.alarm("a", "warning", 0.85)
    assert served.wait(20).sounding() == []
    assert served.acknowledge("f7", "a", tail)[1].startswith("Li has already")
    face.alarm("a", "clear")
    [found] = (each for each in served.wait(1).events() if each["sensor"])
    assert [found[key] - found["start"] for key in ("passed", "fell", "end")] == [60, 80, 100]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 0, 1, 2)])
def test_each_exceedance_of_a_backlog_waits_in_order_of_its_own_time(served, face, order):
    changes = ("exceeded", 1.45), ("clear", 0.4), ("exceeded", 1.03), ("clear", 0.4)
    served.wait(1000)
    for at in order:
        keys = {"id": 2 + at, "time": format_time(T0 + 100 * (at + 1))}
        face.alarm("a", *changes[at], lifetime=90 if at == 3 else -500, **keys)
    assert served.wait(1).sounding() == [("a", 2), ("a", 4)]
    found = [(e["start"] - T0, e["end"] - T0, e["peak"]) for e in served.events() if e["sensor"]]
    assert found == [(300, 400, 1.03), (100, 200, 1.45)]


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_gas_does_each_spell_is_one_episode_with_its_peak(served, seed):
    chance, drive, peaks, over = random.Random(seed), Drive(TWO_LIMITS), [], False
    for _ in range(25):
        value = round(chance.choice([0.3, 1.1, 1.6]) + chance.random() / 5, 3)
        if value >= 1:
            peaks.append(max(value, peaks.pop()) if over else value)
        over = value >= 1
        drive.read(value, after=200)  # too slowly for a hold
        if chance.random() < 0.4:  # or else the link is cut
            served.relay(drive)
        if chance.random() < 0.1:
            drive.restart()
    served.relay(drive)
    assert [each["peak"] for each in served.history("f7", "ch4", 8)["exceedances"]] == peaks
    assert len(served.sounding()) == len(peaks)


def test_a_fault_code_is_never_the_peak(served):
    served.relay(Drive(TWO_LIMITS).stream([0.3, 1.2, 65535, 1.3, 0.3]))
    [found] = served.history("f7", "ch4")["exceedances"]
    assert (found["peak"], found["out_of_range"]) == (1.3, 65535)


def test_a_sensor_with_no_limit_has_gaps_with_their_reasons(served, face):
    for reason in None, "silent", "reads low", None:
        face.repeat().reading("air", 2.0, reason=reason)
        served.wait(30)
    [gap] = served.history("f7", "air")["gaps"]
    ends = format_time(served.now - 90), format_time(served.now - 30)
    assert (gap["start"], gap["end"], gap["reason"]) == (*ends, "silent, reads low")


@pytest.mark.parametrize("skew", [8 * 3600, -9e8])
def test_a_sensors_wrong_clock_moves_no_event_out_of_its_shift(served, face, skew):
    for state, value in (None, 0.4), (None, 0.4), ("exceeded", 1.2), ("clear", 0.4):
        face.repeat().reading("a", value, time=(time := format_time(served.now + skew)))
        state and face.alarm("a", state, value, time=time)
        served.wait(10)
    [found] = served.events(hours=1, kind="exceeded")
    assert (served.now - found["start"], served.now - found["end"]) == (20, 10)
    history = served.history("f7", "a")
    assert history["exceedances"][0]["start"] == history["readings"][2]["time"]


def test_a_history_has_every_extreme_and_outlasts_a_restart(served, face):
    chance, values = random.Random(0), []
    for minute in range(3 * 1440, 0, -1):
        values.append(chance.uniform(0.2, 0.9))
        face.reading(
            "a",
            0.5,
            min=values[-1] - 0.2,
            max=values[-1],
            time=format_time(T0 - 60 * minute),
            reason="old readings",
        )
    served.stop()
    week, hours = (served.start().history("f7", "a", 168), served.history("f7", "a", 2))
    assert max(each["max"] for each in week["readings"]) == max(values)
    assert min(each["min"] for each in week["readings"]) == min(values) - 0.2
    assert (len(week["readings"]) <= 1000, len(hours["readings"])) == (True, 119)


@pytest.mark.parametrize(
    "query", ["sensor=c", *(f"sensor=a&hours={h}" for h in (0, "x", "nan", 1e9))]
)
def test_a_wrong_question_is_named(served, face, query):
    status, said = served.request(f"/history.json?face=f7&{query}")
    assert (status, said.partition(":")[0]) in ((400, "hours"), (400, "face and sensor"))


def test_the_time_in_which_watch_was_not_running_is_a_gap(served, face):
    served.stop()
    served.now += 600
    [gap] = served.start().events(hours=1, kind="unknown")[-1:]
    assert (gap["reasons"], gap["end"] - gap["start"]) == (["watch was not running"], 600)


@pytest.mark.parametrize("table", ["changes", "acknowledgements", "episodes", "readings", "held"])
def test_a_store_with_a_zeroed_table_is_set_aside_and_recording_goes_on(tmp_path, table):
    with ServedMine(tmp_path) as served:
        served.face("f7").status().alarm("a", "clear")
    with closing(sqlite3.connect(tmp_path / "watch.db")) as store:
        [(page,)] = store.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
    with (tmp_path / "watch.db").open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(bytes(4096))
    with ServedMine(tmp_path) as served:
        number = served.face("f7").status().alarm("a", "exceeded", 1.2, id=2)
        assert served.acknowledge("f7", "a", number)[0] == 200
        [problem] = served.board()["problems"]
        assert "set aside as damaged-1.db" in problem
    with ServedMine(tmp_path) as served:
        assert (served.states("f7")[0], served.sounding()) == ("exceeded", [])
        assert served.events(kind="exceeded")[0]["answers"][0]["name"] == "Li"


@pytest.mark.parametrize("before", [0.3, 1.1])
def test_an_acknowledged_fault_code_does_not_hide_gas_that_rises(served, before):
    drive = Drive(CO.replace("24", "1") + "\nrange = [0, 4]").stream([before, 65535])
    acknowledge_all(served.relay(drive))
    assert served.relay(drive.read(1.2)).sounding() == []
    assert len(served.relay(drive.read(3.0)).sounding()) == 1


def test_a_leap_from_under_a_low_limit_to_over_a_high_one_is_two_episodes(served):
    air = '[sensors.ch4]\ntopic = "t"\nlimits.fast = 4\nlow_limits.slow = 0.5'
    served.relay(Drive(air).stream([2, 0.4, 0.1, 5, 2]))
    found = [(e["limit"], e["peak"], e["end"] - e["start"]) for e in served.events(kind="exceeded")]
    assert found == [("fast", 5, 10), ("slow", 0.1, 20)]


def test_a_reading_that_outruns_a_backlog_gives_no_peak_to_an_earlier_exceedance(served, face):
    face.alarm("a", "exceeded", 1.1, peak=1.1)
    face.reading("a", 1.1)
    served.wait(600)
    face.status().reading("a", 0.4, max=2.0)
    for state, peak in ("clear", 1.2), ("exceeded", 1.5), ("clear", 2.0):
        served.wait(1)
        face.alarm("a", state, peak=peak)
    assert [each["peak"] for each in served.wait(1).events(kind="exceeded")] == [2.0, 1.2]


def test_a_sensors_events_include_the_time_in_which_its_face_was_not_heard(served, face):
    served.wait(600)
    face.repeat()
    [gap] = served.wait(1).events(face="f7", sensor="a", kind="unknown")
    assert gap["reasons"] == ["no contact"]


def test_an_upgrade_keeps_what_waits_what_is_over_and_who_removed_a_face(tmp_path, caplog):
    shutil.copy(Path(__file__).with_name("stores") / "1.db", tmp_path / "watch.db")
    with closing(sqlite3.connect(tmp_path / "watch.db")) as store, store:
        # Format 1 acknowledged each limit by itself. The last two changes came in the wrong order.
        for arrived, (sensor, limit, number, state) in enumerate(
            [
                ("a", "low", 11, "exceeded"),
                ("a", "top", 12, "warning"),
                ("b", "cut", 14, "clear"),
                ("b", "cut", 13, "exceeded"),
            ]
        ):
            alarm = json.dumps({"id": number, "state": state, "threshold": 2})
            row = sensor, limit, number, state, T0 + 8000 + number, T0 + 8020 + arrived, alarm
            store.execute("INSERT INTO changes VALUES ('f7', ?, ?, ?, ?, ?, ?, ?)", row)
        answer = "INSERT INTO acknowledgements VALUES ('f7', 'a', 'top', 12, ?, 'Li', '')"
        store.execute(answer, [T0 + 8100])
        removal = {"kind": "removed", "face": "f8", "time": T0, "name": "Li", "note": "Sealed"}
        logbook = json.dumps({"events": [removal | {"whole": True}]})
        store.execute("REPLACE INTO state VALUES ('logbook', ?)", [logbook])
    with ServedMine(tmp_path, now=T0 + 9000) as served:
        [item] = served.board()["attention"]
        assert (item["sensor"], item["waiting"]) == ("a", "exceeded")
        assert [each["kind"] for each in item["answers"]] == ["exceeded", "warning"]
        [removed] = served.events(kind="removed")
        assert (removed["face"], removed["answers"][0]["note"]) == ("f8", "Sealed")
    assert "upgrading" in caplog.text


def test_a_replay_gives_the_first_reading_to_the_episode_that_has_ended():
    alarm = {"sensor": "a", "limit": "cut", "threshold": 1}
    changes = (1, "exceeded", 3.0), (2, "clear", 0.4), (3, "exceeded", 1.1)
    alarms = [(t, t, alarm | {"id": t, "state": state, "value": v}) for t, state, v in changes]
    high = np.array([3.0, 1.4, 65535, 1.2])
    found = replay("f7", alarms, [10, 20, 30, 40], high, high, high < 4)
    assert [(each.peak, each.out_of_range) for each in found] == [(3.0, None), (1.4, 65535)]
