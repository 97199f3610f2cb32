"""Limits, driven through the engine by readings, and directly by forecasts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firedamp.alarms.flood import Instant
from firedamp.alarms.limit import Limit
from firedamp.config import QuantityConfig
from firedamp.events import Maintenance
from firedamp.messages import Problem
from rig.drive import T0, Drive

METHANE = """
[sensors.ch4]
topic = "ch4"
range = [0, 4]
limits = { alarm = 1.0, cut = { at = 1.5, clear_below = 1.0 } }
"""
NO_RANGE = METHANE.replace("range = [0, 4]", "")


@pytest.fixture
def face():
    return Drive(METHANE).stream([0.3, 0.3])


def test_one_high_reading_is_exceeded_at_once_and_then_clear(face):
    face.read(2.0)
    assert (face.state, face.alarms()[-1].value, face.alarms()[-1].time) == ("exceeded", 2, T0 + 30)
    assert face.read(0.3).states() == ["clear", "exceeded", "clear"]


def test_reaching_the_threshold_exceeds_it(face):
    assert face.read(1.0).state == "exceeded"


def test_a_value_that_hovers_at_the_limit_does_not_flood(face):
    assert face.stream([1.02, 0.97] * 50).states() == ["clear", "exceeded"]


def test_clear_below_sets_where_a_limit_clears(face):
    assert face.stream([1.6, 1.2, 1.0]).states(limit="cut") == ["clear", "exceeded"]
    assert face.read(0.99).states(limit="cut")[-1] == "clear"


def test_a_low_limit_mirrors_a_high_one_and_fresh_air_clears_it():
    face = Drive('[sensors.ch4]\ntopic = "o2"\nlow_limits = { alarm = 20.0 }')
    face.stream([20.9, 19.9, 20.1, 19.9, 20.9])
    assert face.states() == ["clear", "exceeded", "clear"]


def test_a_reading_beyond_the_range_on_the_dangerous_side_exceeds(face):
    assert face.read(4.6).state == "exceeded"


@pytest.mark.parametrize("config", [METHANE, NO_RANGE])
def test_minus_127_is_never_taken_for_safe_air(config):
    assert Drive(config).stream([0.3, -127]).state == "unknown"
    assert Drive(config).stream([1.4, -127]).state == "exceeded"


def test_silence_turns_a_clear_alarm_unknown(face):
    face.wait(299)
    assert face.state == "clear"
    face.wait(2)
    assert (face.state, face.alarms()[-1].reason) == ("unknown", "silent")
    assert face.alarms()[-1].value is None


def test_a_fault_turns_a_clear_alarm_unknown_until_the_next_reading(face):
    assert face.fault("bad quality").read(0.3).states() == ["clear", "unknown", "clear"]


def test_nothing_but_a_fresh_reading_ends_exceeded(face):
    face.read(1.4).fault().wait(86400)
    face.restart()
    face.read(0.3, time=None, stored=True).read(0.3, skew=-3600).read(0.3, time=4.07e9)
    assert face.states() == ["clear", "exceeded"]
    assert face.stream([0.3] * 20).state == "clear"


def test_a_value_unchanged_for_a_day_is_unknown(face):
    face.stream([0.3] * 1439, after=60)
    assert face.state == "clear"
    assert face.stream([0.3] * 2, after=60).alarms()[-1].reason == "flat"
    assert face.read(0.31).state == "clear"


def test_after_a_restart_clear_is_unknown_and_ids_go_on_rising(face):
    face.wall_offset = 0  # and the gateway has lost its date
    face.restart()
    face.read(1.2)
    ids = [alarm.id for alarm in face.alarms()]
    assert face.states() == ["clear", "unknown", "exceeded"]
    assert ids == sorted(set(ids))


def test_ids_rise_even_when_the_state_is_lost(face):
    assert Drive(METHANE, wall=T0 + 60).alarms()[0].id > face.alarms()[-1].id


def test_buffered_readings_from_an_hour_ago_do_not_clear_a_live_exceedance(face):
    face.read(1.4)
    for number in range(360):
        face.read(0.3, after=0.01, time=T0 - 3600 + 10 * number)
    assert face.state == "exceeded"
    assert not face.notices


def test_every_exceedance_in_a_backlog_is_told_with_its_own_time(face):
    face.wait(3600)
    values = {100: 1.4, 110: 1.3, 2000: 1.1}
    for second in range(30, 3621, 10):
        face.read(values.get(second, 0.3), after=0.002, time=T0 + second)
    told = [(alarm.state, alarm.time - T0) for alarm in face.alarms()[3:]]
    assert told == [("exceeded", 100), ("exceeded", 2000)]
    assert face.stream([0.3] * 20).state == "clear"


def test_exceedances_that_arrive_after_newer_readings_are_each_told(face):
    for second, value in (-300, 1.4), (-290, 0.3), (-280, 1.2):
        face.read(value, after=0, time=T0 + second)
    assert [alarm.time - T0 for alarm in face.alarms()[2:]] == [-300, -280]


def test_a_retained_reading_without_a_time_can_raise_but_not_clear():
    assert Drive(METHANE).read(0.3, time=None, stored=True).state == "unknown"
    assert Drive(METHANE).read(1.3, time=None, stored=True).state == "exceeded"


def test_a_reading_that_is_already_old_holds_clear_only_for_the_rest_of_max_silence(face):
    face.read(0.3, after=250, skew=-200).wait(99)
    assert face.states() == ["clear"]
    face.wait(2)
    assert face.states() == ["clear", "unknown"]


def test_under_maintenance_exceeded_is_published_and_marked(face):
    face.send(Maintenance, "ch4", 60)
    face.read(2.0)
    assert (face.state, face.alarms()[-1].maintenance) == ("exceeded", True)
    face.read(2.0, after=60)  # it has expired, and the gas is still there
    assert (face.state, face.alarms()[-1].maintenance) == ("exceeded", False)


def test_maintenance_neither_excuses_nor_clears_a_real_exceedance(face):
    face.read(1.4).send(Maintenance, "ch4", 600)
    face.stream([2.0, 0.0])
    assert (face.state, face.alarms()[-1].maintenance) == ("exceeded", False)


def test_a_reading_that_the_device_flags_can_raise_but_not_clear(face):
    assert face.read(0.0, calibrating=True).state == "unknown"
    face.read(2.0, calibrating=True).read(0.0, calibrating=True)
    assert (face.state, face.alarms()[-1].maintenance) == ("exceeded", True)
    assert (face.read(0.3).state, face.alarms()[-1].maintenance) == ("clear", False)


def test_a_changed_threshold_is_not_clear_until_a_reading_says_so(face):
    face.reload(METHANE.replace("alarm = 1.0", "alarm = 0.2"))
    assert face.read(0.3).states() == ["clear", "unknown", "exceeded"]


@given(st.lists(st.tuples(st.floats(-200, 5), st.sampled_from([0, 0, -3600, 3e9])), max_size=40))
def test_any_high_reading_raises_and_no_misdated_one_clears(readings):
    face = Drive(METHANE).stream([0.3, 0.3])
    leapt = False  # after which the clock must keep pace for a minute
    for value, skew in readings:
        before, leapt = face.state, leapt or skew > 0
        face.read(value, after=0.5, skew=skew)
        if value >= 1:
            assert face.state == "exceeded"
        elif before == "exceeded":
            assert (face.state == "clear") == (skew == 0 and 0 <= value < 0.9 and not leapt)


def states_after(probabilities, **config):
    quantity = QuantityConfig(limits={"alarm": {"at": 1, "warn_probability": 0.4, **config}})
    limit = Limit("ch4", "alarm", quantity, "sensors.ch4")
    limit.read(0.8, came=0, taken=0, late=False, maintenance=False)
    return limit, [forecast(limit, probability) for probability in probabilities]


def forecast(limit, probability, current=True):
    limit.take_forecast(
        {"name": "f", "warn_probability": 0.4, "probability": probability}, 600, current
    )
    limit.announce(0, 0, Instant(0, 0))
    return limit.message(0).state


def test_a_warning_starts_at_its_probability():
    assert states_after([0.39, 0.4, 0.39])[1] == ["clear", "warning", "clear"]


def test_warnings_can_be_turned_off():
    assert states_after([1.0], warn=False)[1] == ["clear"]


def test_a_warning_that_loses_its_forecast_holds_and_then_ends():
    limit, _ = states_after([0.9])
    limit.tick(599)
    assert limit.announce(0, 0, Instant(0, 0)) is None
    limit.tick(600)
    assert limit.announce(0, 0, Instant(0, 0)).state == "clear"


def test_a_sensor_in_doubt_may_begin_a_warning_which_carries_the_reason_and_ends_in_unknown():
    limit, _ = states_after([0.0])
    limit.doubt(Problem("old readings"))
    assert forecast(limit, 0.9, current=False) == "warning"
    assert (limit.message(0).reason, limit.message(0).value) == ("old readings", None)
    assert forecast(limit, 0.0, current=False) == "warning"
    limit.tick(600)
    assert limit.announce(0, 0, Instant(0, 0)).state == "unknown"


def test_the_change_that_ends_an_exceedance_gives_its_peak_and_the_next_starts_afresh():
    face = Drive(METHANE).stream([0.3, 1.1, 1.45, 65535, 1.2, 0.3, 1.03, 0.3], after=60)
    face.wait(3600)
    assert [(a.state, a.peak, a.out_of_range) for a in face.alarms(limit="alarm")] == [
        ("unknown", None, None),
        ("clear", None, None),
        ("exceeded", 1.1, None),
        ("clear", 1.45, 65535),
        ("exceeded", 1.03, None),
        ("clear", 1.03, None),
        ("unknown", None, None),
    ]
