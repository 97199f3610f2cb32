from contextlib import closing
from pathlib import Path

import pytest

from firedamp.cli import main
from firedamp.surface.store.reader import SurfaceReader
from firedamp.units import format_time
from rig.watch import T0, Sender, ServedMine


def live(mine, face, seconds, value=0.4):
    for _ in range(seconds // 10):
        face.repeat().reading("ch4", value)
        mine.wait(10)


@pytest.fixture
def mine(tmp_path):
    with ServedMine(tmp_path, now=T0 - 3, timezone="Europe/Warsaw") as served:
        yield served


def stored(mine):
    mine.stop()
    mine.start()
    return mine.folder / "watch.db"


def test_an_exceedance_has_its_warning_its_peak_and_who_acknowledged_it(mine, reviewed, tmp_path):
    face = mine.face("north").status()
    face.alarm("ch4", "clear")
    live(mine, face, 600)
    mine.acknowledge("north", "ch4", face.alarm("ch4", "warning", 0.8), name="A")
    live(mine, face, 240, 0.8)
    mine.acknowledge("north", "ch4", face.alarm("ch4", "exceeded", 1.0), name="B", note="<i>out")
    face.reading("ch4", 1.1, max=1.7)
    live(mine, face, 60, 1.1)
    face.alarm("ch4", "clear")
    live(mine, face, 600)

    found = reviewed(stored(mine), "--out", tmp_path / "r.html")
    [limit] = found["limits"]
    assert (limit["gateway"], limit["crossings"], limit["caught"]) == ("north", 1, 1)
    assert (limit["median_lead_seconds"], limit["false_warnings"]) == (240, 0)
    [each] = limit["exceedances"]
    assert (each["start"], each["end"]) == (format_time(T0 + 840), format_time(T0 + 900))
    assert each["peak"] == 1.7
    assert (each["warning_acknowledged"]["name"], each["acknowledged"]["name"]) == ("A", "B")
    page = (tmp_path / "r.html").read_text()
    assert "2026-03-13 15:16:00" in page
    assert "&lt;i&gt;out" in page


@pytest.mark.parametrize(
    ("side", "extreme", "usual", "first", "peak", "delay"),
    [("high", "max", 0.4, 1.1, 2.6, 0), ("low", "min", 2.0, 0.9, 0.1, 1)],
)
def test_a_peak_between_two_readings_counts_for_its_exceedance(
    mine, reviewed, side, extreme, usual, first, peak, delay
):
    face = mine.face("north").status()
    face.alarm("ch4", "clear", usual, side=side)
    live(mine, face, 60, usual)
    for state, value in ("exceeded", first), ("clear", usual):
        face.alarm("ch4", state, value, side=side, time=format_time(mine.now - delay))
        mine.wait(4)
    face.reading("ch4", usual, **{extreme: peak})
    live(mine.wait(10), face, 60, usual)

    [limit] = reviewed(stored(mine))["limits"]
    assert [each["peak"] for each in limit["exceedances"]] == [peak]


def test_a_links_gap_is_incomplete_and_what_it_held_back_is_counted(mine, reviewed):
    face = mine.face("north").status()
    face.alarm("ch4", "clear", id=int(mine.now * 1000))
    live(mine, face, 600)
    queue = []
    cut_off = Sender("north", lambda *message: queue.append(message), lambda: mine.now)
    for state, value in ("warning", 0.8), ("exceeded", 1.2), ("clear", 0.4):
        mine.wait(300)
        cut_off.alarm("ch4", state, value, id=int(mine.now * 1000))
    mine.wait(900)
    for message in queue:
        mine.hear(*message)
    face.alarms = cut_off.alarms
    live(mine, face, 600)

    found = reviewed(stored(mine))
    assert found["incomplete"]
    gap = found["outages"][0]
    assert (gap["why"], gap["start"]) == ("no contact with the gateway", format_time(T0 + 590))
    [limit] = found["limits"]
    assert (limit["crossings"], limit["caught"], limit["median_lead_seconds"]) == (1, 1, 300)
    [each] = limit["exceedances"]
    assert (each["start"], each["incomplete"]) == (format_time(T0 + 1200), True)
    assert limit["unknown_seconds"][gap["why"]] == pytest.approx(1210, abs=15)


def test_a_stopped_agent_is_no_gap_in_the_record_and_its_clear_does_not_stand(mine, reviewed):
    face = mine.face("north").status()
    face.alarm("ch4", "clear")
    live(mine, face, 300)
    face.status("offline")
    mine.wait(1).wait(699)
    found = reviewed(stored(mine), "--until", format_time(T0 + 1000))
    assert not found["incomplete"]
    assert found["limits"][0]["unknown_share"] == pytest.approx(0.7, abs=0.01)


def test_a_surface_that_has_heard_nothing_says_so(mine, capsys):
    assert main(["review", "--store", str(stored(mine)), "--json"]) == 2
    assert "nothing has been stored yet" in capsys.readouterr().err


@pytest.mark.parametrize(("budget", "judged"), [(None, True), (1000, False)])
def test_false_warnings_are_judged_by_the_limits_budget(mine, reviewed, budget, judged):
    """In an hour, chance explains 1.2 at 2 a week, and 12 at 1,000."""
    face = mine.face("north").status()
    for minute in range(60):
        if minute % 15 < 2:
            face.alarm("ch4", "clear" if minute % 15 else "warning", false_a_week=budget)
        face.repeat()
        mine.wait(60)
    verdict = reviewed(stored(mine))["verdict"]
    assert ("had 4 false ones" in verdict, "budget of 2 a week" in verdict) == (judged, judged)


def starts(found):
    return [each["start"] for limit in found["limits"] for each in limit["exceedances"]]


def test_a_gateway_whose_ids_start_again_keeps_its_earlier_record(mine, reviewed):
    face = mine.face("north").status()
    for lost in 0, T0:
        for state, value in [("clear", 0.4), ("exceeded", 1.2)] * 2:
            face.alarm("ch4", state, value, id=int((mine.now - lost) * 1000))
            live(mine, face, 100, value)
    assert starts(reviewed(stored(mine))) == [format_time(T0 + t) for t in (100, 300, 500, 700)]


def test_a_face_that_returns_after_its_removal_is_counted_again(mine, reviewed):
    face = mine.face("north").status()
    face.alarm("ch4", "clear")
    live(mine, face, 100)
    assert mine.wait(100).request("/remove", {"face": "north", "name": "Li"})[0] == 200
    live(mine.wait(100), face, 700)
    assert reviewed(stored(mine))["limits"][0]["unknown_share"] == pytest.approx(0.2, abs=0.03)


def test_backlogs_of_like_age_are_not_taken_for_a_slow_clock(mine, reviewed):
    face = mine.face("north").status()
    face.alarm("ch4", "clear", id=int(mine.now * 1000))
    for _ in range(2):
        live(mine, face, 300)
        queue = []
        cut_off = Sender("north", lambda *said, to=queue: to.append(said), lambda: mine.now)
        for state, value in ("exceeded", 1.2), ("clear", 0.4):
            cut_off.alarm("ch4", state, value, id=int(mine.wait(100).now * 1000))
        mine.wait(1500)
        for message in queue:
            mine.wait(1).hear(*message)
        face.alarms = cut_off.alarms
    live(mine, face, 300)
    assert starts(reviewed(stored(mine))) == [format_time(T0 + t) for t in (400, 2402)]


def test_an_alarm_that_lacks_keys_spoils_no_review(mine, reviewed, tmp_path):
    face = mine.face("north").status()
    face.alarm("ch4", "clear")
    live(mine, face, 100)
    face.alarm("ch4", "exceeded", None, time=None, expires=None, threshold=None)
    found = reviewed(stored(mine.wait(10)), "--out", tmp_path / "r.html")
    assert starts(found) == [format_time(T0 + 100)]


def test_a_forecast_that_never_had_figures_is_still_judged(mine, reviewed):
    face = mine.face("north").status()
    face.alarm("ch4", "unknown", reason="silent")
    face.send(["forecast", "ch4"], sensor="ch4", status="no_data")
    live(mine, face, 100)
    assert "was unknown for 100%" in reviewed(stored(mine))["verdict"]


def test_a_change_that_was_overtaken_keeps_its_time(mine, reviewed):
    face = mine.face("north").status()
    face.alarm("ch4", "clear", id=int(mine.now * 1000))
    live(mine, face, 300)
    face.alarm("ch4", "exceeded", 1.2, id=int(mine.now * 1000) + 1, lifetime=0)
    face.alarm("ch4", "clear", id=int(mine.wait(20).now * 1000))
    live(mine, face, 100)
    assert starts(reviewed(stored(mine))) == [format_time(T0 + 300)]


def test_a_face_with_no_limits_is_listed_with_its_gaps(mine, reviewed, tmp_path):
    live(mine, mine.face("north").status(), 100)
    found = reviewed(stored(mine.wait(200)), "--out", tmp_path / "r.html")
    assert (found["limits"], found["incomplete"]) == ([], True)


def test_a_gateway_whose_date_is_set_back_still_ends_its_exceedance(mine, reviewed):
    face = mine.face("north").status()
    face.alarm("ch4", "clear", id=int(mine.now * 1000))
    live(mine, face, 600)
    number = face.alarm("ch4", "exceeded", 1.2, id=int(mine.now * 1000))
    live(mine, face, 100, 1.2)
    face = Sender("north", mine.hear, lambda: mine.now - 500)
    face.alarm("ch4", "clear", id=number + 1)
    live(mine, face, 600)
    [each] = reviewed(stored(mine))["limits"][0]["exceedances"]
    assert (each["start"], each["end"]) == (format_time(T0 + 600), format_time(T0 + 700))


def test_a_face_that_was_a_trial_is_named_until_a_period_begins_after_that(mine, reviewed):
    north, south = mine.face("north").status(trial=True), mine.face("south").status()
    for face in north, south:
        face.alarm("ch4", "clear")
    live(mine.wait(10), north, 600)
    store = stored(mine)
    found = reviewed(store)
    assert (found["trials"], found["verdict"].startswith("north was a trial")) == (["north"], True)
    assert reviewed(store, "--from", format_time(T0 + 60))["trials"] == []


def test_an_id_that_is_used_again_is_reviewed_with_its_own_acknowledgement(mine, reviewed):
    face = mine.face("north").status()
    for peak in 1.2, 1.4:
        face.alarm("ch4", "exceeded", peak, id=2)
        mine.wait(10).acknowledge("north", "ch4", 2, name=f"of {peak}")
        face.alarm("ch4", "clear", id=3)
        mine.wait(10)
    found = reviewed(stored(mine))["exceedances"]
    assert [(e["peak"], e["acknowledged"]["name"]) for e in found] == [
        (1.2, "of 1.2"),
        (1.4, "of 1.4"),
    ]


def test_a_sensor_is_blind_also_with_no_limit_or_while_exceeded(mine, reviewed):
    face = mine.face("north").status()
    face.alarm("ch4", "exceeded", 1.2)
    mine.mine.tick(mine.now)
    for minute in range(20):
        face.repeat().reading("air", 2.0, reason="silent" if 2 <= minute < 9 else None)
        face.reading("ch4", 1.2, reason="reads low" if 5 <= minute < 12 else None)
        mine.wait(60)
    gaps = reviewed(stored(mine), "--until", format_time(T0 + 1100))["gaps"]
    assert [(each["sensor"], each["from"], each["until"], each["reason"]) for each in gaps] == [
        ("air", format_time(T0 + 120), format_time(T0 + 540), "silent"),
        ("ch4", format_time(T0 + 300), format_time(T0 + 720), "reads low"),
    ]


def test_a_shift_reads_only_its_own_changes_and_those_beside_it(mine, reviewed):
    face = mine.face("north").status()
    for day in range(10):
        face.repeat().alarm("ch4", "exceeded" if day % 5 else "clear", 1.2)
        mine.wait(86400)
    shift = T0 + 2.4 * 86400, T0 + 2.6 * 86400
    with closing(SurfaceReader(store := stored(mine))) as reader:
        assert [each.message["id"] for each in reader.changes("north", None, *shift)] == [3, 4]
    found = reviewed(store, "--from", format_time(shift[0]), "--until", format_time(shift[1]))
    assert starts(found) == [format_time(T0 + 86400)]


def test_a_store_of_the_last_release_is_reviewed_as_it_is(reviewed):
    found = reviewed(Path(__file__).parents[2] / "agent/surface/stores/1.db")["exceedances"]
    answers = [
        (each["sensor"], each["acknowledged"] and each["acknowledged"]["name"]) for each in found
    ]
    assert sorted(answers) == [("a", "shift 1"), ("b", None)]


def test_an_exceedance_is_acknowledged_as_one_while_a_further_limit_warns(mine, reviewed):
    face = mine.face("north").status()
    face.alarm("ch4", "warning", 0.8, limit="top", threshold=1.5)
    live(mine, face, 60)
    mine.acknowledge("north", "ch4", face.alarm("ch4", "exceeded", 1.1))
    live(mine, face, 60)
    [each] = reviewed(stored(mine))["exceedances"]
    assert (each["acknowledged"]["name"], each["warning_acknowledged"]) == ("Li", None)


def test_a_late_exceedance_does_not_take_the_peak_of_the_one_before(mine, reviewed):
    face = mine.face("north").status()
    face.alarm("ch4", "exceeded", 1.1)
    live(mine, face, 60, 1.1)
    face.alarm("ch4", "clear", peak=3.0)
    live(mine, face, 1200)
    face.alarm("ch4", "exceeded", 1.2, peak=1.2, late=True, time=format_time(mine.now - 595))
    live(mine, face, 20)
    face.alarm("ch4", "clear", peak=1.2)
    live(mine, face, 60)
    assert [each["peak"] for each in reviewed(stored(mine))["exceedances"]] == [3.0, 1.2]


def test_a_blind_spell_has_the_sentence_that_explains_it(mine, reviewed, tmp_path):
    face, sentence = mine.face("north").status(), "It reads 0.1 where 0.6 is implied."
    face.alarm("ch4", "clear")
    for keys in {"reason": "reads low", "detail": sentence}, {"reason": "silent"}:
        live(mine, face, 60)
        face.alarm("ch4", "unknown", **keys)
    live(mine, face, 60)
    [gap] = reviewed(stored(mine), "--out", tmp_path / "r.html")["gaps"]
    assert (gap["reason"], gap["detail"]) == ("reads low, silent", sentence)
    assert sentence in (tmp_path / "r.html").read_text()
    assert mine.events(sensor="ch4")[-1]["detail"] == sentence
