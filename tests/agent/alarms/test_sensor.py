"""What puts a sensor in doubt, and how it says so."""

import pytest

from firedamp.events import LinkLost, Rejection
from rig.drive import T0, Drive

SENSOR = '[sensors.ch4]\ntopic = "ch4"\nlimits.alarm = 1.0\n'
FORECAST = '[forecasts.ch4]\nsensor = "ch4"\n'
FACE = SENSOR + FORECAST + 'step = "10s"\nhorizon = "10m"\n'
CALM = [0.3, 0.31, 0.32, 0.31] * 15
DOUBTS = {
    "unreadable": lambda face: face.unreadable("OVER"),
    "lost": lambda face: face.send(LinkLost),
}


def test_an_unreadable_value_turns_clear_unknown_with_what_was_sent():
    face = Drive(FACE).stream(CALM).unreadable("OVER")
    assert (face.state, face.forecast.status) == ("unknown", "no_data")
    assert "It sent OVER." in face.alarms()[-1].payload()["detail"]
    assert "It sent OVER." in face.forecast.payload()["detail"]
    assert face.read(0.3).state == "clear"


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_warning_stands_for_its_horizon_and_is_then_unknown(doubt):
    face = Drive(FACE).stream(CALM)
    face.stream(0.3 + 0.01 * n for n in range(62))
    assert face.state == "warning"
    for _ in range(6):
        DOUBTS[doubt](face)
        face.wait(99)
    assert face.state == "warning"
    assert face.shown().reason in ("not a number", "link lost")
    face.wait(20)
    assert face.states()[-2:] == ["warning", "unknown"]


@pytest.mark.parametrize("doubt", DOUBTS)
def test_exceeded_outlasts_a_doubt_and_its_repeats_give_the_reason(doubt):
    face = Drive(SENSOR).read(1.4)
    DOUBTS[doubt](face)
    assert face.states() == ["exceeded"]
    assert (face.shown().id, bool(face.shown().reason)) == (face.alarms()[-1].id, True)
    assert face.read(1.3).shown().reason is None


def test_a_lost_link_changes_alarm_states_only():
    face, unbroken = Drive(FACE).stream(CALM), Drive(FACE).stream(CALM * 2)
    face.send(LinkLost)
    assert (face.state, face.shown().reason, face.forecast.status) == ("unknown", "link lost", "ok")
    assert face.read(0.3, after=0, time=None, stored=True).state == "unknown"
    assert face.stream(CALM).states() == ["clear", "unknown", "clear"]
    assert face.forecasts() == unbroken.forecasts()


def test_a_link_lost_for_one_sensor_leaves_the_others():
    face = Drive(SENSOR + SENSOR.replace("ch4", "co")).read(0.3).read(0.3, sensor="co")
    face.send(LinkLost, "co", "messages missed")
    assert (face.state, face.shown(sensor="co").key) == ("clear", "sensors.co.rebirth")


@pytest.mark.parametrize("first", [0.3, 1.4])
@pytest.mark.parametrize("values", [[0.3, 0.31, 0.32], [0.3 + n / 999 for n in range(60)]])
def test_a_frozen_timestamp_is_named_with_its_key(first, values):
    face = Drive(FACE).stream(CALM).read(first)
    face.stream((values * 20)[:60], time=T0 + face.now)
    named = ("frozen timestamp", "sensors.ch4.time_format")
    assert face.state == ("exceeded" if first > 1 else "unknown")
    for told in face.shown(), face.forecast, face.engine.sensors["ch4"].problem:
        assert (told.reason, told.key) == named
    assert 'time_format = "arrival"' in face.shown().detail
    face.wait(301)
    assert face.shown().reason == "silent"


@pytest.mark.parametrize("time", [T0, 1.1e9, None])
def test_a_sensor_that_is_never_current_says_why(time):
    face = Drive(FACE)
    face.wait(1000)
    face.stream([0.3 + n / 999 for n in range(40)], time=time, stored=True, history=not time)
    told = face.alarms()[-1]
    assert (told.state, told.key) == ("unknown", "sensors.ch4.time_format")
    assert told.reason == face.forecast.reason == ("frozen timestamp" if time else "undated")


def test_an_exceeded_sensor_that_falls_silent_says_so():
    face = Drive(SENSOR).read(1.4)
    face.wait(301)
    assert (face.state, face.shown().reason) == ("exceeded", "silent")
    assert face.engine.sensors["ch4"].problem.detail.startswith(
        "No current reading has come for 5m"
    )


def test_a_device_that_reports_on_change_with_a_rare_heartbeat_is_told_of_max_silence():
    face = Drive(SENSOR)
    for _ in range(5):
        face.stream(CALM[:6], after=20).wait(900)
        assert (face.state, face.shown().key) == ("unknown", "sensors.ch4.max_silence")


def test_queued_values_with_no_time_say_that_the_backlog_is_being_checked():
    told = Drive(SENSOR).stream(CALM, after=2, time=None, stored=True).shown()
    assert (told.state, told.reason, told.key) == ("unknown", "checking backlog", None)
    assert "2 minutes" in told.detail


@pytest.mark.parametrize("step", ["10m", "1h", "1d"])
def test_a_forecasts_long_step_does_not_keep_a_fast_head_clear_after_it_dies(step):
    face = Drive(SENSOR + FORECAST + f'step = "{step}"').stream(CALM)
    face.read(0.3, after=3600).stream(CALM[:2]).wait(301)
    assert face.states() == ["clear", "unknown", "clear", "unknown"]


def test_a_rise_on_a_clock_in_doubt_is_warned_of():
    face = Drive(FACE).stream(CALM, skew=600).stream(CALM, skew=-600)
    assert (face.state, face.forecast.status) == ("unknown", "ok")
    face.stream((0.3 + 0.01 * n for n in range(62)), skew=-600)
    assert (face.state, face.alarms()[-1].reason) == ("warning", "old readings")
    assert face.stream(CALM, skew=-600).state == "warning"
    assert face.stream(CALM, skew=-600).states()[-2:] == ["warning", "unknown"]


@pytest.mark.parametrize("minutes", [4, 5, 10])
def test_a_slow_sensor_names_the_step_at_its_second_reading_and_that_settles_it(minutes):
    face = Drive(SENSOR + FORECAST).stream(CALM[:2], after=60 * minutes)
    assert face.forecast.payload()["key"] == "forecasts.ch4.step"
    assert f'step = "{minutes}m"' in face.forecast.detail
    face.stream(CALM[:8], after=60 * minutes)
    assert face.forecast.key == "forecasts.ch4.step"

    face.reload(SENSOR + FORECAST + f'step = "{minutes}m"')
    changes = len(face.read(0.3, after=60).alarms())
    face.stream(CALM, after=60 * minutes)
    assert (face.forecast.status, face.forecast.key) == ("ok", None)
    assert (len(face.alarms()), face.engine.sensors["ch4"].problem) == (changes, None)


def test_a_sensor_slower_than_max_silence_names_that_key():
    face = Drive(SENSOR).stream(CALM[:2], after=600)
    assert face.engine.sensors["ch4"].problem.key == "sensors.ch4.max_silence"
    assert 'max_silence = "30m"' in face.engine.sensors["ch4"].problem.detail
    assert face.read(0.3, after=600).alarms()[-2].key == "sensors.ch4.max_silence"


def reasons(face):
    return {alarm.reason for alarm in face.alarms()[1:]} - {None}


def test_one_outage_makes_no_slow_sensor():
    face = Drive(FACE).stream(CALM).read(0.3, after=3600).stream(CALM)
    assert (reasons(face), face.forecast.reason) == ({"silent"}, None)


def test_a_sensor_is_slow_from_its_second_gap_in_a_row_until_it_is_steady_again():
    face = Drive(SENSOR).stream(CALM, after=120).stream(CALM[:3], after=960)
    assert [alarm.reason for alarm in face.alarms()[2::2]] == ["silent", "silent", "slow"]
    assert face.stream(CALM[:3], after=120).engine.sensors["ch4"].problem is None


@pytest.mark.parametrize(("readings", "age"), [(1, 0), (3, 0), (40, 0), (1, 600), (1, 3600)])
def test_a_step_of_an_hour_settles_an_hourly_sensor(readings, age):
    face = Drive(SENSOR + FORECAST + 'step = "1h"')
    for hour in range(1, 9):
        face.wait(3600 * hour - face.now)
        face.stream(CALM[hour : hour + readings], after=2, skew=-age, age_seconds=age)
    assert face.state == "clear"
    assert face.alarms()[-1].time <= T0 + 2 * 3600 + 2


def test_a_late_reading_that_raises_is_marked():
    face = Drive(SENSOR).stream(CALM).read(1.2, skew=-100)
    assert (face.state, face.alarms()[-1].late) == ("exceeded", True)
    assert not face.read(0.3).read(1.2).alarms()[-1].late


@pytest.mark.parametrize(
    ("readings", "new", "state"),
    [
        ([0.86], "limits.alarm = 1.0", "unknown"),
        ([0.95], "limits.alarm = 1.0", "unknown"),
        ([1.2, 0.86], "limits.alarm = 1.0", "unknown"),
        ([0.86], "low_limits.alarm = 0.8", "unknown"),
        ([1.2], "limits.alarm = 1.0", "exceeded"),
        ([1.2, 0.95], "limits.alarm = 1.0", "exceeded"),
        ([0.86], "limits.alarm = 0.5", "exceeded"),
        ([0.86, 0.5] * 9, "limits.alarm = 1.0", "unknown"),  # while it is held
    ],
)
def test_an_exceedance_outlasts_a_reload_only_if_it_exceeds_the_new_limit(readings, new, state):
    face = Drive(SENSOR.replace("1.0", "0.8")).stream(readings)
    before = len(face.alarms())
    face.reload(SENSOR.replace("limits.alarm = 1.0", new))
    [told] = face.alarms()[before:]
    assert told.state == state
    assert told.value is None or told.value >= told.threshold


@pytest.mark.parametrize("key", ["scale = 10", "range = [0.5, 4]", 'max_silence = "30s"'])
def test_clear_outlasts_a_reload_only_if_its_reading_is_still_evidence(key):
    face = Drive(SENSOR).stream(CALM)
    face.wait(60)
    face.reload(SENSOR + key)
    assert face.states() == ["clear", "unknown"]


def test_no_reading_from_before_a_fault_ends_it():
    face = Drive(SENSOR).stream(CALM)
    face.wait(100)
    assert face.fault().read(0.3, after=0, skew=-20, stored=True).state == "unknown"
    assert face.read(0.3).state == "clear"


def test_only_a_live_reading_ends_a_queued_fault():
    face = Drive(SENSOR).stream(CALM)
    face.wait(100)
    face.send(Rejection, "ch4", "fault code", fault=True, time=T0 + face.now - 30)
    assert face.read(0.3, after=0, skew=-20, stored=True).state == "unknown"
    assert face.read(0.3).state == "clear"


def test_a_retained_reading_from_hours_ago_makes_no_slow_sensor():
    face = Drive(FACE).read(0.3, skew=-9000, stored=True).stream(CALM)
    assert (face.states(), face.notices, face.engine.sensors["ch4"].problem) == (
        ["clear"],
        [],
        None,
    )


def test_a_lag_that_makes_the_alarm_lapse_between_readings_is_named():
    face = Drive(SENSOR).stream(CALM[:4], after=120)
    face.wait(250)
    face.stream(CALM[:4], after=120, skew=-250).wait(100)
    assert (face.state, face.shown().reason) == ("unknown", "old readings")
